"""Opening a file, a sample or a saved analysis, and putting it in use."""

import streamlit as st

from survcore.analysis import Analysis
from survcore.analysis.storage import SUFFIX, open_analysis
from survcore.cohort.wording import count
from survcore.importer import SAMPLES, Question
from survcore.runtime import InputError
from survcore.ui import state, widgets
from survcore.ui.data import draft as data_draft
from survcore.ui.data.draft import Draft
from survcore.ui.server import memory
from survcore.ui.text import alert, aside, literal


def offer_sources() -> None:
    key = memory.uploader_key("upload")
    st.file_uploader(
        "A table with one row a patient (CSV, text, Excel, SPSS, Stata, SAS, Parquet), or a saved .survcore analysis",
        key=key,
        on_change=_take_upload,
        args=(key,),
    )
    widgets.where_data_goes()
    st.subheader("Or try a sample", anchor=False)
    with st.container(horizontal=True):
        for name, sample in SAMPLES.items():
            with st.container(border=True, width=238, height="stretch", gap="xsmall"):
                st.button(sample.title, key=f"sample-{name}", on_click=_take_sample, args=(name,), width="stretch")
                aside(sample.description)
                st.caption(sample.credit)


def put_in_use(draft: Draft | None) -> None:
    """Read whatever has changed. If that gives a cohort, every page uses it from now on."""
    if failure := st.session_state.pop("open_failure", None):
        alert(failure, "error")
    if draft and draft.stale:
        with st.spinner("Reading the file"):
            draft.read()
    opened = st.session_state.get("opened")
    successor = opened or (draft.successor() if draft else None)
    if successor is None or not _may_replace(successor, bool(opened)):
        return
    state.use(successor)
    if draft and not opened:
        draft.analysis, draft.wanted = successor, False
        data_draft.put(draft)
    else:
        data_draft.discard()
    st.rerun()


def show_problem(draft: Draft) -> None:
    problem, in_use = draft.problem, state.current()
    if isinstance(problem, Question):
        alert(f"{draft.name}: {problem.text}", "warning")
        if problem.topic != "event_values":
            with st.container(horizontal=True):
                for place, (words, keywords) in enumerate(problem.answers.items()):
                    st.button(literal(words), key=f"answer-{place}", on_click=_answer, args=(draft, keywords))
    else:
        alert(f"{draft.name}: {problem}", "error")
    if in_use:
        aside(f"The other pages still use {in_use.cohort.name} as it was ({in_use.cohort.summary}).")
        st.button("Go back to that", on_click=data_draft.discard, icon=":material/undo:")


def _answer(draft: Draft, keywords: dict) -> None:
    where = {"where": draft.keywords.get("where", {}) | keywords["where"]} if "where" in keywords else {}
    draft.change(**keywords | where)


def _may_replace(successor: Analysis, is_saved: bool) -> bool:
    in_use = state.current()
    if not (in_use and in_use.reviews) or (successor.reviews and not is_saved):
        return True
    alert(
        f"This change discards your review notes on {count(len(in_use.reviews), 'patient')}. "
        "To keep a copy, go back and save the analysis on the Report page.",
        "warning",
    )
    with st.container(horizontal=True):
        st.button("Go back", on_click=data_draft.discard, type="primary")
        if not st.button("Discard the notes and continue"):
            st.stop()
    return True


def _take_upload(key: str) -> None:
    if (upload := memory.take_upload(key)) is None:
        return
    if upload.name.lower().endswith(SUFFIX):
        try:
            st.session_state["opened"] = open_analysis(upload.data)
        except InputError as problem:
            st.session_state["open_failure"] = f"{upload.name}: {problem}"
    else:
        data_draft.put(Draft(upload.data, upload.name, {}))


def _take_sample(name: str) -> None:
    sample = SAMPLES[name]
    data_draft.put(Draft(sample.path.read_bytes(), sample.path.name, dict(sample.choices), planted=sample.planted))
