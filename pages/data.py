import streamlit as st

from survcore.ui import widgets
from survcore.ui.data import details, layout, source, subgroup
from survcore.ui.data import draft as data_draft
from survcore.ui.data.outcome import show_outcome
from survcore.ui.data.predictors import show_predictors
from survcore.ui.text import alert, finding

st.title("Data")
draft = data_draft.current()
if draft is None:
    finding("Welcome to Survcore. Open a file of patients, with their follow-up time and whether the event happened.")
    source.put_in_use(None)
    source.offer_sources()
    st.stop()

source.put_in_use(draft)
reading = draft.reading
cohort = reading.cohort if reading else None
with st.container():
    if cohort:
        finding(f"{cohort.summary}.")
        for note in cohort.notes:
            if note.level == "warning":
                alert(note.text, "warning")
    else:
        source.show_problem(draft)
with st.expander("Open another file", expanded=reading is None, key=draft.key("sources")):
    source.offer_sources()

with st.container():
    layout.show_sheets(draft)
    if reading:
        show_outcome(draft, reading)
with st.container():
    if reading and cohort:
        show_predictors(draft, reading, cohort)
with st.container():
    if reading:
        subgroup.show_subgroup(draft, reading)
        details.show_cells(reading)
    if cohort:
        details.show_record(cohort)
layout.show_layout(draft)
if cohort:
    widgets.next_step("censoring", "Next: follow-up and censoring")
