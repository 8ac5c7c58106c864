"""Show users' text as text. Streamlit reads Markdown, remote images included, in labels, headings and alerts."""

import re
from html import escape
from typing import Any, Literal

import pandas as pd
import streamlit as st

from survcore.report.document import html_table

STYLE = """<style>
.finding {font-size: 1.2rem; line-height: 1.45; margin: 0; overflow-wrap: anywhere}
.aside {font-size: 0.9rem; opacity: 0.8; margin: 0; overflow-wrap: anywhere}
.alert {padding: 0.65rem 0.9rem; border-radius: 0.4rem; border-left: 4px solid; overflow-wrap: anywhere;
        white-space: pre-line}
.alert.info {background: #2383c41c; border-color: #2383c4}
.alert.warning {background: #e69f0022; border-color: #e69f00}
.alert.error {background: #d55e0022; border-color: #d55e00}
.table {overflow-x: auto}
.table table {border-collapse: collapse; width: 100%; font-size: 0.875rem; font-variant-numeric: tabular-nums}
.table th, .table td {padding: 0.35rem 0.6rem; text-align: left; border-bottom: 1px solid #868e9640}
.table th {font-weight: 600; background: #868e9618}
.table td.figure {white-space: nowrap}
.table td:nth-last-child(n + 9), .table td:nth-last-child(9) ~ td {white-space: nowrap}  /* a wide table scrolls */
[data-testid="stWidgetLabel"] code, [data-testid="stMetricValue"] code, button code {
    font: inherit !important; color: inherit !important; background: none !important; padding: 0 !important}
[data-testid="stMetricLabel"] p, [data-testid="stMetricValue"] p {white-space: normal}
[data-testid="stMainBlockContainer"] {max-width: 72rem; padding: 3.5rem min(2rem, 2.2vw) 4rem}
/* Beside an open sidebar the header is empty, and its room lets a figure fit a laptop's screen. */
#stSidebar[data-collapsed="false"] ~ * [data-testid="stMainBlockContainer"] {padding-top: 0.75rem}
#stSidebar[data-collapsed="false"] ~ * [data-testid="stHeader"] {visibility: hidden}
[data-testid="stHeader"] :is(button, [data-testid="stStatusWidget"]) {visibility: visible}
[data-testid="stMain"] h1 {font-size: 1.9rem; padding-bottom: 0.5rem}
/* On a phone a figure with columns of numbers scrolls, as a wide table does. */
[class*="-ratios"]:has(> * > .stPlotlyChart) {overflow: auto hidden}
[class*="-ratios"] > :has(> .stPlotlyChart) {min-width: 44rem}
@media (max-width: 640px) {
    [class*="-ratios"]:has(> * > .stPlotlyChart)::before {
        content: "Swipe sideways for the rest of this figure."; font-size: 0.8rem; line-height: 1; opacity: 0.8;
        position: absolute; z-index: 1}
    [class*="-ratios"] .draglayer * {pointer-events: none !important}  /* or a swipe would zoom */
    .js-plotly-plot .modebar-container {display: none}  /* with nothing to hover it stays, and covers the legend */
}
[class*="st-key-downloads-of"] {margin: -0.9rem 0 -0.6rem; opacity: 0.75}
[class*="st-key-downloads-of"] p {font-size: 0.8rem}
/* A table's own CSV would let a cell become a formula. */
[data-testid="stElementToolbarButton"]:has([aria-label="Download as CSV"]) {display: none}
[data-testid="stLayoutWrapper"]:has(> .st-key-page-script) {display: none}
</style>"""
# Words and numbers in which Markdown finds nothing: no list, link, emphasis, arrow or dash.
PLAIN = re.compile(
    r"""(?!\d+(\)|\.\ |\.$)) [^\W_]
    ( [^\W_] | [ ,;/%()'?=+≤≥·] | [.:](?=\ |$) | (?<=[^\W_])[-_](?=[^\W_]) | (?<=\d)\.(?=\d) )*""",
    re.VERBOSE,
)
MAX_PLAIN_CELLS = 600


def literal(text: object) -> str:
    """Users' text for a place that takes Markdown, such as a widget's label."""
    text = " ".join(str(text).split())
    if PLAIN.fullmatch(text):
        return text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"


def finding(sentence: str) -> None:
    """The sentence that a page opens with."""
    st.html(f'<p class="finding">{escape(sentence)}</p>')


def aside(sentence: str) -> None:
    st.html(f'<p class="aside">{escape(sentence)}</p>')


def alert(sentence: str, level: Literal["info", "warning", "error"] = "info") -> None:
    st.html(f'<div class="alert {level}" role="{"alert" if level == "error" else "note"}">{escape(sentence)}</div>')


def table(frame: pd.DataFrame) -> None:
    """A small table is plain text, which wraps, pastes into a manuscript, and draws faster than a grid."""
    if frame.size <= MAX_PLAIN_CELLS:
        st.html(html_table(frame))
    else:
        grid(frame)


def grid(frame: pd.DataFrame, **options: Any) -> None:
    """A table that can be searched, sorted and selected from. `options` go to st.dataframe."""
    options.setdefault("height", "content" if len(frame) <= 25 else 500)
    st.dataframe(frame, hide_index=True, placeholder="–", **options)
