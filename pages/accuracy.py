import streamlit as st

from survcore.report.sections import accuracy
from survcore.ui import render, widgets
from survcore.ui.accuracy import at_one_time, choose_patients, settings

analysis = render.begin("Accuracy")

with st.container():
    external = choose_patients(analysis)
view = widgets.tabs(
    "accuracy", ["Overall", "At one time", "Explained variation", "AUC over time", "What the scores mean"]
)
top = st.container()
with st.expander("Settings"), st.container(horizontal=True, vertical_alignment="bottom"):
    settings(analysis)
widgets.next_step("predict", "Next: predict for a patient")

with top:
    if view == "What the scores mean":
        render.result(analysis, accuracy.glossary)
    elif view == "At one time":
        at_one_time(analysis, external)
    else:
        entries = {"Explained variation": accuracy.variation, "AUC over time": accuracy.discrimination}
        render.result(analysis, entries.get(view, accuracy.overview)[external])
