"""Columns that give the outcome away only together with another."""

from collections.abc import Iterator

import numpy as np

from survcore.importer.chance import log_overlap
from survcore.importer.predictors.stack import BY_CHANCE, Verdict

_MOST_ROWS = 1000


def parts_of_time(numbers: dict[str, np.ndarray], time: np.ndarray) -> Iterator[tuple[str, Verdict]]:
    """Where the time is one column minus another, the first is its end. Where it is their sum, both are parts of it."""
    step, names = len(time) // _MOST_ROWS + 1, list(numbers)
    if len(names) < 2 or len(time) < 12:
        return
    X, time = np.column_stack([values[::step] for values in numbers.values()]), time[::step]
    known = (~np.isnan(X)).astype(float)
    X = np.nan_to_num(X - np.nansum(X, 0) / np.maximum(known.sum(0), 1))
    t = (time - time.mean())[:, None] * known
    with np.errstate(all="ignore"):
        # Entry [a, b] is over the rows that have both; each is a sum of products about the mean of those rows.
        n, sum_a, sum_t = known.T @ known, X.T @ known, t.T @ known
        aa, ab = (X * X).T @ known - sum_a**2 / n, X.T @ X - sum_a * sum_a.T / n
        at, tt = (X * t).T @ known - sum_a * sum_t / n, (t * t).T @ known - sum_t**2 / n
        slope = (aa.T * at - ab * at.T) / (aa * aa.T - ab**2)
        unexplained = 1 - (slope * at + slope.T * at.T) / tt
        alone = 1 - np.fmax(at**2 / aa, at.T**2 / aa.T) / tt
        # Ages in whole years fit only roughly, but then with equal weights.
        allowed = np.where(np.abs(np.log(np.abs(slope / slope.T))) < 0.15, 0.15, 0.01)
        fits = (unexplained < np.minimum(allowed, alone / 4)) & (n >= max(12, 0.3 * len(time)))
        fits &= ((n - 3) / 2 * np.log(unexplained.clip(1e-12)) < 2.5 * BY_CHANCE) & (ab**2 < (1 - 1e-9) * aa * aa.T)
    for a, b in zip(*np.nonzero(fits & (slope > 0)), strict=True):
        both = (known[:, a] * known[:, b]) > 0
        errors = (time - slope[a, b] * X[:, a] - slope[b, a] * X[:, b])[both]
        if _spread(errors) < 0.5 * _spread(time[both]):  # not one extreme patient
            sign = "minus" if slope[b, a] < 0 else "plus"
            yield names[a], Verdict(f"it, {sign} {names[b]!r}, gives the follow-up time", True)


def _spread(values: np.ndarray) -> float:
    return float(np.ptp(np.quantile(values, [0.1, 0.9])))


def filled_with(known: np.ndarray, later_flags: dict[str, np.ndarray]) -> Verdict | None:
    """A column that has values for just those to whom something later happened, such as a transplant."""
    for name, flag in later_flags.items():
        inside = (known & flag).sum()
        if (
            inside >= max(0.98 * known.sum(), 0.7 * flag.sum())
            and flag.mean() < 0.9
            and log_overlap(known, flag, len(flag)) < 1.5 * BY_CHANCE
        ):
            return Verdict(f"it is filled in only together with {name!r}, which comes after time zero", False)
    return None


def flag_of(
    values: np.ndarray, later_times: dict[str, np.ndarray], time: np.ndarray, ended: np.ndarray
) -> Verdict | None:
    """The flag, or count, of an event whose time is in another column: it is set just where that time is early."""
    # A time of zero may be a real one, or stand for none.
    ways = [(name, times, zero) for name, times in later_times.items() for zero in {True, not (times == 0).any()}]
    for name, times, counts_zero in ways:
        happened = (times < time) & (counts_zero | (times > 0))
        spared = ~happened & ~ended  # a flag for "this, or death" is set for the dead too
        spared = spared if spared.sum() >= 5 else ~happened
        if happened.sum() < 3 or spared.sum() < 3:
            continue
        usual = np.sort(values[spared])[spared.sum() // 2]
        flag = ~np.isnan(values) if np.isnan(usual) else (values != usual) & ~np.isnan(values)
        rows = happened | spared
        if (
            flag[happened].mean() >= 0.9
            and flag[spared].mean() <= 0.05
            and log_overlap(flag[rows], happened[rows], rows.sum()) < 0.7 * BY_CHANCE
        ):
            return Verdict(
                f"it says whether the event timed in {name!r} happened during follow-up", not np.isnan(times).any()
            )
    return None
