"""A predictor of what had happened by the landmark, worked out for a second file."""

from dataclasses import replace

from survcore.cohort.reading import OutcomeRule
from survcore.importer.carrying import carry_outcome
from survcore.importer.cells.column import Column
from survcore.importer.choices import Choices
from survcore.importer.matching.outcome import in_files_unit
from survcore.importer.matching.predictors import Matched, Reader, column_for
from survcore.importer.outcome.finding import find_endpoints
from survcore.importer.outcome.roles import could_be_status
from survcore.importer.prepare.landmark import by_landmark
from survcore.importer.prepare.settling import settle_other
from survcore.runtime import InputError


def read_mark(
    reader: Reader, name: str, mark: OutcomeRule, cohorts: OutcomeRule, own: OutcomeRule | None
) -> Matched | None:
    """From the times at which it happened. None if the file has no such times; it may have the Yes or No itself."""
    roster = reader.converter.roster
    sheet, main = roster.sheet, in_files_unit(own or cohorts, cohorts)
    column: Column | None = column_for(sheet, name, reader.answers)
    if column and not could_be_status(column):
        if own is None:
            raise InputError(f"To find {name!r} from {column.name!r}, first say which columns hold the outcome.")
        part = settle_other(sheet, find_endpoints(sheet), main, {"event": column.name})
        part = replace(part, unseen_is_no=mark.unseen_is_no)
    elif not column and name not in reader.answers.unknown and all(map(sheet.find, (*mark.columns, *mark.rows))):
        part = carry_outcome(
            sheet, replace(mark, unit=mark.unit or cohorts.unit), Choices(date_order=reader.date_order)
        )
    else:
        return None
    return Matched(sheet[part.event], by_landmark(roster, part, main)[reader.rows])
