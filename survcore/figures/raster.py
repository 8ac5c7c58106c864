"""A Plotly figure redrawn by Matplotlib, for Word and the patient's sheet. Plotly's own export needs a browser.

It knows what our figures use: lines, steps, fills, markers, error bars, text, bars, guides and several axes.
Sizes are in points, which stand for the pixels of a screen.
"""

import html
import re
import warnings
from functools import cache
from io import BytesIO
from typing import Any

import numpy as np
import plotly.graph_objects as go
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import blended_transform_factory

from survcore.figures.theme import GREY, PALETTE

Spec = dict[str, Any]

WIDTH, MARGINS = 640, 100  # of the area inside the axes, and of a figure's height that lies outside it
DPI = 187  # about 300 an inch once the figure is as wide as a page
INK, GRID, FONT_SIZE = "#1f2933", "#e6eaee", 14
ROW_CHARACTERS, KEY_CHARACTERS = 80, 6  # how many fit across a figure, and in place of a legend's key
DASHES = {"dash": "--", "dot": ":", "dashdot": "-.", "longdash": (0, (8, 2.5))}
SYMBOLS = {
    "square": "s", "diamond": "D", "line-ns": "|",
    "triangle-up": "^", "triangle-down": "v", "triangle-left": "<", "triangle-right": ">",
}  # fmt: skip
SCRIPT_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "Malgun Gothic", "Arial Unicode MS")


def png(figure: go.Figure) -> bytes:
    saved = BytesIO()
    # A missing glyph's warning would quote users' text.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        sheet = _redrawn(figure)
        # "tight" would draw everything twice.
        sheet.savefig(saved, dpi=DPI, bbox_inches=sheet.get_tightbbox().padded(0.1), pil_kwargs={"compress_level": 2})
    return saved.getvalue()


def _redrawn(figure: go.Figure) -> Figure:
    layout = figure.layout.to_plotly_json()
    sheet = Figure((WIDTH / 72, (layout["height"] - MARGINS) / 72), DPI)
    FigureCanvasAgg(sheet)
    panels: dict[tuple[str, str], Axes] = {}
    keys, below = [], None
    for place, given in enumerate(figure.data):
        trace = _resolved(given.to_plotly_json(), PALETTE[place % len(PALETTE)])
        names = trace["xaxis"], trace["yaxis"]
        if names not in panels:
            panels[names] = _panel(sheet, layout, names, panels)
        draw = _bars if trace.get("type") == "bar" else _scatter
        key = draw(panels[names], trace, below, layout)
        if trace.get("name") and trace.get("showlegend", True):
            keys.append((key, _words(trace["name"])))
        below = trace
    for (x_name, y_name), panel in panels.items():
        _style_axis(panel, "x", _axis(layout, x_name), y_name)
        _style_axis(panel, "y", _axis(layout, y_name), x_name)
    _overlays(sheet, layout, panels)
    if len(keys) > 1 and layout.get("showlegend", True):
        _legend(sheet, keys, layout["legend"])
    return sheet


def _resolved(given: Spec, usual_colour: str) -> Spec:
    """The trace with what Plotly would assume filled in."""
    trace: Spec = {"xaxis": "x", "yaxis": "y", "mode": "lines", "line": {}, "marker": {}} | given
    for name, other in "xy", "yx":
        spaced = trace.get(f"{name}0", 0) + trace.get(f"d{name}", 1) * np.arange(len(trace.get(other, ())))
        trace[name] = np.asarray(trace.get(name, spaced), float)
    marker = trace["marker"].get("color") or trace["marker"].get("line", {}).get("color")
    trace["colour"] = _colour(trace["line"].get("color") or marker or usual_colour)
    return trace


def _axis(layout: Spec, name: str) -> Spec:
    """`name` is "x", "y2" and so on."""
    return layout.get(f"{name[0]}axis{name[1:]}", {})


def _panel(sheet: Figure, layout: Spec, names: tuple[str, str], others: dict[tuple[str, str], Axes]) -> Axes:
    (left, right), (bottom, top) = (_axis(layout, name).get("domain", (0, 1)) for name in names)
    same_x = next((panel for (x_name, _), panel in others.items() if x_name == names[0]), None)
    same_y = next((panel for (_, y_name), panel in others.items() if y_name == names[1]), None)
    bounds = left, bottom, right - left, top - bottom
    return sheet.add_axes(bounds, sharex=same_x, sharey=same_y, frame_on=False, axisbelow=True)


