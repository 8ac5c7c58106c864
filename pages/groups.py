import streamlit as st

from survcore.analysis import steps
from survcore.report.sections import groups
from survcore.ui import render, widgets
from survcore.ui.describe import controls

analysis = render.begin("Groups")
cohort = analysis.analysed
views, choices = st.columns(2, vertical_alignment="bottom")  # side by side, so that the curves fit a small screen
with views:
    view = widgets.tabs("groups", ["Curves", *["Competing event"] * bool(cohort.n_competing), "Baseline table"])
with choices, st.container(horizontal=True):
    controls.grouping(analysis)
found = steps.comparison(analysis).get()

if view == "Curves":
    render.show(groups.curves(analysis, found))
elif view == "Competing event":
    render.show(groups.competing_events(analysis, found))
else:
    render.show(groups.baseline(cohort, found, steps.baseline(analysis).get()))
if view != "Baseline table":
    with st.expander("Settings"):
        with st.container(horizontal=True):
            widgets.survival_times_setting(analysis)
            help = "For restricted means and the difference in survival. Choose it beforehand."
            widgets.time_setting(analysis, "compare_at", "Compare at", help)
        controls.figure_settings(analysis, [arm.name for arm in found.arms])
widgets.next_step("hazard_ratios", "Next: hazard ratios")
