"""One look for every figure: colour-blind safe, and legible on light and dark pages."""

import html
import textwrap
from os.path import commonprefix
from typing import Any

import numpy as np
import plotly.graph_objects as go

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


def figure(traces: list[dict[str, Any]], x_title: str, y_title: str, height: int = 400, **layout: Any) -> go.Figure:
    """A themed figure from trace dictionaries. Titles must already be `plain`; `layout` takes Plotly's keys."""
    axis = {"tickfont": _FONT, "automargin": True, "zeroline": False}
    base = {
        "height": height,
        # Plotly draws the whole figure again if it has to widen a margin, so these start wide enough.
        "margin": {"l": _left_margin(layout), "r": 20, "t": 50, "b": 70},
        "font": _FONT,
        "legend": {"font": _FONT, "orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": axis | {"title": {"text": x_title}},
        "yaxis": axis | {"title": {"text": y_title}},
    }
    for key, value in layout.items():
        known = base.get(key)
        base[key] = known | value if isinstance(known, dict) else value
    return go.Figure(traces, base)


def _left_margin(layout: dict[str, Any]) -> int:
    """Room for numbers and a title, or for the longest row name."""
    longest = max(map(len, layout.get("yaxis", {}).get("ticktext", ())), default=0)
    return max(88, 32 + 7 * longest, min(130, 44 + 8 * longest))


def row_axis(names: list[str]) -> dict[str, Any]:
    """An axis of named rows at 0, 1, 2 and so on from the top. Equal or number-like names stay apart."""
    labels = [plain(name, 44) for name in names]
    return {
        "tickvals": list(range(len(names))),
        "ticktext": labels,
        "range": [len(names) - 0.5, -0.5],
        "showgrid": False,
    }


def error_bars(value: Any, lower: Any, upper: Any) -> dict[str, Any]:
    return {"array": np.asarray(upper - value), "arrayminus": np.asarray(value - lower), "width": 0, "thickness": 1.6}


def guide(x0: float, y0: float, x1: float, y1: float, **references: str) -> dict[str, Any]:
    """A dotted line to judge against."""
    line = {"color": GREY, "width": 1.3, "dash": "dot"}
    return {"type": "line", "x0": x0, "y0": y0, "x1": x1, "y1": y1, "line": line, **references}


def distinct_names(names: list[str], width: int) -> list[str]:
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