def _style_axis(panel: Axes, name: str, spec: Spec, crossed_by: str) -> None:
    """Only the panel that an axis is anchored to has its labels."""
    axis, ends = getattr(panel, f"{name}axis"), spec.get("range")
    if spec.get("type") == "log":
        panel.set(**{f"{name}scale": "log"})
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axis.set_minor_locator(ticker.NullLocator())
        ends = ends and 10.0 ** np.array(ends)
    elif "dtick" in spec:
        axis.set_major_locator(ticker.MultipleLocator(spec["dtick"]))
    else:
        axis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: _tick_text(value, spec.get("tickformat", ",")))
    axis.set_tick_params(length=0, pad=7, labelsize=FONT_SIZE, labelcolor=INK, labelfontfamily=_fonts())
    if "tickvals" in spec:
        axis.set_ticks(spec["tickvals"], spec.get("ticktext") and list(map(_words, spec["ticktext"])))
    if ends is not None:
        panel.set(**{f"{name}lim": ends})
    if spec.get("showgrid", True):
        axis.grid(color=GRID)
    axis.set_visible(spec.get("visible", True))
    if not spec.get("showticklabels", True) or crossed_by != spec.get("anchor", crossed_by[0]):
        axis.set_tick_params(label1On=False)
        return
    axis.set_label_text(_words(spec.get("title", {}).get("text", "")), **_font(FONT_SIZE + 1))
    names = spec.get("ticktext", ())
    crowded = name == "x" and sum(map(len, names)) > ROW_CHARACTERS * panel.get_position().width
    for label, markup in zip(axis.get_ticklabels() if names else (), names, strict=True):
        colour = re.search('<span style="color:(#\\w+)', markup)
        label.set(color=colour[1] if colour else INK, weight="bold" if "<b>" in markup else "normal")
        label.set_rotation(90 * crowded)


def _tick_text(value: float, style: str) -> str:
    if style.endswith("%"):
        return f"{round(100 * value, 10):z.6g}%"
    comma = "," * ("," in style)  # a calendar year has none
    return f"{round(value, 12):z{comma}.10g}"


def _scatter(panel: Axes, trace: Spec, below: Spec | None, layout: Spec) -> Any:
    """Draw it, and return its key for the legend."""
    x, y, line, colour = trace["x"], trace["y"], trace["line"], trace["colour"]
    key: Any = None
    if (fill := trace.get("fill")) and len(x):
        edge = _outline(trace)
        floor = _outline(below) if fill == "tonexty" and below else edge * [1, 0]
        area = edge if fill == "toself" else np.vstack([edge, floor[::-1]])
        (key,) = panel.fill(*area[np.isfinite(area).all(axis=1)].T, color=_colour(trace["fillcolor"]), linewidth=0)
    for name in "xy":
        if limits := trace.get(f"error_{name}"):
            reach = np.array([limits["arrayminus"], limits["array"]], float).clip(0)
            style = {f"{name}err": reach, "ecolor": _colour(limits.get("color", colour))}
            panel.errorbar(x, y, fmt="none", elinewidth=1.6, **style)
    if "markers" in trace["mode"]:
        marker = trace["marker"]
        symbols = np.broadcast_to(marker.get("symbol", "circle"), len(x))
        for symbol in reversed(dict.fromkeys(symbols)):  # the first is drawn last, and so is the key
            (key,) = panel.plot(
                x[symbols == symbol], y[symbols == symbol], linestyle="", color=_colour(marker.get("color", colour)),
                marker=SYMBOLS.get(symbol.removesuffix("-open"), "o"), markersize=marker.get("size", 6),
                fillstyle="none" if symbol.endswith("-open") else "full",
            )  # fmt: skip
    if "lines" in trace["mode"] and line.get("width") != 0:
        dashes = DASHES.get(line.get("dash"), "-")
        (key,) = panel.plot(*_outline(trace).T, color=colour, linewidth=line.get("width", 2), linestyle=dashes)
    if "text" in trace["mode"]:
        side = "left" if trace.get("textposition") == "middle right" else "center"
        for across, up, text in zip(x, y, trace["text"], strict=True):
            panel.text(across, up, _words(text), ha=side, va="center", **_font(FONT_SIZE - 1.5))
    return key


