"""Plotly figures redrawn by Matplotlib for print: in Word, on the patient's sheet, and as downloads.

Plotly's own export needs a browser. Matplotlib lays out the axes and legends; this file only translates what our
figures use: lines, steps, fills, markers, error bars, text, bars, guides and annotations.
"""

import html
import re
import textwrap
import warnings
from collections.abc import Mapping
from functools import cache
from io import BytesIO
from threading import Lock
from typing import Any

import matplotlib.style
import numpy as np
import plotly.graph_objects as go
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.transforms import Transform, blended_transform_factory
from PIL import Image

Spec = dict[str, Any]

SCREEN_FONT, PRINT_FONT = 14, 8  # pixels, and points
POINT = PRINT_FONT / SCREEN_FONT  # what one pixel of a page's figure becomes in print
PLOT_WIDTH = 300  # the fewest pixels in which one horizontal axis can be read
TITLE_HEIGHT = 30  # pixels, above a lettered panel
CHARACTER, KEY_CHARACTERS = 0.52, 6  # a character's width in ems, and how many fit in place of a legend's key
DASHES = {"dash": "--", "dot": ":", "dashdot": "-.", "longdash": (0, (8, 2.5))}
SYMBOLS = {
    "square": "s", "diamond": "D", "line-ns": "|",
    "triangle-up": "^", "triangle-down": "v", "triangle-left": "<", "triangle-right": ">",
}  # fmt: skip
# A character comes from the first installed font that has it. Matplotlib brings DejaVu Sans.
FONTS = (
    "Arial", "Liberation Sans", "DejaVu Sans",
    "Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "Malgun Gothic", "Arial Unicode MS",
)  # fmt: skip
STYLE = {
    "axes.spines.top": False, "axes.spines.right": False, "axes.linewidth": 0.6, "axes.facecolor": "none",
    "legend.frameon": False, "legend.columnspacing": 1.2,
    "text.parse_math": False,  # users' text stays text
    "svg.fonttype": "none", "pdf.fonttype": 42,  # a journal can edit the words
}  # fmt: skip
_DRAWING = Lock()  # Matplotlib's style is shared by all threads


