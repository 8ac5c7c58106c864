"""Columns whose values or gaps show that they were recorded during follow-up.

A column known at time zero may predict the event, however well. It cannot know how long a censored patient was
followed, except through the calendar. The bars are high, so that strong honest predictors stay.
"""

from typing import NamedTuple

import numpy as np

from survcore.importer.chance import auc, correlation, log_choose, log_overlap, ranks
from survcore.importer.predictors.early_leavers import EarlyLeavers

BY_CHANCE = np.log(1e-5)
_MOST_ROWS = 2500  # of each status
_MOST_LEVELS = 8
_UNIT_RATIOS = np.array([1 / 365.25, 1 / 30.4375, 1 / 24, 1 / 12, 1 / 7, 1, 7, 12, 24, 30, 365])


class Verdict(NamedTuple):
    reason: str
    certain: bool  # otherwise the user is asked


class LeakTest:
    def __init__(self, time: np.ndarray, event: np.ndarray, ended: np.ndarray, n_columns: int) -> None:
        groups = [np.flatnonzero(event == flag) for flag in (True, False)]
        self.rows = np.sort(np.concatenate([rows[:: len(rows) // _MOST_ROWS + 1] for rows in groups]))
        self.time, self.event, self.ended = time[self.rows], event[self.rows], ended[self.rows]
        self.time_ranks = ranks(self.time)
        self.earliest = self.time <= np.quantile(self.time, 0.1)
        self.caution = max(0.0, np.log(n_columns / 50))  # among thousands of genes, rarer accidents happen
        self.leavers = EarlyLeavers(self.time, self.ended, self.caution)
        outcomes = np.array([self.time_ranks, self.event], float)
        self._standard = (outcomes - outcomes.mean(1)[:, None]) / np.maximum(outcomes.std(1), 1e-9)[:, None]

    def verdict(self, values: np.ndarray, is_number: bool, is_trait: bool) -> Verdict | None:
        """`values` are numbers, or a category's codes, with NaN for gaps. In a trait, such as a stage, all may die."""
        values = values[self.rows]
        known = ~np.isnan(values)
        if not known.all() and (found := self._by_gaps(known)):
            return found
        if known.sum() < 8 or (is_number and self.caution > 1 and known.all() and self._is_unrelated(values)):
            return None
        values, time, event, ended = values[known], self.time[known], self.event[known], self.ended[known]
        distinct, codes = np.unique(values, return_inverse=True)
        places, time_ranks = ranks(codes, coded=True), self.time_ranks if known.all() else ranks(time)
        if _labels_tell(codes, event) or (is_number and _threshold_tells(places, event)):
            return Verdict("its values give the event away", True)
        if is_number and len(distinct) >= 8 and _follows_time(values, places, time, time_ranks, event):
            return Verdict("its values give the follow-up time away", True)
        if is_number and len(distinct) >= 5 and _never_exceeds(values, time, self.time, self.caution):
            return Verdict("it never exceeds the follow-up time, like a duration within it or a late entry", False)
        if is_number and max(abs(correlation(places, other)) for other in (time_ranks, event)) ** 2 * len(time) < 2:
            return None  # what follows is slower, and needs some link with the outcome
        leavers = self.leavers if known.all() else EarlyLeavers(time, ended, self.caution)
        if is_number and len(distinct) > 2 and leavers.have_less(places):
            return Verdict("it grows with the length of follow-up, even among censored patients", False)
        for words, flag in _flags(codes, is_number):
            if not is_trait and _only_with_event(flag, event, self.caution):
                return Verdict(f"{words} seen only in patients who had the event", False)
            if _splits_time(flag, time_ranks):
                return Verdict("its values give the follow-up time away", True)
            if not is_trait and _says_whether_but_not_when(flag, time, event):
                return Verdict("it goes closely with having the event, but not with having it early", False)
            if leavers.lack(flag):
                return Verdict(f"{words} hardly seen in patients who left early, as if that took time to occur", False)
        return None

    def _is_unrelated(self, values: np.ndarray) -> bool:
        """A quick way past the many columns that have nothing to do with the outcome."""
        z = np.abs(self._standard @ values).max() / max(values.std() * np.sqrt(len(values)), 1e-300)
        return bool(z < 2.5)

    def _by_gaps(self, known: np.ndarray) -> Verdict | None:
        for rows, state in ((known, "filled in"), (~known, "missing")):
            for group, who in ((self.event, "with"), (~self.event, "without")):
                inside = (rows & group).sum()
                if inside >= max(0.97 * rows.sum(), 0.2 * group.sum()) and log_overlap(rows, group) < BY_CHANCE:
                    return Verdict(
                        f"it is {state} almost only for patients {who} the event", inside > 0.5 * group.sum()
                    )
        absent_early = known.mean() > 0.4 and not known[self.earliest].any() and self.ended[self.earliest].mean() > 0.2
        if (absent_early and log_overlap(self.earliest, ~known) < 1.5 * BY_CHANCE) or self.leavers.lack(known):
            return Verdict(
                "it is missing for patients with a short follow-up, so it was probably measured later", False
            )
        return None


def _flags(codes: np.ndarray, is_number: bool) -> list[tuple[str, np.ndarray]]:
    """Each level; or, for a number with a pile at one end, being off that pile."""
    sizes = np.bincount(codes)
    common = np.argsort(-sizes)[: 0 if is_number and len(sizes) > _MOST_LEVELS else _MOST_LEVELS]
    flags = [("one of its values is", codes == code) for code in common]
    if is_number and len(sizes) > 2:
        ends = [end for end in (0, len(sizes) - 1) if sizes[end] > 0.2 * len(codes)]
        flags += [("all but one of its values are", codes != end) for end in ends]
    return flags


def _labels_tell(codes: np.ndarray, event: np.ndarray) -> bool:
    """Whether guessing each level's commoner status removes nine tenths of the errors."""
    n_levels, n_events = codes.max() + 1, event.sum()
    rarer = min(n_events, len(event) - n_events)
    if n_levels > max(2, len(codes) / 5) or not rarer:
        return False
    events, sizes = np.bincount(codes, event), np.bincount(codes)
    errors = int(np.minimum(events, sizes - events).sum())
    chance = n_levels * np.log(2) + log_choose(len(codes), errors) - log_choose(len(codes), rarer)
    return bool(errors <= 0.1 * rarer and chance < BY_CHANCE / 2)


def _threshold_tells(places: np.ndarray, event: np.ndarray) -> bool:
    return log_choose(len(event), int(event.sum())) > -2 * BY_CHANCE and abs(auc(places, event) - 0.5) > 0.495


def _follows_time(
    values: np.ndarray, places: np.ndarray, time: np.ndarray, time_ranks: np.ndarray, event: np.ndarray
) -> bool:
    equal = values == time
    if equal.sum() >= 5 and (n_distinct := len(np.unique(time[equal]))) >= 5:
        # An earlier event's time is the follow-up time itself for those who were spared it.
        by_chance = (values == np.roll(time, len(time) // 3)).sum() + 1
        if (equal.mean() > 0.3 and n_distinct >= 10) or (
            equal.sum() >= 6 * by_chance and (values > time).mean() < 0.02
        ):
            return True
    # With few events, a date of entry runs against the time, and is honest.
    agreement = correlation(places, time_ranks)
    if (agreement if event.mean() < 0.1 else abs(agreement)) > (0.9999 if len(time) < 15 else 0.98):
        return True
    return bool(event.sum() >= 20 and not event.all() and abs(correlation(values[event], time[event])) > 0.995)


def _never_exceeds(values: np.ndarray, time: np.ndarray, all_times: np.ndarray, caution: float) -> bool:
    """In some unit, the value fits within each patient's own follow-up, but would not within other patients'."""
    top = values.max()
    rows = (
        (values > 0) & (time > 0) & ((values < top) | (top < 10 * values[values < top].max()))
    )  # not a code for never
    if values.min() < 0 or rows.sum() < 10:
        return False
    ratios, times = np.sort(time[rows] / values[rows]), np.sort(all_times[all_times > 0])
    tightest = ratios[len(ratios) // 100]
    natural = _UNIT_RATIOS[1.02 * tightest >= _UNIT_RATIOS].max(initial=0)

    def surprise(factor: float) -> float:
        beyond = np.searchsorted(times, factor * values[rows] * (1 - 1e-9)) / len(times)
        return -np.log1p(-beyond.clip(max=0.99)).sum() - 4 * (len(ratios) // 100)

    return bool(
        surprise(natural) > max(9 + caution, 0.1 * len(ratios))
        or surprise(tightest) > max(20 + caution, 0.2 * len(ratios))
    )


def _only_with_event(flag: np.ndarray, event: np.ndarray, caution: float) -> bool:
    inside = (flag & event).sum()
    return bool(
        inside >= max(0.99 * flag.sum(), 0.25 * event.sum()) and log_overlap(flag, event) < 0.8 * BY_CHANCE - caution
    )


def _splits_time(flag: np.ndarray, time_ranks: np.ndarray) -> bool:
    """As "not assessed" does, if it is written for all who left before the assessment."""
    return log_choose(len(flag), int(flag.sum())) > -1.3 * BY_CHANCE and abs(auc(time_ranks, flag) - 0.5) > 0.497


def _says_whether_but_not_when(flag: np.ndarray, time: np.ndarray, event: np.ndarray) -> bool:
    """A risk factor that brings nearly everyone the event also brings it sooner. A relapse on the way does not."""
    with_flag, without = (flag & event).sum(), (~flag & event).sum()
    if min(with_flag, without) < 10 or with_flag < 0.8 * flag.sum() or without > 0.45 * (~flag).sum():
        return False
    error = np.sqrt((1 / with_flag + 1 / without) / 12)
    later = auc(ranks(time[event]), flag[event])
    return bool(later > max(0.46, 0.38 + 2 * error) and log_overlap(flag, event) < BY_CHANCE)
