"""The part of follow-up that is analysed: from a landmark, and up to an end."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.cohort import Note
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN, TimeScale
from survcore.cohort.wording import count
from survcore.importer.cells.dates import UNIX_DAY
from survcore.importer.cells.sheet import Sheet
from survcore.importer.outcome.rows import NO_STATUS, RowOutcomes, read_clock
from survcore.importer.patients.gathering import Gathered
from survcore.importer.patients.roster import Roster
from survcore.importer.predictors.leaks import Verdict
from survcore.importer.prepare.composite import aligned
from survcore.runtime import InputError

BEFORE_LANDMARK = "is outside the landmark analysis"
ROUNDING = 1 + 1e-9  # 6 months in days and back again is still 6 months
_MARK_LEVELS = ("No", "Yes")
_DURING_FOLLOW_UP = "it seems to have been recorded during follow-up, possibly after the landmark"


def duration_words(time: float, unit: str | None) -> str:
    """In the longest unit in which it is a whole number."""
    scales = [TimeScale.between(unit, shown) for shown in ("years", "months", unit)]
    whole = (scale for scale in scales if math.isclose(scale.show(time), round(scale.show(time))))
    return next(whole, scales[-1]).format(time)


def end_words(rule: OutcomeRule, verb: str) -> str:
    since = " after the original time zero" * bool(rule.landmark)
    return f"Follow-up {verb} at {duration_words(rule.end or 0, rule.unit)}{since}"


def on_anniversaries(sheet: Sheet, found: RowOutcomes, rule: OutcomeRule) -> RowOutcomes:
    """Five years are 1826.25 days, but a patient's own fifth anniversary may be day 1827. That day is five years."""
    for limit in (rule.landmark, rule.end) if rule.anniversaries and rule.dated else ():
        months = round((limit or 0) / DAYS_IN["months"], 6)
        if limit and rule.start and months.is_integer():
            start = read_clock(sheet[rule.start], rule.clocks[rule.start])
            day = pd.DatetimeIndex((np.floor(start) - UNIX_DAY).astype("M8[D]"))
            days_to_anniversary = (day + pd.DateOffset(months=int(months)) - day).days.to_numpy()
            in_time = start % 1 + found.time < days_to_anniversary + 1
            found = found._replace(time=np.where(in_time, found.time.clip(max=limit), found.time))
    return found


def outside(found: RowOutcomes, rule: OutcomeRule) -> dict[str, np.ndarray]:
    """For each reason, the rows that are never at risk between the landmark and the end."""
    reasons = {}
    if rule.landmark:
        gone = found.time <= rule.landmark * ROUNDING
        ways = {"had the event": found.event, "had a competing event": found.competing != "", "was censored": gone}
        for way, rows in ways.items():
            reasons[f"{BEFORE_LANDMARK}, as the patient {way} by then"] = gone & rows
            gone = gone & ~rows
    if rule.end and found.entry is not None:
        reasons["is outside the follow-up, as the patient entered after its end"] = found.entry * ROUNDING >= rule.end
    return reasons


def on_new_clock(found: RowOutcomes, rule: OutcomeRule) -> RowOutcomes:
    """Cut at the end, on which day an event still counts, and timed from the landmark."""
    if rule.end:
        within = found.time <= rule.end * ROUNDING
        time, competing = found.time.clip(max=rule.end), np.where(within, found.competing, "")
        found = found._replace(time=time, event=found.event & within, competing=competing)
    if rule.landmark:
        entry = None if found.entry is None else (found.entry - rule.landmark).round(10).clip(min=0)
        found = found._replace(time=(found.time - rule.landmark).round(10), entry=entry)
    return found


def in_window(patients: Gathered, rule: OutcomeRule) -> Gathered:
    """Those who are at risk in it, with their outcomes on its clock."""
    if not (rule.landmark or rule.end):
        return patients
    inside = at_risk(patients, rule)
    found = on_new_clock(inside.outcomes, rule)
    roster, words = inside.roster, patients.subgroup
    if rule.landmark:
        when, gone = duration_words(rule.landmark, rule.unit), patients.roster.kept & ~roster.kept
        words = " and ".join(filter(None, [words, f"no event had occurred by {when}, the landmark that is time zero"]))
        roster.notes.append(
            Note(
                f"Landmark at {when}: times count from then, and each predictor must have been known by then. Left "
                f"out, as they were no longer followed: {count(gone.sum(), 'patient')}, of whom "
                f"{(gone & patients.outcomes.event).sum():,} had had the event."
            )
        )
    if rule.end:
        lost = count((roster.kept & patients.outcomes.event & ~found.event).sum(), "later event")
        roster.notes.append(Note(f"{end_words(rule, 'ends')}: {lost} not counted."))
    if patients.outcomes.event[patients.kept].any() and not found.event[inside.kept].any():
        raise InputError("Nobody had the event within the follow-up that is left. Move its end, or the landmark.")
    return replace(inside, outcomes=found, subgroup=words)


def at_risk(patients: Gathered, rule: OutcomeRule) -> Gathered:
    roster = replace(patients.roster, reasons=patients.roster.reasons.copy(), notes=list(patients.roster.notes))
    found = on_anniversaries(roster.sheet, patients.outcomes, rule)
    for reason, rows in outside(found, rule).items():
        roster.exclude(rows, reason)
    if not roster.kept.any():
        longest = TimeScale.between(rule.unit, None).format(patients.outcomes.time[patients.kept].max())
        raise InputError(f"Nobody is at risk between the landmark and the end. The longest follow-up is {longest}.")
    return replace(patients, roster=roster, outcomes=found)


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
