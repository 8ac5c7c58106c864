"""The part of follow-up that is analysed, from a landmark and up to an end, and what happens within it."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.cohort import Note
from survcore.cohort.cohort import Intervals
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN, TimeScale
from survcore.importer.cells.dates import UNIX_DAY
from survcore.importer.cells.sheet import Sheet
from survcore.importer.outcome.rows import NO_STATUS, RowOutcomes, read_clock
from survcore.importer.patients.gathering import Gathered, disagreeing
from survcore.importer.patients.roster import Roster
from survcore.importer.predictors.leaks import Verdict, lack_of_variety
from survcore.importer.prepare.composite import aligned
from survcore.runtime import InputError

BEFORE_LANDMARK = "is outside the landmark analysis"
ROUNDING = 1 + 1e-9  # 6 months in days and back again is still 6 months
_DURING_FOLLOW_UP = "it seems to have been recorded during follow-up, possibly after the landmark"


def duration_words(time: float, unit: str | None) -> str:
    """In the longest unit in which it is a whole number."""
    scales = [TimeScale.between(unit, shown) for shown in ("years", "months", unit)]
    whole = (scale for scale in scales if math.isclose(scale.show(time), round(scale.show(time))))
    return next(whole, scales[-1]).format(time)


def end_words(rule: OutcomeRule, verb: str) -> str:
    since = " after the original time zero" * bool(rule.landmark)
    return f"Follow-up {verb} at {duration_words(rule.end or 0, rule.unit)}{since}"


def _on_anniversaries(sheet: Sheet, found: RowOutcomes, rule: OutcomeRule) -> RowOutcomes:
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


def _at_risk(patients: Gathered, rule: OutcomeRule) -> Gathered:
    """Those who are ever at risk between the landmark and the end, still on the file's clock."""
    roster = replace(patients.roster, notes=list(patients.roster.notes))
    found = _on_anniversaries(roster.sheet, patients.outcomes, rule)
    if rule.landmark:
        gone = found.time <= rule.landmark * ROUNDING
        ways = {"had the event": found.event, "had a competing event": found.competing != "", "was censored": gone}
        for way, rows in ways.items():
            roster.exclude(gone & rows, f"{BEFORE_LANDMARK}, as the patient {way} by then")
    if rule.end and found.entry is not None:
        late = found.entry * ROUNDING >= rule.end
        roster.exclude(late, "is outside the follow-up, as the patient entered after its end")
    if not roster.kept.any():
        raise InputError("Nobody is at risk between the landmark and the end. Choose an earlier landmark.")
    return replace(patients, roster=roster, outcomes=found)


def in_window(patients: Gathered, rule: OutcomeRule) -> Gathered:
    """Those at risk in it, timed from the landmark and cut at the end, on which day an event still counts."""
    if not (rule.landmark or rule.end):
        return patients
    inside = _at_risk(patients, rule)
    time, event, competing, entry, faults = inside.outcomes
    if rule.end:
        within = time <= rule.end * ROUNDING
        time = time.clip(max=rule.end)
        event = event & within
        competing = np.where(within, competing, "")
    if rule.landmark:
        when = duration_words(rule.landmark, rule.unit)
        condition = f"no event had occurred by {when}, the landmark that is time zero"
        inside.subgroup = " and ".join(filter(None, [patients.subgroup, condition]))
        time = (time - rule.landmark).round(10)
        entry = None if entry is None else (entry - rule.landmark).round(10).clip(0)
    return replace(inside, outcomes=RowOutcomes(time, event, competing, entry, faults))


