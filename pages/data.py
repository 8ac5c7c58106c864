import streamlit as st

from survcore.ui import data_details, data_draft, data_layout, data_source, data_subgroup, widgets
from survcore.ui.data_outcome import show_outcome
from survcore.ui.data_predictors import show_predictors
from survcore.ui.text import alert, finding

st.title("Data")
draft = data_draft.current()
if draft is None:
    finding("Welcome to Survcore. Open a file of patients, with their follow-up time and whether the event happened.")
    data_source.put_in_use(None)
    data_source.offer_sources()
    st.stop()

data_source.put_in_use(draft)
reading = draft.reading
cohort = reading.cohort if reading else None
with st.container():
    if cohort:
        finding(f"{cohort.summary}.")
        for note in cohort.notes:
            if note.level == "warning":
                alert(note.text, "warning")
    else:
        data_source.show_problem(draft)
with st.expander("Open another file", expanded=reading is None, key=draft.key("sources")):
    data_source.offer_sources()

with st.container():
    data_layout.show_sheets(draft)
    if reading:
        show_outcome(draft, reading)
with st.container():
    if reading and cohort:
        show_predictors(draft, reading, cohort)
with st.container():
    if reading:
        data_subgroup.show_subgroup(draft, reading)
        data_details.show_cells(reading)
    if cohort:
        data_details.show_record(cohort)
data_layout.show_layout(draft)
if cohort:
    widgets.next_step("censoring", "Next: follow-up and censoring")
