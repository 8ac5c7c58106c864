"""Whether patients who left early lack what the others had time to acquire.

A good prognosis thins out only the early deaths, and an early calendar year only the early censorings. Something
that happens during follow-up thins out both. Each leaver is compared with everyone who was still followed, since
among the censored alone even an honest predictor goes with the length of follow-up.
"""

from typing import NamedTuple

import numpy as np

from survcore.importer.chance import total
from survcore.importer.predictors.stack import Stack


class Contrast(NamedTuple):
    observed: np.ndarray  # the leavers' mean value
    expected: np.ndarray
    is_low: np.ndarray  # beyond chance


def leavers_have_less(shares: Stack) -> np.ndarray:
    """Of a cost or a count, given as ranks from 0 to 1."""
    return np.all([each.is_low & (each.expected - each.observed > 0.18) for each in _contrasts(shares)], 0)


def leavers_lack(flags: Stack) -> np.ndarray:
    def is_rare(each: Contrast) -> np.ndarray:
        return each.observed * (1 - each.expected) / np.maximum(each.expected * (1 - each.observed), 1e-12) < 0.5

    def test(flags: Stack) -> np.ndarray:
        return np.all([each.is_low & is_rare(each) for each in _contrasts(flags)], 0) | _starts_late(flags)

    size = flags.values.sum(1)
    return flags.test(np.minimum(size, flags.n - size) >= 5, test)


def _contrasts(stack: Stack) -> list[Contrast]:
    """For the first third of the censorings, and of the events."""
    follow_up, values, found = stack.follow_up, stack.values.astype(float), []
    known = stack.known[:1] if stack.known.all() else stack.known  # without gaps, all share the work
    for group in (known & ~follow_up.ended, known & follow_up.ended):
        n = group.sum(1)
        leavers = group & (follow_up.order.below(group) <= (n[:, None] - 1) // 3)
        followed, size = follow_up.order.expected_exits(leavers, known), leavers.sum(1)
        observed, expected = total(values, leavers) / size, total(values, followed) / size
        spread = np.sqrt(np.maximum(total(values**2, followed) / size - expected**2, 1e-12) / size)
        is_low = (n >= 6) & ((expected - observed) / spread > 2.3 + follow_up.caution / 4)
        found.append(Contrast(observed, expected, is_low))
    return found


def _starts_late(flags: Stack) -> np.ndarray:
    """Had the flag been there from the start, its patients would have died early at about their later rate."""
    follow_up, flag, size = flags.follow_up, flags.values, flags.values.sum(1)
    first_few = flag & (follow_up.order.below(flag) <= size[:, None] // 100)
    spans = follow_up.time - (follow_up.time * first_few).max(1, keepdims=True)
    before, after = follow_up.ended & flags.known & (spans < 0), follow_up.ended & (spans >= 0)
    own, others = (
        (after & rows).sum(1) / np.maximum(total(spans.clip(min=0), rows), 1e-9) for rows in (flag, flags.known & ~flag)
    )
    expected = before.sum(1) * size / flags.n * np.minimum(1, own / np.maximum(others, 1e-12))
    return (own > others / 2) & (expected > 12 + follow_up.caution + 5 * (before & flag).sum(1))