def screen_in_time(
    screen: Callable[[Gathered], dict[str, Verdict]], everyone: Gathered, rule: OutcomeRule
) -> dict[str, Verdict]:
    """The verdicts of `screen`, allowing for what may be learnt by the landmark or at the start of each interval.

    A column that tells the future only before the landmark may be honest. Values cannot prove it, so we ask.
    """
    verdicts = screen(everyone)
    if rule.landmark:
        everyone = _at_risk(everyone, rule)
        verdicts = dict.fromkeys(verdicts, Verdict(_DURING_FOLLOW_UP)) | screen(everyone)
    columns = [column for column in everyone.roster.sheet.outer_columns() if column.name not in rule.columns]
    for column in columns if everyone.intervals else ():
        verdict = verdicts.get(column.name)
        is_open = verdict and (not verdict.certain or lack_of_variety(column.codes[everyone.earliest]))
        if is_open and disagreeing(everyone.patient, column, everyone.seen).any():
            verdicts[column.name] = Verdict("it changes, and must have been known at the start of each interval")
            if column.n_values == 2:  # such as a transplant, which is why the file has intervals
                del verdicts[column.name]
    for part in rule.marks + rule.during:  # a column that says whether it ever happened gives immortal time
        found = aligned(everyone.roster, part, rule)
        ever = found.event[everyone.kept]
        late = ever & (found.time[everyone.kept] > (rule.landmark or 0) * ROUNDING)
        for column in columns if late.any() and not ever.all() else ():
            for flag in column.filled, column.codes == 1:
                shares = [np.mean((flag[everyone.kept] == ever)[group]) for group in (ever, ~ever, late)]
                if (min(shares) > 0.9 or max(shares) < 0.1) and column.name not in part.columns:
                    since = "the landmark" if rule.landmark else "time zero"
                    verdicts[column.name] = Verdict(f"it also tells of {part.time[0]!r} after {since}", True)
    return verdicts


def during_of(patients: Gathered, rule: OutcomeRule) -> pd.DataFrame:
    """When each thing happened to each patient, on the cohort's clock: 0 if it came before, and NaN if never within."""
    if rule.during and patients.intervals:
        raise InputError("With start and stop rows, give what happens during follow-up as a column that changes.")
    roster, times = patients.roster, {}
    for part in rule.during:
        found, name = aligned(roster, part, rule), part.event
        untimed = roster.kept & found.event & np.isnan(found.time)
        if untimed.any():
            raise InputError(f"{name!r} does not say when it happened for {roster.named(untimed)}. Correct it.")
        roster.tell(f"{name!r} happens during follow-up, and counts only from then on.")
        roster.warn(found.time < 0, roster.sheet[name], f"{name!r} is before time zero", " It counts from then.")
        when = (found.time - (rule.landmark or 0)).round(10).clip(0)
        times[name] = np.where(found.event & (when <= patients.outcomes.time), when, np.nan)[patients.kept]
    return pd.DataFrame(times)


def intervals_of(patients: Gathered, X: pd.DataFrame, rule: OutcomeRule) -> tuple[pd.DataFrame, Intervals | None]:
    """Each patient's first row of predictors, and all their intervals. `X` has a row for each interval, if any."""
    if not patients.intervals:
        return X, None
    X = X.set_axis(patients.intervals.kept)
    rows = in_window(patients.intervals, rule)
    order = rows.kept[np.lexsort([rows.outcomes.time[rows.kept], patients.patient[rows.kept]])]
    every = Intervals(patients.patient[order], X.loc[order], rows.outcomes.array(order))
    return X.loc[patients.earliest].reset_index(drop=True), every.of_patients(patients.patient[patients.kept])


def mark_name(part: OutcomeRule) -> str:
    rows = "".join(f" ({name} {' or '.join(values)})" for name, values in part.rows.items())
    words = re.sub(r"(?i)^(date|time|days|weeks|months|years)[ _](of|to)[ _]|[ _]date$|^date[ _]", "", part.event)
    return f"{words if words == part.event else words[0].upper() + words[1:]}{rows} by the landmark"


def marks_of(patients: Gathered, rule: OutcomeRule) -> tuple[dict[str, pd.Categorical], list[Note]]:
    """The predictors of what had happened by the landmark. One that is the same for everyone is only told of."""
    marks, notes = {}, []
    for part in rule.marks:
        name, values = mark_name(part), by_landmark(patients.roster, part, rule)[patients.kept]
        if values.value_counts().all():
            marks[name] = values
        else:
            notes.append(Note(f"{name!r} is the same for everyone, so it is not used. Move the landmark.", "warning"))
    return marks, notes


def by_landmark(roster: Roster, part: OutcomeRule, rule: OutcomeRule) -> pd.Categorical:
    """For each row, whether it had happened by the landmark. Whatever came later counts as not yet.

    A gap that depended on what came later would tell the future, so a No needs no time of its own.
    """
    found = _on_anniversaries(roster.sheet, aligned(roster, part, rule), rule)
    landmark = rule.landmark or 0
    happened = found.event & (found.time <= landmark * ROUNDING)
    unknown = found.faults != ""
    if part.unseen_is_no:
        unknown &= found.event | (found.faults == NO_STATUS)
    else:
        unknown |= ~found.event & (found.competing == "") & (found.time * ROUNDING < landmark)
    return pd.Categorical.from_codes(np.where(unknown, -1, happened), ["No", "Yes"])
