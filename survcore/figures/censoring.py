"""Pictures of follow-up and gaps."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from survcore.cohort.time_scale import TimeScale, round_times
from survcore.describe.arms import Arm
from survcore.figures.names import distinct_names
from survcore.figures.theme import BLUE, ORANGE, RED, figure, row_axis

MAX_BARS = 25


def exits_figure(arm: Arm, scale: TimeScale) -> go.Figure:
    """Events and censorings over time."""
    outcome, time = arm.outcome, scale.show(arm.outcome.time)
    width = round_times(np.ptp(time) or time.max() or 1.0, 30)[0]
    first = time.min() // width
    bins = (time // width - first).astype(int)
    ways = [
        ("Events", outcome.event, RED),
        ("Competing events", outcome.competing, ORANGE),
        ("Censored", ~outcome.ended, BLUE),
    ]
    traces = [
        {
            "type": "bar", "x0": (first + 0.5) * width, "dx": width, "name": name, "marker": {"color": colour},
            "y": np.bincount(bins[part], minlength=bins.max() + 1), "hovertemplate": "Patients: %{y:,}",
        }
        for name, part, colour in ways
        if part is not None
    ]  # fmt: skip
    axis = {"tickformat": ",~g"} | ({"range": [first * width, scale.show(scale.end)]} if scale.end else {})
    return figure(traces, scale.label, "Patients", 300, barmode="stack", bargap=0.06, xaxis=axis)


def gaps_figure(gaps: pd.Series, n_patients: int) -> go.Figure:
    shown = gaps.iloc[:MAX_BARS]
    shares, names = shown.to_numpy() / n_patients, distinct_names(list(shown.index), 44)
    bars = {
        "type": "bar", "orientation": "h", "x": shares, "marker": {"color": BLUE}, "hoverinfo": "skip",
        "texttemplate": "%{x:.1%}", "textposition": "outside", "cliponaxis": False,
    }  # fmt: skip
    axis = {"tickformat": ".0%" if shares.max() > 0.05 else ".1%", "range": [0, 1.2 * shares.max() or 1]}
    title, height = "Share of patients with no value", 100 + 30 * len(names)
    return figure([bars], title, "", height, xaxis=axis, yaxis=row_axis(names), margin={"t": 24})
