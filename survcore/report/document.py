"""The report: one HTML file that opens offline and prints."""

from html import escape
from importlib.resources import files
from string import Template

import plotly.io
import plotly.offline

from survcore.report.blocks import MAX_ROWS, Block, Chart, Metrics, Section, Table, Text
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
    if isinstance(block, Chart):
        content = block.figure.to_plotly_json()
        content["layout"]["template"] = _LOOK
        spec = plotly.io.to_json(content, validate=False)
        return (
            f'<figure data-name="{escape(block.name)}" data-figure="{escape(spec)}">'
            "<div></div><button>SVG</button><button>PNG</button></figure>"
        ) + _block(Text(block.note))
    if isinstance(block, Table):
        if block.shown.empty:
            return ""
        cut = f'<p class="aside">The workbook has all {len(block.shown):,} rows.</p>' * (len(block.shown) > MAX_ROWS)
        return html_table(block.shown.head(MAX_ROWS)) + cut + _block(Text(block.note))
    if isinstance(block, Metrics):
        cells = (
            f"<div><dt>{escape(label)}</dt><dd>{escape(value)}</dd><dd class='aside'>{escape(meaning)}</dd></div>"
            for label, value, meaning in block.numbers
        )
        return f"<dl>{''.join(cells)}</dl>"
    if not isinstance(block, Text) or not block.text:
        return ""
    tag = "h3" if block.kind == "heading" else "p"
    return f'<{tag} class="{block.kind}">{escape(block.text)}</{tag}>'
