"""A patient's reasons as bars, for the page and the sheet. A browser draws these far faster than a Plotly figure."""

from html import escape

import numpy as np

from survcore.figures.theme import BLUE, GREY, RED
from survcore.report.sections.patient import Reasons

_GRID = "display: grid; grid-template-columns: minmax(0, max-content) minmax(35%, 1fr) auto; column-gap: 0.8em"
_AXIS = f"display: flex; align-items: center; background: linear-gradient({GREY}, {GREY}) center / 1px 100% no-repeat"


def reason_bars(told: Reasons) -> str:
    largest = max(np.abs(told.parts).max(), 1e-9)
    cells = [
        '<span></span><span style="display: flex; justify-content: space-around; opacity: 0.8">'
        "<span>← Lowers the risk</span><span>Raises it →</span></span><span>Points</span>"
    ]
    for label, part, text in zip(told.labels, told.parts, told.texts, strict=True):
        place = f"width: {50 * abs(part) / largest:.1f}%; margin-left: {50 + 50 * min(part, 0) / largest:.1f}%"
        bar = f'<span style="{place}; height: 65%; background: {RED if part > 0 else BLUE}"></span>'
        cells.append(f'<span>{escape(label)}</span><span style="{_AXIS}">{bar}</span>')
        cells.append(f'<span style="text-align: right; white-space: nowrap">{text}</span>')
    return f'<div style="{_GRID}; font-size: 0.9em; font-variant-numeric: tabular-nums">{"".join(cells)}</div>'