def picture(
    panels: Mapping[str, go.Figure], kind: str = "png", millimetres: float = 170, caption: str = "", dpi: int = 300
) -> bytes:
    """A figure on white, of exactly this width, as "png", "tiff", "pdf" or "svg".

    `panels` holds each figure under its title, which may be empty. They stand two abreast if they fit. Text has
    8 points, or less where the figure would not otherwise fit the width.
    """
    width = millimetres / 25.4 * 72
    layouts = [figure.layout.to_plotly_json() for figure in panels.values()]
    needed = max(map(_least_width, layouts))
    columns = 2 if len(panels) > 1 and 2 * needed * POINT <= width else 1
    rows = -(-len(panels) // columns)
    shrink = min(1, width / needed / POINT)
    font_size = PRINT_FONT * shrink
    lines = textwrap.wrap(caption, int(width / font_size / CHARACTER))
    row_height = max(layout["height"] for layout in layouts) + TITLE_HEIGHT * any(panels)
    height = rows * row_height * POINT * shrink + 1.3 * font_size * len(lines)

    saved = BytesIO()
    style: list[Any] = ["default", STYLE, {"font.size": font_size, "font.family": _fonts()}]
    # A missing glyph's warning would quote users' text.
    with _DRAWING, matplotlib.style.context(style), warnings.catch_warnings(action="ignore", category=UserWarning):
        sheet = Figure((width / 72, height / 72), dpi)
        canvas = FigureCanvasAgg(sheet)
        if lines:
            sheet.supxlabel("\n".join(lines), x=0.01, ha="left", size="medium")
        grid = sheet.add_gridspec(rows, columns)
        for place, (title, figure) in enumerate(panels.items()):
            frame: Any = sheet.add_subfigure(grid[place])
            if title:
                frame.suptitle(title, x=0.01, ha="left", weight="bold")
                frame = frame.subfigures()  # or the legend would share the title's place
            _draw(frame, figure, layouts[place], width / columns / font_size / CHARACTER)
        ConstrainedLayoutEngine().execute(sheet)  # once, and not again as it is saved
        if kind in ("pdf", "svg"):
            sheet.savefig(saved, format=kind)
        else:
            canvas.draw()
            pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # journals refuse transparency
            pixels.save(saved, kind, dpi=(dpi, dpi), compress_level=2, compression="tiff_lzw")
    return saved.getvalue()


def _least_width(layout: Spec) -> float:
    """In pixels. A figure that knows better says so in `layout.meta`."""
    n_axes = sum(name.startswith("xaxis") for name in layout)
    return layout.get("meta", {}).get("least_width", layout["margin"]["l"] + PLOT_WIDTH * min(n_axes, 2))


def _draw(frame: Any, figure: go.Figure, layout: Spec, n_characters: float) -> None:
    """Draw one figure in a frame that is `n_characters` wide."""
    traces = list(map(_resolved, figure.data))
    plots = _plots(frame, layout, [trace["axes"] for trace in traces])
    keys = []
    for trace, below in zip(traces, [{}, *traces], strict=False):
        draw = _bars if trace["type"] == "bar" else _scatter
        key = draw(plots[trace["axes"]], trace, below, layout)
        if key and trace.get("name") and trace.get("showlegend", True):
            keys.append((key, _words(trace["name"])))
    for (x_name, y_name), plot in plots.items():
        _style_axis(plot, "x", _axis(layout, x_name), y_name, n_characters)
        _style_axis(plot, "y", _axis(layout, y_name), x_name, n_characters)
    _overlays(layout, plots)
    if len(keys) > 1 and layout.get("showlegend", True):
        handles, names = zip(*keys, strict=True)
        widths = [KEY_CHARACTERS + len(name) for name in names]
        columns = len(names) if sum(widths) <= n_characters else max(1, int(n_characters / max(widths)))
        title = _words(layout["legend"].get("title", {}).get("text", ""))
        frame.legend(handles, names, loc="outside upper center", ncols=columns, title=title)


def _resolved(given: Any) -> Spec:
    """The trace with what Plotly would assume filled in."""
    trace: Spec = {"line": {}, "marker": {}} | given.to_plotly_json()
    trace["axes"] = trace.get("xaxis", "x"), trace.get("yaxis", "y")
    trace["y"] = np.asarray(trace["y"], float)
    trace["x"] = np.asarray(trace["x"], float)
    trace["colour"] = (trace["marker"] | trace["line"]).get("color")
    return trace


def _axis(layout: Spec, name: str) -> Spec:
    """`name` is "x", "y2" and so on."""
    return layout.get(f"{name[0]}axis{name[1:]}", {})


def _plots(frame: Any, layout: Spec, pairs: list[tuple[str, str]]) -> dict[tuple[str, str], Axes]:
    """A plot for each pair of axes, in a grid whose columns and rows are the axes' domains."""
    domains = {name: tuple(_axis(layout, name).get("domain", (0, 1))) for pair in pairs for name in pair}
    across = sorted({domains[x_name] for x_name, _ in pairs})
    down = sorted({domains[y_name] for _, y_name in pairs}, reverse=True)
    grid = frame.add_gridspec(len(down), len(across), width_ratios=np.ptp(across, 1), height_ratios=np.ptp(down, 1))
    plots, first = {}, dict[str, Axes]()
    for x_name, y_name in dict.fromkeys(pairs):
        cell = grid[down.index(domains[y_name]), across.index(domains[x_name])]
        plots[x_name, y_name] = frame.add_subplot(cell, sharex=first.get(x_name), sharey=first.get(y_name))
        first = dict.fromkeys((x_name, y_name), plots[x_name, y_name]) | first
    return plots


def _style_axis(plot: Axes, name: str, spec: Spec, crossed_by: str, n_characters: float) -> None:
    """Only the plot that an axis is anchored to shows it."""
    axis, ends = getattr(plot, f"{name}axis"), spec.get("range")
    spine = plot.spines["bottom" if name == "x" else "left"]
    if spec.get("type") == "log":
        plot.set(**{f"{name}scale": "log"})
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axis.set_minor_locator(ticker.NullLocator())
        ends = ends and 10.0 ** np.array(ends)
    elif "dtick" in spec:
        axis.set_major_locator(ticker.MultipleLocator(spec["dtick"]))
    else:
        axis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: _tick_text(value, spec.get("tickformat", ",")))
    names = spec.get("ticktext", ())
    if "tickvals" in spec:
        axis.set_ticks(spec["tickvals"], list(map(_words, names)) or None)
    if ends is not None:
        plot.set(**{f"{name}lim": ends})
    if not spec.get("visible", True) or crossed_by != spec.get("anchor", crossed_by[0]):
        axis.set_visible(False)
        spine.set_visible(False)
        return
    if name == "y" and axis.get_inverted():  # its ticks name rows, and measure nothing
        axis.set_tick_params(length=0, pad=10)
        spine.set_visible(False)
    axis.set_label_text(_words(spec.get("title", {}).get("text", "")), wrap=name == "x")
    crowded = name == "x" and sum(map(len, names)) > 0.7 * n_characters
    for label, markup in zip(axis.get_ticklabels() if names else (), names, strict=True):
        label.set(rotation=90 * crowded, **_emphasis(markup))
    axis.set_tick_params(label1On=spec.get("showticklabels", True))


