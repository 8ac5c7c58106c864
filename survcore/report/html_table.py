"""A table as HTML, for the pages and the report. Every cell is text."""

from html import escape

import pandas as pd

from survcore.report.blocks import cell_text


def html_table(frame: pd.DataFrame) -> str:
    head = "".join(f"<th>{escape(cell_text(name))}</th>" for name in frame.columns)
    rows = ("".join(f"<td>{escape(cell_text(value))}</td>" for value in row) for row in frame.to_numpy(object))
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
