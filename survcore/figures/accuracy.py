"""Scores over time, and calibration."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from survcore.cohort.time_scale import TimeScale
from survcore.figures.theme import BLUE, GREEN, GREY, RED, error_bars, faded, figure, guide
from survcore.validation.held_out import COX, FOREST, KAPLAN_MEIER, RANDOM_FOREST
from survcore.validation.scores import Evaluation

COLOURS = {FOREST: BLUE, COX: RED, KAPLAN_MEIER: GREY, RANDOM_FOREST: GREEN}
DASHES = {FOREST: "solid", COX: "dash", KAPLAN_MEIER: "dot", RANDOM_FOREST: "dashdot"}


def over_time_figure(evaluation: Evaluation, measure: str, title: str, scale: TimeScale) -> go.Figure:
    """One column of every model's `over_time`, with the forest's band if it has one."""
    traces = []
    for name, scores in evaluation.models.items():
        table = scores.over_time.dropna(subset=measure)
        time = scale.show(table["time"].to_numpy())
        if name == FOREST and f"{measure}_lower" in table:
            limits = np.r_[table[f"{measure}_lower"], table[f"{measure}_upper"].iloc[::-1]].clip(0, 1)
            traces.append({
                "x": np.r_[time, time[::-1]], "y": limits, "fill": "toself", "fillcolor": faded(BLUE), "mode": "none",
                "showlegend": False, "hoverinfo": "skip",
            })  # fmt: skip
        traces.append({
            "x": time, "y": table[measure].to_numpy(), "mode": "lines", "name": name, "hovertemplate": "%{y:.3f}",
            "line": {"color": COLOURS[name], "dash": DASHES[name], "width": 2.2},
        })  # fmt: skip
    return figure(traces, scale.label, title, 340, hovermode="x unified", xaxis={"tickformat": ",.4~g"})


def calibration_figure(tables: dict[str, pd.DataFrame], when: str) -> go.Figure:
    traces = [
        {
            "x": table["predicted"].to_numpy(), "y": table["observed"].to_numpy(), "mode": "lines+markers",
            "name": name, "line": {"color": COLOURS[name], "dash": DASHES[name], "width": 1.5}, "marker": {"size": 8},
            "error_y": error_bars(table["observed"], table["lower"], table["upper"])
            | {"color": faded(COLOURS[name], 0.5)},
            "hovertemplate": "predicted %{x:.0%}, observed %{y:.0%}",
        }
        for name, table in tables.items()
    ]  # fmt: skip
    highest = min(1, 1.05 * max(table[["predicted", "upper"]].max(axis=None) for table in tables.values()))
    axis = {"range": [0, 1.02 * highest or 1], "tickformat": ".0%"}
    return figure(
        traces, f"Predicted risk by {when}", "Observed risk", 420, xaxis=axis, yaxis=axis, shapes=[guide(0, 0, 1, 1)]
    )
