"""Single patients' predicted curves."""

from itertools import cycle

import numpy as np
import plotly.graph_objects as go

from survcore.cohort.time_scale import TimeScale
from survcore.figures.curves import Trace, band_traces, step_line, time_axis
from survcore.figures.names import wrapped
from survcore.figures.theme import BLUE, GREY, ORANGE, PALETTE, faded, figure
from survcore.stats.kaplan_meier import Band, Curve

HOVER = "%{customdata:.1%} by %{x:,.4~g}"


def patients_figure(
    patients: dict[str, Band], cohort: Band, scale: TimeScale, label: str, shaded: bool, as_risk: bool
) -> go.Figure:
    """Predicted curves against the cohort's."""
    traces = band_traces(cohort, scale, "Whole cohort", GREY, False, dash="dot")
    for (name, band), colour in zip(patients.items(), cycle(PALETTE)):
        traces += band_traces(band, scale, name, colour, shaded)
    return _drawn(traces, cohort, scale, label, as_risk)


def stacked_figure(event: Band, competing: Band, names: tuple[str, str], cohort: Band, scale: TimeScale) -> go.Figure:
    """One patient's two risks, one on top of the other. The space above is the chance of neither."""
    traces: list[Trace] = []
    for band, name, colour in zip((event, competing), names, (BLUE, ORANGE), strict=True):
        beneath = 0 if band is event else 1 - event.curve.survival
        parts = band.curve, band.lower, band.upper
        middle, *limits = (Curve(part.times, (part.survival - beneath).clip(0)) for part in parts)
        line = step_line(middle, band.end, scale, name, colour)
        own = np.r_[0, 1 - band.curve.at(line["x"][1:] / scale.factor * (1 + 1e-12))]
        fill = {"fill": "tozeroy" if band is event else "tonexty", "fillcolor": faded(colour, 0.35)}
        traces.insert(band is competing, line | fill | {"customdata": own, "hovertemplate": HOVER})
        dotted = (step_line(limit, band.end, scale, name, colour, width=1.2, dash="dot") for limit in limits)
        traces += [trace | {"showlegend": False, "hoverinfo": "skip", "hovertemplate": None} for trace in dotted]
    return _drawn(traces, cohort._replace(end=event.end), scale, "Risk, with dotted 95% limits", True)


def _drawn(traces: list[Trace], cohort: Band, scale: TimeScale, label: str, as_risk: bool) -> go.Figure:
    for trace in traces:
        trace["x"], trace["y"] = trace["x"].clip(scale.show(cohort.start)), 1 - trace["y"] if as_risk else trace["y"]
    top = min(1.0, max(0.05, 1.1 * max(trace["y"].max() for trace in traces)))
    shares = {"range": [-0.02 * top, 1.02 * top], "tickformat": ".0%"}
    x_axis = time_axis(cohort.end, scale, cohort.start)
    return figure(traces, scale.label, wrapped(label, 40), xaxis=x_axis, yaxis=shares)
