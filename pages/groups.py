import streamlit as st

from survcore.analysis import steps
from survcore.report.sections import groups
from survcore.ui import describe, render, widgets
from survcore.ui.data.confirm import ask_if_known

analysis = render.begin("Groups")
cohort = analysis.analysed
views, choices = st.columns(2, vertical_alignment="bottom")  # side by side, so that the curves fit a small screen
with views:
    view = widgets.tabs("groups", ["Curves", *["Competing event"] * bool(cohort.n_competing), "Baseline table"])
with choices, st.container(horizontal=True):
    describe.grouping(analysis)
found = steps.comparison(analysis).get()

ask_if_known(analysis, [found.predictor])
if view == "Curves":
    render.show(groups.curves(analysis, found))
elif view == "Competing event":
    render.show(groups.competing_events(analysis, found))
else:
    render.show(groups.baseline(analysis, found, steps.baseline(analysis).get()))
if view != "Baseline table":
    names = [arm.name for arm in found.arms]
    widgets.folded("Settings", lambda: describe.curve_settings(analysis, found.predictor, names))
widgets.next_step("hazard_ratios", "Next: hazard ratios")
