"""One look for every figure: colour-blind safe, and legible on light and dark pages."""

import html
import textwrap
from collections.abc import Iterable
from os.path import commonprefix
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from survcore.cohort.time_scale import TimeScale, round_times

Trace = dict[str, Any]

BLUE, RED, GREEN, ORANGE, PURPLE, SKY, GREY = (
    "#2383c4",
    "#d55e00",
    "#009e73",
    "#e69f00",
    "#cc79a7",
    "#56b4e9",
    "#868e96",
)
PALETTE = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY, "#8f6bd6", "#a38b2a")
# Plotly's own toolbar would offer to upload the chart, and its camera copies the screen, dark or cut short.
TOOLBAR = {
    "showSendToCloud": False,
    "displaylogo": False,
    "modeBarButtonsToRemove": ["toImage", "select2d", "lasso2d", "zoomIn2d", "zoomOut2d", "autoScale2d"],
}
AS_GIVEN = TimeScale()  # a notebook's times, which are in no known unit
QUIET = {"showlegend": False, "hoverinfo": "skip", "hovertemplate": None}
PERCENT = {"tickformat": ".3~%"}
_FONT = {"size": 14}


def plain(text: object, width: int | None = None) -> str:
    """Users' text, made inert for a title, legend or hover label, and cut to `width` characters."""
    text = " ".join(str(text).split())
    if width is not None and len(text) > width:
        text = text[: width - 1] + "…"
    # Plotly would read "$...$" as mathematics and "%{...}" as a template.
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%{", "%&#123;")


def faded(colour: str, opacity: float = 0.16) -> str:
    return f"{colour}{round(255 * opacity):02x}"


def line(x: ArrayLike, y: ArrayLike, name: str, colour: str, hover: str | None = None, **style: object) -> Trace:
    """Here and in `dots` and `bars`, `name` is made inert, and `hover` is a template of Plotly's."""
    stroke = {"color": colour, "width": 2.2} | style
    return {"x": x, "y": y, "name": plain(name, 50), "mode": "lines", "line": stroke, "hovertemplate": hover}


def dots(x: ArrayLike, y: ArrayLike, name: str, colour: str, hover: str | None = None, **style: object) -> Trace:
    marker = {"color": colour, "size": 9} | style
    return {"x": x, "y": y, "name": plain(name, 50), "mode": "markers", "marker": marker, "hovertemplate": hover}


def bars(x: ArrayLike, y: ArrayLike, name: str, colour: str, hover: str | None = None) -> Trace:
    marker = {"color": colour}
    return {"x": x, "y": y, "name": plain(name, 50), "type": "bar", "marker": marker, "hovertemplate": hover}


def histogram(values: ArrayLike, edges: ArrayLike, name: str, colour: str, hover: str, total: int = 1) -> Trace:
    """Counts, over `total`. They are made here, since Plotly's histogram would put every value in the report."""
    counts, edges = np.histogram(values, edges)
    width = edges[1] - edges[0]
    return bars(edges[:-1] + width / 2, counts / total, name, colour, hover) | {"width": 0.95 * width}


def with_band(middle: Trace, lower: Trace, upper: Trace) -> list[Trace]:
    """A line over its shaded limits, each of which holds what differs from the line, such as its "y"."""
    edge = QUIET | {"line": middle["line"] | {"width": 0}, "connectgaps": True}
    fill = {"fill": "tonexty", "fillcolor": faded(middle["line"]["color"])}
    return [middle | upper | edge, middle | lower | edge | fill, middle]


def figure(traces: list[Trace], x_title: str, y_title: str, height: int = 400, **layout: Any) -> go.Figure:
    """A themed figure from trace dictionaries. Titles must already be `plain`; `layout` takes Plotly's keys."""
    axis = {"tickfont": _FONT, "automargin": True, "zeroline": False}
    longest_row_name = max(map(len, layout.get("yaxis", {}).get("ticktext", ())), default=0)
    base = {
        "height": height,
        # Plotly draws the whole figure again if it has to widen a margin, so these start wide enough.
        "margin": {"l": max(88, 48 + 7 * longest_row_name), "r": 20, "t": 50, "b": 70},
        "font": _FONT,
        "legend": {"font": _FONT, "orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": axis | {"title": {"text": x_title}},
        "yaxis": axis | {"title": {"text": y_title}},
    }
    for key, value in layout.items():
        known = base.get(key)
        base[key] = known | value if isinstance(known, dict) else value
    return go.Figure(traces, base)


def pairs_figure(names: Iterable[str], pair: dict[str, ArrayLike], title: str, **layout: Any) -> go.Figure:
    """A row for each name, with the first of two values as a ring and the second as a dot."""
    rows = row_axis(names)
    traces = [
        dots(values, rows["tickvals"], name, colour, symbol=symbol)
        for (name, values), colour, symbol in zip(pair.items(), (RED, BLUE), ("circle-open", "circle"), strict=True)
    ]
    return figure(traces, title, "", 140 + 26 * len(rows["tickvals"]), yaxis=rows, **layout)


def row_axis(names: Iterable[str], width: int = 44) -> dict[str, Any]:
    """An axis of named rows at 0, 1, 2 and so on from the top. Equal or number-like names stay apart."""
    labels = list(map(plain, distinct_names(names, width)))
    return {
        "tickvals": np.arange(len(labels)),
        "ticktext": labels,
        "range": [len(labels) - 0.5, -0.5],
        "showgrid": False,
    }


def share_axis(reached: float = 1) -> dict[str, Any]:
    """Percentages from zero to a little above the share that is `reached`."""
    top = np.clip(1.1 * reached, 0.02, 1)
    return {"range": [-0.02 * top, 1.02 * top], "tickformat": ".1~%", "dtick": round_times(top)[0]}


def highest(traces: list[Trace]) -> float:
    return np.fmax.reduce(np.concatenate([trace["y"] for trace in traces]), initial=0)


def error_bars(value: Any, lower: Any, upper: Any) -> dict[str, Any]:
    return {"array": np.asarray(upper - value), "arrayminus": np.asarray(value - lower), "width": 0, "thickness": 1.6}


def guide(x0: float, y0: float, x1: float, y1: float, **references: str) -> dict[str, Any]:
    """A dotted line to judge against."""
    stroke = {"color": GREY, "width": 1.3, "dash": "dot"}
    return {"type": "line", "x0": x0, "y0": y0, "x1": x1, "y1": y1, "line": stroke, **references}


def distinct_names(names: Iterable[str], width: int) -> list[str]:
    """At most `width` characters each. If cuts would make some alike, they fall on what the long ones start with."""
    names = [" ".join(name.split()) for name in names]
    short = [_cut_middle(name, width) for name in names]
    if len(set(short)) == len(set(names)):
        return short
    shared = commonprefix([name for name in names if len(name) > width])  # noqa: RUF071 (they are not paths)
    skipped = max(0, len(shared) - width // 4)
    ends = (name if len(name) <= width else f"…{name[skipped:]}" for name in names)
    return [f"{number}. {_cut_middle(end, width - 4)}" for number, end in enumerate(ends, 1)]


def wrapped(name: str, width: int) -> str:
    """Inert, and in lines of at most `width` characters."""
    return "<br>".join(map(plain, textwrap.wrap(name, width)))


def _cut_middle(name: str, width: int) -> str:
    return name if len(name) <= width else f"{name[: width - width // 2 - 1]}…{name[-(width // 2) :]}"
