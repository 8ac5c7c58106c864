"""The flow diagram: from the rows of a file to the patients who were analysed."""

import textwrap
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from survcore.figures.theme import (
    GREY,
    dots,
    figure,
    line,
    plain,
)

LINE, PADDING, ARROW = 17, 16, 30  # heights, in pixels
WIDTH, CHARACTER = 780, 7.5  # widths, in pixels


class Stage(NamedTuple):
    """The lines of one box, and of the box beside it that tells who was left out before the next."""

    lines: list[str]
    left_out: list[str]


def flow_figure(stages: list[Stage], arms: list[list[str]]) -> go.Figure:
    """Boxes down the middle, those who left to the right, and last a box for each arm, if there are any."""
    boxes: list[dict[str, Any]] = []
    paths: list[tuple[float, float]] = []
    tips: list[tuple[float, float]] = []  # of the arrows
    gap = (np.nan, np.nan)

    def box(lines: list[str], x: float, top: float, share: float, **options: str) -> float:
        """Add a box that fits this share of the width, and return its height."""
        parts = [plain(part) for text in lines for part in textwrap.wrap(text, int(share * WIDTH / CHARACTER))]
        height = LINE * len(parts) + PADDING
        look = {"bordercolor": GREY, "borderpad": 6, "bgcolor": "white", "font": {"color": "black", "size": 13}}
        boxes.append({"text": "<br>".join(parts), "x": x, "y": top + height / 2, "showarrow": False} | look | options)
        return height

    y = 0.0
    for stage in stages:
        if y and not stage.left_out and stage is not stages[-1]:
            continue  # the next box has the same patients
        if y:
            tips.append((0.5, y))
        y += box(stage.lines, 0.5, y, 0.8)
        last = boxes[-1]["y"]
        if stage.left_out:
            y += box(stage.left_out, 0.56, y + PADDING / 2, 0.42, xanchor="left", align="left")
            paths += [(0.5, boxes[-1]["y"]), (0.57, boxes[-1]["y"]), gap]
        y += ARROW
    fork = y - ARROW / 2
    paths += [(0.5, LINE), (0.5, last), gap]
    heights = [-ARROW / 2]
    for place, lines in enumerate(arms):
        x = (place + 0.5) / len(arms)
        paths += [(0.5, last), (0.5, fork), (x, fork), (x, fork + ARROW + PADDING), gap]
        tips.append((x, fork + ARROW))
        heights.append(ARROW + box(lines, x, fork + ARROW, 0.92 / len(arms)))
    bottom = fork + max(heights) + 4

    across, down = np.transpose(paths)
    lines_between = line(across, down, "", GREY, width=1.5)
    across, down = np.transpose(tips)
    heads = dots(across, down - 3, "", GREY, symbol="triangle-down")
    hidden = {"visible": False, "fixedrange": True}
    return figure(
        [lines_between, heads], "", "", int(bottom) + 12, showlegend=False, hovermode=False, annotations=boxes,
        xaxis=hidden | {"range": [0, 1]}, yaxis=hidden | {"range": [bottom, -2]},
        margin=dict.fromkeys("lrtb", 5), meta={"least_width": WIDTH},
    )  # fmt: skip
