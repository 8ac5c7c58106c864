"""Hazard ratios: forest plots, a spline's curve, an effect over time, and the fit of time ratios."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from survcore.cohort.time_scale import TimeScale, round_times
from survcore.figures.theme import (
    BLUE,
    PALETTE,
    Trace,
    distinct_names,
    dots,
    error_bars,
    figure,
    guide,
    line,
    plain,
    row_axis,
    share_axis,
    with_band,
)
from survcore.regression.hazard_ratios import HazardRatios, ratio_text
from survcore.regression.time_ratios import TimeRatios

WIDEST = 1e4  # limits beyond this, or one over it, run off the axis
MOST_PLOTTED = 40
HOVER = "%{y:.3g}"


def hazard_ratios_figure(found: HazardRatios) -> go.Figure:
    plotted = found.table[found.table["reason"] == ""].nsmallest(MOST_PLOTTED, "p").sort_index()
    return forest_figure(list(found.names[plotted.index]), plotted, f"{found.kind} ratio, with 95% limits")


def time_ratios_figure(found: TimeRatios) -> go.Figure:
    """Observed against predicted risk, from the Cox-Snell residuals of each distribution."""
    traces = [
        line(risks.index, risks, f"{name}, AIC {found.aic[name]:,.0f}", colour)
        for (name, risks), colour in zip(found.calibration.items(), PALETTE, strict=False)
    ]
    axis = share_axis()
    return figure(traces, "Predicted risk", "Observed risk", shapes=[guide(0, 0, 1, 1)], xaxis=axis, yaxis=axis)


def forest_figure(
    names: list[str],
    table: pd.DataFrame,
    title: str,
    notes: dict[str, list[str]] | None = None,
    null: float | None = None,
    sides: tuple[str, ...] = (),
) -> go.Figure:
    """A row for each name, with its ratio in words at the right, and then up to two columns of `notes`, by header.

    `null` is a second guide, and `sides` say what a ratio under 1 and over 1 means.
    """
    drawn, rows = table.where(table["hazard_ratio"].between(1 / WIDEST, WIDEST)), np.arange(len(names))
    lower, upper = drawn["lower"].clip(lower=1 / WIDEST), drawn["upper"].clip(upper=WIDEST)
    points = dots(drawn["hazard_ratio"], rows, "", BLUE, "%{x:.3g}", symbol="square")
    points["error_x"] = error_bars(drawn["hazard_ratio"], lower, upper)
    columns = [["", *ratio_text(table)], *([header, *texts] for header, texts in (notes or {}).items())]
    font = {"mode": "text", "textfont": {"size": 13}, "hoverinfo": "skip", "cliponaxis": False}
    words = font | {
        "x": np.array([0, 0.36, 0.78])[: len(columns)].repeat(len(rows) + 1), "y": np.tile([-1, *rows], len(columns)),
        "text": [plain(text, 30) for column in columns for text in column], "xaxis": "x2", "yaxis": "y2",
        "textposition": "middle right",
    }  # fmt: skip
    meanings = [
        font | {"x": [1], "y": [-1], "text": [f" {plain(text, 24)} "], "textposition": f"middle {place}"}
        for text, place in zip(sides, ("left", "right"), strict=False)
    ]
    edge = 0.42 if notes else 0.7
    side = row_axis(names, 44 if notes else 60) | {"range": [len(names) - 0.5, -1.5 if notes else -0.5]}
    lines = [guide(1, 0, 1, 1, yref="paper")]
    if null is not None and 1 / WIDEST < null < WIDEST:
        lines.append(guide(null, 0, null, 1, yref="paper") | {"line": {"color": BLUE, "width": 1, "dash": "dash"}})
    return figure(
        [points, words, *meanings], title, "", 96 + 28 * len(names), showlegend=False, shapes=lines, margin={"t": 16},
        xaxis=ratio_axis(lower.min(), upper.max()) | {"domain": [0, edge]}, yaxis=side,
        xaxis2={"domain": [edge + 0.02, 1], "range": [0, 1], "visible": False, "fixedrange": True},
        yaxis2={"range": side["range"], "visible": False, "anchor": "x2", "matches": "y"},
    )  # fmt: skip


def spline_figure(curve: pd.DataFrame, reference: str) -> go.Figure:
    """A spline's ratio, with its limits shaded."""
    ratio, lower, upper = curve.clip(1 / WIDEST, WIDEST).to_numpy().T
    middle = line(curve.index, ratio, "", BLUE, HOVER) | {"showlegend": False}
    traces = with_band(middle, {"y": lower}, {"y": upper})
    return _against_one(traces, curve, plain(curve.index.name, 70), f"Hazard ratio against {plain(reference)}")


def over_time_figure(table: pd.DataFrame, scale: TimeScale) -> go.Figure:
    """One predictor's rows of `HazardRatios.over_time`, by their `name`. A cross spans a period and its limits."""
    traces = []
    names = list(table["name"].unique())
    for place, (name, label, colour) in enumerate(zip(names, distinct_names(names, 50), cycle(PALETTE))):
        periods = table[table["name"] == name]
        start, end = scale.show(periods[["start", "end"]].to_numpy().T)
        ratio, lower, upper = periods.loc[:, "hazard_ratio":"upper"].clip(1 / WIDEST, WIDEST).to_numpy().T
        time = start + (end - start) * (place + 1) / (len(names) + 1)  # so that no level's limits hide another's
        cross = {"error_x": error_bars(time, start, end), "error_y": error_bars(ratio, lower, upper)}
        traces.append(dots(time, ratio, label, colour, HOVER) | cross | {"showlegend": True})
    return _against_one(traces, table, scale.label, "Hazard ratio")


def ratio_axis(low: float, high: float) -> dict[str, Any]:
    """A logarithmic axis that covers these ratios, with a tick at 1 and at least one on each side of it."""
    low, high = np.clip([np.fmin(low, 1), np.fmax(high, 1)], 1 / WIDEST, WIDEST)
    if high / low > 300:
        ticks = 10.0 ** np.arange(-4, 5, 1 + (high / low > 1e5))
    elif high / low > 2:
        ticks = np.outer(10.0 ** np.arange(-3, 3), [1, 2, 5]).ravel()
    else:
        ticks = 1 + round_times(max(high - low, 1e-6), 4)[0] * np.arange(-4, 6)
    ticks = ticks[ticks > 0].round(10)
    ends = np.log10([min(low, ticks[ticks < 1][-1]), max(high, ticks[ticks > 1][0])])
    ends += 0.04 * np.ptp(ends) * np.array([-1, 1])
    ticks = ticks[(ends[0] <= np.log10(ticks)) & (np.log10(ticks) <= ends[1])]
    return {"type": "log", "range": ends, "tickvals": ticks, "ticktext": [f"{tick:,.8g}" for tick in ticks]}


def _against_one(traces: list[Trace], table: pd.DataFrame, x_title: str, y_title: str) -> go.Figure:
    axis = ratio_axis(table["lower"].min(), table["upper"].max())
    no_effect = guide(0, 1, 1, 1, xref="paper")
    return figure(traces, x_title, y_title, 340, xaxis={"tickformat": "~g"}, yaxis=axis, shapes=[no_effect])
