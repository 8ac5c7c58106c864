"""Kaplan-Meier and cumulative incidence curves, and pictures of follow-up, balance and overlap."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from survcore.cohort.time_scale import TimeScale, round_times
from survcore.describe.groups import Arm, first_start
from survcore.describe.table_one import BALANCED
from survcore.figures.theme import (
    AS_GIVEN,
    BLUE,
    ORANGE,
    PALETTE,
    PERCENT,
    QUIET,
    RED,
    Trace,
    distinct_names,
    dots,
    faded,
    figure,
    guide,
    histogram,
    line,
    pairs_figure,
    plain,
    share_axis,
    with_band,
    wrapped,
)
from survcore.stats.kaplan_meier import Band, Curve
from survcore.stats.outcome import Outcome

PLOT_HEIGHT, ROW_HEIGHT, AXIS_GAP = 300, 20, 66  # pixels
MAX_STEPS, MAX_MARKS = 500, 200  # of one curve; beyond these, close neighbours are drawn as one
SURVIVAL, RISK = "Still free of the event", "Absolute risk"
MAX_BARS = 25


class CurveStyle(NamedTuple):
    """Texts are the user's, and None is the usual one."""

    bands: bool = True
    full_risk_table: bool = False
    curve_label: str | None = None
    time_label: str | None = None
    legend_title: str = ""
    caption: tuple[str, ...] = ()  # lines set in a free corner, such as the hazard ratio and p
    same_patients: bool = False  # the curves are of one group's kinds of event, which share a table of numbers at risk
    counted: bool = False  # the curves are mean numbers of events, and not shares


def step_line(curve: Curve, end: float, scale: TimeScale, name: str, colour: str, **style: Any) -> Trace:
    """A curve from time zero to `end`. `name` is made inert here."""
    steps = curve.times[curve.times <= end]
    times = np.r_[0, steps[_apart(np.nan_to_num(curve.at(steps)), MAX_STEPS)], end]
    shares = np.r_[1, np.nan_to_num(curve.at(times[1:]))]
    drawn = line(scale.show(times), shares, name, colour, "%{y:.1%} at %{x:,.4~g}", shape="hv", **style)
    return drawn | {"legendgroup": plain(name)}


def band_traces(band: Band, scale: TimeScale, name: str, colour: str, shaded: bool = True, **style: Any) -> list[Trace]:
    middle, lower, upper = (step_line(curve, band.end, scale, name, colour, **style) for curve in band[:3])
    return with_band(middle, lower, upper) if shaded else [middle]


def survival_figure(arms: Sequence[Arm], scale: TimeScale, style: CurveStyle = CurveStyle()) -> go.Figure:  # noqa: B008
    """Curves with bands and censor marks, above the numbers at risk. With competing events they are absolute risks."""
    start = first_start(arms)
    rising = arms[0].outcome.competing is not None
    axis = time_axis(max(arm.band.end for arm in arms), scale, start)
    traces: list[Trace] = []
    for arm, name, colour in zip(arms, distinct_names([arm.name for arm in arms], 120), cycle(PALETTE)):
        drawn = [*band_traces(arm.band, scale, name, colour, style.bands), _censor_marks(arm, scale, colour)]
        label = wrapped(name + scale.condition(arm.band.start) if arm.band.start > start else name, 60)
        traces += [_since(trace, arm, scale) | {"name": label, "legendgroup": plain(name)} for trace in drawn]

    title = wrapped((style.curve_label or (RISK if rising else SURVIVAL)) + scale.condition(start), 40)
    y_axis = _risk_axis(traces, axis["range"][1]) if rising else share_axis()
    if style.counted:  # the end of a row is no censoring
        y_axis = {"rangemode": "tozero"}
        traces = [trace | {"hovertemplate": None} for trace in traces if trace["mode"] == "lines"]
    tabled = arms[:1] if style.same_patients else arms
    full = (style.full_risk_table or len(tabled) == 1) and not style.counted
    counts, table_axis = _risk_table(tabled, axis["tickvals"], scale, full)
    table_height = ROW_HEIGHT * len(table_axis["tickvals"])
    inner = PLOT_HEIGHT + AXIS_GAP + table_height
    caption = {
        "text": "<br>".join(wrapped(text, 60) for text in style.caption), "showarrow": False, "align": "left",
        "xref": "x domain", "yref": "y domain", "x": 0.045, "xanchor": "left", "font": {"size": 13},
        "y": 0.98 if rising else 0.03, "yanchor": "top" if rising else "bottom",
    }  # fmt: skip
    return figure(
        traces + counts, plain(style.time_label or scale.label), title,
        inner + 66, showlegend=len(arms) > 1, xaxis=axis | {"anchor": "y"},
        margin={"b": 16} | ({"l": 104} if len(arms) > 1 else {}),
        yaxis=y_axis | {"domain": [1 - PLOT_HEIGHT / inner, 1]}, annotations=[caption],
        legend={"title": {"text": plain(style.legend_title, 40), "side": "left"}},
        yaxis2=table_axis | {"domain": [0, table_height / inner]},
    )  # fmt: skip


def curves_figure(found: Any, **style: Any) -> go.Figure:
    """The `arms` of a notebook's result. The keywords are those of `CurveStyle`."""
    return survival_figure(found.arms, AS_GIVEN, CurveStyle(**style))


