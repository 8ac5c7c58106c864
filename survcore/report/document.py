"""The report: one HTML file that opens offline and prints."""

from html import escape
from importlib.resources import files
from string import Template

import plotly.graph_objects as go
import plotly.io
import plotly.offline

from survcore.report.blocks import BLANK, MAX_ROWS, Block, Chart, Metrics, Section, Table, Text
from survcore.report.html_table import html_table

_AXIS = {"gridcolor": "#e6eaee", "linecolor": "#9aa5b1"}
_LOOK = {"layout": {"font": {"family": "sans-serif", "color": "#1f2933"}, "xaxis": _AXIS, "yaxis": _AXIS}}


def html_report(sections: list[Section], title: str, preface: str) -> str:
    body = "".join(
        f'<section id="part-{place}"><h2>{escape(name)}</h2>{"".join(map(_block, blocks))}</section>\n'
        for place, (name, blocks) in enumerate(sections)
    )
    links = "".join(f'<a href="#part-{place}">{escape(section.title)}</a>' for place, section in enumerate(sections))
    page = Template(files(__package__).joinpath("report.html").read_text("utf-8"))
    return page.substitute(
        title=escape(title), preface=escape(preface), links=links, body=body, plotly=plotly.offline.get_plotlyjs()
    )


def _block(block: Block) -> str:
    match block:
        case Text(words, "heading"):
            return f"<h3>{escape(words)}</h3>"
        case Text(words, kind) if words:
            marked = BLANK.sub(r"<mark>\1</mark>", escape(words))
            return f'<p class="{kind}">{marked}</p>'
        case Metrics(numbers):
            cells = (
                f"<div><dt>{escape(label)}</dt><dd>{escape(value)}</dd><dd class='aside'>{escape(meaning)}</dd></div>"
                for label, value, meaning in numbers
            )
            return f"<dl>{''.join(cells)}</dl>"
        case Chart():
            panels = "".join(_panel(block.name, title, figure) for title, figure in block.panels.items())
            return _captioned(block, panels)
        case Table() if not block.shown.empty:
            return _captioned(block, html_table(block.shown.head(MAX_ROWS)) + _block(Text(block.cut_at(MAX_ROWS))))
    return ""


def _captioned(block: Chart | Table, content: str) -> str:
    return f'<p class="caption">{escape(block.caption)}</p>{content}{_block(Text(block.footnote))}'


def _panel(name: str, title: str, figure: go.Figure) -> str:
    content = figure.to_plotly_json()
    content["layout"]["template"] = _LOOK
    spec = plotly.io.to_json(content, validate=False)
    return _block(Text(title, "body")) + (
        f'<figure data-name="{escape(name)}" data-figure="{escape(spec)}">'
        "<div></div><button>SVG</button><button>PNG</button></figure>"
    )
