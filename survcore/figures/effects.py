"""What each predictor does: importance and the first split."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from survcore.figures.theme import BLUE, GREEN, GREY, ORANGE, error_bars, faded, figure, guide, plain, row_axis
from survcore.forest.illustration import FirstSplit

MAX_ROWS = 40


def importance_figure(table: pd.DataFrame) -> go.Figure:
    shown = table.head(MAX_ROWS // 2)
    title = "Fall in IPA when shuffled, with 95% limits"
    return _dots(list(shown["predictor"]), shown["importance"], shown, 0, title, {"tickformat": ".1~%"}, ".1%")


def _dots(
    names: list[str], values: pd.Series, limits: pd.DataFrame, null: float, title: str, axis: dict, style: str
) -> go.Figure:
    dots = {
        "x": values.to_numpy(), "y": np.arange(len(names)), "mode": "markers",
        "marker": {"color": BLUE, "size": 9, "symbol": "square"},
        "error_x": error_bars(values, limits["lower"], limits["upper"]) | {"color": BLUE},
        "hovertemplate": f"%{{x:{style}}}<extra></extra>",
    }  # fmt: skip
    line = guide(null, 0, null, 1, yref="paper")
    return figure([dots], title, "", 120 + 28 * len(names), xaxis=axis, yaxis=row_axis(names), shapes=[line])


def first_split_figure(split: FirstSplit) -> go.Figure:
    points, rng = split.points.to_numpy().copy(), np.random.default_rng(0)
    for column in points.T:  # spread out patients who share a few values
        if len(values := np.unique(column)) <= 10:
            column += rng.uniform(-0.12, 0.12, len(points)) * np.diff(values).min()
    traces = [
        {
            "x": points[part, 0], "y": points[part, 1], "mode": "markers", "name": name, "hoverinfo": "skip",
            "marker": {"color": faded(GREY, 0.55), "size": 6, "symbol": symbol},
        }
        for name, part, symbol in (("Event", split.event, "circle"), ("Censored", ~split.event, "circle-open"))
    ]  # fmt: skip
    for name, pairs, colour in ("Pure dipole", split.pure, BLUE), ("Mixed dipole", split.mixed, ORANGE):
        x, y = np.concatenate([points[pairs], np.full((len(pairs), 1, 2), np.nan)], axis=1).reshape(-1, 2).T
        style = {"line": {"color": faded(colour, 0.8), "width": 1.3}, "marker": {"size": 5}}
        traces.append({"x": x, "y": y, "mode": "lines+markers", "name": name, "hoverinfo": "skip"} | style)
    low, high = points.min(axis=0), points.max(axis=0)
    if np.isfinite(split.threshold) and split.normal.any():
        normal = split.normal * (high - low)
        along = np.array([-normal[1], normal[0]]) / np.hypot(*normal)
        centre = (low + high) / 2
        foot = normal * (split.threshold - split.normal @ centre) / (normal @ normal)
        x, y = (centre + (high - low) * (foot + np.outer([-1, 1], along))).T
        traces.append({"x": x, "y": y, "mode": "lines", "name": "First split", "line": {"color": GREEN, "width": 4}})
    x_range, y_range = np.c_[low - 0.04 * (high - low), high + 0.04 * (high - low)]
    x_title, y_title = (plain(name, 60) for name in split.points.columns)
    return figure(traces, x_title, y_title, 480, xaxis={"range": x_range}, yaxis={"range": y_range})
