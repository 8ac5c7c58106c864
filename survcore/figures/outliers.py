"""Figures for outlier review. `row` is a patient's position in the cohort."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count
from survcore.figures.curves import RISK, SURVIVAL, step_line
from survcore.figures.ratios import WIDEST, ratio_axis
from survcore.figures.theme import (
    AS_GIVEN,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PERCENT,
    PURPLE,
    RED,
    Trace,
    dots,
    faded,
    figure,
    guide,
    highest,
    histogram,
    line,
    plain,
    share_axis,
)
from survcore.outliers import Dbht, Ranking
from survcore.stats.kaplan_meier import outcome_band

POISON = "#dc2f3e"  # the paper's red; the theme's is nearer orange
BINS = 30
ARROWS = "triangle-right", "triangle-left", "triangle-up", "triangle-down"
MOST_OUTLYING, MOST_OTHERS = 200, 500  # patients drawn in the overview
WIDE_RANGE = 10  # if many times lie this far beyond the median, the axis is logarithmic
MARGIN = 0.25  # how far an axis may reach past nearly all patients, as a share of their range


def statistic_figure(test: Dbht) -> go.Figure:
    """The distribution of DBHT's statistic over the cohort."""
    counts = histogram(test.table["dbht_statistic"], BINS, "", faded(BLUE, 0.7), "%{y:,} near %{x:.1f}")
    return figure([counts], "DBHT statistic (higher is more outlying)", "Records", 300, margin={"t": 20})


def histogram_figure(test: Dbht, row: int | None = None, title: str = "This record", height: int = 360) -> go.Figure:
    """The antidote and poison samples of one patient, by default the most outlying, beside a typical patient's."""
    rows = test.order[0] if row is None else row, test.typical_row
    samples = [(test.antidote(each), test.poison(each)) for each in rows]
    edges = np.histogram_bin_edges(np.concatenate([side for pair in samples for side in pair]), BINS)
    traces, means, titles = [], [], []
    for panel, pair, heading in zip(("", "2"), samples, (plain(title, 23), "A typical record"), strict=True):
        above = {"x": 0.5, "y": 1, "yanchor": "bottom", "xref": f"x{panel} domain", "yref": f"y{panel} domain"}
        titles.append(above | {"text": heading, "showarrow": False})
        for values, name, colour in zip(pair, ("Without (antidote)", "With (poison)"), (BLUE, POISON), strict=True):
            drawn = histogram(
                values, edges, name, faded(colour, 0.55), "%{y:.1%} of resamples near %{x:+.4f}", len(values) or 1
            )
            drawn |= {"xaxis": f"x{panel}", "yaxis": f"y{panel}", "legendgroup": name, "showlegend": not panel}
            traces.append(drawn)
            if len(values):
                means.append(guide(values.mean(), 0, values.mean(), 0.98, xref=f"x{panel}", yref=f"y{panel} domain"))
                means[-1]["line"] |= {"color": colour, "width": 2}
    # Streamlit's theme sizes the text of the first axis only.
    font = {"size": 13}
    across = {"nticks": 4, "tickangle": 0, "exponentformat": "none", "zeroline": False, "tickfont": font}
    across["title"] = {"text": "Change in C", "font": font, "standoff": 6}
    shares = PERCENT | {"tickfont": font, "range": [0, 1.05 * highest(traces)]}
    return figure(
        traces, "", "Resamples", height, barmode="overlay", shapes=means, annotations=titles,
        xaxis=across | {"domain": [0, 0.46]}, xaxis2=across | {"domain": [0.54, 1], "matches": "x", "anchor": "y2"},
        yaxis2=shares | {"anchor": "x2", "showticklabels": False, "zeroline": False},
        yaxis=shares, legend={"y": 1 + 20 / (height - 119), "font": font},
        margin={"l": 80, "r": 22, "t": 64, "b": 55},
    )  # fmt: skip


