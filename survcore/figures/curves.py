"""Survival and incidence curves."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import plotly.graph_objects as go

from survcore.cohort.time_scale import TimeScale, round_times
from survcore.describe.groups import Arm, Incidence
from survcore.figures.theme import GREY, PALETTE, faded, figure, plain
from survcore.stats.kaplan_meier import Band, Curve

Trace = dict[str, Any]

PLOT_HEIGHT, ROW_HEIGHT, AXIS_GAP = 330, 20, 66  # pixels
MAX_STEPS, MAX_MARKS = 500, 200  # of one curve; beyond these, close neighbours are drawn as one
SURVIVAL = "Still free of the event"
_SHARE_AXIS = {"range": [-0.02, 1.02], "tickformat": ".0%", "dtick": 0.2}


def step_line(curve: Curve, end: float, scale: TimeScale, name: str, colour: str, **line: Any) -> Trace:
    """A curve from time zero to `end`. `name` is made inert here."""
    times = _drawn_times(curve, end)
    return {
        "x": scale.show(times),
        "y": np.r_[1, curve.at(times[1:])],
        "mode": "lines",
        "name": plain(name, 40),
        "legendgroup": plain(name),
        "line": {"color": colour, "shape": "hv", "width": 2.2} | line,
        "hovertemplate": "%{y:.1%} at %{x:,.4~g}",
    }


def band_traces(band: Band, scale: TimeScale, name: str, colour: str, shaded: bool = True, **line: Any) -> list[Trace]:
    middle = step_line(band.curve, band.end, scale, name, colour, **line)
    if not shaded:
        return [middle]
    quiet: Trace = {"showlegend": False, "hoverinfo": "skip", "hovertemplate": None}
    upper, lower = (
        step_line(limit, band.end, scale, name, colour, width=0) | quiet for limit in (band.upper, band.lower)
    )
    for limit in upper, lower:
        limit["y"] = np.nan_to_num(limit["y"])
    return [upper, lower | {"fill": "tonexty", "fillcolor": faded(colour)}, middle]


def survival_figure(arms: Sequence[Arm], scale: TimeScale) -> go.Figure:
    """Curves with bands and censor marks, above the numbers at risk, censored and with the event."""
    axis = _time_axis(max(arm.band.end for arm in arms), scale)
    ticks, traces, labels = axis["tickvals"], [], []
    for arm, colour in zip(arms, cycle(PALETTE)):
        traces += [*band_traces(arm.band, scale, arm.name, colour), _censor_marks(arm, scale, colour)]
        if len(arms) > 1:
            labels.append(f'<span style="color:{colour}"><b>{plain(arm.name, 18)}</b></span>')
        rows = len(labels) + np.arange(3)
        labels += ["At risk", "Censored", "Events"]
        # A tick that is converted back must still match a time that falls exactly on it.
        counts = arm.counts(ticks / scale.factor * (1 - 1e-12))
        traces.append({
            "x": np.tile(ticks, 3), "y": rows.repeat(len(ticks)), "text": [f"{count:,}" for count in counts.ravel()],
            "yaxis": "y2", "mode": "text", "textfont": {"size": 13}, "showlegend": False, "hoverinfo": "skip",
            "cliponaxis": False,
        })  # fmt: skip
    table_height = ROW_HEIGHT * len(labels)
    inner = PLOT_HEIGHT + AXIS_GAP + table_height
    table_axis = {
        "domain": [0, table_height / inner], "anchor": "x", "range": [len(labels) - 0.5, -0.5], "fixedrange": True,
        "tickvals": list(range(len(labels))), "ticktext": labels, "tickfont": {"size": 13}, "ticks": "",
        "showgrid": False, "showline": False, "zeroline": False, "automargin": True,
    }  # fmt: skip
    return figure(
        traces, scale.label, SURVIVAL, inner + 66, showlegend=len(arms) > 1, xaxis=axis | {"anchor": "y"},
        margin={"b": 16}, yaxis=_SHARE_AXIS | {"domain": [1 - PLOT_HEIGHT / inner, 1]}, yaxis2=table_axis,
    )  # fmt: skip


def patients_figure(patients: dict[str, Band], cohort: Band, scale: TimeScale, shaded: bool) -> go.Figure:
    """Predicted curves against the cohort's."""
    traces = band_traces(cohort, scale, "Whole cohort", GREY, False, dash="dot")
    for (name, band), colour in zip(patients.items(), cycle(PALETTE)):
        traces += band_traces(band, scale, name, colour, shaded)
    return figure(traces, scale.label, SURVIVAL, xaxis=_time_axis(cohort.end, scale), yaxis=_SHARE_AXIS)


def incidence_figure(incidences: Sequence[Incidence], scale: TimeScale) -> go.Figure:
    """The endpoint as a full line, and competing events dashed."""
    colours = dict(zip(dict.fromkeys(each.group for each in incidences), cycle(PALETTE)))
    traces = []
    for each in incidences:
        name, dash = f"{each.group}: {each.cause}", "solid" if each.is_endpoint else "dash"
        drawn = band_traces(each.free, scale, name, colours[each.group], each.is_endpoint, dash=dash)
        traces += [trace | {"y": 1 - trace["y"]} for trace in drawn]
    axis = _time_axis(max(each.free.end for each in incidences), scale)
    return figure(traces, scale.label, "Cumulative incidence", xaxis=axis, yaxis={"tickformat": ".0%"})


def _drawn_times(curve: Curve, end: float) -> np.ndarray:
    shown = curve.times <= end
    return np.r_[0, curve.times[shown][_apart(np.nan_to_num(curve.survival[shown]), MAX_STEPS)], end]


def _apart(places: np.ndarray, most: int) -> np.ndarray:
    """A mask that drops only the places within 1 / `most` of the whole range of the last one kept."""
    if len(places) <= most:
        return np.ones(len(places), bool)
    cells = np.floor((places - places.min()) * most / (np.ptp(places) or 1))
    return np.r_[True, np.diff(cells) != 0]


def _censor_marks(arm: Arm, scale: TimeScale, colour: str) -> Trace:
    times = np.unique(arm.time[~arm.event & (arm.time <= (scale.end or np.inf))])
    times = times[_apart(times, MAX_MARKS)]
    return {
        "x": scale.show(times), "y": arm.band.curve.at(times), "mode": "markers", "hoverinfo": "skip",
        "showlegend": False, "legendgroup": plain(arm.name),
        "marker": {"symbol": "line-ns", "size": 7, "line": {"color": colour, "width": 1}},
    }  # fmt: skip


def _time_axis(last: float, scale: TimeScale) -> dict[str, Any]:
    end = scale.show(scale.end or last or 1.0)
    steps = (1.2, 2.4, 3, 6) if scale.unit == "months" and end >= 36 else (1, 2, 5)
    ticks = np.r_[0, round_times(end, 8, steps)].round(10)
    return {"range": [-0.04 * end, 1.02 * end], "tickvals": ticks, "tickformat": ",~g", "showgrid": False}
