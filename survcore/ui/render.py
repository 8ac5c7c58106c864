"""Draw the blocks that the report is also made of."""

from collections.abc import Iterable

import streamlit as st

from survcore.analysis import Analysis
from survcore.report.blocks import Block, Chart, Metrics, Table, Text
from survcore.report.sections.review import exclusion_label
from survcore.ui import state, tables, text, widgets


def begin(title: str) -> Analysis:
    """Open a page whose results leave out the excluded patients, and say so if there are any."""
    st.title(title)
    analysis = state.require_analysis()
    show(exclusion_label(analysis))
    return analysis


def show(blocks: Iterable[Block]) -> None:
    # One container, so that a block coming or going does not shift the widgets below it.
    with st.container():
        for block in blocks:
            _show(block)


def _show(block: Block) -> None:
    match block:
        case Chart(name, figure):
            widgets.chart(figure, name)
        case Table(_, shown) if not shown.empty:
            tables.table(shown)
        case Metrics(numbers):
            with st.container(horizontal=True):
                for label, value, meaning in numbers:
                    st.metric(label, text.literal(value), help=meaning, border=True)
        case Text(words, "heading"):
            st.subheader(words, anchor=False)  # headings are the product's own words
        case Text(words, "finding"):
            text.finding(words)
        case Text(words, "aside"):
            text.aside(words)
        case Text(words, "info" | "warning" as level):
            text.alert(words, level)
