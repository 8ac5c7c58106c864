import streamlit as st

from survcore.report.sections import accuracy
from survcore.ui import render, widgets
from survcore.ui.accuracy import a_marker, at_one_time, choose_patients, settings

analysis = render.begin("Accuracy")

with st.container():
    external = choose_patients(analysis)
view = widgets.tabs(
    "accuracy", ["Overall", "At one time", "Explained variation", "AUC over time", "A marker", "What the scores mean"]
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
    elif view == "A marker":
        a_marker(analysis)
    else:
        entries = {"Explained variation": accuracy.variation, "AUC over time": accuracy.discrimination}
        render.result(analysis, entries.get(view, accuracy.overview)[external])
    if view == "Overall" and not external:
        widgets.folded(accuracy.sample_size.title, lambda: render.result(analysis, accuracy.sample_size))
