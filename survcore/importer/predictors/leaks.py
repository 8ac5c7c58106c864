"""Columns whose values or gaps show that they were recorded during follow-up.

A column known at time zero may predict the event, however well. It cannot know how long a censored patient was
followed, except through the calendar. The bars are high, so that strong honest predictors stay.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from survcore.importer.chance import auc, correlation, log_choose, log_overlap, total
from survcore.importer.predictors.early_leavers import leavers_have_less, leavers_lack
from survcore.importer.predictors.stack import BY_CHANCE, FollowUp, Stack, Verdict

Finding = tuple[np.ndarray, Verdict]  # the columns that it holds for

_MOST_LEVELS = 8
_UNIT_RATIOS = np.array([1 / 365.25, 1 / 30.4375, 1 / 24, 1 / 12, 1 / 7, 1, 7, 12, 24, 30, 365])
_TELLS_EVENT = Verdict("its values give the event away", True)
TELLS_TIME = Verdict("its values give the follow-up time away", True)
_FITS_WITHIN = Verdict("it never exceeds the follow-up time, like a duration within it or a late entry", False)
_GROWS = Verdict("it grows with the length of follow-up, even among censored patients", False)
_NOT_WHEN = Verdict("it goes closely with having the event, but not with having it early", False)
_MEASURED_LATER = Verdict("it is missing for patients with a short follow-up, so it was probably measured later", False)


def find_leaks(
    follow_up: FollowUp, values: np.ndarray, is_number: np.ndarray, is_trait: np.ndarray
) -> dict[int, Verdict]:
    """By position. Each row of `values` has a column's numbers, or its codes, with NaN for gaps.

    In a trait, such as a stage, all may die.
    """
    values = values.take(follow_up.rows, 1)
    known = ~np.isnan(values)
    stack = Stack(follow_up, np.where(known, values, 0), known)
    with np.errstate(divide="ignore", invalid="ignore"):  # a rule that has no patients to go by is not met
        return _by_values(stack, is_number, is_trait) | _first(_by_gaps(stack))


def _first(findings: Iterable[Finding]) -> dict[int, Verdict]:
    return {int(place): verdict for columns, verdict in reversed([*findings]) for place in np.flatnonzero(columns)}


def _by_gaps(stack: Stack) -> Iterator[Finding]:
    follow_up, known = stack.follow_up, stack.known
    if not (has_gaps := ~known.all(1)).any():
        return
    for rows, state in ((known, "filled in"), (~known, "missing")):
        for group, who in ((follow_up.event, "with"), (~follow_up.event, "without")):
            inside = (rows & group).sum(1)
            if (found := has_gaps & (inside >= np.maximum(0.97 * rows.sum(1), 0.2 * group.sum()))).any():
                found &= log_overlap(rows, group, len(group)) < BY_CHANCE
                reason = f"it is {state} almost only for patients {who} the event"
                yield found & (inside > 0.5 * group.sum()), Verdict(reason, True)
                yield found, Verdict(reason, False)
    earliest = follow_up.time <= np.quantile(follow_up.time, 0.1)
    absent = (known.mean(1) > 0.4) & ~known[:, earliest].any(1) & (follow_up.ended[earliest].mean() > 0.2)
    absent &= log_overlap(earliest, ~known, len(earliest)) < 1.5 * BY_CHANCE
    yield absent | leavers_lack(Stack(follow_up, known, np.ones_like(known))), _MEASURED_LATER


def _by_values(stack: Stack, is_number: np.ndarray, is_trait: np.ndarray) -> dict[int, Verdict]:
    enough = stack.n >= 8
    numbers = enough & is_number
    with_time, with_event = (correlation(stack.ranks, y, stack.known) for y in (stack.time_ranks, stack.events))
    # The last rules are slower, and need some link with the outcome.
    linked = enough & (~is_number | (np.maximum(with_time**2, with_event**2) * stack.n >= 2))
    shares = replace(stack, values=stack.ranks / stack.n[:, None] * stack.known)
    findings = [
        (
            enough & _labels_tell(stack) | numbers & _separates(stack.ranks, stack.events, stack.n, 0.495, 2),
            _TELLS_EVENT,
        ),
        (numbers & (stack.n_values >= 8) & _follows_time(stack, with_time), TELLS_TIME),
        (stack.test(numbers & (stack.n_values >= 5) & (stack.values.min(1) >= 0), _never_exceeds), _FITS_WITHIN),
        (shares.test(linked & is_number & (stack.n_values > 2), leavers_have_less), _GROWS),
    ]
    return _by_levels(stack, linked, is_number, is_trait) | _first(findings)


def _by_levels(stack: Stack, linked: np.ndarray, is_number: np.ndarray, is_trait: np.ndarray) -> dict[int, Verdict]:
    """Each of the commonest levels is a flag. So, for a number with a pile at one end, is being off that pile."""
    everyone = np.arange(len(linked))
    few = np.flatnonzero(linked & (~is_number | (stack.n_values <= _MOST_LEVELS)))
    commonest = np.argsort(-stack.sizes[few], kind="stable")[:, :_MOST_LEVELS]
    place, rank = np.nonzero(np.take_along_axis(stack.sizes[few], commonest, 1))
    ends = np.c_[0 * everyone, stack.n_values - 1]
    piles = np.take_along_axis(stack.sizes, ends, 1) > 0.2 * stack.n[:, None]
    piled, end = np.nonzero(piles & (linked & is_number & (stack.n_values > 2))[:, None])
    verdicts: dict[int, Verdict] = {}
    for words, columns, flags in (
        ("one of its values is", few[place], stack.codes[few[place]] == commonest[place, rank, None]),
        ("all but one of its values are", piled, stack.codes[piled] != ends[piled, end, None]),
    ):
        known = stack.known[columns]
        found = _first(_by_flags(Stack(stack.follow_up, flags & known, known), words, is_trait[columns]))
        for flag in sorted(found):
            verdicts.setdefault(int(columns[flag]), found[flag])
    return verdicts


def _by_flags(flags: Stack, words: str, is_trait: np.ndarray) -> Iterator[Finding]:
    if not len(is_trait):
        return
    size, with_event = flags.values.sum(1), (flags.values & flags.events).sum(1)
    only = ~is_trait & (with_event >= np.maximum(0.99 * size, 0.25 * flags.n_events))
    yield (
        flags.test(only, lambda some: _overlap(some) < 0.8 * BY_CHANCE - flags.follow_up.caution),
        Verdict(f"{words} seen only in patients who had the event", False),
    )
    # As "not assessed" does, if it is written for all who left before the assessment.
    yield _separates(flags.time_ranks, flags.values, flags.n, 0.497, 1.3), TELLS_TIME
    without = flags.n_events - with_event
    close = (np.minimum(with_event, without) >= 10) & (with_event >= 0.8 * size) & (without <= 0.45 * (flags.n - size))
    yield flags.test(close & ~is_trait, _comes_no_sooner), _NOT_WHEN
    yield (
        leavers_lack(flags),
        Verdict(f"{words} hardly seen in patients who left early, as if that took time to occur", False),
    )


def _overlap(flags: Stack) -> np.ndarray:
    return log_overlap(flags.values, flags.events, flags.n)


def _comes_no_sooner(flags: Stack) -> np.ndarray:
    """A risk factor that brings nearly everyone the event also brings it sooner. A relapse on the way does not."""
    flagged = flags.values & flags.events
    error = np.sqrt((1 / flagged.sum(1) + 1 / (flags.n_events - flagged.sum(1))) / 12)
    later = auc(flags.follow_up.order.ranks(flags.events), flagged, flags.n_events)
    return (later > np.maximum(0.46, 0.38 + 2 * error)) & (_overlap(flags) < BY_CHANCE)


def _separates(places: np.ndarray, group: np.ndarray, n: np.ndarray, margin: float, strictness: float) -> np.ndarray:
    """Whether nearly all of the group lie to one side of the rest, and are too many for that to be chance."""
    return (log_choose(n, group.sum(1)) > -strictness * BY_CHANCE) & (np.abs(auc(places, group, n) - 0.5) > margin)


def _labels_tell(stack: Stack) -> np.ndarray:
    """Whether guessing each level's commoner status removes nine tenths of the errors."""
    events, rarer = stack.tally(stack.events), np.minimum(stack.n_events, stack.n - stack.n_events)
    errors = np.minimum(events, stack.sizes - events).sum(1)
    chance = stack.n_values * np.log(2) + log_choose(stack.n, errors) - log_choose(stack.n, rarer)
    return (stack.n_values <= np.maximum(2, stack.n / 5)) & (errors <= 0.1 * rarer) & (chance < BY_CHANCE / 2)


