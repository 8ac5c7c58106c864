"""What each predictor does: importance, its effect on risk, and the first split."""

import numpy as np
import plotly.graph_objects as go

from survcore.cohort.time_scale import TimeScale
from survcore.explanation import Explanation
from survcore.figures.theme import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    distinct_names,
    error_bars,
    faded,
    figure,
    guide,
    plain,
    row_axis,
)
from survcore.forest.illustration import FirstSplit
from survcore.forest.importance import Importance
from survcore.forest.partial_dependence import Effect

MAX_ROWS = 20


def explanation_figure(found: Explanation, row: int = 0) -> go.Figure:
    """One patient's largest parts, as bars that raise or lower their risk."""
    parts = found.table.iloc[row].sort_values(key=abs, ascending=False).head(MAX_ROWS)
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": 100 * parts.to_numpy(),
        "marker": {"color": np.where(parts > 0, RED, BLUE)},
    }
    title = f"Percentage points added to the average risk of {found.baseline:.0%}"
    return figure([bars], title, "", 120 + 28 * len(parts), yaxis=row_axis(list(parts.index)))


def importance_figure(found: Importance) -> go.Figure:
    shown = found.table.head(MAX_ROWS)
    dots = {
        "x": shown["importance"].to_numpy(), "y": np.arange(len(shown)), "mode": "markers",
        "marker": {"color": BLUE, "size": 9, "symbol": "square"},
        "error_x": error_bars(shown["importance"], shown["lower"], shown["upper"]) | {"color": BLUE},
        "hovertemplate": "%{x:.3f}<extra></extra>",
    }  # fmt: skip
    return figure(
        [dots], "Fit lost if shuffled (log-likelihood per event)", "", 120 + 28 * len(shown),
        yaxis=row_axis(list(shown["predictor"])), shapes=[guide(0, 0, 0, 1, yref="paper")],
    )  # fmt: skip


def effect_figure(effect: Effect, scale: TimeScale | None = None, highest: float = 0) -> go.Figure:
    """Risk against one predictor, above the number of patients at each value. The axis reaches `highest`."""
    top = float(np.clip(1.1 * (highest or effect.risk.max()), 0.02, 1))
    label = f"Risk by {(scale or TimeScale()).format(effect.time)}"
    risk = {
        "x": effect.values, "y": effect.risk, "mode": "markers" if effect.labels else "lines",
        "line": {"color": BLUE, "width": 2.5}, "marker": {"color": BLUE, "size": 11},
        "hovertemplate": "%{y:.1%}<extra></extra>",
    }  # fmt: skip
    # Exact counts, set against another table of the report, could single out a patient.
    bars = {
        "type": "bar", "x": effect.bins, "y": 5 * np.round(effect.counts / 5), "yaxis": "y2",
        "marker": {"color": faded(GREY, 0.55)}, "hovertemplate": "About %{y:,} patients<extra></extra>",
    } | ({"width": 0.5} if effect.labels else {})  # fmt: skip
    names = [plain(name) for name in distinct_names(list(effect.labels), 16)]
    ticks = {"tickvals": effect.values, "ticktext": names, "range": [-0.5, len(names) - 0.5]}
    return figure(
        [risk, bars], plain(effect.predictor, 44), label, 320, showlegend=False, margin={"t": 22}, bargap=0.08,
        xaxis=(ticks if names else {"tickformat": "~g"}) | {"anchor": "y2", "showgrid": False},
        yaxis={"domain": [0.22, 1], "range": [0, top], "tickformat": ".1~%"},
        yaxis2={"domain": [0, 0.16], "anchor": "x", "visible": False, "fixedrange": True},
    )  # fmt: skip


def first_split_figure(split: FirstSplit) -> go.Figure:
    points, rng = split.points.to_numpy().copy(), np.random.default_rng(0)
    for column in points.T:  # spread out patients who share a few values
        if len(values := np.unique(column)) <= 10:
            column += rng.uniform(-0.12, 0.12, len(points)) * np.diff(values).min()
    traces = []
    for name, part, symbol in ("Event", split.event, "circle"), ("Censored", ~split.event, "circle-open"):
        traces.append(_dots(points[part], name, "markers", marker={"color": faded(GREY, 0.55), "symbol": symbol}))
    for name, pairs, colour in ("Like outcomes", split.pure, BLUE), ("Unlike outcomes", split.mixed, ORANGE):
        apart = np.pad(points[pairs], [(0, 0), (0, 1), (0, 0)], constant_values=np.nan).reshape(-1, 2)
        traces.append(_dots(apart, name, "lines+markers", line={"color": faded(colour, 0.8), "width": 1.3}))
    margin = 0.04 * np.ptp(points, axis=0)
    ranges = np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])
    if np.isfinite(split.threshold) and split.normal.any():
        # The line is drawn across the whole range of the predictor that counts less in it.
        line, solved = ranges.copy(), np.abs(split.normal * margin).argmax()
        line[:, solved] += (split.threshold - line @ split.normal) / split.normal[solved]
        traces.append(_dots(line, "First split", "lines", line={"color": GREEN, "width": 4}))
    x_title, y_title = (plain(name, 60) for name in split.points.columns)
    return figure(traces, x_title, y_title, 440, xaxis={"range": ranges[:, 0]}, yaxis={"range": ranges[:, 1]})


def _dots(points: np.ndarray, name: str, mode: str, **style: object) -> dict[str, object]:
    return {"x": points[:, 0], "y": points[:, 1], "mode": mode, "name": name, "hoverinfo": "skip"} | style
