import streamlit as st

from survcore.analysis import steps
from survcore.report.sections import censoring
from survcore.ui import jobs, render, widgets

analysis = render.begin("Censoring")
cohort, scale = analysis.analysed, analysis.time_scale
found = steps.follow_up(analysis).get()

render.show(censoring.overview(cohort, found, steps.tabulated_times(analysis), scale))
render.show(censoring.pairs(found, scale))
render.show(censoring.gaps(cohort, found))

st.subheader("Does censoring depend on the predictors?", anchor=False)
with st.container():
    if dependence := jobs.request(steps.censoring_dependence(analysis), "The check of censoring"):
        render.show(censoring.dependence(dependence))
with st.expander("Settings"):
    widgets.survival_times_setting(analysis)
widgets.next_step("groups", "Next: compare groups")
