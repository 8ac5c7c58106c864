"""Draw the blocks that the report is also made of."""

from collections.abc import Iterable

import streamlit as st

from survcore.analysis import Analysis
from survcore.figures.theme import TOOLBAR
from survcore.report import contents
from survcore.report.blocks import Block, Captioned, Chart, Entry, Metrics, Request, Table, Text, Value, sentences
from survcore.report.sections.methods import restrictions
from survcore.report.sections.outliers import exclusion_label
from survcore.runtime import InputError, Result
from survcore.ui import downloads, jobs, state, text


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
        def get(self, result: Result[Value]) -> Value:
            # A result that is ready must not take the label from the job that follows it.
            if not result.ready:
                jobs.request(result, entry.title)
            if not result.ready:
                raise _Waiting
            return result.get()

    with st.container():
        try:
            return list(entry(OnPage(analysis, True)))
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
    """A button that adds a result to the paper, with the endpoint and the settings that it has now."""
    item = contents.as_it_stands(analysis, entry)
    listed = contents.items(analysis)
    added = any(each._replace(supplement=False) == item for each in listed)
    with st.container(horizontal=True, horizontal_alignment="right", key=f"downloads-of-{entry.key}"):
        st.button(
            "In the paper" if added else "Add to paper", key=f"add-{entry.key}", type="tertiary", disabled=added,
            icon=":material/playlist_add:", on_click=lambda: analysis.change(contents=[*listed, item]),
            help=f"{entry.title}, with this endpoint and these settings. The Report page lists it.",
        )  # fmt: skip


def show(blocks: Iterable[Block]) -> None:
    # One container, so that a block coming or going does not shift the widgets below it.
    with st.container():
        for block in blocks:
            _show(block)


def _show(block: Block) -> None:
    match block:
        case Chart():
            for title, figure in block.panels.items():
                if title:
                    text.aside(title)
                st.plotly_chart(figure, config=TOOLBAR, key=state.widget_key(block.name + title))
            downloads.offer_figure(_with_restrictions(block))
            _show(Text(block.note))
        case Table() if not block.shown.empty:
            text.table(block.shown)
            downloads.offer_table(_with_restrictions(block))
            _show(Text(block.note))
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
        case Text(words, "aside") if words:
            text.aside(words)
        case Text(words, "info" | "warning" as level):
            text.alert(words, level)


def _with_restrictions(block: Captioned) -> Captioned:
    analysis = state.current()
    return block._replace(scope=sentences(block.scope, restrictions(analysis))) if analysis else block
