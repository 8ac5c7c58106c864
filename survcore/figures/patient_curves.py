"""Single patients' predicted curves, and the forest's aggregated curves."""

from itertools import cycle

import numpy as np
import plotly.graph_objects as go

from survcore.calculator import Card
from survcore.calculator.consultation import Consultation
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count
from survcore.figures.curves import band_traces, step_line, time_axis
from survcore.figures.theme import (
    AS_GIVEN,
    BLUE,
    GREY,
    ORANGE,
    PALETTE,
    PURPLE,
    QUIET,
    Trace,
    dots,
    faded,
    figure,
    highest,
    line,
    share_axis,
    with_band,
    wrapped,
)
from survcore.forest import Forest
from survcore.forest.aggregation import AggregatedCurves, aggregated_name, whole_cohort
from survcore.forest.illustration import Pooling
from survcore.stats.kaplan_meier import Curve

WHOLE = "Whole cohort"
REFINED = "Refined curve"
MOST_SHADED = 3


def patients_figure(
    found: AggregatedCurves, scale: TimeScale = AS_GIVEN, label: str = "", competing: str = "the competing event"
) -> go.Figure:
    """Each patient's aggregated curve and the default recipe's refinement of it, against the cohort's curve.

    A single patient's risk of any competing event is drawn too.
    """
    forest = found.forest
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
    traces += [line(np.zeros(1), np.ones(1), name, GREY, dash=dash) for dash, name in kinds.items()]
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
    traces.append(step_line(pooling.so_far, pooling.end, scale, name, BLUE, width=3.5))
    if pooling.n_added < pooling.n_trees:
        traces.append(step_line(pooling.final, pooling.end, scale, f"Of all {pooling.n_trees:,} trees", ORANGE))
    return _drawn(traces, forest, scale, label)


def _drawn(traces: list[Trace], forest: Forest, scale: TimeScale, label: str) -> go.Figure:
    """Survival, or risk if there is a competing event, against the whole cohort's curve."""
    cohort = whole_cohort(forest)
    traces = [step_line(cohort.curve, cohort.end, scale, WHOLE, GREY, dash="dot"), *traces]
    for trace in traces:
        trace["x"] = trace["x"].clip(scale.show(forest.start_))
        trace["y"] = 1 - trace["y"] if forest.competes_ else trace["y"]
    return figure(
        traces, scale.label, wrapped(label, 40), 370, margin={"t": 36, "b": 56},
        xaxis=time_axis(cohort.end, scale, forest.start_), yaxis=share_axis(highest(traces)),
    )  # fmt: skip


def risk_figure(
    first: Consultation, others: dict[str, Consultation], card: Card, scale: TimeScale, height: int = 340
) -> go.Figure:
    """A patient's risk, with a band and any competing event. `others` are the patient with one value changed."""
    outlook, times = first.outlook, first.outlook.times[:-1]

    def curve(risk: np.ndarray, label: str, colour: str, dash: str) -> Trace:
        return line(scale.show(times), risk.ravel()[:-1], label, colour, "%{y:.1%} by %{x:,.3~g}", dash=dash)

    own = curve(outlook.risk, f"Risk of {card.endpoint}" if card.competing else "This patient", BLUE, "solid")
    traces = with_band(own, {"y": outlook.lower[0, :-1]}, {"y": outlook.upper[0, :-1]})
    traces += [curve(other.outlook.risk, label, PURPLE, "dot") for label, other in others.items()]
    if first.competing is not None:
        traces.append(curve(first.competing, f"Risk of {card.competing}", GREY, "dash"))
    dot = dots([scale.show(first.time)], first.risk[:1], "", BLUE) | QUIET
    return figure(
        [*traces, dot], scale.label, "Risk", height, showlegend=len(traces) > 3, margin={"t": 30},
        xaxis=time_axis(times[-1], scale, times[0]), yaxis=share_axis(highest(traces)),
    )  # fmt: skip
