import streamlit as st

from survcore.ui import state, widgets
from survcore.ui.data import details, layout, prepare, questions, source, subgroup
from survcore.ui.data import draft as data_draft
from survcore.ui.data.outcome import show_outcome
from survcore.ui.data.predictors import show_predictors
from survcore.ui.outliers.values import show_doubtful_values, warn_of_values
from survcore.ui.text import alert, finding

st.title("Data")
draft = data_draft.current()
if draft is None:
    finding("Welcome to Survcore. Open a file of patients, with their follow-up time and whether the event happened.")
    source.put_in_use(None)
    source.offer_sources()
    st.stop()

source.put_in_use(draft)
attempt, cohort = draft.attempt, draft.cohort
shown = draft.analysis if cohort and draft.analysis is state.current() and not draft.wanted else None
with st.container():
    if cohort:
        finding(
            f"{cohort.summary}."
            + f" Only those in whom {cohort.subgroup}." * bool(cohort.subgroup)
            + prepare.ending(cohort)
        )
        questions.ask_about_doubtful(draft, cohort)
        questions.ask_about_unit(draft, cohort)
        for note in cohort.notes:
            if note.level == "warning":
                alert(note.text, "warning")
        if shown:
            warn_of_values(shown)
    else:
        questions.show_problem(draft)
    questions.show_answers(draft)
with st.expander("Open another file", expanded=attempt is None, key=draft.key("sources")):
    source.offer_sources()

with st.container():
    layout.show_sheets(draft)
    if attempt:
        show_outcome(draft, attempt)
with st.container():
    if attempt:
        prepare.show_preparing(draft, attempt)
with st.container():
    if attempt and cohort:
        show_predictors(draft, attempt, cohort)
with st.container():
    if shown:
        show_doubtful_values(shown)
with st.container():
    if attempt:
        subgroup.show_subgroup(draft, attempt)
        details.show_cells(attempt)
    if cohort:
        details.show_record(cohort)
layout.show_layout(draft)
if cohort:
    widgets.next_step("censoring", "Next: survival and censoring")
