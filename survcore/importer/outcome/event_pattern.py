"""Telling events from censoring by how they behave, where a name such as "cens" does not say."""

import numpy as np
import pandas as pd

from survcore.importer.cells.sheet import Sheet
from survcore.importer.chance import correlation, expected_exits
from survcore.importer.outcome.endpoint import Endpoint


def event_like_value(sheet: Sheet, endpoint: Endpoint, rows: np.ndarray) -> str | None:
    """The value that behaves as events do, if both signs agree.

    Censoring gathers at the end of a study, and the predictors say more about events than about censoring.
    """
    column, clock = sheet[endpoint.event], sheet[endpoint.time[0]]
    if endpoint.start or clock.kind != "number":
        return None
    rows = np.flatnonzero(rows & column.filled & ~np.isnan(clock.numbers.values))
    rows = rows[:: len(rows) // 5000 + 1]
    time, second = clock.numbers.values[rows], column.labels.codes[rows] == 1
    if min(second.sum(), (~second).sum()) < 10:
        return None
    if (last := second[time == time.max()]).size >= max(5, len(time) / 20) and last.min() == last.max():
        return column.labels.levels[int(not last[0])]  # those who all end on the last day are censored
    later = _z_score(pd.Series(time).rank().to_numpy(), second.astype(float))
    residuals = [flag - expected_exits(time, flag) for flag in (~second, second)]
    strength = np.zeros(2)
    for other in list(sheet.columns.values())[:200]:
        if other.name not in endpoint.columns and not (
            other.names[0].kinds & {"time", "status", "censor"} or other.names[0].topic
        ):
            values = other.numbers.values[rows] if other.kind == "number" else other.rough_codes[rows].astype(float)
            ranks = pd.Series(values).rank(pct=True).fillna(0.5).to_numpy()
            if not other.says("identifier") and not other.says("row_number"):
                strength += [min(_z_score(ranks, residual) ** 2, 50) for residual in residuals]
    event = int(later < 0)
    return column.labels.levels[event] if abs(later) > 4 and strength[event] > 1.5 * strength[1 - event] + 10 else None


def _z_score(x: np.ndarray, y: np.ndarray) -> float:
    return np.sqrt(len(x)) * correlation(x, y)
