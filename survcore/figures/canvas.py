"""A sheet to draw on, cut to fit whatever was drawn. Places are pixels of a screen, with y upwards.

It calls Matplotlib's renderer itself, since Matplotlib's axes and artists cost several times as much as the drawing.
"""

import re
import warnings
from collections.abc import Callable
from functools import cache

import numpy as np
from matplotlib import font_manager
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox
from numpy.typing import ArrayLike
from PIL import Image

DOTS = 2.6  # to a pixel: about 300 an inch across a page
DPI = 72 * DOTS  # at which Matplotlib's points are pixels
INK, FONT_SIZE, LEADING, BORDER = "#1f2933", 14, 1.25, 8
DASHES = {"dash": (4, 2), "dot": (1, 1.7), "dashdot": (6, 1.7, 1, 1.7), "longdash": (8, 2.5)}
SYMBOLS = {
    "square": "s", "diamond": "D", "line-ns": "|",
    "triangle-up": "^", "triangle-down": "v", "triangle-left": "<", "triangle-right": ">",
}  # fmt: skip
SHARES = {"left": 0, "bottom": 0, "center": 0.5, "middle": 0.5, "right": 1, "top": 1}
SCRIPT_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "Malgun Gothic", "Arial Unicode MS")


class Canvas:
    """Colours, dashes, symbols and anchors have Plotly's names. Shapes must lie among the texts or in `covered`."""

    def __init__(self, covered: Bbox) -> None:
        self._corners = [covered.min, covered.max]
        self._strokes: list[Callable[[RendererAgg, Affine2D], None]] = []
        self._ruler, self._widths = RendererAgg(1, 1, DPI), dict[tuple[str, float, bool], float]()

    def line(self, points: ArrayLike, colour: str, width: float, dash: str = "", clip: Bbox | None = None) -> None:
        """It breaks at a NaN."""

        def stroke(renderer: RendererAgg, to_dots: Affine2D) -> None:
            pen = _pen(renderer, colour, width, clip and clip.transformed(to_dots))
            if dash in DASHES:
                pen.set_dashes(0, width * np.array(DASHES[dash]))
            renderer.draw_path(pen, Path(points), to_dots)

        self._strokes.append(stroke)

    def fill(self, points: ArrayLike, colour: str, clip: Bbox | None = None) -> None:
        def stroke(renderer: RendererAgg, to_dots: Affine2D) -> None:
            pen = _pen(renderer, colour, 0, clip and clip.transformed(to_dots))
            renderer.draw_path(pen, Path(points), to_dots, _rgba(colour))

        self._strokes.append(stroke)

    def markers(self, points: ArrayLike, colour: str, size: float, symbol: str) -> None:
        def stroke(renderer: RendererAgg, to_dots: Affine2D) -> None:
            shape = MarkerStyle(SYMBOLS.get(symbol.removesuffix("-open"), "o"))
            solid = shape.is_filled() and not symbol.endswith("-open")
            renderer.draw_markers(
                _pen(renderer, colour, 0 if solid else 1, None), shape.get_path(),
                shape.get_transform() + Affine2D().scale(size * DOTS), Path(points), to_dots,
                _rgba(colour) if solid else None,
            )  # fmt: skip

        self._strokes.append(stroke)

    def text(
        self,
        place: ArrayLike,
        text: str,
        anchor: str = "center middle",
        size: float = FONT_SIZE,
        colour: str = INK,
        bold: bool = False,
        upright: bool = False,
    ) -> None:
        """`anchor` names the point of the text that lies at `place`. An `upright` text reads from below."""
        lines, (across, up) = text.split("\n"), (SHARES[word] for word in anchor.split())
        turn = Affine2D().rotate_deg(90 * upright).translate(*np.asarray(place, float))
        for below, line in enumerate(lines, 1):
            if line:
                width = self.width(line, size, bold)
                x, y = -across * width, ((1 - up) * len(lines) - below) * LEADING * size
                *corners, start = turn.transform([[x, y], [x + width, y + LEADING * size], [x, y + 0.27 * size]])
                self._corners += corners
                self._write(start, line, _font(size, bold), colour, 90 * upright)

    def width(self, text: str, size: float = FONT_SIZE, bold: bool = False) -> float:
        if (key := (text, size, bold)) not in self._widths:
            with _quietly():
                measure, font = self._ruler.get_text_width_height_descent, _font(size, bold)
                self._widths[key] = max(measure(line, font, False)[0] for line in text.split("\n")) / DOTS
        return self._widths[key]

    def picture(self) -> Image.Image:
        low, high = np.min(self._corners, axis=0) - BORDER, np.max(self._corners, axis=0) + BORDER
        width, height = ((high - low) * DOTS).astype(int).tolist()
        renderer, to_dots = RendererAgg(width, height, DPI), Affine2D().translate(*-low).scale(DOTS)
        np.asarray(renderer.buffer_rgba()).fill(255)
        with _quietly():
            for stroke in self._strokes:
                stroke(renderer, to_dots)
        return Image.frombuffer("RGBA", (width, height), np.asarray(renderer.buffer_rgba())).convert("RGB")

    def _write(self, start: np.ndarray, line: str, font: font_manager.FontProperties, colour: str, angle: int) -> None:
        def stroke(renderer: RendererAgg, to_dots: Affine2D) -> None:
            x, y = to_dots.transform(start)
            renderer.draw_text(_pen(renderer, colour, 0, None), x, renderer.height - y, line, font, angle)

        self._strokes.append(stroke)


def _quietly() -> warnings.catch_warnings:
    """A missing glyph's warning would quote users' text."""
    return warnings.catch_warnings(action="ignore", category=UserWarning)


def _pen(renderer: RendererAgg, colour: str, width: float, clip: Bbox | None) -> GraphicsContextBase:
    pen = renderer.new_gc()
    pen.set_foreground(_rgba(colour), isRGBA=True)
    pen.set_linewidth(width)
    pen.set_clip_rectangle(clip)
    return pen


@cache
def _rgba(colour: str) -> tuple[float, float, float, float]:
    if not colour.startswith("rgba"):
        return to_rgba(colour)
    red, green, blue, opacity = map(float, re.findall(r"[\d.]+", colour))
    return red / 255, green / 255, blue / 255, opacity


@cache
def _font(size: float, bold: bool) -> font_manager.FontProperties:
    """Matplotlib's own font, then any installed one for scripts that it lacks."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    families = ["DejaVu Sans", *(name for name in SCRIPT_FONTS if name in installed)]
    return font_manager.FontProperties(family=families, size=size, weight="bold" if bold else "normal")
