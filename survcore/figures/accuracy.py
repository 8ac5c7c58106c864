"""Figures of accuracy and of a marker. Of several models, the first is drawn solid and with its limits."""

from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from survcore.cohort.time_scale import TimeScale
from survcore.figures.theme import (
    AS_GIVEN,
    BLUE,
    GREEN,
    GREY,
    PERCENT,
    PURPLE,
    QUIET,
    RED,
    Trace,
    bars,
    dots,
    error_bars,
    faded,
    figure,
    guide,
    line,
    plain,
    with_band,
)
from survcore.validation.at_time import Validation, named
from survcore.validation.cross_validation import KAPLAN_MEIER
from survcore.validation.explained_variation import ExplainedVariation
from survcore.validation.marker import AddedValue, BestCut
from survcore.validation.scores import Evaluation

TREAT_ALL = "Treat everyone"
TREAT_NONE = "Treat nobody"
CHANCE = "p = 0.05, allowing for the search"
TITLES = {
    "brier": "Brier score (lower is better)", "auc": "AUC (0.5 is chance)",
    "direct_error": "Mean absolute error, direct", "indirect_error": "Mean absolute error, indirect",
}  # fmt: skip
STYLES = (BLUE, "solid"), (RED, "dash"), (GREEN, "dashdot"), (PURPLE, "longdash")
BENCHMARKS = dict.fromkeys([KAPLAN_MEIER, TREAT_ALL, CHANCE], (GREY, "dot")) | {TREAT_NONE: (GREY, "solid")}
FROM_ZERO = {"rangemode": "tozero"}


def over_time_figure(
    found: Evaluation | ExplainedVariation, measure: str | None = None, scale: TimeScale = AS_GIVEN
) -> go.Figure:
    """One column of every model's `over_time`."""
    measure = measure or found.plotted
    title = named(TITLES, measure, "measure")
    tables = {name: table.assign(time=scale.show(table["time"])) for name, table in found.over_time.items()}
    traces = _lines(tables, "time", measure, f"{measure}_")
    return figure(traces, scale.label, title, 340, hovermode="x unified", xaxis={"tickformat": ",.4~g"})


def validation_figure(found: Validation, kind: str = "calibration") -> go.Figure:
    figures = {"calibration": calibration_figure, "decisions": decision_figure, "roc": roc_figure}
    return named(figures, kind, "kind")({"Model": found}, f"{found.time:g}")


def calibration_figure(validations: dict[str, Validation], when: str) -> go.Figure:
    """Under the curves is the histogram of the first model's risks."""
    first = next(iter(validations.values()))
    curves = {name: each.curve for name, each in validations.items()}
    reached = np.r_[0.001, first.groups["upper"], first.groups["predicted"], pd.concat(curves)["predicted"]]
    axis = PERCENT | {"range": [0, 1.02 * min(1, 1.05 * np.nanmax(reached))]}
    spread = bars(first.spread["predicted"], first.spread["patients"], "", faded(BLUE, 0.6)) | QUIET | {"yaxis": "y2"}
    return figure(
        [*_observed(curves, first.groups), spread],
        f"Predicted risk by {when}", "Observed risk", 420, shapes=[guide(0, 0, 1, 1)],
        xaxis=axis | {"anchor": "y2"}, yaxis=axis | {"domain": [0.17, 1]},
        yaxis2={"domain": [0, 0.12], "visible": False},
    )  # fmt: skip


def decision_figure(validations: dict[str, Validation], when: str) -> go.Figure:
    curves = {name: each.decisions for name, each in validations.items()}
    first = next(iter(curves.values()))
    curves |= {TREAT_ALL: first.assign(net_benefit=first["treat_all"]), TREAT_NONE: first.assign(net_benefit=0)}
    top = max(first["upper"].max(), first["treat_all"].max(), 1e-3)
    return figure(
        _lines(curves, "threshold", "net_benefit"), f"Threshold: risk by {when} above which to treat", "Net benefit",
        340, hovermode="x unified", xaxis=PERCENT, yaxis={"range": [-0.15 * top, 1.05 * top]},
    )  # fmt: skip


def roc_figure(validations: dict[str, Validation], when: str) -> go.Figure:
    traces = _lines({name: each.roc for name, each in validations.items()}, "false_positives", "sensitivity")
    axis = PERCENT | {"range": [0, 1.01]}
    return figure(
        traces, "1 − specificity", f"Sensitivity at {when}", 420, xaxis=axis, yaxis=axis, shapes=[guide(0, 0, 1, 1)]
    )


def marker_figure(found: AddedValue, scale: TimeScale = AS_GIVEN) -> go.Figure:
    when = scale.format(found.time)
    if not found.risk_curve:
        return decision_figure(found.models, when)
    traces = _observed({"Risk": found.risk_curve[0]}, found.risk_curve[1])
    return figure(traces, plain(found.marker, 70), f"Risk by {when}", 340, showlegend=False, yaxis=PERCENT | FROM_ZERO)


def cut_figure(found: BestCut) -> go.Figure:
    """The statistic at every cut, and the height that chance alone reaches in 5% of cohorts."""
    tables = {"At each cut": found.search, CHANCE: found.search.assign(statistic=found.critical)}
    title = f"Cut-point of {plain(found.marker, 60)}"
    return figure(_lines(tables, "cut", "statistic"), title, "Log-rank statistic, |z|", 320, yaxis=FROM_ZERO)


def _lines(tables: dict[str, pd.DataFrame], x: str, y: str, prefix: str = "", style: str = ".3f") -> list[Trace]:
    """A line for each table, over a band if the first has the columns lower and upper, after this `prefix`."""
    traces: list[Trace] = []
    styles = cycle(STYLES)
    for name, whole in tables.items():
        table = whole.dropna(subset=y)
        colour, dash = BENCHMARKS.get(name) or next(styles)
        drawn = line(table[x], table[y], name, colour, f"%{{y:{style}}}", dash=dash)
        if not traces and f"{prefix}lower" in table:
            traces += with_band(drawn, {"y": table[f"{prefix}lower"]}, {"y": table[f"{prefix}upper"]})
        else:
            traces.append(drawn)
    return traces


def _observed(curves: dict[str, pd.DataFrame], groups: pd.DataFrame) -> list[Trace]:
    """Curves of the observed risk, and a point with limits for each group."""
    points = dots(groups["predicted"], groups["observed"], "", BLUE, "%{y:.1%}")
    points |= {"showlegend": False, "error_y": error_bars(groups["observed"], groups["lower"], groups["upper"])}
    return [*_lines(curves, "predicted", "observed", style=".1%"), points]