def _tick_text(value: float, style: str) -> str:
    if style.endswith("%"):
        return f"{round(100 * value, 10):z.6g}%"
    comma = "," if "," in style else ""  # a calendar year has none
    return f"{round(value, 12):z{comma}.10g}"


def _scatter(plot: Axes, trace: Spec, below: Spec, layout: Spec) -> Any:
    """Draw it, and return its key for the legend."""
    x, y, line, colour = trace["x"], trace["y"], trace["line"], trace["colour"]
    key: Any = None
    if "fill" in trace:
        area = np.vstack([_outline(trace), _outline(below)[::-1]])
        plot.fill(*area[np.isfinite(area).all(axis=1)].T, color=trace["fillcolor"], linewidth=0)
    for name in "xy":
        if limits := trace.get(f"error_{name}"):
            reach = np.array([limits["arrayminus"], limits["array"]], float).clip(0)
            style: Spec = {f"{name}err": reach}
            plot.errorbar(x, y, fmt="none", elinewidth=1, ecolor=colour, **style)
    if "markers" in trace["mode"]:
        marker = trace["marker"]
        symbols = np.broadcast_to(marker.get("symbol", "circle"), len(x))
        for symbol in reversed(dict.fromkeys(symbols)):  # the first is drawn last, and so is the key
            (key,) = plot.plot(
                x[symbols == symbol], y[symbols == symbol], linestyle="", color=colour,
                marker=SYMBOLS.get(symbol.removesuffix("-open"), "o"), markersize=POINT * marker.get("size", 6),
                fillstyle="none" if symbol.endswith("-open") else "full", markeredgewidth=POINT,
            )  # fmt: skip
    if "lines" in trace["mode"] and line.get("width", 2):
        (key,) = plot.plot(*_outline(trace).T, **_stroke(line))
    if "text" in trace["mode"]:
        # Plotly says on which side of its point the text lies, and Matplotlib which of its own sides is there.
        across = {"middle left": "right", "middle right": "left"}.get(trace.get("textposition", ""), "center")
        for at_x, at_y, text in zip(x, y, trace["text"], strict=True):
            plot.text(at_x, at_y, _words(text), ha=across, va="center", in_layout=across != "center")
    return key


def _outline(trace: Spec) -> np.ndarray:
    x, y = trace["x"], trace["y"]
    return np.c_[x.repeat(2)[1:], y.repeat(2)[:-1]] if trace["line"].get("shape") == "hv" else np.c_[x, y]


def _stroke(line: Spec) -> Spec:
    return {
        "color": line["color"],
        "linewidth": POINT * line.get("width", 2),
        "linestyle": DASHES.get(line.get("dash", ""), "-"),
    }


def _bars(plot: Axes, trace: Spec, below: Spec, layout: Spec) -> Any:
    x, y = trace["x"], trace["y"]
    width = trace.get("width", 0.8 * np.diff(x).min() if len(x) > 1 else 0.8)
    base = below.get("top", 0) if layout.get("barmode") == "stack" else 0
    trace["top"] = base + y
    return plot.bar(x, y, width, base, color=trace["colour"])


def _overlays(layout: Spec, plots: dict[tuple[str, str], Axes]) -> None:
    """Guides and annotations. Plotly's "paper" is taken to be the first plot."""
    first = next(iter(plots.values()))

    def placed(item: Spec) -> tuple[Axes, Transform]:
        references = item.get("xref", "x"), item.get("yref", "y")
        x_name, y_name = (reference.split()[0] for reference in references)
        plot = plots.get((x_name, y_name), first)
        x, y = (plot.transAxes if each.endswith(("domain", "paper")) else plot.transData for each in references)
        return plot, blended_transform_factory(x, y)

    for shape in layout.get("shapes", ()):
        plot, transform = placed(shape)
        ends = [shape["x0"], shape["x1"]], [shape["y0"], shape["y1"]]
        plot.add_artist(Line2D(*ends, transform=transform, in_layout=False, **_stroke(shape["line"])))
    for note in layout.get("annotations", ()):
        plot, transform = placed(note)
        plot.text(
            note["x"], note["y"], _words(note["text"]), transform=transform,
            ha=note.get("xanchor", "center"), va=note.get("yanchor", "center"), ma=note.get("align", "center"),
            bbox={"facecolor": "white", "linewidth": POINT} if "bordercolor" in note else None,
        )  # fmt: skip


def _words(markup: object) -> str:
    """The text without Plotly's tags."""
    return html.unescape(re.sub("<[^>]*>", "", re.sub("<br ?/?>", "\n", str(markup))))


def _emphasis(markup: object) -> Spec:
    """The colour and weight that Plotly's tags give a text."""
    colour = re.search('<span style="color:(#\\w+)', str(markup))
    return {"color": colour[1] if colour else "black", "weight": "bold" if "<b>" in str(markup) else "normal"}


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [name for name in FONTS if name in installed]
