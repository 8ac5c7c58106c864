"""Whether the answers about a second file may be printed in a report that holds no patient."""

from survcore.cohort.levels import SMALLEST_SHARED
from survcore.importer.new_patients import Matching
from survcore.importer.prepare.keywords import STATUS_KEYS


def quotes_rare_value(matching: Matching) -> bool:
    """Whether `recode` or `outcome` names a value that few of the file's rows have. No other answer names any."""
    answers, sheet = matching.answers, matching.sheet
    quoted = [
        (answers.match.get(name, name), [*moves])
        for name, moves in answers.recode.items()
        if name not in answers.group_at
    ]
    for part in answers.outcome:
        quoted += [(part["event"], part.get(key, [])) for key in STATUS_KEYS] + [*part.get("where", {}).items()]
    for name, values in quoted:
        column = sheet.find(name)
        if any(not column or column.holds([column.level(value) or ""]).sum() < SMALLEST_SHARED for value in values):
            return True
    return False
