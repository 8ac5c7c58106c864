"""Pictures of follow-up and gaps."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from survcore.cohort.time_scale import TimeScale, round_times
from survcore.describe.groups import Arm
from survcore.figures.theme import BLUE, GREY, ORANGE, RED, figure, row_axis
from survcore.forest.illustration import PairShares

MAX_BARS = 25


def exits_figure(arm: Arm, scale: TimeScale) -> go.Figure:
    """Events and censorings over time."""
    time = scale.show(arm.time)
    width = round_times(time.max() or 1.0, 30)[0]
    bins = (time // width).astype(int)
    traces = [
        {
            "type": "bar", "x0": width / 2, "dx": width, "y": np.bincount(bins[part], minlength=bins.max() + 1),
            "name": name, "marker": {"color": colour}, "hovertemplate": "%{y:,} patients",
        }
        for name, part, colour in (("Events", arm.event, RED), ("Censored", ~arm.event, BLUE))
    ]  # fmt: skip
    axis = {"tickformat": ",~g"} | ({"range": [0, scale.show(scale.end)]} if scale.end else {})
    return figure(traces, scale.label, "Patients", 300, barmode="stack", bargap=0.06, xaxis=axis)


def pairs_figure(pairs: PairShares) -> go.Figure:
    kinds = {
        "Pure dipoles": (pairs.pure, BLUE),
        "Mixed dipoles": (pairs.mixed, RED),
        "Neither close nor far": (pairs.between, ORANGE),
        "None, because of censoring": (pairs.censored, GREY),
    }
    shares, colours = zip(*kinds.values(), strict=True)
    return _share_bars(list(kinds), np.array(shares), list(colours), "Share of all pairs of patients")


def gaps_figure(gaps: pd.Series, n_patients: int) -> go.Figure:
    shown = gaps.iloc[:MAX_BARS]
    return _share_bars(list(shown.index), shown.to_numpy() / n_patients, BLUE, "Share of patients with no value")


def _share_bars(names: list[str], shares: np.ndarray, colours: str | list[str], title: str) -> go.Figure:
    bars = {
        "type": "bar", "orientation": "h", "x": shares, "marker": {"color": colours}, "hoverinfo": "skip",
        "texttemplate": "%{x:.1%}", "textposition": "outside", "cliponaxis": False,
    }  # fmt: skip
    axis = {"tickformat": ".0%" if shares.max() > 0.05 else ".1%", "range": [0, 1.2 * shares.max() or 1]}
    return figure([bars], title, "", 100 + 30 * len(names), xaxis=axis, yaxis=row_axis(names), margin={"t": 24})
