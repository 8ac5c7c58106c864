"""Scores over time, calibration and decision curves. The first model of each is shown with its limits."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from survcore.cohort.time_scale import TimeScale
from survcore.figures.theme import BLUE, GREEN, GREY, PURPLE, RED, error_bars, faded, figure, guide, plain
from survcore.validation.at_time import Validation
from survcore.validation.cross_validation import ADDITIVE_COX, COX, KAPLAN_MEIER, RANDOM_FOREST
from survcore.validation.explained_variation import ExplainedVariation
from survcore.validation.scores import Evaluation

TREAT_ALL, TREAT_NONE = "Treat everyone", "Treat nobody"
TITLES = {
    "brier": "Brier score (lower is better)", "auc": "AUC (0.5 is chance)",
    "direct_error": "Mean absolute error, direct", "indirect_error": "Mean absolute error, indirect",
}  # fmt: skip
LINES = {
    COX: (RED, "dash"), ADDITIVE_COX: (GREEN, "dashdot"), RANDOM_FOREST: (PURPLE, "longdash"),
    KAPLAN_MEIER: (GREY, "dot"), TREAT_ALL: (GREY, "dot"), TREAT_NONE: (GREY, "solid"),
}  # fmt: skip


def over_time_figure(
    found: Evaluation | ExplainedVariation, measure: str | None = None, scale: TimeScale | None = None
) -> go.Figure:
    """One column of every model's `over_time`."""
    measure = measure or found.plotted
    scale = scale or TimeScale()
    traces: list[dict[str, Any]] = []
    for name, scores in found.over_time.items():
        table = scores.dropna(subset=measure)
        time = scale.show(table["time"].to_numpy())
        if not traces and f"{measure}_lower" in table:
            traces.append(_band(time, table[f"{measure}_lower"], table[f"{measure}_upper"]))
        traces.append(_line(name, time, table[measure], "%{y:.3f}"))
    return figure(traces, scale.label, TITLES[measure], 340, hovermode="x unified", xaxis={"tickformat": ",.4~g"})


def validation_figure(found: Validation) -> go.Figure:
    return calibration_figure({"Model": found}, f"{found.time:g}")


def calibration_figure(validations: dict[str, Validation], when: str) -> go.Figure:
    first = next(iter(validations.values()))
    curve, groups, hover = first.curve, first.groups, "predicted %{x:.1%}, observed %{y:.1%}"
    traces = [_band(curve["predicted"], curve["lower"], curve["upper"])]
    traces += [
        _line(name, each.curve["predicted"], each.curve["observed"], hover) for name, each in validations.items()
    ]
    traces.append({
        "x": groups["predicted"].to_numpy(), "y": groups["observed"].to_numpy(), "mode": "markers", "name": "",
        "marker": {"size": 8, "color": BLUE}, "showlegend": False, "hovertemplate": hover,
        "error_y": error_bars(groups["observed"], groups["lower"], groups["upper"]) | {"color": faded(BLUE, 0.5)},
    })  # fmt: skip
    reached = [
        *groups["upper"],
        *groups["predicted"],
        *(each.curve["predicted"].max() for each in validations.values()),
    ]
    highest = 1.02 * min(1, 1.05 * np.nanmax([0.001, *reached]))
    axis = {"range": [0, highest], "tickformat": ".0%" if highest > 0.05 else ".1%"}
    return figure(
        traces, f"Predicted risk by {when}", "Observed risk", 400, xaxis=axis, yaxis=axis, shapes=[guide(0, 0, 1, 1)]
    )


def decision_figure(curves: dict[str, pd.DataFrame], when: str) -> go.Figure:
    first, hover = next(iter(curves.values())), "%{y:.3f}"
    thresholds, top = first["threshold"], max(first["upper"].max(), first["treat_all"].max(), 1e-3)
    traces = [
        _band(thresholds, first["lower"], first["upper"]),
        *(_line(name, table["threshold"], table["net_benefit"], hover) for name, table in curves.items()),
        _line(TREAT_ALL, thresholds, first["treat_all"], hover),
        _line(TREAT_NONE, thresholds, 0 * thresholds, hover),
    ]
    return figure(
        traces, f"Threshold: risk by {when} above which to treat", "Net benefit", 340, hovermode="x unified",
        xaxis={"tickformat": ".0%" if thresholds.max() > 0.05 else ".1%"}, yaxis={"range": [-0.15 * top, 1.05 * top]},
    )  # fmt: skip


def _line(name: str, x: Any, y: Any, hover: str) -> dict[str, Any]:
    colour, dash = LINES.get(name, (BLUE, "solid"))
    return {
        "x": np.asarray(x), "y": np.asarray(y), "mode": "lines", "name": plain(name, 40), "hovertemplate": hover,
        "line": {"color": colour, "dash": dash, "width": 2.2},
    }  # fmt: skip


def _band(x: Any, lower: pd.Series, upper: pd.Series) -> dict[str, Any]:
    return {
        "x": np.r_[x, np.asarray(x)[::-1]], "y": np.r_[lower, upper.iloc[::-1]], "fill": "toself",
        "fillcolor": faded(BLUE), "mode": "none", "showlegend": False, "hoverinfo": "skip",
    }  # fmt: skip
