"""Opening a file, a sample or a saved analysis, and putting it in use."""

from dataclasses import replace
from functools import partial
from pathlib import PurePath

import streamlit as st

from survcore.analysis import Analysis
from survcore.analysis.endpoints import reading_of
from survcore.analysis.storage import SUFFIX, open_analysis
from survcore.importer import SAMPLES
from survcore.runtime import InputError
from survcore.ui import state, widgets
from survcore.ui.data import correction
from survcore.ui.data import draft as data_draft
from survcore.ui.data.confirm import offer_way_back
from survcore.ui.data.draft import Draft
from survcore.ui.server import patches
from survcore.ui.server.workspace import Work
from survcore.ui.text import alert, aside, literal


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
        if draft is None:
            return
        if draft.stale:
            with st.spinner("Reading the file"):
                draft.read()
        try:
            if (successor := draft.successor()) and _may_replace(successor):
                _use(draft, successor)
                st.rerun()
        except InputError as problem:  # another endpoint cannot follow
            alert(f"This is not in use yet. {problem}", "error")
            offer_way_back(state.require_analysis().cohort)
        if not draft.wanted and (work := state.work()):
            _show_history(work)
            _show_what_opening_found(work.analysis, draft)


def _use(draft: Draft, successor: Analysis) -> None:
    work = state.work()
    if not (work and work.analysis.data == successor.data) and state.bring_back(successor.data):
        return  # a sample, or joined files, that were worked on before a restart
    if work and draft.analysis is work.analysis:
        state.revise(successor)
    elif work and not successor.sample and correction.take_as_read(work, successor):
        return
    else:
        state.use(successor)
    if successor.cohort is draft.cohort:  # or else other endpoints have had their say, and the page starts afresh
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
    elif work.is_upload and not work.unsaved:
        for other in state.workspace().works:
            columns = reading_of(other.analysis.cohort).columns
            is_alike = 2 * len({*columns} & {*reading_of(work.analysis.cohort).columns}) > len(columns)
            if other.analysis.reviews and other is not work and is_alike:
                correction.offer_to_carry_over(work, other)


def _show_what_opening_found(analysis: Analysis, draft: Draft) -> None:
    """The rest of the page tells only of the file, and not of how a saved analysis has fared."""
    for note in analysis.cohort.notes:
        if note.level == "warning" and draft.cohort and note not in draft.cohort.notes:
            alert(note.text, "warning")

    if analysis.newer_reading:
        today = Draft(analysis.data, analysis.cohort.name, analysis.newer_reading, analysis)
        st.button(
            "Read it by today's rules", on_click=data_draft.put, args=(today,), help="Your settings and decisions stay."
        )


def _take_upload(key: str) -> None:
    if (upload := patches.take_upload(key)) is None:
        return
    work, suffix = state.work(), PurePath(upload.name).suffix.lower()
    try:
        if suffix == ".survmodel":
            raise InputError("This is a saved model. Open it on the Predict page.")
        if suffix == SUFFIX:
            state.use_saved(replace(open_analysis(upload.data), saved_name=upload.name), upload.data)
        elif not (state.bring_back(upload.data) or (work and correction.take_if_corrected(work, upload))):
            data_draft.put(Draft(upload.data, upload.name, {}))
    except InputError as problem:
        st.session_state["open_failure"] = f"{upload.name}: {problem}"


def _take_sample(name: str) -> None:
    sample = SAMPLES[name]
    data_draft.put(Draft(sample.path.read_bytes(), sample.path.name, dict(sample.choices), planted=sample.planted))


def show_endpoints() -> None:
    """Name, add and remove the endpoints of the analysis in use."""
    analysis = state.require_analysis()
    aside(
        "Endpoints share their predictors, names, exclusions and subgroup. A new one starts as a copy of the one in "
        "use: choose its columns under Outcome. The sidebar switches between them, and a paper can hold them all."
    )
    for name, cohort in analysis.cohorts.items():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            widgets.bound(
                st.text_input, f"Name of the endpoint {literal(name)}", state.widget_key(f"endpoint-{name}"), name,
                partial(state.amend, Analysis.rename_endpoint, name), width=320,
            )  # fmt: skip
            aside(cohort.summary)
            if len(analysis.endpoints) > 1:
                st.button(f"Remove {literal(name)}", on_click=state.amend, args=(Analysis.remove_endpoint, name))
    key = state.widget_key("new-endpoint")
    st.text_input("Name of a further endpoint", key=key, placeholder="Relapse-free survival", width=320)
    st.button("Add endpoint", on_click=state.amend, args=(_add_endpoint, key))


def _add_endpoint(analysis: Analysis, key: str) -> None:
    analysis.add_endpoint(st.session_state[key])
    analysis.use_endpoint(analysis.endpoints[-1])
