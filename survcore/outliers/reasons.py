"""The ranking in a data manager's words."""

import numpy as np
import pandas as pd

from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import listing
from survcore.outliers.findings import Outliers

HINTS = {
    "time": "Check the time and its unit.",
    "status": "Check the status.",
    "value": "Check the value of {}.",
    "risk": "",
}
HINT_LOG_ODDS = -1.0  # a cause is suggested only if the chance of an outlier is above about a quarter
RARE_LEVEL = 0.01


def ranked_table(found: Outliers, cohort: Cohort, scale: TimeScale, rows: np.ndarray | None = None) -> pd.DataFrame:
    """The patients at `rows`, or everyone from the most outlying down, with reasons. The index holds their rows."""
    rows = found.order if rows is None else np.asarray(rows)
    part = found.table.iloc[rows]
    words = pd.DataFrame(
        {
            "rank": np.argsort(found.order)[rows] + 1,
            "id": cohort.ids[rows],
            "reason": _reasons(found, cohort.y, scale, rows),
            "unusual_values": _unusual_values(found, cohort.X, rows),
        },
        index=rows,
    )
    return words.join(
        part[["flagged", "q_value", "combined", "dbht_rank", "dbht_rank_low", "dbht_rank_high", "dbht_p"]]
    )


def _reasons(found: Outliers, y: np.ndarray, scale: TimeScale, rows: np.ndarray) -> list[str]:
    part, time, event = found.table.iloc[rows], y["time"][rows], y["event"][rows]
    ratio = np.exp(part["risk"].to_numpy())
    before, through = np.exp(-ratio * found.baseline.at(time, "left")), np.exp(-ratio * found.baseline.at(time))
    reasons = [_outcome(scale.format(t), *rest) for t, *rest in zip(time, event, before, through, strict=True)]
    for place in np.flatnonzero((part["combined"] > HINT_LOG_ODDS) | part["flagged"]):
        cause = part["cause"].iloc[place]
        name = found.usual.columns[found.odd_column[rows[place]]] if cause == "value" else ""
        reasons[place] = f"{reasons[place]} {HINTS[cause].format(name)}".strip()
    return reasons


def _outcome(when: str, event: bool, before: float, through: float) -> str:
    """`before` and `through` are the shares of similar patients still event-free just before and after the time."""
    if not event and through < 0.5:
        return f"Still event-free at {when}; {_percent(1 - through)} of similar patients had the event by then."
    if not event:
        return f"Follow-up ended at {when}; {_percent(through)} of similar patients were still event-free."
    if through >= 1 - before:
        return f"Had the event at {when}; {_percent(through)} of similar patients lasted longer."
    return f"Had the event at {when}; {_percent(1 - before)} of similar patients had it sooner."


def _percent(share: float) -> str:
    return "over 99.9%" if share > 0.999 else f"{share:.1%}" if share > 0.99 else f"{share:.0%}"


def _unusual_values(found: Outliers, X: pd.DataFrame, rows: np.ndarray) -> list[str]:
    """Numbers in the outer 1% or thought wrong, the most doubtful first, and levels that under 1% share."""
    lowest, low, high, highest = found.usual.to_numpy()
    names = found.usual.columns
    values = X.iloc[rows][names].to_numpy(float, na_value=np.nan)
    doubtful = np.arange(len(names)) == found.odd_column[rows, None]
    blamed = doubtful & (found.table["cause"].iloc[rows] == "value").to_numpy()[:, None]
    odd = ((values < low) | (values > high)) & ((values <= lowest) | (values >= highest) | blamed)
    unusual: list[list[str]] = [[] for _ in rows]
    for place, column in np.vstack([np.argwhere(odd & doubtful), np.argwhere(odd & ~doubtful)]):
        value, start, end = (f"{v:g}" for v in (values[place, column], low[column], high[column]))
        unusual[place].append(f"{names[column]} {value} (most are {start} to {end})")
    for name, column in X.select_dtypes(exclude=["number", "bool"]).items():
        shares = column.value_counts(normalize=True)
        rare = shares[shares < RARE_LEVEL]
        if rare.sum() < 5 * RARE_LEVEL:  # among hundreds of levels, none is unusual for being rare
            for place in np.flatnonzero(column.iloc[rows].isin(rare.index)):
                unusual[place].append(f"{name} {column.iloc[rows[place]]} (rare)")
    return [listing(texts, 3) for texts in unusual]
