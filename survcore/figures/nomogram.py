"""The nomogram: a table of points, drawn as rulers. Across is in points, and down is in lines of text."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from survcore.calculator.points import PointsTable, value_words
from survcore.cohort.time_scale import TimeScale, round_times
from survcore.figures.theme import (
    GREY,
    figure,
    line,
    plain,
    wrapped,
)

LINE = 16  # pixels
LEAST_WIDTH = 840  # pixels, at which a character is as wide as CHARACTER
CHARACTER = 1.55  # points
NAME_WIDTH = 30  # characters
LONGEST_LABEL = 16
PANEL = 9  # lines that the competing total spans
# Risks to mark, with those first that keep their place where there is no room for all.
RISKS = np.array([50, 10, 90, 30, 70, 20, 80, 5, 40, 60, 1, 95, 99, 2, 15, 3, 25, 0.5, 7, 35, 4])  # per cent


@dataclass
class _Sheet:
    """What has been drawn so far, from the top down to the depth `y`."""

    y: float = 0.0
    strokes: list[np.ndarray] = field(default_factory=list)  # each is rows of x and y
    labels: list[tuple[float, float, str]] = field(default_factory=list)
    names: dict[float, str] = field(default_factory=dict)  # at the left, by depth

    def stroke(self, x: ArrayLike, y: ArrayLike) -> None:
        self.strokes += [np.column_stack(np.broadcast_arrays(x, y)), np.full((1, 2), np.nan)]

    def rule(self, name: str, y: float, *ends: float) -> None:
        self.names[y] = name
        self.stroke(ends, y)

    def ruler(self, name: str, places: np.ndarray, labels: list[str], n_needed: int = 0) -> list[int]:
        """Draw a line with the ticks whose labels have room, and return those."""
        name = wrapped(name, NAME_WIDTH)
        overhang = 0.4 * name.count("<br>")
        self.y += 2.2 + overhang
        sides = _sides(places, labels, n_needed)
        self.rule(name, self.y, places[list(sides)].min(), places[list(sides)].max())
        for at, side in sides.items():
            self.stroke(places[at], [self.y, self.y + 0.3 * side])
            self.labels.append((places[at], self.y + 0.85 * side, plain(labels[at])))
        self.y += max(overhang, *sides.values())
        return list(sides)

    def scale(self, name: str, end: float) -> None:
        """A ruler of points from 0 to `end`, as wide as the figure."""
        ticks = np.r_[0, round_times(end, 14), end]
        self.ruler(name, 100 * ticks / end, list(map(value_words, ticks)))


def _sides(places: np.ndarray, labels: list[str], n_needed: int) -> dict[int, int]:
    """The labels that have room, in turn: −1 above the line or, for the first `n_needed` only, 1 below it."""
    sides: dict[int, int] = {}
    reach = CHARACTER * (np.char.str_len(labels) + 1) / 2
    for at, place in enumerate(places):
        taken = {side for other, side in sides.items() if abs(place - places[other]) < reach[at] + reach[other]}
        if free := ({-1, 1} if at < n_needed else {-1}) - taken:
            sides[at] = min(free)
    return sides


def nomogram_figure(points: PointsTable, scale: TimeScale | None = None) -> go.Figure:
    """A ruler for each predictor on each scale of points, and beneath the total, the risks that it gives."""
    sheet = _Sheet()
    for kind in points.table.columns[3:]:
        sheet.scale(kind.capitalize(), 100)
        for (predictor, where), rows in points.table.groupby(["predictor", "where"], sort=False):
            if rows[kind].any():
                _draw_predictor(sheet, _named(predictor, where), rows["value"], rows[kind].to_numpy())
        sheet.y += 1
    sheet.scale("Total points", points.risk_table["points"].max())
    for (where, time), rows in points.risk_table.groupby(["where", "time"], sort=False):
        _draw_risks(sheet, _named(f"Risk (%) by {(scale or points.card.time_scale).format(time)}", where), rows)

    x, y = np.vstack(sheet.strokes).T
    lines = line(x, y, "", GREY, width=1.4)
    x, y, texts = zip(*sheet.labels, strict=True)
    labels = {"x": x, "y": y, "text": texts, "mode": "text"}
    return figure(
        [lines, labels],
        "",
        "",
        int(LINE * (sheet.y + 1)),
        showlegend=False,
        hovermode=False,
        meta={"least_width": LEAST_WIDTH},
        margin={"l": 220, "t": 0, "b": 0, "r": 0},
        xaxis={"range": [-12, 112], "visible": False},
        yaxis={
            "tickvals": list(sheet.names),
            "ticktext": list(sheet.names.values()),
            "range": [sheet.y + 1, 0],
            "showgrid": False,
        },
    )


def _named(name: str, where: str) -> str:
    return f"{name}, if {where}" if where else name


def _draw_predictor(sheet: _Sheet, name: str, values: pd.Series, points: np.ndarray) -> None:
    """A number whose points fall and then rise, as in a U, has a ruler for each way."""
    labels = list(map(value_words, values))
    if isinstance(values.iloc[0], str):
        if len(_sides(points, labels, len(labels))) == len(labels) and max(map(len, labels)) <= LONGEST_LABEL:
            sheet.ruler(name, points, labels, len(labels))
            return
        for label, own in zip(labels, points, strict=True):  # long or crowded levels get a line each
            sheet.ruler(f"{name}: {label}", np.array([own, 0]), [f"{own:g} points", ""], 2)
        return
    moving = np.flatnonzero(np.diff(points))
    turns = moving[1:][np.diff(np.diff(points)[moving] > 0)]
    for first, last in pairwise([0, *turns, len(points) - 1]):
        roundest_first = sorted(range(first + 1, last), key=lambda at: len(labels[at].strip("-0.")))
        order = [first, last, *roundest_first]
        span = f": {labels[first]}\xa0to\xa0{labels[last]}" if len(turns) else ""
        sheet.ruler(name + span, points[order], [labels[at] for at in order], 2)


def _draw_risks(sheet: _Sheet, name: str, rows: pd.DataFrame) -> None:
    """With a competing event, each risk is a line down a panel, whose depth is the total of competing points."""
    totals = rows["points"].unique()
    by_competing = 100 * rows["risk"].to_numpy().reshape(len(totals), -1).T
    places = np.array([np.interp(RISKS, row, 100 * totals / totals[-1], np.nan, np.nan) for row in by_competing])
    reached = places[0] >= 0
    if not reached.any():
        return
    drawn = sheet.ruler(name, places[0, reached], list(map(value_words, RISKS[reached])))
    if "competing points" in rows:
        competing = rows["competing points"].unique()
        for contour in places.T[reached][drawn]:
            sheet.stroke(contour, sheet.y + PANEL * competing / competing[-1])
        for total in round_times(competing[-1], 4):
            sheet.rule(f"{total:g} competing points", sheet.y + PANEL * total / competing[-1], 0, 100)
        sheet.y += PANEL
