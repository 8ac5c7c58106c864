"""Opening a file, a sample or a saved analysis, and putting it in use."""

from dataclasses import replace

import streamlit as st

from survcore.analysis import Analysis
from survcore.analysis.storage import SUFFIX, open_analysis
from survcore.importer import SAMPLES
from survcore.runtime import InputError
from survcore.ui import state, widgets
from survcore.ui.data import correction
from survcore.ui.data import draft as data_draft
from survcore.ui.data.draft import Draft
from survcore.ui.data.questions import offer_way_back
from survcore.ui.server import patches
from survcore.ui.server.workspace import Work
from survcore.ui.text import alert, aside


def offer_upload() -> None:
    key = patches.uploader_key("upload")
    st.file_uploader(
        "A table with one row a patient (CSV, text, Excel, SPSS, Stata, SAS, R, Parquet), or a saved analysis",
        key=key,
        on_change=_take_upload,
        args=(key,),
    )
    if state.current():
        aside("A corrected copy of the file in use keeps your choices and decisions, and shows what changed.")
    widgets.where_data_goes()


def offer_samples() -> None:
    st.subheader("Or try a sample", anchor=False)
    with st.container(horizontal=True):
        for name, sample in SAMPLES.items():
            with st.container(border=True, width=238, height="stretch", gap="xsmall"):
                st.button(sample.title, key=f"sample-{name}", on_click=_take_sample, args=(name,), width="stretch")
                aside(sample.description)
                st.caption(sample.credit)


def put_in_use(draft: Draft | None) -> None:
    """Read whatever has changed. If that gives a cohort, every page uses it from now on."""
    with st.container():
        if failure := st.session_state.pop("open_failure", None):
            alert(failure, "error")
        if draft and draft.stale:
            with st.spinner("Reading the file"):
                draft.read()
        if draft and (successor := draft.successor()) and _may_replace(successor):
            _use(draft, successor)
            st.rerun()
        if draft and not draft.wanted and (work := state.work()):
            _show_history(work)
            _show_what_opening_found(work.analysis, draft)


def _use(draft: Draft, successor: Analysis) -> None:
    work = state.work()
    if not (work and work.analysis.data == successor.data) and state.bring_back(successor.data):
        data_draft.discard()  # a sample, or joined files, that were worked on before a restart
        return
    if work and draft.analysis is work.analysis:
        state.revise(successor)
    elif work and not successor.sample and correction.take_as_read(work, successor):
        return
    else:
        state.use(successor)
    draft.analysis, draft.wanted = successor, False
    data_draft.put(draft)


def _may_replace(successor: Analysis) -> bool:
    in_use = state.current()
    if successor.cohort.n_events or in_use is None or not in_use.cohort.n_events:
        return True
    alert(f"{successor.cohort.name}: nobody had the event, as it is now read. Check the event values below.", "error")
    offer_way_back(in_use.cohort)
    return st.button("Use it all the same")


def _show_history(work: Work) -> None:
    if work.earlier:
        correction.show_changes(work, work.earlier)
    elif not (work.unsaved or work.is_example or work.analysis.saved_name):
        for other in state.workspace().works:
            if other is not work and other.analysis.reviews and _alike(work.analysis, other.analysis):
                correction.offer_to_carry_over(work, other)


def _show_what_opening_found(analysis: Analysis, draft: Draft) -> None:
    """The rest of the page tells only of the file, and not of how a saved analysis has fared."""
    for note in analysis.cohort.notes:
        if note.level == "warning" and draft.cohort and note not in draft.cohort.notes:
            alert(note.text, "warning")

    def read_again() -> None:
        data_draft.put(Draft(analysis.data, analysis.cohort.name, dict(analysis.newer_reading or {}), analysis))

    if analysis.newer_reading:
        st.button("Read it by today's rules", on_click=read_again, help="Your settings and decisions stay.")


def _alike(one: Analysis, other: Analysis) -> bool:
    names, others = ({*analysis.cohort.X, *analysis.cohort.left_out} for analysis in (one, other))
    return 2 * len(names & others) > len(others)


def _take_upload(key: str) -> None:
    if (upload := patches.take_upload(key)) is None:
        return
    if upload.name.lower().endswith(SUFFIX):
        try:
            state.use_saved(replace(open_analysis(upload.data), saved_name=upload.name), upload.data)
        except InputError as problem:
            st.session_state["open_failure"] = f"{upload.name}: {problem}"
    elif upload.name.lower().endswith(".survmodel"):
        st.session_state["open_failure"] = f"{upload.name} is a saved model. Open it on the Predict page."
    elif state.bring_back(upload.data):
        data_draft.discard()
    elif not ((work := state.work()) and correction.take_if_corrected(work, upload)):
        data_draft.put(Draft(upload.data, upload.name, {}))


def _take_sample(name: str) -> None:
    sample = SAMPLES[name]
    data_draft.put(Draft(sample.path.read_bytes(), sample.path.name, dict(sample.choices), planted=sample.planted))
