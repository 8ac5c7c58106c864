import streamlit as st

from survcore.analysis import steps
from survcore.report.sections import accuracy
from survcore.ui import jobs, render, state, widgets

analysis = render.begin("Accuracy")
scale = analysis.time_scale

with st.container():
    external = analysis.new_patients is not None and st.toggle(
        "Score the new patients (external validation)", key=state.widget_key("external"), persist_state="session"
    )
top = st.container()
with st.expander("Settings"), st.container(horizontal=True, vertical_alignment="bottom"):
    widgets.time_setting(analysis, "horizon", "Horizon", "By default, when nine in ten events have happened.")
    widgets.time_setting(
        analysis, "calibration_time", "Calibration at", "When predicted and observed risk are compared."
    )
    widgets.setting(analysis, "compare_random_forest", st.checkbox, "Add scikit-survival's forest", help="It is slow.")

with top:
    found = jobs.require(steps.accuracy(analysis, external), "Scoring the models")
    render.show(accuracy.overview(found, scale, external))
    view = widgets.tabs("accuracy", ["Explained variation", "Calibration", "AUC over time", "What the scores mean"])
    if view == "Explained variation":
        render.show(accuracy.variation(found, scale))
    elif view == "Calibration":
        calibration = jobs.require(steps.calibration(analysis, external), "Checking calibration")
        render.show(accuracy.calibration(calibration, scale))
    elif view == "AUC over time":
        render.show(accuracy.discrimination(found, scale))
    else:
        render.show(accuracy.glossary())
widgets.next_step("outliers", "Next: review outliers")
