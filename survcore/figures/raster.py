"""A Plotly figure as a PNG, for Word. Plotly's own export needs a browser, so Matplotlib draws the same traces.

It knows what our figures use: lines, steps, fills, markers, error bars, text, bars, guides and several axes.
"""

import html
import re
import warnings
from functools import cache
from io import BytesIO
from typing import Any

import numpy as np
import plotly.graph_objects as go
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MultipleLocator, NullLocator, PercentFormatter
from matplotlib.transforms import Bbox, BboxTransformTo, blended_transform_factory

from survcore.figures.theme import PALETTE

WIDTH, DOTS_PER_PIXEL = 760, 2.6  # about 300 dots an inch across a page
INK, GRID, FONT_SIZE = "#1f2933", "#e6eaee", 10
POINTS = 0.72  # in a pixel
DASHES = {"dash": "--", "dot": ":", "dashdot": "-.", "longdash": "--"}
SYMBOLS = {"square": "s", "diamond": "D", "line-ns": "|", "x": "x", "cross": "+", "triangle-up": "^"}
SCRIPT_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "Malgun Gothic", "Arial Unicode MS")


def png(figure: go.Figure) -> bytes:
    layout, height = figure.layout, figure.layout.height or 400
    page = Figure(figsize=(WIDTH / 100, height / 100))
    panels: dict[tuple[str, str], Axes] = {}
    below = None
    for place, trace in enumerate(figure.data):
        names = trace.xaxis or "x", trace.yaxis or "y"
        if names not in panels:
            panels[names] = _panel(page, layout, *names)
        if trace.type == "bar":
            _bars(panels[names], trace, figure.data[:place] if layout.barmode == "stack" else (), layout)
        else:
            _scatter(panels[names], trace, below, PALETTE[place % len(PALETTE)])
        below = trace
    for names, axes in panels.items():
        _finish(axes, layout, *names)
    if panels:
        _overlays(panels, layout)
    for text in page.findobj(Text):
        text.set(parse_math=False, fontfamily=_fonts())
    saved = BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a missing glyph's warning quotes it
        page.savefig(
            saved, format="png", dpi=100 * DOTS_PER_PIXEL, bbox_inches="tight", pil_kwargs={"compress_level": 3}
        )
    return saved.getvalue()


def _axis(layout: Any, name: str) -> Any:
    key = f"{name[0]}axis{name[1:]}"
    return layout[key] if key in layout else go.Layout()[f"{name[0]}axis"]


def _paper(layout: Any) -> Bbox:
    """The part of the picture inside the margins, which Plotly calls the paper."""
    return Bbox.from_bounds(0.14, 0.1, 0.84, 1 - 100 / (layout.height or 400))


def _panel(page: Figure, layout: Any, x_name: str, y_name: str) -> Axes:
    (left, right), (bottom, top) = (_axis(layout, name).domain or (0, 1) for name in (x_name, y_name))
    axes = page.add_axes(
        Bbox.from_extents(left, bottom, right, top).transformed(BboxTransformTo(_paper(layout))).bounds
    )
    axes.set(**{f"{name[0]}scale": "log" for name in (x_name, y_name) if _axis(layout, name).type == "log"})
    axes.set_axisbelow(True)
    return axes


def _places(trace: Any, name: str) -> np.ndarray:
    if trace[name] is not None:
        return np.asarray(trace[name], float)
    return (trace[f"{name}0"] or 0) + (trace[f"d{name}"] or 1) * np.arange(len(trace["y" if name == "x" else "x"]))


