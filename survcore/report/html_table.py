"""A table as HTML, for the pages and the report. Every cell is text."""

from html import escape

import pandas as pd


def html_table(frame: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        return "–" if pd.isna(value) else escape(f"{value:.10g}" if isinstance(value, float) else str(value))

    head = "".join(f"<th>{cell(name)}</th>" for name in frame.columns)
    rows = ("".join(f"<td>{cell(value)}</td>" for value in row) for row in frame.to_numpy(object))
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
