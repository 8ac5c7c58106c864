"""A Plotly figure as a PNG, for Word and the patient's sheet. Plotly's own export needs a browser.

It knows what our figures use: lines, steps, fills, markers, error bars, text, bars, guides and several axes.
"""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from typing import Any

import numpy as np
import plotly.graph_objects as go
from matplotlib.transforms import Bbox
from PIL.Image import Image

from survcore.figures.canvas import FONT_SIZE, LEADING, Canvas
from survcore.figures.raster_axes import Axis, Spec, words
from survcore.figures.theme import GREY, PALETTE
from survcore.runtime import Progress

WIDTH, MARGINS = 640, 100  # pixels: of the area inside the axes, and of a figure's height that lies outside it
SMALL, KEY, SPACE = FONT_SIZE - 1.5, 28, 22  # the size of figures in a table; the width of a legend's key, and after it


def png(figure: go.Figure) -> bytes:
    return _compressed(_drawn(figure))


def pngs(figures: Sequence[go.Figure], progress: Progress) -> list[bytes]:
    """Compressing takes as long as drawing, so each is compressed while the next is drawn."""
    with ThreadPoolExecutor(1) as pool:
        begun = []
        for done, figure in enumerate(figures):
            progress(done / len(figures))
            begun.append(pool.submit(_compressed, _drawn(figure)))
    return [each.result() for each in begun]


def _compressed(picture: Image) -> bytes:
    picture.save(saved := BytesIO(), "png", compress_level=2)
    return saved.getvalue()


def _drawn(figure: go.Figure) -> Image:
    data, layout = [trace.to_plotly_json() for trace in figure.data], figure.layout.to_plotly_json()
    paper = Bbox.from_bounds(0, 0, WIDTH, layout["height"] - MARGINS)
    canvas, traces = Canvas(paper), _resolved(data, layout)
    axes = {
        name: Axis(name, layout, paper, [trace for trace in traces if name in (trace["xaxis"], trace["yaxis"])])
        for name in dict.fromkeys(trace[key] for trace in traces for key in ("xaxis", "yaxis"))
    }
    for axis in axes.values():
        axis.draw(canvas, axes)
    for below, trace in zip([None, *traces], traces, strict=False):
        x, y = axes[trace["xaxis"]], axes[trace["yaxis"]]
        if trace.get("type") == "bar":
            _bars(canvas, trace, x, y)
        else:
            _scatter(canvas, trace, below, x, y)
    _overlays(canvas, layout, axes, paper)
    _legend(canvas, traces, layout, paper)
    return canvas.picture()


def _resolved(data: list[Spec], layout: Spec) -> list[Spec]:
    """With what Plotly would assume filled in, and how far each reaches along its axes as `x_reach` and `y_reach`."""
    traces: list[Spec] = []
    for place, given in enumerate(data):
        trace: Spec = {"xaxis": "x", "yaxis": "y", "mode": "lines", "line": {}, "marker": {}} | given
        for name, other in "xy", "yx":
            spaced = trace.get(f"{name}0", 0) + trace.get(f"d{name}", 1) * np.arange(len(trace.get(other, ())))
            trace[name] = values = np.asarray(trace.get(name, spaced), float)
            limits = trace.get(f"error_{name}", {"array": 0, "arrayminus": 0})
            trace[f"{name}_reach"] = np.array([values - limits["arrayminus"], values + limits["array"]], float)
        marker = trace["marker"].get("color") or trace["marker"].get("line", {}).get("color")
        trace["colour"] = trace["line"].get("color") or marker or PALETTE[place % len(PALETTE)]
        trace["marker"] = {"color": marker or trace["colour"], "size": 6, "symbol": "circle"} | trace["marker"]
        if trace.get("type") == "bar":
            along, length = "yx" if trace.get("orientation") == "h" else "xy"
            places = np.unique(trace[along])
            room = np.diff(places).min() if len(places) > 1 else trace.get(f"d{along}", 1)
            half = trace.get("width", room * (1 - layout.get("bargap", 0.2))) / 2
            base = traces[-1][f"{length}_reach"][1] if traces and layout.get("barmode") == "stack" else 0
            trace[f"{along}_reach"] = np.add.outer([-half, half], trace[along])
            trace[f"{length}_reach"] = base + np.outer([0, 1], trace[length])
        traces.append(trace)
    return traces


