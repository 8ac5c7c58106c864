"""One patient's risk over time."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from survcore.calculator.consultation import Consultation
from survcore.cohort.time_scale import TimeScale, round_times
from survcore.figures.theme import BLUE, GREY, PURPLE, faded, figure, plain


def risk_figure(patients: dict[str, Consultation], competing: str, scale: TimeScale, height: int = 340) -> go.Figure:
    """The first is the patient, with a band and any competing event. A second is the patient with one value changed."""
    (name, first), *others = patients.items()
    times, curve = scale.show(first.curve.times), first.curve
    edge = {"x": times, "mode": "lines", "line": {"width": 0}, "showlegend": False, "hoverinfo": "skip"}
    known = ~np.isnan(curve.upper[0])
    traces: list[dict[str, Any]] = [
        edge | {"x": times[known], "y": curve.upper[0, known]},
        edge | {"x": times[known], "y": curve.lower[0, known], "fill": "tonexty", "fillcolor": faded(BLUE)},
        _line(times, curve.risk[0], name, BLUE),
        *(_line(times, other.curve.risk[0], label, PURPLE, dash="dot") for label, other in others),
    ]
    if first.competing is not None:
        traces.append(_line(times, first.competing[:-1], competing, GREY, dash="dash"))
    top = float(np.clip(1.1 * max(np.fmax.reduce(trace["y"], initial=0) for trace in traces), 0.05, 1))
    dot = {"x": [scale.show(first.time)], "y": [first.risk[0]], "mode": "markers", "marker": {"color": BLUE, "size": 9}}
    traces.append(dot | {"showlegend": False, "hoverinfo": "skip"})
    start, end = times[0] * (times[0] > times[-1] / 2), scale.show(scale.end) if scale.end else times[-1]
    return figure(
        traces, scale.label, "Risk", height, showlegend=len(traces) > 4,
        margin={"t": 30},
        xaxis={"range": [start, end + 0.02 * (end - start)], "showgrid": False, "tickformat": ",~g"},
        yaxis={"range": [-0.01 * top, 1.02 * top], "tickformat": ".0%", "dtick": round_times(top, 5)[0]},
    )  # fmt: skip


def _line(times: np.ndarray, risk: np.ndarray, name: str, colour: str, **line: Any) -> dict[str, Any]:
    return {
        "x": times, "y": risk, "mode": "lines", "name": plain(name, 40), "line": {"color": colour, "width": 2.2} | line,
        "hovertemplate": "%{y:.1%} by %{x:,.3~g}<extra></extra>",
    }  # fmt: skip
