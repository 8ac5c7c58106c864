"""Columns that cannot predict: by their kind, or by the evidence that they were recorded during follow-up.

A column known at time zero may predict the event, however well. It cannot know how long a censored patient was
followed, except through the calendar. The bars are high, so that strong honest predictors stay: whatever these checks
miss and the model leans on, the user is asked about by name.
"""

from collections.abc import Iterator
from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.importer.cells.column import Column
from survcore.importer.outcome.roles import is_date
from survcore.stats.arrays import correlation, ranks

_BY_CHANCE = 1e-4
_UNIT_RATIOS = np.array([1 / 365.25, 1 / 30.4375, 1 / 24, 1 / 12, 1 / 7, 1, 7, 12, 24, 30, 365])
EMPTY = "it is empty"
_FORM_STATUSES = {"0", "1", "2", "incomplete", "unverified", "complete"}  # as in REDCap


class Verdict(NamedTuple):
    """Why a column is not a predictor."""

    reason: str
    certain: bool = False  # otherwise the user is asked


class FollowUp(NamedTuple):
    """The outcomes by which columns are judged. The last axis is the patients'."""

    time: np.ndarray
    event: np.ndarray
    ended: np.ndarray  # by the event or a competing one
    leavers: np.ndarray  # a row for the first third of the censorings, and one for that of the endings
    outlasted: np.ndarray  # in each of those rows, how many of its leavers the patient outlasted

    @classmethod
    def of(cls, time: np.ndarray, event: np.ndarray, ended: np.ndarray) -> "FollowUp":
        leavers = [group & (ranks(np.where(group, time, np.inf)) <= group.sum() / 3) for group in (~ended, ended)]
        outlasted = [np.searchsorted(np.sort(time[rows]), time, "right") for rows in leavers]
        return cls(time, event, ended, np.array(leavers), np.array(outlasted))


def by_values(values: np.ndarray, everyone: FollowUp, column: Column) -> Iterator[Verdict]:
    """The evidence against a column, surest first. `values` are its numbers or codes, with NaN for gaps."""
    known = ~np.isnan(values)
    if not known.all():
        yield from _by_gaps(known, everyone)
    if known.sum() < 8:
        return
    values, follow_up = values[known], FollowUp(*(each[..., known] for each in everyone))
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    is_number, places, time_places = column.kind == "number", ranks(values), ranks(follow_up.time)
    if _labels_tell(codes, follow_up.event) or (is_number and _separates(places, follow_up.event)):
        yield Verdict("its values give the event away", True)
    if is_number and len(sizes) >= 5:
        in_step = len(values) >= 15 and np.corrcoef(places, time_places)[0, 1] > 0.98
        if in_step or _often_equal(values, follow_up.time):
            yield Verdict("its values give the follow-up time away", True)
        if values.min() >= 0 and _never_exceeds(values, follow_up.time, everyone.time):
            yield Verdict("it never exceeds the follow-up time, like a duration within it or a late entry")
    if is_number and len(sizes) > 2 and _leavers_lack(places / len(places), follow_up):
        yield Verdict("it grows with the length of follow-up, even among censored patients")
    flags = [codes == code for code in np.argsort(-sizes)[:8] if len(sizes) <= 8 or not is_number]
    if sizes[0] > 0.2 * len(codes):  # a pile at the bottom, as of those with no tumour to measure
        flags.append(codes > 0)
    for flag in flags:
        if _only_in(flag, follow_up.event) and not column.says("trait"):  # of one stage, all may die
            yield Verdict("some of its values are seen only in patients who had the event")
        if _separates(time_places, flag) or _leavers_lack(flag, follow_up):
            yield Verdict("some of its values are rare in patients who left early, as if they took time to occur")


def _by_gaps(known: np.ndarray, follow_up: FollowUp) -> Iterator[Verdict]:
    for rows, state in (known, "filled in"), (~known, "missing"):
        for group, who in (follow_up.event, "with"), (~follow_up.event, "without"):
            if _only_in(rows, group):
                yield Verdict(f"it is {state} almost only for patients {who} the event", rows[group].mean() > 0.5)
    # Nobody who left before the first measurement has one.
    before = follow_up.time < follow_up.time[known].min(initial=np.inf)
    too_soon = follow_up.ended[before].sum() > 0.2 * before.sum() and _overlap_chance(before, ~known) < _BY_CHANCE / 10
    if too_soon or _leavers_lack(known, follow_up):
        yield Verdict("it is missing for patients with a short follow-up, so it was probably measured later")


def _overlap_chance(rows: np.ndarray, group: np.ndarray) -> float:
    """The hypergeometric chance that two unrelated sets of rows overlap by just as much as these."""
    n, size, drawn, inside = len(rows), group.sum(), rows.sum(), (rows & group).sum()
    return comb(size, inside) * comb(n - size, drawn - inside) / comb(n, drawn)


def _only_in(rows: np.ndarray, group: np.ndarray) -> bool:
    return rows[group].sum() >= max(0.98 * rows.sum(), 0.2 * group.sum()) and _overlap_chance(rows, group) < _BY_CHANCE


def _leavers_lack(shares: np.ndarray, follow_up: FollowUp) -> bool:
    """Whether the first third of the events, and of the censorings, both have much less than those who stay on.

    A good prognosis thins out only the early events, and an early calendar year only the early censorings. Something
    that happens during follow-up thins out both. `shares` run from 0 to 1.
    """
    sizes = follow_up.leavers.sum(1)
    observed = (follow_up.leavers * shares).sum(1) / sizes
    expected = follow_up.outlasted @ shares / follow_up.outlasted.sum(1)
    half_the_odds = expected / (2 - expected)
    return all((sizes > 1) & (observed < half_the_odds) & (expected - observed > 2.3 * shares.std() / sizes**0.5))


