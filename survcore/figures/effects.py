"""What each predictor does: importance, its effect on risk, and the first split."""

import numpy as np
import plotly.graph_objects as go

from survcore.cohort.time_scale import TimeScale
from survcore.explanation import Explanation
from survcore.figures.theme import (
    AS_GIVEN,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    bars,
    dots,
    error_bars,
    faded,
    figure,
    guide,
    line,
    plain,
    row_axis,
    share_axis,
)
from survcore.forest.illustration import FirstSplit
from survcore.forest.importance import Importance
from survcore.forest.partial_dependence import Effect

MAX_ROWS = 20


def explanation_figure(found: Explanation, row: int = 0) -> go.Figure:
    """One patient's largest parts, as bars that raise or lower their risk."""
    parts = found.table.iloc[row].sort_values(key=abs, ascending=False).head(MAX_ROWS)
    added = {"type": "bar", "orientation": "h", "x": 100 * parts, "marker": {"color": np.where(parts > 0, RED, BLUE)}}
    title = f"Percentage points added to the average risk of {found.baseline:.0%}"
    return figure([added], title, "", 120 + 28 * len(parts), yaxis=row_axis(parts.index))


def importance_figure(found: Importance) -> go.Figure:
    shown = found.table.head(MAX_ROWS)
    points = dots(shown["importance"], np.arange(len(shown)), "", BLUE, "%{x:.3f}", symbol="square")
    points["error_x"] = error_bars(shown["importance"], shown["lower"], shown["upper"])
    return figure(
        [points], "Fit lost if shuffled (log-likelihood per event)", "", 120 + 28 * len(shown),
        yaxis=row_axis(shown["predictor"]), shapes=[guide(0, 0, 0, 1, yref="paper")],
    )  # fmt: skip


def effect_figure(effect: Effect, scale: TimeScale = AS_GIVEN, highest: float = 0) -> go.Figure:
    """Risk against one predictor, above the number of patients at each value. The axis reaches `highest`."""
    draw = dots if effect.labels else line
    risk = draw(effect.values, effect.risk, "", BLUE, "%{y:.1%}")
    # Exact counts, set against another table of the report, could single out a patient.
    counts = bars(effect.bins, 5 * np.round(effect.counts / 5), "", faded(GREY, 0.55), "About %{y:,} patients")
    names = row_axis(effect.labels, 16)["ticktext"]
    ticks = {"tickvals": effect.values, "ticktext": names, "range": [-0.5, len(names) - 0.5]}
    return figure(
        [risk, counts | {"yaxis": "y2"}], plain(effect.predictor, 44), f"Risk by {scale.format(effect.time)}", 320,
        showlegend=False, margin={"t": 22},
        xaxis=(ticks if names else {"tickformat": "~g"}) | {"anchor": "y2", "showgrid": False},
        yaxis=share_axis(highest or effect.risk.max()) | {"domain": [0.22, 1]},
        yaxis2={"domain": [0, 0.16], "visible": False},
    )  # fmt: skip


def first_split_figure(split: FirstSplit) -> go.Figure:
    points, rng = split.points.to_numpy().copy(), np.random.default_rng(0)
    for column in points.T:  # spread out patients who share a few values
        if len(values := np.unique(column)) <= 10:
            column += rng.uniform(-0.12, 0.12, len(points)) * np.diff(values).min()
    traces = []
    for name, part, symbol in ("Event", split.event, "circle"), ("Censored", ~split.event, "circle-open"):
        traces.append(dots(points[part, 0], points[part, 1], name, faded(GREY, 0.55), symbol=symbol, size=6))
    for name, pairs, colour in ("Like outcomes", split.pure, BLUE), ("Unlike outcomes", split.mixed, ORANGE):
        x, y = np.pad(points[pairs], [(0, 0), (0, 1), (0, 0)], constant_values=np.nan).reshape(-1, 2).T
        traces.append(line(x, y, name, colour, width=1.3) | {"mode": "lines+markers"})
    margin = 0.04 * np.ptp(points, axis=0)
    ranges = np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])
    if np.isfinite(split.threshold) and split.normal.any():
        # The line is drawn across the whole range of the predictor that counts less in it.
        ends, solved = ranges.copy(), np.abs(split.normal * margin).argmax()
        ends[:, solved] += (split.threshold - ends @ split.normal) / split.normal[solved]
        traces.append(line(ends[:, 0], ends[:, 1], "First split", GREEN, width=4))
    x_title, y_title = (plain(name, 60) for name in split.points.columns)
    return figure(
        traces, x_title, y_title, 440, hovermode=False, xaxis={"range": ranges[:, 0]}, yaxis={"range": ranges[:, 1]}
    )
