import streamlit as st

from survcore.analysis import steps
from survcore.describe.groups import usual_grouping
from survcore.report.sections import groups, ratios
from survcore.ui import jobs, render, state, widgets

analysis = render.begin("Groups")
cohort, scale, times = analysis.analysed, analysis.time_scale, steps.tabulated_times(analysis)
views = ["Curves", "Baseline table", "Hazard ratios"] + ["Competing events"] * (cohort.competing is not None)
view = widgets.tabs("groups", views)

if view == "Hazard ratios":
    if found_ratios := jobs.request(steps.hazard_ratios(analysis), "The Cox model"):
        render.show(ratios.hazard_ratios(found_ratios))
    widgets.next_step("data", "Choose predictors and reference levels on the Data page")
else:
    group = analysis.settings.group or usual_grouping(cohort.X)
    with st.container(horizontal=True):
        widgets.bound(
            st.selectbox, "Group by", state.widget_key("group"), group,
            lambda name: analysis.change(group=name, cut_points=()), options=cohort.X.columns,
        )  # fmt: skip
        if cohort.X[group].dtype.kind == "f":
            help = "Separate them with spaces. Choose them beforehand: trying several makes the p-value too small."
            widgets.numbers_setting(analysis, "cut_points", "Cut at", help)
    found = steps.comparison(analysis).get()
    if view == "Curves":
        render.show(groups.curves(cohort, found, times, scale))
    elif view == "Baseline table":
        render.show(groups.baseline(cohort, found, steps.baseline(analysis).get()))
    else:
        render.show(groups.competing_events(steps.incidences(analysis).get(), times, scale))
    with st.expander("Settings"):
        widgets.survival_times_setting(analysis)
widgets.next_step("forest", "Next: the forest")
