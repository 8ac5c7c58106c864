"""Figures for outlier review. `row` is a patient's position in the cohort."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count
from survcore.figures.curves import RISK, SURVIVAL, step_line
from survcore.figures.theme import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, faded, figure, guide, plain
from survcore.outliers import Dbht, Ranking
from survcore.stats.kaplan_meier import outcome_band

POISON = "#dc2f3e"  # the paper's red; the theme's is nearer orange
AS_GIVEN = TimeScale()
BINS = 30
ARROWS = "triangle-right", "triangle-left", "triangle-up", "triangle-down"
MOST_OUTLYING, MOST_OTHERS = 200, 500  # patients drawn in the overview
WIDE_RANGE = 10  # if many times lie this far beyond the median, the axis is logarithmic
MARGIN = 0.25  # how far an axis may reach past nearly all patients, as a share of their range


def statistic_figure(test: Dbht) -> go.Figure:
    """The distribution of DBHT's statistic over the cohort."""
    counts, edges = np.histogram(test.table["dbht_statistic"], BINS)
    bars = {
        "type": "bar", "x": (edges[1:] + edges[:-1]) / 2, "y": counts, "marker": {"color": faded(BLUE, 0.7)},
        "hovertemplate": "%{y:,} near %{x:.1f}<extra></extra>",
    }  # fmt: skip
    return figure([bars], "DBHT statistic (higher is more outlying)", "Records", 300, bargap=0.05, margin={"t": 20})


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
            traces.append({
                "type": "bar", "x": (edges[1:] + edges[:-1]) / 2, "width": edges[1] - edges[0], "xaxis": f"x{panel}",
                "y": np.histogram(values, edges)[0] / max(len(values), 1), "marker": {"color": faded(colour, 0.55)},
                "name": name, "legendgroup": name, "showlegend": not panel, "yaxis": f"y{panel}",
                "hovertemplate": "%{y:.1%} of resamples near %{x:+.4f}<extra></extra>",
            })  # fmt: skip
            if len(values):
                means.append(guide(values.mean(), 0, values.mean(), 0.98, xref=f"x{panel}", yref=f"y{panel} domain"))
                means[-1]["line"] |= {"color": colour, "width": 2}
    # Streamlit's theme sizes the text of the first axis only.
    font = {"size": 13}
    across = {"nticks": 4, "tickangle": 0, "exponentformat": "none", "zeroline": False, "tickfont": font}
    across["title"] = {"text": "Change in C", "font": font, "standoff": 6}
    shares = {"tickformat": ".0%", "tickfont": font, "range": [0, 1.05 * max(max(trace["y"]) for trace in traces)]}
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
    traces.append({"x": [time, time], "y": [0, 1], "mode": "lines", "name": "This patient", "line": {"color": RED}})
    end = max(scale.show(scale.end or _limits(outcome.time)[1]), time)
    return figure(
        traces, _time_label(found, scale), RISK if rising else SURVIVAL, 340,
        xaxis={"range": [0, 1.02 * end]}, yaxis={"range": [0, 1.02], "tickformat": ".0%"},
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
    x, y = time.clip(first, last), risk.clip(*_limits(risk))
    arrows = np.select([time > last, time < first, risk > y, risk < y], ARROWS, "")

    def points(rows: np.ndarray, name: str, shape: str, **marker: Any) -> dict[str, Any]:
        labels = [
            [row, f"in row {row}" if ids is None else plain(ids[row], 40), scale.format(outcome.time[row])]
            for row in rows.tolist()
        ]
        symbols = [(arrows[row] or shape) + ("" if outcome.event[row] else "-open") for row in rows]
        return {
            "x": x[rows], "y": y[rows], "mode": "markers", "name": name, "marker": {"symbol": symbols} | marker,
            "customdata": labels, "hovertemplate": "Patient %{customdata[1]}<br>%{customdata[2]}<extra></extra>",
        }  # fmt: skip

    rows = overview_rows(found)
    rows = rows[np.argsort(arrows[rows] != "", kind="stable")]  # the legend shows the first point's symbol
    calm = rows[~flagged[rows]]
    traces = [
        points(calm[~outcome.ended[calm]], "Censored", "circle", color=GREY, size=7),
        points(calm[outcome.event[calm]], "Event", "circle", color=faded(BLUE, 0.65), size=7),
        points(calm[(outcome.ended & ~outcome.event)[calm]], "Competing event", "square", color=GREEN, size=7),
        points(rows[flagged[rows]], "Flagged", "diamond", color=ORANGE, size=11, line={"width": 2, "color": ORANGE}),
    ]
    if selected is not None:
        ring = points(
            np.array([selected]), "Selected", "", color=PURPLE, size=22, symbol="circle-open", line={"width": 3}
        )
        traces.append(ring | {"hovertemplate": None, "hoverinfo": "skip"})  # or it would take its neighbours' clicks
    return figure(
        [trace for trace in traces if len(trace["x"])], _time_label(found, scale),
        "Hazard, against a typical patient", 420, hovermode="closest",
        showlegend=True, xaxis={"type": "log" if logarithmic else "linear"},
        yaxis=_ratio_axis(y),
    )  # fmt: skip


def _ratio_axis(log_ratios: np.ndarray) -> dict[str, Any]:
    """Ticks at 1/4, 1/2, 1, 2 and so on."""
    low, high = int(log_ratios.min() // np.log(2)), int(log_ratios.max() // np.log(2)) + 1
    powers = [power for power in range(low, high + 1) if not power % (1 + (high - low) // 8)]
    labels = [f"{'1/' if power < 0 else ''}{2 ** abs(power):,}" for power in powers]
    return {"tickvals": np.log(2) * np.array(powers), "ticktext": labels}


def _limits(values: np.ndarray) -> tuple[float, float]:
    """The range of the values, or less if a few would squeeze the rest together."""
    low, high = np.quantile(values, 0.02, method="higher"), np.quantile(values, 0.98, method="lower")
    reach = MARGIN * (high - low) if high > low else np.inf
    return max(values.min(), low - reach), min(values.max(), high + reach)


def _time_label(found: Ranking, scale: TimeScale) -> str:
    return f"Time since entry ({scale.name})" if found.similar.since_entry else scale.label