def _scatter(axes: Axes, trace: Any, below: Any, usual: str) -> None:
    x, y, mode = _places(trace, "x"), _places(trace, "y"), trace.mode or "lines"
    colour, stepped = _colour(trace.line.color or usual), trace.line.shape == "hv"
    label = _words(trace.name) if trace.name and trace.showlegend is not False else None
    if trace.fill:
        edge = _outline(x, y, stepped)
        if trace.fill == "tonexty" and below is not None:
            edge = np.vstack([edge, _outline(_places(below, "x"), _places(below, "y"), stepped)[::-1]])
        elif trace.fill != "toself":
            edge = np.vstack([edge, edge[[-1, 0]] * [1, 0]])
        edge = edge[np.isfinite(edge).all(axis=1)]
        axes.fill(
            *edge.T, color=_colour(trace.fillcolor or usual), linewidth=0, label=None if "lines" in mode else label
        )
    if "lines" in mode and trace.line.width != 0:
        axes.plot(
            *_outline(x, y, stepped).T, color=colour, linestyle=DASHES.get(trace.line.dash, "-"),
            linewidth=POINTS * (trace.line.width or 2), label=label,
        )  # fmt: skip
    for name in "x", "y":
        if (bars := trace[f"error_{name}"]).array is not None:
            reach = np.abs(np.array([bars.array if bars.arrayminus is None else bars.arrayminus, bars.array], float))
            style: dict[str, Any] = {f"{name}err": reach, "ecolor": _colour(bars.color) if bars.color else colour}
            axes.errorbar(x, y, fmt="none", elinewidth=1.2, **style)
    if "markers" in mode:
        _markers(axes, x, y, trace.marker, colour, None if "lines" in mode else label)
    if "text" in mode:
        side = {"left": "right", "right": "left"}.get(str(trace.textposition).split()[-1], "center")
        for across, up, text in zip(x, y, np.broadcast_to(trace.text, len(x)), strict=True):
            axes.annotate(_words(text), (across, up), ha=side, va="center", size=FONT_SIZE - 1, annotation_clip=False)
        axes.update_datalim(np.c_[x, y])


def _markers(axes: Axes, x: np.ndarray, y: np.ndarray, marker: Any, usual: Any, label: str | None) -> None:
    given, symbol = marker.line.color if marker.color is None else marker.color, str(marker.symbol)
    colours = [usual] if given is None else [_colour(each) for each in np.atleast_1d(given)]
    paint = {"facecolors": "none", "edgecolors": colours} if symbol.endswith("-open") else {"c": colours}
    size = (POINTS * np.asarray(6 if marker.size is None else marker.size)) ** 2
    axes.scatter(
        x, y, size, marker=SYMBOLS.get(symbol.removesuffix("-open"), "o"), label=label, lw=0.7, zorder=3, **paint
    )


def _outline(x: np.ndarray, y: np.ndarray, stepped: bool) -> np.ndarray:
    return np.c_[x.repeat(2)[1:], y.repeat(2)[:-1]] if stepped else np.c_[x, y]


def _bars(axes: Axes, trace: Any, stacked_on: tuple[Any, ...], layout: Any) -> None:
    flat = trace.orientation == "h"
    along, length = "yx" if flat else "xy"
    places, sizes = _places(trace, along), _places(trace, length)
    base = sum(_places(other, length) for other in stacked_on if other.type == "bar" and other.yaxis == trace.yaxis)
    room = np.diff(np.unique(places)).min() if len(places) > 1 else trace[f"d{along}"] or 1
    width = room * (1 - (0.2 if layout.bargap is None else layout.bargap)) if trace.width is None else trace.width
    colours = [
        _colour(each) for each in np.atleast_1d(PALETTE[0] if trace.marker.color is None else trace.marker.color)
    ]
    label = _words(trace.name) if trace.name and trace.showlegend is not False else None
    draw = axes.barh if flat else axes.bar
    bars = draw(places, sizes, width, base, color=colours, alpha=trace.opacity, label=label)
    if found := re.fullmatch(r"%\{[xy]:(.*)\}", trace.texttemplate or ""):
        axes.bar_label(bars, [format(size, found[1].replace("~", "")) for size in sizes], padding=3)


