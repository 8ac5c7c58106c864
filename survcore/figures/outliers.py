"""Figures for outlier review. `row` is a patient's position in the cohort."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.figures.curves import SURVIVAL, step_line
from survcore.figures.theme import BLUE, GREY, ORANGE, PURPLE, RED, faded, figure, guide, plain
from survcore.outliers import Outliers
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.outcome import Outcome

POISON = "#dc2f3e"  # the paper's red; the theme's is nearer orange
BINS = 36
MOST_OUTLYING, MOST_OTHERS = 200, 500  # patients drawn in the overview
WIDE_RANGE = 30  # times this far beyond the median call for a logarithmic axis


def histogram_figure(found: Outliers, cohort: Cohort, row: int) -> go.Figure:
    """The antidote and poison samples of one patient, beside those of a typical patient on the same axes."""
    rows = row, found.typical_row
    samples = [(found.dbht.antidote(each), found.dbht.poison(each)) for each in rows]
    edges = np.histogram_bin_edges(np.concatenate([side for pair in samples for side in pair]), BINS)
    traces, means = [], []
    for axis, pair in zip(("x", "x2"), samples, strict=True):
        for values, name, colour in zip(pair, ("Antidote: without", "Poison: with"), (BLUE, POISON), strict=True):
            traces.append({
                "type": "bar", "x": (edges[1:] + edges[:-1]) / 2, "width": edges[1] - edges[0], "xaxis": axis,
                "y": np.histogram(values, edges)[0] / max(len(values), 1), "marker": {"color": faded(colour, 0.55)},
                "name": f"{name} the patient", "legendgroup": name, "showlegend": axis == "x",
                "hovertemplate": "%{y:.1%} of samples near %{x:+.4f}<extra></extra>",
            })  # fmt: skip
            if len(values):
                means.append(_vertical(values.mean(), colour, axis))
    names = f"Patient {plain(cohort.ids[row], 18)}", f"A typical patient ({plain(cohort.ids[rows[1]], 12)})"
    titles = [
        {"text": name, "xref": f"{axis} domain", "x": 0.5, "yref": "paper", "y": 1.08, "showarrow": False}
        for name, axis in zip(names, ("x", "x2"), strict=True)
    ]
    # Streamlit's theme sizes the text of the first axis only.
    font = {"size": 14}
    panel = {"nticks": 5, "zeroline": False, "tickfont": font, "title": {"text": "Change in C", "font": font}}
    return figure(
        traces, "", "Share of samples", 360, barmode="overlay", shapes=means, annotations=titles,
        xaxis=panel | {"domain": [0, 0.46]}, xaxis2=panel | {"domain": [0.54, 1], "matches": "x"},
        yaxis={"tickformat": ".0%"}, legend={"y": 1.1}, margin={"t": 68},
    )  # fmt: skip


def patient_curve_figure(found: Outliers, cohort: Cohort, row: int, scale: TimeScale) -> go.Figure:
    """The curve of patients like this one, against the cohort's, with this patient's own time marked."""
    time, event, curve = cohort.y["time"][row], cohort.y["event"][row], found.curve(row)
    last = cohort.y["time"].max()
    mark = {
        "x": [scale.show(time)], "y": curve.at([time]), "mode": "markers", "cliponaxis": False,
        "name": "Event" if event else "Last seen", "hoverinfo": "name",
        "marker": {"color": RED, "size": 13, "symbol": "circle" if event else "diamond"},
    }  # fmt: skip
    traces = [
        step_line(kaplan_meier(Outcome.of(cohort.y)), last, scale, "Whole cohort", GREY, dash="dot"),
        step_line(curve, last, scale, "Similar patients", BLUE),
        mark,
    ]
    return figure(
        traces, scale.label, SURVIVAL, 340, shapes=[_vertical(scale.show(time), RED)],
        xaxis={"range": [0, 1.02 * scale.show(max(scale.end or last, time))]},
        yaxis={"range": [0, 1.02], "tickformat": ".0%"},
    )  # fmt: skip


def overview_rows(found: Outliers) -> np.ndarray:
    """The patients that the overview draws: the most outlying, and an even selection of the others."""
    others = found.order[MOST_OUTLYING:]
    flagged = np.flatnonzero(found.table["flagged"])[:MOST_OTHERS]
    return np.unique(np.r_[found.order[:MOST_OUTLYING], others[:: len(others) // MOST_OTHERS + 1], flagged])


def overview_figure(found: Outliers, cohort: Cohort, scale: TimeScale, selected: int | None = None) -> go.Figure:
    """Risk against time. Each point's customdata starts with its row."""
    time, event = scale.show(cohort.y["time"]), cohort.y["event"]
    positive = time[time > 0]
    logarithmic = len(positive) > 0 and positive.max() > WIDE_RANGE * np.median(positive)
    place = np.maximum(time, positive.min() / 2) if logarithmic else time
    risk, flagged = found.table["risk"].to_numpy(), found.table["flagged"].to_numpy()

    def points(rows: np.ndarray, name: str, **marker: Any) -> dict[str, Any]:
        labels = [[row, plain(cohort.ids[row], 40), scale.format(cohort.y["time"][row])] for row in rows.tolist()]
        return {
            "x": place[rows], "y": risk[rows], "mode": "markers", "name": name, "marker": marker, "customdata": labels,
            "hovertemplate": "Patient %{customdata[1]}<br>%{customdata[2]}<extra></extra>",
        }  # fmt: skip

    rows = overview_rows(found)
    calm, marked = rows[~flagged[rows]], rows[flagged[rows]]
    traces = [
        points(calm[~event[calm]], "Censored", color=GREY, size=7, symbol="circle-open"),
        points(calm[event[calm]], "Event", color=faded(BLUE, 0.65), size=7),
        points(marked, "Flagged", color=ORANGE, size=12, symbol=np.where(event[marked], "diamond", "diamond-open")),
    ]
    if selected is not None:
        ring = {"color": PURPLE, "size": 22, "symbol": "circle-open", "line": {"width": 3}}
        traces.append(points(np.array([selected]), "Selected", **ring))
    return figure(
        traces, scale.label, "Predicted risk (log hazard ratio)", 420, hovermode="closest", showlegend=True,
        xaxis={"type": "log" if logarithmic else "linear"},
    )  # fmt: skip


def _vertical(x: float, colour: str, axis: str = "x") -> dict[str, Any]:
    line = guide(x, 0, x, 0.98, xref=axis, yref="paper")
    line["line"] |= {"color": colour, "width": 2}
    return line
