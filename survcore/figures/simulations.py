"""The two papers' experiments."""

import pandas as pd
import plotly.graph_objects as go

from survcore.figures.theme import BLUE, GREEN, GREY, ORANGE, PERCENT, RED, figure, line, pairs_figure
from survcore.simulate.kretowska import DEFAULT, PUBLISHED, REPORTED, TRUE

NO_PREDICTORS = "No predictors (D)"
STYLES = {
    DEFAULT: (BLUE, "solid"),
    PUBLISHED: (RED, "dash"),
    TRUE: (GREEN, "dashdot"),
    REPORTED: (ORANGE, "longdash"),
    NO_PREDICTORS: (GREY, "dot"),
}


def sweep_figure(sweep: pd.DataFrame, measure: str, title: str) -> go.Figure:
    """One measure against censoring, for a sweep's rows of one estimator."""
    lines = dict(list(sweep.dropna(subset=measure).groupby("source", sort=False)))
    is_error = measure == "model_error"
    if is_error:
        lines[NO_PREDICTORS] = lines[DEFAULT].assign(model_error=lines[DEFAULT]["null_error"])
    traces = []
    for name, rows in lines.items():
        colour, dash = STYLES[name]
        traces.append(line(rows["censoring"], rows[measure], name, colour, dash=dash) | {"mode": "lines+markers"})
    y_axis = {"rangemode": "tozero", "tickformat": ".2f" if is_error else ".0%"}
    return figure(traces, "Share censored", title, 350, xaxis=PERCENT, yaxis=y_axis, hovermode="x unified")


def scenario_figure(table: pd.DataFrame, measure: str, title: str) -> go.Figure:
    """`measure`, "tpr" or "auc", by method, beside the published value."""
    values = {REPORTED: table[f"published_{measure}"], "This run": table[measure]}
    axis = {"range": [0, 1.02], "tickformat": ".0%" if measure == "tpr" else ".2f"}
    return pairs_figure(table["method"], values, title, xaxis=axis)