def _scatter(canvas: Canvas, trace: Spec, below: Spec | None, x: Axis, y: Axis) -> None:
    def outline(of: Spec) -> np.ndarray:
        across, up = x.place(of["x"]), y.place(of["y"])
        return np.c_[across.repeat(2)[1:], up.repeat(2)[:-1]] if of["line"].get("shape") == "hv" else np.c_[across, up]

    points, panel, edge = np.c_[x.place(trace["x"]), y.place(trace["y"])], x.panel(y), outline(trace)
    if not len(points):
        return
    if fill := trace.get("fill"):
        floor = np.c_[edge[[0, -1], 0], y.place(np.zeros(2))]
        other = edge[:0] if fill == "toself" else outline(below) if fill == "tonexty" and below else floor
        area = np.vstack([edge, other[::-1]])
        canvas.fill(area[np.isfinite(area).all(axis=1)], trace["fillcolor"], panel)
    if _has_line(trace):
        canvas.line(edge, trace["colour"], trace["line"].get("width", 2), trace["line"].get("dash", ""), panel)
    if limits := trace.get("error_x") or trace.get("error_y"):
        bars = np.stack([x.place(trace["x_reach"]).T, y.place(trace["y_reach"]).T], axis=2)
        broken = np.concatenate([bars, np.full((len(bars), 1, 2), np.nan)], axis=1).reshape(-1, 2)
        canvas.line(broken, limits.get("color", trace["colour"]), 1.6, clip=panel)
    if "markers" in trace["mode"]:
        marker, inside = trace["marker"], np.isclose(points, points.clip(panel.min, panel.max)).all(axis=1)
        symbols = np.broadcast_to(marker["symbol"], len(points))
        for symbol in np.unique(symbols[inside]):
            canvas.markers(points[inside & (symbols == symbol)], marker["color"], marker["size"], symbol)
    if "text" in trace["mode"]:
        anchor = "left middle" if trace.get("textposition") == "middle right" else "center middle"
        for point, text in zip(points, trace["text"], strict=True):
            canvas.text(point, words(text), anchor, SMALL)


def _has_line(trace: Spec) -> bool:
    return "lines" in trace["mode"] and trace["line"].get("width") != 0


def _bars(canvas: Canvas, trace: Spec, x: Axis, y: Axis) -> None:
    """Only bars that lie flat have labels."""
    label = re.fullmatch(r"%\{x:(.*)\}", trace.get("texttemplate", ""))
    for across, up, value in zip(x.place(trace["x_reach"]).T, y.place(trace["y_reach"]).T, trace["x"], strict=True):
        canvas.fill(np.c_[across[[0, 1, 1, 0]], up[[0, 0, 1, 1]]], trace["colour"], x.panel(y))
        if label:
            canvas.text((across[1] + 5, up.mean()), format(value, label[1]), "left middle")


def _overlays(canvas: Canvas, layout: Spec, axes: dict[str, Axis], paper: Bbox) -> None:
    """Guides and annotations."""

    def places(item: Spec, *suffixes: str) -> Iterator[Any]:
        for name, length in zip("xy", paper.size, strict=True):
            values = np.array([item[name + suffix] for suffix in suffixes], float)
            axis, _, domain = item.get(f"{name}ref", name).partition(" ")
            yield values * length if axis == "paper" else (axes[axis].share if domain else axes[axis].place)(values)

    for shape in layout.get("shapes", ()):
        line = shape["line"]
        canvas.line(np.c_[*places(shape, "0", "1")], line.get("color", GREY), 1.4, line.get("dash", ""), paper)
    for note in layout.get("annotations", ()):
        anchor = f"{note.get('xanchor', 'center')} {note.get('yanchor', 'middle')}"
        canvas.text(np.r_[*places(note, "")], words(note["text"]), anchor)


def _legend(canvas: Canvas, traces: list[Spec], layout: Spec, paper: Bbox) -> None:
    """Above the figure, in as many rows as it needs."""
    named = [trace for trace in traces if trace.get("name") and trace.get("showlegend", True)]
    if len(named) < 2 or not layout.get("showlegend", True):
        return
    rows: list[list[tuple[float, str, Spec]]] = []
    left = np.inf
    for trace in named:
        width = KEY + 8 + canvas.width(name := words(trace["name"]))
        if left + width > paper.width:
            left = 0
            rows.append([])
        rows[-1].append((left, name, trace))
        left += width + SPACE
    bottom = layout["legend"]["y"] * paper.height + 4
    for row in reversed(rows):
        height = 3 + LEADING * FONT_SIZE * max(1 + name.count("\n") for _, name, _ in row)
        for left, name, trace in row:
            _key(canvas, trace, left, bottom + height / 2)
            canvas.text((left + KEY + 8, bottom + height / 2), name, "left middle")
        bottom += height
    canvas.text((0, bottom), words(layout["legend"].get("title", {}).get("text", "")), "left bottom")


def _key(canvas: Canvas, trace: Spec, x: float, y: float) -> None:
    line, marker = trace["line"], trace["marker"]
    if trace.get("type") == "bar":
        canvas.fill([(x, y - 5), (x + KEY, y - 5), (x + KEY, y + 5), (x, y + 5)], trace["colour"])
    elif _has_line(trace):
        canvas.line([(x, y), (x + KEY, y)], trace["colour"], line.get("width", 2), line.get("dash", ""))
    else:
        canvas.markers([(x + KEY / 2, y)], marker["color"], min(marker["size"], 12), np.ravel(marker["symbol"])[0])
