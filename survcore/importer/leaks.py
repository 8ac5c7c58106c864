"""Columns whose values or gaps give the outcome away. The bars are high, so that strong honest predictors stay."""

from math import lgamma, log

import numpy as np

_MOST_ROWS = 2500  # of each status
_BY_CHANCE = log(1e-5)


class LeakTest:
    def __init__(self, time: np.ndarray, event: np.ndarray) -> None:
        groups = [np.flatnonzero(event == flag) for flag in (True, False)]
        self.rows = np.sort(np.concatenate([rows[:: len(rows) // _MOST_ROWS + 1] for rows in groups]))
        self.time, self.event = time[self.rows], event[self.rows]
        self.time_ranks = _ranks(self.time)
        self.earliest = self.time <= np.quantile(self.time, 0.1)

    def reason(self, values: np.ndarray, is_number: bool) -> str | None:
        """`values` are numbers, or a category's codes, with NaN for gaps."""
        values = values[self.rows]
        known = ~np.isnan(values)
        if not known.all() and (reason := self._by_gaps(known)):
            return reason
        values, event = values[known], self.event[known]
        if len(values) < 8:
            return None
        codes = np.unique(values, return_inverse=True)[1]
        if _labels_tell(codes, event) or (is_number and _threshold_tells(codes, event)):
            return "its values give the event away"
        if is_number and codes.max() >= 7 and self._follows_time(values, codes, known):
            return "its values give the follow-up time away"
        return None

    def _by_gaps(self, known: np.ndarray) -> str | None:
        for rows, state in ((known, "filled in"), (~known, "missing")):
            for group, who in ((self.event, "with"), (~self.event, "without")):
                inside = (rows & group).sum()
                if inside >= max(0.97 * rows.sum(), 0.2 * group.sum()) and _log_chance(rows, group) < _BY_CHANCE:
                    return f"it is {state} almost only for patients {who} the event"
        if (
            known.mean() > 0.4
            and not known[self.earliest].any()
            and _log_chance(self.earliest, ~known) < 1.5 * _BY_CHANCE
        ):
            return "it is missing for everyone with a short follow-up, so it was probably measured later"
        return None

    def _follows_time(self, values: np.ndarray, codes: np.ndarray, known: np.ndarray) -> bool:
        time, event = self.time[known], self.event[known]
        equal = values == time
        if equal.mean() > 0.3 and len(np.unique(time[equal])) >= 10:
            return True
        if _agrees(_ranks_of(codes), self.time_ranks if known.all() else _ranks(time)):
            return True
        return bool(event.sum() >= 20 and not event.all() and _agrees(values[event], time[event], 0.995))


def _labels_tell(codes: np.ndarray, event: np.ndarray) -> bool:
    """Whether guessing each level's commoner status removes nine tenths of the errors."""
    n_levels, n_events = codes.max() + 1, event.sum()
    rarer = min(n_events, len(event) - n_events)
    if n_levels > max(2, len(codes) / 5) or not rarer:
        return False
    events, sizes = np.bincount(codes, event), np.bincount(codes)
    errors = int(np.minimum(events, sizes - events).sum())
    chance = n_levels * log(2) + _log_choose(len(codes), errors) - _log_choose(len(codes), rarer)
    return bool(errors <= 0.1 * rarer and chance < _BY_CHANCE / 2)


def _threshold_tells(codes: np.ndarray, event: np.ndarray) -> bool:
    n_events, n_others = int(event.sum()), int((~event).sum())
    if _log_choose(len(event), n_events) < -2 * _BY_CHANCE:
        return False
    area = (_ranks_of(codes)[event].mean() - (n_events + 1) / 2) / n_others
    return bool(abs(area - 0.5) > 0.495)


def _agrees(x: np.ndarray, y: np.ndarray, bar: float = 0.98) -> bool:
    x, y = x - x.mean(), y - y.mean()
    bar = max(bar, 0.9999 if len(x) < 15 else 0)
    return bool(abs(x @ y) > bar * np.sqrt(x @ x) * np.sqrt(y @ y))


def _log_chance(rows: np.ndarray, group: np.ndarray) -> float:
    """Of just this overlap between two sets of rows, were they unrelated."""
    n, size, drawn, inside = len(rows), int(group.sum()), int(rows.sum()), int((rows & group).sum())
    if inside * n <= size * drawn:
        return 0.0
    return _log_choose(size, inside) + _log_choose(n - size, drawn - inside) - _log_choose(n, drawn)


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _ranks(values: np.ndarray) -> np.ndarray:
    return _ranks_of(np.unique(values, return_inverse=True)[1])


def _ranks_of(codes: np.ndarray) -> np.ndarray:
    sizes = np.bincount(codes)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[codes]
