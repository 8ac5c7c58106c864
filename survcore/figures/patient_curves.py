"""Single patients' predicted curves, and the forest's aggregated curves."""

from itertools import cycle
from typing import Any

import numpy as np
import plotly.graph_objects as go

from survcore.calculator import Card
from survcore.calculator.consultation import Consultation
from survcore.cohort.time_scale import TimeScale, round_times
from survcore.cohort.wording import count
from survcore.figures.curves import Trace, band_traces, step_line, time_axis
from survcore.figures.theme import BLUE, GREY, ORANGE, PALETTE, PURPLE, faded, figure, plain, wrapped
from survcore.forest import Forest
from survcore.forest.aggregation import AggregatedCurves, aggregated_name, whole_cohort
from survcore.forest.illustration import Pooling
from survcore.stats.kaplan_meier import Curve

WHOLE = "Whole cohort"
REFINED = "Refined curve"
MOST_SHADED = 3
RISK_HOVER = "%{y:.1%} by %{x:,.3~g}<extra></extra>"
QUIET: dict[str, Any] = {"showlegend": False, "hoverinfo": "skip", "hovertemplate": None}


def patients_figure(
    found: AggregatedCurves, scale: TimeScale | None = None, label: str = "", competing: str = "the competing event"
) -> go.Figure:
    """Each patient's aggregated curve and the default recipe's refinement of it, against the cohort's curve.

    A single patient's risk of any competing event is drawn too.
    """
    forest = found.forest
    scale = scale or TimeScale()
    refined = forest.recipe == "default"
    traces = []
    for (name, patient), colour in zip(found.patients.items(), cycle(PALETTE)):
        shaded = len(found.patients) <= MOST_SHADED
        *limits, predicted = band_traces(patient.band, scale, name, colour, shaded, dash="dash")
        traces += [*limits, step_line(patient.aggregated, patient.band.end, scale, name, colour)]
        if refined:
            traces.append(predicted | {"showlegend": False})
        if patient.competing and len(found.patients) == 1:
            traces += band_traces(patient.competing, scale, f"Risk of {competing}", ORANGE, dash="dashdot")
    # Colours tell the patients apart, and these empty lines name the kinds of curve.
    kinds = {"solid": aggregated_name(forest)} | ({"dash": REFINED} if refined else {})
    traces += [
        step_line(Curve(np.empty(0), np.empty(0)), 0, scale, name, GREY, dash=dash) for dash, name in kinds.items()
    ]
    return _drawn(traces, forest, scale, label or ("Risk" if forest.competes_ else "Survival"))


def groups_figure(groups: dict[str, tuple[Curve, float]], forest: Forest, scale: TimeScale, label: str) -> go.Figure:
    """Each group's aggregated curve, up to its end."""
    traces = [step_line(*own, scale, name, colour) for (name, own), colour in zip(groups.items(), cycle(PALETTE))]
    return _drawn(traces, forest, scale, label)


def pooling_figure(pooling: Pooling, forest: Forest, scale: TimeScale, label: str) -> go.Figure:
    """The thin curves of single leaves, and the curve that they pool into."""
    traces = [
        step_line(*leaf, scale, "One tree's leaf", faded(GREY, 0.6), width=1) | {"showlegend": not place}
        for place, leaf in enumerate(pooling.leaves)
    ]
    name = f"{aggregated_name(forest)} of {count(pooling.n_added, 'tree')}"
    traces.append(step_line(pooling.so_far, pooling.end, scale, name, BLUE, width=3.5) | {"name": name})
    if pooling.n_added < pooling.n_trees:
        traces.append(step_line(pooling.final, pooling.end, scale, f"Of all {pooling.n_trees:,} trees", ORANGE))
    return _drawn(traces, forest, scale, label, pooling.end)


def _drawn(traces: list[Trace], forest: Forest, scale: TimeScale, label: str, end: float | None = None) -> go.Figure:
    """Survival, or risk if there is a competing event. Without an `end`, against the whole cohort's curve."""
    if end is None:
        cohort = whole_cohort(forest)
        traces, end = [step_line(cohort.curve, cohort.end, scale, WHOLE, GREY, dash="dot"), *traces], cohort.end
    for trace in traces:
        trace["x"] = trace["x"].clip(scale.show(forest.start_))
        trace["y"] = 1 - trace["y"] if forest.competes_ else trace["y"]
    top = min(1.0, max(0.05, 1.1 * max(trace["y"].max() for trace in traces)))
    shares = {"range": [-0.02 * top, 1.02 * top], "tickformat": ".0%"}
    x_axis = time_axis(end, scale, forest.start_)
    return figure(traces, scale.label, wrapped(label, 40), 370, margin={"t": 36, "b": 56}, xaxis=x_axis, yaxis=shares)


def risk_figure(
    first: Consultation, others: dict[str, Consultation], card: Card, scale: TimeScale, height: int = 340
) -> go.Figure:
    """A patient's risk, with a band and any competing event. `others` are the patient with one value changed."""
    times = scale.show(first.outlook.times[:-1])

    def line(risk: np.ndarray, label: str, colour: str, **style: Any) -> Trace:
        drawn = {"x": times, "y": risk.ravel()[:-1], "mode": "lines", "name": plain(label, 40)}
        return drawn | {"line": {"color": colour, "width": 2.2} | style, "hovertemplate": RISK_HOVER}

    edge = {"line": {"width": 0}, "connectgaps": True, "fillcolor": faded(BLUE)} | QUIET
    traces = [
        line(first.outlook.upper, "", BLUE) | edge,
        line(first.outlook.lower, "", BLUE) | edge | {"fill": "tonexty"},
        line(first.outlook.risk, f"Risk of {card.endpoint}" if card.competing else "This patient", BLUE),
        *(line(other.outlook.risk, label, PURPLE, dash="dot") for label, other in others.items()),
    ]
    if first.competing is not None:
        traces.append(line(first.competing, f"Risk of {card.competing}", GREY, dash="dash"))
    top = np.clip(1.1 * np.fmax.reduce([trace["y"] for trace in traces], axis=None, initial=0), 0.05, 1)
    dot = {"x": [scale.show(first.time)], "y": first.risk[:1], "mode": "markers", "marker": {"color": BLUE, "size": 9}}
    start = times[0] if times[0] > times[-1] / 2 else 0
    end = scale.show(scale.end) if scale.end else times[-1]
    return figure(
        [*traces, dot | QUIET], scale.label, "Risk", height, showlegend=len(traces) > 3, margin={"t": 30},
        xaxis={"range": [start, end + 0.02 * (end - start)], "showgrid": False, "tickformat": ",~g"},
        yaxis={"range": [-0.01 * top, 1.02 * top], "tickformat": ".0%", "dtick": round_times(top, 5)[0]},
    )  # fmt: skip
