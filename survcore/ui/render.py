"""Draw the blocks that the report is also made of."""

import re
from collections.abc import Iterable

import streamlit as st

from survcore.analysis import Analysis
from survcore.report.blocks import Block, Chart, Entry, Metrics, Request, Table, Text, Value
from survcore.report.sections.outliers import exclusion_label
from survcore.runtime import InputError, Result, span
from survcore.ui import jobs, state, text, widgets


def begin(title: str) -> Analysis:
    """Open a page whose results leave out the excluded patients, and say so if there are any."""
    st.title(title)
    analysis = state.require_analysis()
    show(exclusion_label(analysis))
    return analysis


class _Waiting(Exception):
    """A job has no value yet, and has said so on the page."""


def blocks(analysis: Analysis, entry: Entry) -> list[Block] | None:
    """A result's blocks. Until there are any, show how the work is going or why it failed, and return None."""

    class OnPage(Request):
        def get(self, result: Result[Value], start: float = 0, end: float = 1) -> Value:
            # A result that is ready must not take the label from the job that follows it.
            if not result.ready:
                jobs.request(result, entry.title)
            if not result.ready:
                raise _Waiting
            return result.get()

    with st.container():
        try:
            return list(entry(OnPage(analysis, True, span(None, 0, 1))))
        except InputError as error:
            text.alert(str(error), "error")
        except _Waiting:
            pass
    return None


def result(analysis: Analysis, entry: Entry) -> bool:
    """Show a result of the catalogue, and offer to add it to the paper. False until it is there."""
    with st.container():
        if found := blocks(analysis, entry):
            show(found)
            offer(analysis, entry)
    return found is not None


def offer(analysis: Analysis, entry: Entry) -> None:
    """The button that adds a result to the paper, once an analysis can hold one."""


def show(blocks: Iterable[Block]) -> None:
    # One container, so that a block coming or going does not shift the widgets below it.
    with st.container():
        for block in blocks:
            _show(block)


def _show(block: Block) -> None:
    match block:
        case Chart(name, figure):
            widgets.chart(figure, name)
            if block.note:
                text.aside(block.note)
        case Table() if not block.shown.empty:
            text.table(block.shown)
            _offer_downloads(block)
            if block.note:
                text.aside(block.note)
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
