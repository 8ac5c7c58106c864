"""Columns that cannot predict: by their kind, or by the evidence that they were recorded during follow-up.

A column known at time zero may predict the event, however well. It cannot know how long a censored patient was
followed, except through the calendar. The bars are high, so that strong honest predictors stay: whatever these checks
miss and the model leans on, the user is asked about by name.
"""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.importer.cells.column import Column
from survcore.importer.chance import correlation, log_choose, log_overlap, ranks
from survcore.importer.outcome.roles import is_date

_BY_CHANCE = np.log(1e-5)
_UNIT_RATIOS = np.array([1 / 365.25, 1 / 30.4375, 1 / 24, 1 / 12, 1 / 7, 1, 7, 12, 24, 30, 365])
EMPTY = "it is empty"
_FORM_STATUSES = {"0", "1", "2", "incomplete", "unverified", "complete"}  # as in REDCap


class Verdict(NamedTuple):
    reason: str
    certain: bool = False  # otherwise the user is asked


class FollowUp(NamedTuple):
    """An entry for each patient by whom columns are judged."""

    time: np.ndarray
    rank: np.ndarray  # of the time
    event: np.ndarray
    ended: np.ndarray  # by the event or a competing one
    leavers: np.ndarray  # a row for the first third of the censorings, and one for that of the endings
    followed: np.ndarray  # in each of those rows, how many of its leavers the patient outlasted

    @classmethod
    def of(cls, time: np.ndarray, event: np.ndarray, ended: np.ndarray) -> "FollowUp":
        leavers = np.array(
            [group & (ranks(np.where(group, time, np.inf)) <= group.sum() / 3) for group in (~ended, ended)]
        )
        followed = np.array([np.searchsorted(np.sort(time[rows]), time, "right") for rows in leavers])
        return cls(time, ranks(time), event, ended, leavers, followed)


def by_values(values: np.ndarray, follow_up: FollowUp, is_number: bool, is_trait: bool) -> Iterator[Verdict]:
    """The surest first. `values` are numbers or a category's codes, with NaN for gaps. In a trait, all may die."""
    known, all_times = ~np.isnan(values), follow_up.time
    if not known.all():
        yield from _by_gaps(known, follow_up)
        values, follow_up = values[known], FollowUp(*(each[..., known] for each in follow_up))
        follow_up = follow_up._replace(rank=ranks(follow_up.rank))
    if len(values) < 8:
        return
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    places = (np.cumsum(sizes) - (sizes - 1) / 2)[codes]
    if _labels_tell(codes, follow_up.event) or (is_number and _separates(places, follow_up.event, 0.495)):
        yield Verdict("its values give the event away", True)
    if is_number and len(sizes) >= 8 and _follows_time(values, places, follow_up):
        yield Verdict("its values give the follow-up time away", True)
    if is_number and len(sizes) >= 5 and values.min() >= 0 and _never_exceeds(values, follow_up.time, all_times):
        yield Verdict("it never exceeds the follow-up time, like a duration within it or a late entry")
    if is_number and len(sizes) > 2 and _leavers_lack(places / len(places), follow_up):
        yield Verdict("it grows with the length of follow-up, even among censored patients")
    flags = [codes == code for code in np.argsort(-sizes)[:8]] if len(sizes) <= 8 or not is_number else []
    if len(sizes) > 2 and sizes[0] > 0.2 * len(codes):  # a pile at the bottom, as of those with no tumour to measure
        flags.append(codes != 0)
    for flag in flags:
        if not is_trait and _only_in(flag, follow_up.event):
            yield Verdict("some of its values are seen only in patients who had the event")
        if _separates(follow_up.rank, flag, 0.497) or _leavers_lack(flag, follow_up):
            yield Verdict(
                "some of its values are hardly seen in patients who left early, as if they took time to occur"
            )


def _by_gaps(known: np.ndarray, follow_up: FollowUp) -> Iterator[Verdict]:
    for rows, state in ((known, "filled in"), (~known, "missing")):
        for group, who in ((follow_up.event, "with"), (~follow_up.event, "without")):
            if _only_in(rows, group):
                yield Verdict(f"it is {state} almost only for patients {who} the event", bool(rows[group].mean() > 0.5))
    # Nobody who left before the first measurement has one.
    before = follow_up.time < follow_up.time[known].min(initial=np.inf)
    too_soon = follow_up.ended[before].sum() > 0.2 * before.sum() and log_overlap(before, ~known) < _BY_CHANCE
    if too_soon or _leavers_lack(known, follow_up):
        yield Verdict("it is missing for patients with a short follow-up, so it was probably measured later")


def _only_in(rows: np.ndarray, group: np.ndarray) -> bool:
    return (
        rows[group].sum() >= max(0.98 * rows.sum(), 0.2 * group.sum()) and log_overlap(rows, group) < 0.8 * _BY_CHANCE
    )


def _leavers_lack(shares: np.ndarray, follow_up: FollowUp) -> bool:
    """Whether the first third of the events, and of the censorings, both have much less than those who stay on.

    A good prognosis thins out only the early events, and an early calendar year only the early censorings. Something
    that happens during follow-up thins out both. `shares` run from 0 to 1.
    """
    shares, sizes = shares.astype(float), follow_up.leavers.sum(1)
    observed, expected = follow_up.leavers @ shares / sizes, follow_up.followed @ shares / follow_up.followed.sum(1)
    half_the_odds = expected / (2 - expected)
    return bool(
        ((sizes > 1) & (observed < half_the_odds) & (expected - observed > 2.3 * shares.std() / sizes**0.5)).all()
    )


