"""One look for every figure: colour-blind safe, and legible on light and dark pages."""

import html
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
MAX_POINTS = 1000  # of one drawn line


def plain(text: object, width: int | None = None) -> str:
    """Users' text, made inert for a title, legend or hover label, and cut to `width` characters."""
    text = " ".join(str(text).split())
    if width is not None and len(text) > width:
        text = text[: width - 1] + "…"
    # Plotly would read "$...$" as mathematics and "%{...}" as a template.
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%{", "%&#123;")


def faded(colour: str, opacity: float = 0.16) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def thin(length: int, most: int = MAX_POINTS) -> np.ndarray:
    """Evenly spread positions, the first and last among them. For drawing only."""
    return np.linspace(0, length - 1, min(length, most)).round().astype(int)


def figure(traces: list[dict[str, Any]], x_title: str, y_title: str, height: int = 400, **layout: Any) -> go.Figure:
    """A themed figure from trace dictionaries. Titles must already be `plain`; `layout` takes Plotly's keys."""
    base = {
        "height": height,
        "margin": {"l": 10, "r": 20, "t": 36, "b": 10},
        "font": {"size": 14},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": {"title": {"text": x_title}, "automargin": True, "zeroline": False},
        "yaxis": {"title": {"text": y_title}, "automargin": True, "zeroline": False},
    }
    for key, value in layout.items():
        known = base.get(key)
        base[key] = known | value if isinstance(known, dict) else value
    return go.Figure(traces, base)


def chart_config(name: str, image_format: str = "svg") -> dict[str, Any]:
    """Toolbar settings. Plotly's own would offer to upload the chart."""
    return {
        "showSendToCloud": False,
        "displaylogo": False,
        "modeBarButtonsToRemove": ["select2d", "lasso2d", "zoomIn2d", "zoomOut2d", "autoScale2d"],
        "toImageButtonOptions": {"format": image_format, "filename": name, "scale": 3 if image_format == "png" else 1},
    }