def _separates(places: np.ndarray, group: np.ndarray) -> bool:
    """Whether nearly all of the group rank to one side of the rest, and are too many for that to be chance."""
    n, size = len(group), group.sum()
    auc = (places @ group / size - (size + 1) / 2) / (n - size)
    return abs(auc - 0.5) > 0.496 and comb(n, size) > 3e7


def _labels_tell(codes: np.ndarray, event: np.ndarray) -> bool:
    """Whether guessing each level's commoner status removes nine tenths of the errors, and not by chance."""
    n, events, sizes = len(codes), np.bincount(codes, event), np.bincount(codes)
    errors, rarer = int(np.minimum(events, sizes - events).sum()), min(event.sum(), n - event.sum())
    tells = len(sizes) <= max(2, n / 5) and errors <= 0.1 * rarer
    return tells and 300 * 2 ** len(sizes) * comb(n, errors) < comb(n, rarer)


def _often_equal(values: np.ndarray, time: np.ndarray) -> bool:
    """An earlier event's time is the follow-up time itself for those who were spared it."""
    equal, by_chance = values == time, (values == np.roll(time, len(time) // 3)).sum() + 1
    return equal.sum() >= 6 * by_chance and len(set(time[equal])) >= 5 and (equal.mean() > 0.3 or all(values <= time))


def _never_exceeds(values: np.ndarray, time: np.ndarray, all_times: np.ndarray) -> bool:
    """In some unit, the value fits within each patient's own follow-up, but would not within other patients'."""
    rows = (values > 0) & (values < 10 * np.unique(values)[-2]) & (time > 0)  # a far largest is a code for never
    if (n := rows.sum()) < 10:
        return False
    tightest = np.sort(time[rows] / values[rows])[n // 100]
    natural = _UNIT_RATIOS[1.02 * tightest >= _UNIT_RATIOS].max(initial=0)
    # By how many patients were followed for less: the surprise that this one was not among them.
    spans = np.outer([natural, tightest], values[rows] * (1 - 1e-9))
    shorter = np.searchsorted(np.sort(all_times), spans) / len(all_times)
    surprise = -np.log1p(-shorter.clip(max=0.99)).sum(1) - 4 * (n // 100)
    return surprise[0] > max(9, 0.1 * n) or surprise[1] > max(20, 0.2 * n)


def ends_of_time(numbers: pd.DataFrame, time: np.ndarray) -> Iterator[tuple[str, Verdict]]:
    """The columns that, less another, give the follow-up time, as an age at exit does."""
    X = numbers.to_numpy().T
    alone = 1 - correlation(X, time) ** 2  # the share of the time's variance that each leaves unexplained
    for place in range(len(X)):
        spans = X[place] - X
        unexplained = 1 - correlation(spans, time).clip(0) ** 2
        fits = unexplained < np.minimum(0.15, np.minimum(alone[place], alone) / 4)
        for start in numbers.columns[fits & (np.isfinite(spans).sum(1) >= 20)]:
            yield numbers.columns[place], Verdict(f"it, minus {start!r}, gives the follow-up time", True)


def is_flag_of(values: np.ndarray, happened: np.ndarray, ended: np.ndarray) -> bool:
    """Whether the values are set, or filled in, for just those to whom something happened during follow-up."""
    spared = ~happened & ~ended  # a flag for "this, or death" is set for the dead too
    spared = spared if spared.sum() >= 5 else ~happened
    if not 3 <= happened.sum() < 0.9 * len(values):
        return False
    flag = (values != np.sort(values[spared])[spared.sum() // 2]) & ~np.isnan(values)
    rows = happened | spared
    agrees = flag[happened].mean() >= 0.9 and flag[spared].mean() <= 0.05
    return agrees and _overlap_chance(flag[rows], happened[rows]) < 3 * _BY_CHANCE


def is_identifier(column: Column) -> bool:
    """Whether it is named like one and has many values; or has a text, or a number that counts up, for each row."""
    if not (column.is_whole or column.kind in ("text", "date")):  # such as the gene IDS
        return False
    values, n = column.numbers.values if column.is_whole else np.zeros(1), len(column.filled)
    if column.says("patient_id", "identifier", "personal", "row_number"):
        counts = column.n_values > 0.9 * n or np.ptp(values) + 1 == column.n_values > 20  # an index may be a score
        is_score = column.kind == "number" and column.says("row_number") and not (counts and column.filled.all())
        return (column.n_values > 12 or column.n_values == column.filled.sum()) and not is_score
    numbered = n >= 5 and values.min() in (0, 1) and np.ptp(values) == n - 1
    rising = len(values) >= 50 and (np.diff(values) > 0).all()
    return bool(numbered or rising or (column.kind == "text" and n >= 10)) and column.n_values == n


def reason_by_kind(column: Column) -> str | None:
    """Why such a column predicts nothing in any file."""
    if column.kind == "empty":
        return EMPTY
    if is_date(column):
        return "it holds dates, which may be later than time zero"
    if is_identifier(column):
        return "it is an identifier"
    if column.kind == "text" and (column.says("free_text") or column.n_values > max(10, column.filled.sum() / 2)):
        return "it is free text, or mixes numbers and words"
    if column.says("form_status") and set(map(str.lower, column.labels.levels)) <= _FORM_STATUSES:
        return "it only says how complete a form is"
    if column.says("population") and column.n_values <= 2:
        return "it marks an analysis population"
    return None


def lack_of_variety(values: np.ndarray) -> str:
    """Why these values cannot predict, or ""."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return "" if low < high else "it has only one value" if low == high else EMPTY