def _follows_time(stack: Stack, agreement: np.ndarray) -> np.ndarray:
    time = stack.follow_up.time
    # With few events, a date of entry runs against the time, and is honest.
    agreement = np.where(stack.n_events / stack.n < 0.1, agreement, np.abs(agreement))
    found = agreement > np.where(stack.n < 15, 0.9999, 0.98)
    in_events = np.abs(correlation(stack.values, time, stack.events)) > 0.995
    found |= in_events & (stack.n_events >= 20) & (stack.n_events < stack.n)
    for place in np.flatnonzero(((stack.values == time) & stack.known).sum(1) >= 5):
        found[place] |= often_equal(stack.values[place, stack.known[place]], time[stack.known[place]])
    return found


def often_equal(values: np.ndarray, time: np.ndarray) -> bool:
    """An earlier event's time is the follow-up time itself for those who were spared it."""
    equal, by_chance = values == time, (values == np.roll(time, len(time) // 3)).sum() + 1
    n_distinct = len(np.unique(time[equal]))
    is_earlier = equal.sum() >= 6 * by_chance and (values > time).mean() < 0.02
    return bool((equal.mean() > 0.3 and n_distinct >= 10) or (is_earlier and n_distinct >= 5))


def _never_exceeds(stack: Stack) -> np.ndarray:
    """In some unit, the value fits within each patient's own follow-up, but would not within other patients'."""
    values, time, caution = stack.values, stack.follow_up.time, stack.follow_up.caution
    top = values.max(1, keepdims=True)
    is_real = (values < top) | (top < 10 * (values * (values < top)).max(1, keepdims=True))  # not a code for never
    rows = (values > 0) & (time > 0) & is_real
    n, times = rows.sum(1), np.sort(time[time > 0])
    tightest = np.take_along_axis(np.sort(np.where(rows, time / values, np.inf)), n[:, None] // 100, 1)
    natural = (_UNIT_RATIOS * (1.02 * tightest >= _UNIT_RATIOS)).max(1, keepdims=True)
    # By how many patients were followed for less: the surprise that this one was not among them.
    surprises = -np.log1p(-(np.arange(len(times) + 1) / len(times)).clip(max=0.99))

    def surprise(factor: np.ndarray) -> np.ndarray:
        return total(surprises[np.searchsorted(times, factor * values * (1 - 1e-9))], rows) - 4 * (n // 100)

    return (n >= 10) & (
        (surprise(natural) > np.maximum(9 + caution, 0.1 * n))
        | (surprise(tightest) > np.maximum(20 + caution, 0.2 * n))
    )
