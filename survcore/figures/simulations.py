"""The two papers' experiments."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from survcore.figures.theme import BLUE, GREEN, GREY, ORANGE, RED, figure, row_axis
from survcore.simulate.kretowska import DEFAULT, PUBLISHED, REPORTED, TRUE

_STYLES = {
    DEFAULT: {"mode": "lines+markers", "line": {"color": BLUE}},
    PUBLISHED: {"mode": "lines+markers", "line": {"color": RED, "dash": "dash"}},
    TRUE: {"mode": "lines", "line": {"color": GREEN, "dash": "dashdot"}},
    REPORTED: {"mode": "markers", "marker": {"color": ORANGE, "symbol": "diamond", "size": 11}},
    "No predictors (D)": {"mode": "lines", "line": {"color": GREY, "dash": "dot"}},
}


def sweep_figure(sweep: pd.DataFrame, measure: str, title: str) -> go.Figure:
    """One measure against censoring, for a sweep's rows of one estimator."""
    lines = dict(list(sweep.dropna(subset=measure).groupby("source", sort=False)))
    is_error = measure == "model_error"
    if is_error:
        lines["No predictors (D)"] = lines[DEFAULT].assign(model_error=lines[DEFAULT]["null_error"])
    traces = [
        {"x": rows["censoring"].to_numpy(), "y": rows[measure].to_numpy(), "name": name} | _STYLES[name]
        for name, rows in lines.items()
    ]
    y_axis = {"rangemode": "tozero", "tickformat": ".2f" if is_error else ".0%"}
    return figure(
        traces, "Share censored", title, 350, xaxis={"tickformat": ".0%"}, yaxis=y_axis, hovermode="x unified"
    )


def scenario_figure(table: pd.DataFrame, measure: str, title: str) -> go.Figure:
    """`measure`, "tpr" or "auc", by method, beside the published value."""
    rows = np.arange(len(table))
    style = ".0%" if measure == "tpr" else ".2f"
    common = {"y": rows, "hovertemplate": f"%{{x:{style}}}"}
    traces = [
        common
        | {
            "type": "bar",
            "orientation": "h",
            "x": table[measure].to_numpy(),
            "name": "This run",
            "marker": {"color": BLUE},
        },
        common | _STYLES[REPORTED] | {"x": table[f"published_{measure}"].to_numpy(), "name": REPORTED},
    ]
    axis = {"range": [0, 1], "tickformat": style}
    return figure(traces, title, "", 340, xaxis=axis, yaxis=row_axis(list(table["method"])))