def _outline(trace: Spec) -> np.ndarray:
    x, y = trace["x"], trace["y"]
    return np.c_[x.repeat(2)[1:], y.repeat(2)[:-1]] if trace["line"].get("shape") == "hv" else np.c_[x, y]


def _bars(panel: Axes, trace: Spec, below: Spec | None, layout: Spec) -> Any:
    flat = trace.get("orientation") == "h"
    along, length = "yx" if flat else "xy"
    places = np.unique(trace[along])
    room = np.diff(places).min() if len(places) > 1 else trace.get(f"d{along}", 1)
    width = trace.get("width", room * (1 - layout.get("bargap", 0.2)))
    base = below["top"] if below and layout.get("barmode") == "stack" else 0
    trace["top"] = base + trace[length]
    bars = (panel.barh if flat else panel.bar)(trace[along], trace[length], width, base, color=trace["colour"])
    if label := re.fullmatch(r"%\{x:(.*)\}", trace.get("texttemplate", "")):
        panel.bar_label(bars, [format(value, label[1]) for value in trace["x"]], padding=5, **_font())
    return bars


def _overlays(sheet: Figure, layout: Spec, panels: dict[tuple[str, str], Axes]) -> None:
    """Guides and annotations."""

    def frame(item: Spec) -> Any:
        transforms = []
        for name in "xy":
            axis, _, domain = item.get(f"{name}ref", name).partition(" ")
            panel = next((panel for names, panel in panels.items() if axis in names), None)
            transforms.append(sheet.transFigure if panel is None else panel.transAxes if domain else panel.transData)
        return blended_transform_factory(*transforms)

    first = next(iter(panels.values()))
    for shape in layout.get("shapes", ()):
        ends, line = ([shape["x0"], shape["x1"]], [shape["y0"], shape["y1"]]), shape["line"]
        style = {"color": line.get("color", GREY), "linestyle": DASHES.get(line.get("dash"), "-")}
        guide = first.add_artist(Line2D(*ends, transform=frame(shape), linewidth=1.4, **style))
        guide.set_clip_box(sheet.bbox)
    for note in layout.get("annotations", ()):
        across, up = note.get("xanchor", "center"), note.get("yanchor", "center").replace("middle", "center")
        sheet.text(note["x"], note["y"], _words(note["text"]), transform=frame(note), ha=across, va=up, **_font())


def _legend(sheet: Figure, keys: list[tuple[Any, str]], spec: Spec) -> None:
    """Above the figure, in as many columns as fit."""
    handles, names = zip(*keys, strict=True)
    widths = [KEY_CHARACTERS + len(name) for name in names]
    columns = len(names) if sum(widths) <= ROW_CHARACTERS else max(1, ROW_CHARACTERS // max(widths))
    font = {"family": _fonts(), "size": FONT_SIZE}
    sheet.legend(
        handles, names, loc="lower left", bbox_to_anchor=(0, spec["y"]), frameon=False, borderaxespad=0,
        ncols=columns, columnspacing=1.2, prop=font, labelcolor=INK,
        title=_words(spec.get("title", {}).get("text", "")), title_fontproperties=font, alignment="left",
    )  # fmt: skip


def _words(markup: object) -> str:
    """Without Plotly's tags, and with no dollar sign that Matplotlib would take for mathematics."""
    text = re.sub("<[^>]*>", "", re.sub("<br ?/?>", "\n", str(markup)))
    return html.unescape(text).replace("$", r"\$")


def _colour(colour: Any) -> Any:
    if not str(colour).startswith("rgba"):
        return colour
    red, green, blue, opacity = map(float, re.findall(r"[\d.]+", colour))
    return red / 255, green / 255, blue / 255, opacity


def _font(size: float = FONT_SIZE) -> Spec:
    return {"family": _fonts(), "size": size, "color": INK}


@cache
def _fonts() -> list[str]:
    """Matplotlib's own font, then any installed one for scripts that it lacks."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in SCRIPT_FONTS if name in installed)]
