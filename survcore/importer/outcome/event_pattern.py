"""Telling events from censoring by how they behave, where a name such as "cens" does not say."""

import numpy as np
import pandas as pd

from survcore.importer.cells.sheet import Sheet
from survcore.importer.chance import Order, correlation, ranks
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.roles import is_date


def looks_censored(sheet: Sheet, endpoint: Endpoint, rows: np.ndarray, value: str, trusted: bool) -> bool:
    """Whether the rows with this value are followed for longer than the rest, as events hardly ever are.

    A `trusted` name needs more evidence against it.
    """
    rows, time = _times(sheet, endpoint, rows)
    flag = sheet[endpoint.event].holds([value])[rows]
    if min(flag.sum(), (~flag).sum()) < 3:
        return False
    last = flag[time == time.max()]
    closes_study = last.all() and len(last) >= max(5, len(time) / 20) and flag.mean() ** len(last) < 0.001
    later = correlation(ranks(time), flag)
    return bool(closes_study or (later > 0.15 * (1 + trusted) and later * np.sqrt(len(time)) > 1.8 * (1 + trusted)))


def rough_times(sheet: Sheet, endpoint: Endpoint) -> np.ndarray:
    """Good enough to compare, before the reading is settled."""
    columns = [sheet[name] for name in (*endpoint.time, *filter(None, [endpoint.start]))]
    clocks = [column.rough_days if is_date(column) else column.numbers.values for column in columns]
    return np.fmax.reduce(clocks[: len(endpoint.time)]) - (clocks[-1] if endpoint.start else 0)


def _times(sheet: Sheet, endpoint: Endpoint, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A sample of the rows that have a status and a time, and those times."""
    time = rough_times(sheet, endpoint)
    rows = np.flatnonzero(rows & sheet[endpoint.event].filled & ~np.isnan(time))
    rows = rows[:: len(rows) // 5000 + 1]
    return rows, time[rows]


def event_like_value(sheet: Sheet, endpoint: Endpoint, rows: np.ndarray) -> str | None:
    """The value that behaves as events do, if both signs agree.

    Censoring gathers at the end of a study, and the predictors say more about events than about censoring.
    """
    column, (rows, time) = sheet[endpoint.event], _times(sheet, endpoint, rows)
    second = column.labels.codes[rows] == 1
    if min(second.sum(), (~second).sum()) < 10:
        return None
    later = _z_score(ranks(time), second.astype(float))
    residuals = [flag - Order(time).expected_exits(flag, np.ones_like(flag)) for flag in (~second, second)]
    strength = np.zeros(2)
    for other in list(sheet.columns.values())[:200]:
        if other.name not in endpoint.columns and not (
            other.heading.kinds & {"time", "status", "censor"} or other.heading.topic
        ):
            values = other.numbers.values[rows] if other.kind == "number" else other.rough_codes[rows].astype(float)
            places = pd.Series(values).rank(pct=True).fillna(0.5).to_numpy()
            if not other.says("identifier", "row_number"):
                strength += [min(_z_score(places, residual) ** 2, 50) for residual in residuals]
    event = int(later < 0)
    return column.labels.levels[event] if abs(later) > 4 and strength[event] > 1.5 * strength[1 - event] + 10 else None


def _z_score(x: np.ndarray, y: np.ndarray) -> float:
    return float(np.sqrt(len(x)) * correlation(x, y))
