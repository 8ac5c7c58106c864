"""A table as HTML, for the pages and the report. Every cell is text."""

import re
from html import escape

import pandas as pd

_FIGURE = re.compile(r"[-<\d](?:[-−\d.,%() ]|to){,28}")


def cell_text(value: object) -> str:
    return "–" if pd.isna(value) else f"{value:.10g}" if isinstance(value, float) else str(value)


def html_table(frame: pd.DataFrame) -> str:
    head = "".join(f"<th>{escape(cell_text(name))}</th>" for name in frame.columns)
    rows = ("".join(_cell(cell_text(value)) for value in row) for row in frame.to_numpy(object))
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def _cell(text: str) -> str:
    """A figure and its limits stay on one line."""
    return f'<td class="figure">{escape(text)}</td>' if _FIGURE.fullmatch(text) else f"<td>{escape(text)}</td>"