def _finish(axes: Axes, layout: Any, x_name: str, y_name: str) -> None:
    """Ticks, titles and ranges. A horizontal axis that several panels share is drawn under its anchor alone."""
    axes.autoscale_view()
    axes.spines[:].set_visible(False)
    for name, drawn, limit in (x_name, axes.xaxis, axes.set_xlim), (y_name, axes.yaxis, axes.set_ylim):
        axis = _axis(layout, name)
        drawn.set_minor_locator(NullLocator())
        percent = (axis.tickformat or "").endswith("%")
        drawn.set_major_formatter(PercentFormatter(1) if percent else FuncFormatter(lambda value, _: f"{value:z,.6g}"))
        seen = np.array(drawn.get_view_interval())
        if axis.tickvals is not None:
            drawn.set_ticks(axis.tickvals, None if axis.ticktext is None else list(map(_words, axis.ticktext)))
            for text, markup in zip(
                drawn.get_ticklabels(), () if axis.ticktext is None else axis.ticktext, strict=False
            ):
                if found := re.search("color:(#\\w+)", str(markup)):
                    text.set(color=found[1], weight="bold")
        elif axis.dtick and axis.type != "log":
            drawn.set_major_locator(MultipleLocator(axis.dtick))
        ends = seen if axis.range is None else 10.0 ** np.array(axis.range) if axis.type == "log" else axis.range
        limit(ends[0], ends[1])
        if axis.visible is False or (name == x_name and (axis.anchor or "y") != y_name):
            drawn.set_visible(False)
            continue
        drawn.set_tick_params(length=0, pad=5, labelsize=FONT_SIZE, label1On=axis.showticklabels is not False)
        drawn.set_label_text(_words(axis.title.text or ""), size=FONT_SIZE + 1)
        if axis.showgrid is not False:
            drawn.grid(True, color=GRID)


def _overlays(panels: dict[tuple[str, str], Axes], layout: Any) -> None:
    """Guides, annotations and the legend."""
    first = next(iter(panels.values()))
    paper = BboxTransformTo(_paper(layout)) + first.figure.transFigure

    def frame(item: Any) -> tuple[Axes, Any]:
        references = item.xref or "x", item.yref or "y"
        axes = next((each for names, each in panels.items() if names[1] == references[1].split()[0]), first)
        systems = (
            paper if each == "paper" else axes.transAxes if "domain" in each else axes.transData for each in references
        )
        return axes, blended_transform_factory(*systems)

    for shape in layout.shapes:
        axes, system = frame(shape)
        style = {"color": _colour(shape.line.color or INK), "linestyle": DASHES.get(shape.line.dash, "-"), "lw": 1}
        axes.plot([shape.x0, shape.x1], [shape.y0, shape.y1], transform=system, scalex=False, scaley=False, **style)
    for note in layout.annotations:
        axes, system = frame(note)
        across, up = note.xanchor or "center", {"middle": "center", None: "center"}.get(note.yanchor, note.yanchor)
        axes.text(note.x, note.y, _words(note.text), transform=system, ha=across, va=up, size=FONT_SIZE)
    # Matplotlib would skip a label that starts with an underscore, so labels are handed over.
    named: list[Any] = [
        each for axes in panels.values() for each in (*axes.get_children(), *axes.containers) if _is_named(each)
    ]
    if layout.showlegend is not False and len(named) > 1:
        labels = [each.get_label() for each in named]
        columns = max(1, 80 // (max(map(len, labels)) + 7))
        corner = 0, max(1.01, layout.legend.y or 0)
        first.legend(
            named, labels, loc="lower left", bbox_to_anchor=corner, bbox_transform=paper, ncols=columns, frameon=False,
            title=_words(layout.legend.title.text or ""), alignment="left",
        )  # fmt: skip


def _is_named(artist: Any) -> bool:
    label = artist.get_label()
    return isinstance(label, str) and bool(label) and not re.match("_(child|container|nolegend)", label)


def _words(markup: object) -> str:
    return html.unescape(re.sub("<[^>]*>", "", re.sub("<br ?/?>", "\n", str(markup))))


def _colour(colour: str) -> Any:
    if not colour.startswith("rgb"):
        return colour
    red, green, blue, *opacity = map(float, re.findall(r"[\d.]+", colour))
    return red / 255, green / 255, blue / 255, *opacity


@cache
def _fonts() -> list[str]:
    """Matplotlib's own font, then any installed one for scripts that it lacks."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in SCRIPT_FONTS if name in installed)]
