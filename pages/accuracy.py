import streamlit as st

from survcore.analysis import steps
from survcore.report.sections import accuracy
from survcore.ui import jobs, render, widgets
from survcore.ui.accuracy import at_one_time, choose_patients, require_models

analysis = render.begin("Accuracy")

with st.container():
    subject = choose_patients(analysis)
view = widgets.tabs(
    "accuracy", ["Overall", "At one time", "Explained variation", "AUC over time", "What the scores mean"]
)
top = st.container()
with st.expander("Settings"), st.container(horizontal=True, vertical_alignment="bottom"):
    help = "Scores cover follow-up to here: by default a study's last day, or when nine in ten events have happened."
    widgets.time_setting(analysis, "horizon", "Horizon", help)
    widgets.setting(analysis, "compare_random_forest", st.checkbox, "Add scikit-survival's forest", help="It is slow.")
widgets.next_step("predict", "Next: predict for a patient")

with top:
    if view == "What the scores mean":
        render.show(accuracy.glossary(subject.cohort.outcome))
    elif view == "At one time":
        at_one_time(analysis, subject)
    else:
        require_models(analysis, subject)
        found = jobs.require(steps.accuracy(analysis, subject.external), "Scoring the models")
        sections = {"Explained variation": accuracy.variation, "AUC over time": accuracy.discrimination}
        render.show(sections.get(view, accuracy.overview)(found, subject))
        render.show(accuracy.caveats(analysis, subject.external))
