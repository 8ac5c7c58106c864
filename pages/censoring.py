import streamlit as st

from survcore.analysis import steps
from survcore.report.sections import censoring
from survcore.ui import describe, jobs, render, widgets

analysis = render.begin("Survival and censoring")
render.show(censoring.overview(analysis))
render.show(censoring.gaps(analysis.analysed, steps.follow_up(analysis).get()))

st.subheader("Does censoring depend on the predictors?", anchor=False)
with st.container():
    if dependence := jobs.request(steps.censoring_dependence(analysis), "The check of censoring"):
        render.show(censoring.dependence(dependence))
widgets.folded("Settings", lambda: describe.curve_settings(analysis))
widgets.next_step("groups", "Next: compare groups")
