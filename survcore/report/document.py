"""Blocks as HTML: a table for a page, and the report as one file that opens offline and prints."""

import re
from html import escape
from importlib.resources import files
from string import Template

import pandas as pd
import plotly.graph_objects as go

from survcore.report.blocks import BLANK, Chart, Section, Text, in_print

_FIGURE = re.compile(r"[-<\d](?:[-−\d.,%() ]|to){,28}")
_AXIS = {"gridcolor": "#e6eaee", "linecolor": "#9aa5b1"}
_LOOK = {"layout": {"font": {"family": "sans-serif", "color": "#1f2933"}, "xaxis": _AXIS, "yaxis": _AXIS}}


def html_report(sections: list[Section], title: str, preface: str) -> str:
    import plotly.offline  # the first page does without it

    body = "".join(
        f'<section id="part-{place}"><h2>{escape(name)}</h2>{"".join(map(_html, in_print(blocks)))}</section>\n'
        for place, (name, blocks) in enumerate(sections)
    )
    links = "".join(f'<a href="#part-{place}">{escape(section.title)}</a>' for place, section in enumerate(sections))
    page = Template(files(__package__).joinpath("report.html").read_text("utf-8"))
    return page.substitute(
        title=escape(title), preface=escape(preface), links=links, body=body, plotly=plotly.offline.get_plotlyjs()
    )


def _html(block: Text | Chart | pd.DataFrame) -> str:
    if isinstance(block, pd.DataFrame):
        return html_table(block)
    if isinstance(block, Chart):
        return "".join(_panel(block.name, *panel) for panel in block.panels.items())
    marked = BLANK.sub(r"<mark>\1</mark>", escape(block.text))
    return f"<h3>{marked}</h3>" if block.kind == "heading" else marked and f'<p class="{block.kind}">{marked}</p>'


def _panel(name: str, title: str, figure: go.Figure) -> str:
    from plotly.io import to_json

    content = figure.to_plotly_json()
    content["layout"]["template"] = _LOOK
    spec = to_json(content, validate=False)
    return _html(Text(title, "body")) + (
        f'<figure data-name="{escape(name)}" data-figure="{escape(spec)}">'
        "<div></div><button>SVG</button><button>PNG</button></figure>"
    )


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
