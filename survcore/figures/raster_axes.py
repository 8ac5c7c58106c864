"""One axis of a Plotly figure on a canvas: where values fall, and its grid, ticks and title."""

import html
import re
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator
from matplotlib.transforms import Bbox

from survcore.figures.canvas import FONT_SIZE, INK, LEADING, Canvas

Spec = dict[str, Any]

GRID, GAP = "#e6eaee", 7
ROOM = 0.05  # of the values' range, left free at each end of an axis that has no range of its own


class Axis:
    def __init__(self, name: str, layout: Spec, paper: Bbox, traces: list[Spec]) -> None:
        """`name` is "x", "y2" and so on, and `traces` are those drawn against it."""
        self.spec, self.upright = layout.get(f"{name[0]}axis{name[1:]}", {}), name[0] == "y"
        self.anchor = self.spec.get("anchor", "x" if self.upright else "y")
        self.ends = np.array(self.spec.get("domain", (0, 1))) * paper.size[int(self.upright)]
        self.logarithmic = self.spec.get("type") == "log"
        self.range = np.asarray(self.spec["range"]) if "range" in self.spec else self._covering(traces, name[0])

    def place(self, values: np.ndarray) -> np.ndarray:
        return self.share((self._scaled(values) - self.range[0]) / (np.diff(self.range)[0] or 1))

    def share(self, shares: np.ndarray) -> np.ndarray:
        return self.ends[0] + shares * (self.ends[1] - self.ends[0])

    def panel(self, upright: "Axis") -> Bbox:
        return Bbox(np.c_[self.ends, upright.ends])

    def draw(self, canvas: Canvas, axes: dict[str, "Axis"]) -> None:
        if not self.spec.get("visible", True):
            return
        across, order = axes[self.anchor].ends, slice(None, None, -1 if self.upright else 1)
        ticks, edge = self._ticks(), across[0] - GAP
        for place, _ in ticks if self.spec.get("showgrid", True) else ():
            canvas.line(np.c_[[place, place], across][:, order], GRID, 1)
        if not self.spec.get("showticklabels", True):
            return
        widest = max((canvas.width(words(markup), bold="<b>" in markup) for _, markup in ticks), default=0)
        # Names that would run into one another along the foot are turned on end.
        turned = not self.upright and len(ticks) > 1 and widest > np.diff([place for place, _ in ticks]).min()
        for place, markup in ticks:
            colour = found[1] if (found := re.search('<span style="color:(#\\w+)', markup)) else INK
            anchor = "right middle" if self.upright or turned else "center top"
            canvas.text((place, edge)[order], words(markup), anchor, FONT_SIZE, colour, "<b>" in markup, turned)
        edge -= 4 + (widest if self.upright or turned else LEADING * FONT_SIZE)
        title, anchor = self.spec.get("title", {}).get("text", ""), "center bottom" if self.upright else "center top"
        canvas.text((self.ends.mean(), edge)[order], words(title), anchor, FONT_SIZE + 1, upright=self.upright)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return np.log10(np.maximum(values, 1e-300)) if self.logarithmic else values

    def _covering(self, traces: list[Spec], name: str) -> np.ndarray:
        """Bars stand on the axis."""
        values = self._scaled(np.concatenate([np.append(each[f"{name}_reach"], each[name]) for each in traces]))
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if len(values) else (0, 1)
        room = ROOM * (high - low or abs(high) or 1)
        return np.array([low - room * (low != 0 or traces[0].get("type") != "bar"), high + room])

    def _ticks(self) -> list[tuple[float, str]]:
        """The place and markup of each that lies on the axis."""
        low, high = np.sort(self.range)
        if "tickvals" in self.spec:
            values = np.asarray(self.spec["tickvals"], float)
        elif self.logarithmic:
            values = np.asarray(LogLocator(subs=(1, 2, 5) if high - low < 3 else (1,)).tick_values(10**low, 10**high))
        elif step := self.spec.get("dtick"):
            values = step * np.arange(low // step, high // step + 2)
        else:
            most = int(np.clip(np.ptp(self.ends) // (36 if self.upright else 75), 3, 8))
            values = np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high))
        style = self.spec.get("tickformat", ",")
        comma = "," * ("," in style)  # a calendar year has none
        percent = style.endswith("%")
        numbers = (f"{100 * value:z.6g}%" if percent else f"{value:z{comma}.10g}" for value in values.round(12))
        ticks = zip(self.place(values), self.spec.get("ticktext", numbers), strict=True)
        return [(place, markup) for place, markup in ticks if self.ends[0] - 0.01 <= place <= self.ends[1] + 0.01]


def words(markup: object) -> str:
    return html.unescape(re.sub("<[^>]*>", "", re.sub("<br ?/?>", "\n", str(markup))))
