"""Draw the blocks that the report is also made of."""

import re
from collections.abc import Iterable

import streamlit as st

from survcore.analysis import Analysis
from survcore.report.blocks import Block, Chart, Metrics, Table, Text
from survcore.report.sections.outliers import exclusion_label
from survcore.ui import state, text, widgets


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
        case Table() if not block.shown.empty:
            text.table(block.shown)
            _offer_downloads(block)
        case Metrics(numbers):
            with st.container(horizontal=True):
                for label, value, meaning in numbers:
                    st.metric(label, text.literal(value), help=meaning, border=True)
        case Text(words, "heading"):
            st.subheader(words, anchor=False)  # headings are the product's own words
        case Text(words, "finding"):
            text.finding(words)
        case Text(words, "code"):
            st.code(words, None, wrap_lines=True)
        case Text(words, "aside"):
            text.aside(words)
        case Text(words, "info" | "warning" as level):
            text.alert(words, level)


def _offer_downloads(table: Table) -> None:
    """What limits the table goes with it."""
    analysis = state.current()
    notes = [label.text for label in exclusion_label(analysis) if isinstance(label, Text)] if analysis else []

    def as_word() -> bytes:
        from survcore.report.word import word_table

        return word_table(table, notes)

    def as_workbook() -> bytes:
        from survcore.report.spreadsheets import workbook

        return workbook([table], " ".join(notes))

    stem = "-".join(re.findall(r"\w+", table.name.lower()))
    with st.container(horizontal=True, horizontal_alignment="right", key=f"table-downloads-{stem}"):
        for label, suffix, write in ("Word", "docx", as_word), ("Excel", "xlsx", as_workbook):
            st.download_button(
                label, write, f"{stem}.{suffix}", "application/octet-stream", key=f"table-{stem}-{suffix}",
                on_click="ignore", type="tertiary", icon=":material/download:",
            )  # fmt: skip
