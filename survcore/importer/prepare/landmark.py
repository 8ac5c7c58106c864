"""Predictors at a landmark: what had happened by then, and which columns know more than that."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from survcore.cohort import Note
from survcore.cohort.reading import OutcomeRule
from survcore.importer.outcome.rows import NO_STATUS
from survcore.importer.patients.gathering import Gathered
from survcore.importer.patients.roster import Roster
from survcore.importer.predictors.leaks import Verdict
from survcore.importer.prepare.parts import aligned
from survcore.importer.prepare.window import ROUNDING, at_risk, on_anniversaries

_MARK_LEVELS = ("No", "Yes")
_DURING_FOLLOW_UP = "it seems to have been recorded during follow-up, possibly after the landmark"


def screen_at_landmark(
    screen: Callable[[Gathered], dict[str, Verdict]], everyone: Gathered, rule: OutcomeRule
) -> dict[str, Verdict]:
    """A column that tells the future only before the landmark may be honest. Values cannot prove it, so we ask."""
    throughout = screen(everyone)
    if not rule.landmark:
        return throughout
    followed = at_risk(everyone, rule)
    verdicts = dict.fromkeys(throughout, Verdict(_DURING_FOLLOW_UP, False)) | screen(followed)
    return verdicts | {name: verdict for part in rule.marks for name, verdict in _ever_flags(followed, part, rule)}


def _ever_flags(followed: Gathered, part: OutcomeRule, rule: OutcomeRule) -> Iterator[tuple[str, Verdict]]:
    """The columns that say whether it ever happened, where for some patients it did so after the landmark."""
    found, kept = aligned(followed.roster, part, rule), followed.kept
    ever = found.event[kept]
    late = ever & (found.time[kept] > (rule.landmark or 0) * ROUNDING)
    for column in followed.roster.sheet.outer_columns() if late.any() and not ever.all() else ():
        if column.n_values == 2 and column.name not in (*rule.columns, *part.columns):
            flag = column.codes[kept] == 1
            agrees = max(flag == ever, flag != ever, key=np.sum)
            if all(agrees[group].mean() > 0.95 for group in (ever, ~ever, late)):
                yield column.name, Verdict(f"it also tells of a {part.time[0]!r} after the landmark", True)


def mark_name(part: OutcomeRule) -> str:
    rows = "".join(f" ({name} {' or '.join(values)})" for name, values in part.rows.items())
    words = re.sub(r"(?i)^(date|time|days|weeks|months|years)[ _](of|to)[ _]|[ _]date$|^date[ _]", "", part.event)
    return f"{words if words == part.event else words[0].upper() + words[1:]}{rows} by the landmark"


def marks_of(patients: Gathered, rule: OutcomeRule) -> tuple[dict[str, pd.Categorical], list[Note]]:
    """The predictors of what had happened by the landmark. One that is the same for everyone is only told of."""
    marks, notes = {}, []
    for part in rule.marks:
        name, values = mark_name(part), by_landmark(patients.roster, part, rule)[patients.kept]
        if len(values.dropna().unique()) < 2:
            notes.append(Note(f"{name!r} is the same for everyone, so it is not used. Move the landmark.", "warning"))
        else:
            marks[name] = values
            notes.append(Note(f"{name!r} is Yes only if {part.time[0]!r} is on or before the landmark."))
    return marks, notes


def by_landmark(roster: Roster, part: OutcomeRule, rule: OutcomeRule) -> pd.Categorical:
    """For each row, whether it had happened by the landmark. Whatever came later counts as not yet.

    A gap that depended on what came later would tell the future, so a No needs no time of its own.
    """
    found = on_anniversaries(roster.sheet, aligned(roster, part, rule), rule)
    landmark = rule.landmark or 0
    happened = found.event & (found.time <= landmark * ROUNDING)
    unknown = found.faults != ""
    if part.unseen_is_no:
        unknown &= found.event | (found.faults == NO_STATUS)
    else:
        unknown |= ~found.event & (found.competing == "") & (found.time * ROUNDING < landmark)
    return pd.Categorical.from_codes(np.where(unknown, -1, happened), _MARK_LEVELS)