def patient_curve_figure(found: Ranking, row: int, scale: TimeScale) -> go.Figure:
    """What happened to the similar patients and to the whole cohort, with this patient's own time marked."""
    outcome, similar = found.similar.outcome, found.similar.rows(row)
    groups = [
        (outcome, "Whole cohort", GREY, "dot"),
        (outcome[similar], count(len(similar), "similar patient"), BLUE, "solid"),
    ]
    traces = [
        step_line(outcome_band(group).curve, group.time.max(), scale, name, colour, dash=dash)
        for group, name, colour, dash in groups
        if len(group)
    ]
    rising, time = outcome.competing is not None, scale.show(outcome.time[row])
    for trace in traces if rising else ():
        trace["y"] = 1 - trace["y"]
    traces.append(line([time, time], [0, 1], "This patient", RED))
    end = max(scale.show(scale.end or _limits(outcome.time)[1]), time)
    return figure(
        traces, _time_label(found, scale), RISK if rising else SURVIVAL, 340,
        xaxis={"range": [0, 1.02 * end]}, yaxis=share_axis(),
    )  # fmt: skip


def overview_rows(found: Ranking) -> np.ndarray:
    """The patients that the overview draws: the most outlying, and an even selection of the others."""
    others = found.order[MOST_OUTLYING:]
    flagged = np.flatnonzero(found.table["flagged"])[:MOST_OTHERS]
    return np.unique(np.r_[found.order[:MOST_OUTLYING], others[:: len(others) // MOST_OTHERS + 1], flagged])


def overview_figure(
    found: Ranking, ids: np.ndarray | None = None, scale: TimeScale = AS_GIVEN, selected: int | None = None
) -> go.Figure:
    """Risk against time. Each point's customdata starts with its row. One far off the scale is an arrow at its edge."""
    outcome, flagged = found.similar.outcome, found.table["flagged"].to_numpy()
    time, risk = scale.show(outcome.time), found.table["risk"].to_numpy()
    positive = time[time > 0]
    logarithmic = len(positive) > 0 and np.quantile(positive, 0.9) > WIDE_RANGE * np.median(positive)
    first, last = np.exp(_limits(np.log(positive))) if logarithmic else (0, _limits(time)[1])
    x, y = time.clip(first, last), risk.clip(*_limits(risk)).clip(-np.log(WIDEST), np.log(WIDEST))
    hazard = np.exp(y)
    arrows = np.select([time > last, time < first, risk > y, risk < y], ARROWS, "")

    def points(rows: np.ndarray, name: str, shape: str, colour: str, **marker: Any) -> Trace:
        labels = [
            [row, f"in row {row}" if ids is None else plain(ids[row], 40), scale.format(outcome.time[row])]
            for row in rows.tolist()
        ]
        symbols = [(arrows[row] or shape) + ("" if outcome.event[row] else "-open") for row in rows]
        marker.setdefault("symbol", symbols)
        hover = "Patient %{customdata[1]}<br>%{customdata[2]}<extra></extra>"
        return dots(x[rows], hazard[rows], name, colour, hover, **marker) | {"customdata": labels}

    rows = overview_rows(found)
    rows = rows[np.argsort(arrows[rows] != "", kind="stable")]  # the legend shows the first point's symbol
    calm = rows[~flagged[rows]]
    traces = [
        points(calm[~outcome.ended[calm]], "Censored", "circle", GREY, size=7),
        points(calm[outcome.event[calm]], "Event", "circle", faded(BLUE, 0.65), size=7),
        points(calm[(outcome.ended & ~outcome.event)[calm]], "Competing event", "square", GREEN, size=7),
        points(rows[flagged[rows]], "Flagged", "diamond", ORANGE, size=11, line={"width": 2, "color": ORANGE}),
    ]
    if selected is not None:
        ring = points(np.array([selected]), "Selected", "", PURPLE, size=22, symbol="circle-open", line={"width": 3})
        traces.append(ring | {"hovertemplate": None, "hoverinfo": "skip"})  # or it would take its neighbours' clicks
    return figure(
        [trace for trace in traces if len(trace["x"])], _time_label(found, scale),
        "Hazard, against a typical patient", 420,
        showlegend=True, xaxis={"type": "log" if logarithmic else "linear"},
        yaxis=ratio_axis(hazard.min(), hazard.max()),
    )  # fmt: skip


def _limits(values: np.ndarray) -> tuple[float, float]:
    """The range of the values, or less if a few would squeeze the rest together."""
    low, high = np.quantile(values, 0.02, method="higher"), np.quantile(values, 0.98, method="lower")
    reach = MARGIN * (high - low) if high > low else np.inf
    return max(values.min(), low - reach), min(values.max(), high + reach)


def _time_label(found: Ranking, scale: TimeScale) -> str:
    return f"Time since entry ({scale.name})" if found.similar.since_entry else scale.label