def _since(trace: Trace, arm: Arm, scale: TimeScale) -> Trace:
    """From the group's start, and as a risk where events compete."""
    start = scale.show(arm.band.start)
    later = trace["x"] >= start
    x, y = trace["x"][later], trace["y"][later]
    if start and trace["mode"] == "lines":
        x, y = np.r_[start, x], np.r_[1.0, y]
    return trace | {"x": x, "y": y if arm.outcome.competing is None else 1 - y}


def _risk_axis(traces: list[Trace], end: float) -> dict[str, Any]:
    """From zero, with room above the curves for a caption."""
    heights = [trace["y"][trace["x"] <= end] for trace in traces if trace["hovertemplate"]]
    return share_axis(1.2 * np.concatenate(heights).max(initial=0))


def _risk_table(arms: Sequence[Arm], ticks: np.ndarray, scale: TimeScale, full: bool) -> tuple[list[Trace], Trace]:
    """The counts under each tick, and their axis. A compact table has one row for each group."""
    several = len(arms) > 1
    labels, traces = ["Number at risk"] * (not full), []
    for arm, name, colour in zip(arms, distinct_names([arm.name for arm in arms], 24), cycle(PALETTE)):
        # A tick that is converted back must still match a time that falls exactly on it.
        counts = arm.counts(ticks / scale.factor * (1 - 1e-12))
        heading = [f'<span style="color:{colour}"><b>{plain(name)}</b></span>'] * several
        shown = list(counts.values()) if full else [counts["At risk"]]
        labels += heading + list(counts) * (len(shown) > 1)
        traces.append(QUIET | {
            "x": np.tile(ticks, len(shown)), "y": np.arange(len(labels) - len(shown), len(labels)).repeat(len(ticks)),
            "text": [f"{count:,}" for count in np.ravel(shown)], "yaxis": "y2", "mode": "text",
            "textfont": {"size": 13}, "cliponaxis": False,
        })  # fmt: skip
    return traces, {
        "anchor": "x", "range": [len(labels) - 0.5, -0.5], "fixedrange": True, "tickvals": list(range(len(labels))),
        "ticktext": labels, "tickfont": {"size": 13}, "ticks": "", "showgrid": False, "showline": False,
        "zeroline": False, "automargin": True,
    }  # fmt: skip


def _apart(places: np.ndarray, most: int) -> np.ndarray:
    """A mask that drops only the places within 1 / `most` of the whole range of the last one kept."""
    if len(places) <= most:
        return np.ones(len(places), bool)
    cells = np.floor((places - places.min()) * most / (np.ptp(places) or 1))
    return np.r_[True, np.diff(cells) != 0]


def _censor_marks(arm: Arm, scale: TimeScale, colour: str) -> Trace:
    times = np.unique(arm.outcome.time[~arm.outcome.ended & (arm.outcome.time <= (scale.end or np.inf))])
    times = times[_apart(times, MAX_MARKS)]
    return dots(scale.show(times), arm.band.curve.at(times), "", colour, symbol="line-ns-open", size=7) | QUIET


def time_axis(last: float, scale: TimeScale, start: float = 0.0) -> dict[str, Any]:
    """From zero, unless the curves start so late, as they do when time is age, that this would waste the axis."""
    end = scale.show(scale.end or last or 1.0)
    first = scale.show(start) if end / 4 < scale.show(start) < end else 0.0
    steps = (1.2, 2.4, 3, 6) if scale.unit == "months" and end - first >= 36 else (1, 2, 5)
    step = round_times(end - first, 8, steps)[0]
    ticks = (step * np.arange(first // step, end // step + 1)).round(10)
    limits = [ticks[0] - 0.04 * (end - ticks[0]), end + 0.02 * (end - ticks[0])]
    return {"range": limits, "tickvals": ticks, "tickformat": ",~g", "showgrid": False}


def exits_figure(outcome: Outcome, scale: TimeScale) -> go.Figure:
    """Events and censorings over time."""
    time = scale.show(outcome.time)
    width = round_times(np.ptp(time) or time.max() or 1.0, 30)[0]
    edges = width * np.arange(time.min() // width, time.max() // width + 2)
    ways = [
        ("Events", outcome.event, RED),
        ("Competing events", outcome.competing, ORANGE),
        ("Censored", ~outcome.ended, BLUE),
    ]
    traces = [
        histogram(time[part], edges, name, colour, "Patients: %{y:,}")
        for name, part, colour in ways
        if part is not None
    ]
    axis = {"tickformat": ",~g"} | ({"range": [edges[0], scale.show(scale.end)]} if scale.end else {})
    return figure(traces, scale.label, "Patients", 300, barmode="stack", xaxis=axis)


def balance_figure(before: pd.Series, after: pd.Series) -> go.Figure:
    """Love's plot of standardised differences, for the predictors that were furthest apart at either stage."""
    names = np.fmax(before, after).dropna().nlargest(MAX_BARS).index
    limit = guide(BALANCED, 0, BALANCED, 1, yref="paper")
    stages = {"Before": before[names], "After": after[names]}
    return pairs_figure(names, stages, "Standardised difference", shapes=[limit])


def overlap_figure(propensities: dict[str, pd.Series]) -> go.Figure:
    """Each arm's histogram of the propensity score."""
    traces = [
        histogram(values, np.linspace(0, 1, 21), name, faded(colour, 0.55), "%{y:.1%}", len(values))
        for (name, values), colour in zip(propensities.items(), PALETTE, strict=False)
    ]
    title = "Chance of the treatment (propensity score)"
    return figure(traces, title, "Share of the arm", 320, barmode="overlay", xaxis=PERCENT, yaxis=PERCENT)
