import streamlit as st

from survcore.ui import state, widgets
from survcore.ui.data import confirm, layout, prepare, source, subgroup
from survcore.ui.data import draft as data_draft
from survcore.ui.data.outcome import show_outcome
from survcore.ui.data.predictors import show_predictors
from survcore.ui.server import warm_up
from survcore.ui.text import alert, finding

st.title("Data")
draft = data_draft.current()
if draft is None:
    finding("Welcome to Survcore. Open a file of patients, with their follow-up time and whether the event happened.")
    source.put_in_use(None)
    source.offer_upload()
    source.offer_samples()
    st.stop()

source.put_in_use(draft)
attempt, cohort = draft.attempt, draft.cohort
shown = draft.analysis if cohort and draft.analysis is state.current() and not draft.wanted else None
with st.container():
    if cohort and cohort.reading and not draft.confirmed:
        finding(f"Is this what {draft.name} means? {cohort.summary}.")
        confirm.show_suggestions(draft)
        confirm.show_screen(draft, cohort, cohort.reading.outcome)
        if in_use := state.current():
            confirm.offer_way_back(in_use.cohort)
    elif cohort:
        finding(
            f"{cohort.summary}."
            + f" Only those in whom {cohort.subgroup}." * bool(cohort.subgroup)
            + prepare.ending(cohort)
        )
        confirm.ask_what_is_open(draft, cohort)
    else:
        confirm.show_suggestions(draft)
        confirm.show_problem(draft)
    for note in cohort.notes if cohort else ():
        if note.level == "warning":
            alert(note.text, "warning")
    values_warning = st.container()
sources = st.expander("Open another file", attempt is None, key=draft.key("sources"), on_change="rerun")
with sources:
    source.offer_upload()
    if widgets.is_open(sources):
        source.offer_samples()

with st.container():
    if draft.analysis:
        widgets.folded("Several endpoints", source.show_endpoints, len(draft.analysis.endpoints) > 1)
    layout.show_sheets(draft)
    layout.show_joins(draft)
    if attempt:
        show_outcome(draft, attempt)
with st.container():
    if attempt and draft.confirmed:
        prepare.show_preparing(draft, attempt)
with st.container():
    if attempt and cohort and draft.confirmed:
        show_predictors(draft, attempt, cohort)
values_view = st.container()
with st.container():
    if attempt:
        prepare.show_design(draft, attempt)
        subgroup.show_subgroup(draft, attempt)
        layout.show_cells(attempt)
    if cohort:
        layout.show_record(cohort)
layout.show_layout(draft)
confirm.show_further_choices(draft)
if cohort and draft.confirmed:
    widgets.next_step("censoring", "Next: survival and censoring")
if shown:  # last, since it needs the slow libraries, which the rest of this page does not wait for
    warm_up.wait_for_libraries()
    from survcore.ui.outliers import values

    with values_warning:
        values.warn_of_values(shown)
    with values_view:
        values.show_doubtful_values(shown)