def _separates(places: np.ndarray, group: np.ndarray, margin: float) -> bool:
    """Whether nearly all of the group rank to one side of the rest, and are too many for that to be chance."""
    n, size = len(group), int(group.sum())
    if log_choose(n, size) < -1.5 * _BY_CHANCE:
        return False
    return abs((places[group].mean() - (size + 1) / 2) / (n - size) - 0.5) > margin


def _labels_tell(codes: np.ndarray, event: np.ndarray) -> bool:
    """Whether guessing each level's commoner status removes nine tenths of the errors."""
    n, events, sizes = len(codes), np.bincount(codes, event), np.bincount(codes)
    errors, rarer = np.minimum(events, sizes - events).sum(), min(event.sum(), n - event.sum())
    chance = len(sizes) * np.log(2) + log_choose(n, errors) - log_choose(n, rarer)
    return len(sizes) <= max(2, n / 5) and errors <= 0.1 * rarer and chance < _BY_CHANCE / 2


def _follows_time(values: np.ndarray, places: np.ndarray, follow_up: FollowUp) -> bool:
    time, rank, event, *_ = follow_up
    agreement = np.corrcoef(places, rank)[0, 1]
    # With few events, a date of entry runs against the time, and is honest.
    if (agreement if event.mean() < 0.1 else abs(agreement)) > (0.9999 if len(time) < 15 else 0.98):
        return True
    # An earlier event's time is the follow-up time itself for those who were spared it.
    equal, by_chance = values == time, (values == np.roll(time, len(time) // 3)).sum() + 1
    return bool(
        equal.sum() >= 6 * by_chance and len(set(time[equal])) >= 5 and (equal.mean() > 0.3 or (values <= time).all())
    )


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


def parts_of_time(numbers: dict[str, np.ndarray], time: np.ndarray) -> Iterator[tuple[str, Verdict]]:
    """Where the time is one column minus another, the first is its end. Where it is their sum, both are parts of it."""
    step = len(time) // 150 + 1
    X, time = np.array([values[::step] for values in numbers.values()]), time[::step]
    alone = 1 - correlation(X.reshape(-1, len(time)), time) ** 2  # the share of the time that each leaves unexplained
    both = pd.DataFrame(np.vstack([*X, time]).T)
    linked = (both.corr().abs() > 0.3).sum() > 1  # a part goes with the time, or with the other part
    for name, values, own in compress(zip(numbers, X, alone, strict=True), linked):
        for sign, word in ((-1, "minus"), (1, "plus")):
            pairs = values + sign * X
            fits = 1 - correlation(pairs, time).clip(0) ** 2 < np.minimum(0.15, np.minimum(own, alone) / 4)
            for other in np.array([*numbers])[fits & (np.isfinite(pairs).sum(1) >= 20)][:1]:
                yield name, Verdict(f"it, {word} {str(other)!r}, gives the follow-up time", True)


def is_flag_of(values: np.ndarray, happened: np.ndarray, ended: np.ndarray) -> bool:
    """Whether the values are set, or filled in, for just those to whom something happened during follow-up."""
    spared = ~happened & ~ended  # a flag for "this, or death" is set for the dead too
    spared = spared if spared.sum() >= 5 else ~happened
    if min(happened.sum(), spared.sum()) < 3:
        return False
    flag = (values != np.sort(values[spared])[spared.sum() // 2]) & ~np.isnan(values)
    rows = happened | spared
    agrees = flag[happened].mean() >= 0.9 and flag[spared].mean() <= 0.05
    return agrees and log_overlap(flag[rows], happened[rows]) < 0.7 * _BY_CHANCE


def is_identifier(column: Column) -> bool:
    if column.kind == "empty":
        return False
    named = column.says("patient_id", "identifier", "personal", "row_number")
    is_measured = named and column.kind == "number" and np.nansum(column.numbers.values % 1) > 0  # the gene IDS
    if named and not is_measured and (column.n_values > 12 or column.n_values == column.filled.sum()):
        return not (column.kind == "number" and column.says("row_number")) or _counts_rows(column, named=True)
    if column.kind == "text":
        return column.n_values == len(column.filled) >= 10
    return column.kind == "number" and _counts_rows(column, named=False)


def reason_by_kind(column: Column) -> str | None:
    if column.kind == "empty":
        return EMPTY
    if is_date(column):
        return "it holds dates, which may be later than time zero"
    if is_identifier(column):
        return "it is an identifier"
    if column.kind == "text" and _is_free_text(column):
        return "it is free text, or mixes numbers and words"
    if column.says("form_status") and {level.lower() for level in column.labels.levels} <= _FORM_STATUSES:
        return "it only says how complete a form is"
    if column.says("population") and column.n_values <= 2:
        return "it marks an analysis population"
    return None


def _counts_rows(column: Column, named: bool) -> bool:
    values = column.numbers.values
    if not (values[0] % 1 == 0 and column.filled.all() and (values % 1 == 0).all()):
        return False
    if named:
        return bool(column.n_values > 0.9 * len(values) or values.max() - values.min() + 1 == column.n_values > 20)
    numbered = values.min() in (0, 1) and values.max() - values.min() + 1 == len(values) >= 5
    rising = len(values) >= 50 and (np.diff(values) > 0).all()
    return bool((numbered or rising) and column.n_values == len(values))


def _is_free_text(column: Column) -> bool:
    wordy = np.mean([len(level) for level in column.spellings.texts[:200].to_pylist()]) > 60
    varied = column.n_values > 0.5 * column.filled.sum()
    return bool((column.n_values > 10 and (varied or wordy)) or (column.says("free_text") and column.n_values > 1))


def lack_of_variety(values: np.ndarray) -> str:
    """Why they cannot predict, or ""."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return "" if low < high else "it has only one value" if low == high else EMPTY
