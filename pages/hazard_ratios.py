import streamlit as st

from survcore.analysis import steps
from survcore.report.sections import over_time, ratios
from survcore.report.sections.ratios import equation
from survcore.report.sections.treatments import subgroups
from survcore.ui import cox_settings, describe, jobs, render, widgets
from survcore.ui.data.confirm import ask_if_known

analysis = render.begin("Hazard ratios")
view = widgets.tabs("ratios", ["Ratios", "Over time", "Subgroups", "Equation"])

if view == "Subgroups":
    describe.arm_choices(analysis)
    describe.subgroup_choices(analysis)
    describe.randomised(analysis)
    render.result(analysis, subgroups)
else:
    # The controls keep their place, and stay in reach, while the model is fitted or cannot be.
    opening = st.container()
    cox_settings.model_settings(analysis)
    with opening:
        models = jobs.request(steps.side_by_side(analysis), "The Cox model")
    blocks = []
    if models and view == "Ratios":
        blocks = [ratios.finding(models.adjusted), *ratios.hazard_ratios(models, analysis.time_scale)]
        blocks += ratios.unused_units(models.adjusted, analysis.settings)
    elif models and view == "Equation":
        blocks = equation(models, steps.tabulated_times(analysis), analysis.time_scale)
    elif models:
        found = models.adjusted
        blocks = [over_time.finding(found), over_time.table(found)]
        if found.changing:
            periods = jobs.request(steps.ratios_over_time(analysis), "The model of each period")
            blocks[1:1] = [] if periods is None else over_time.by_period(found, periods, analysis.time_scale)
    with opening:
        warned = bool(models and view == "Ratios" and models.adjusted.bending)
        if models and view == "Ratios":
            ask_if_known(analysis, models.adjusted.related)
        render.show(blocks[: 1 + warned])
        if models and warned:
            cox_settings.offer_curves(analysis, models.adjusted.bending)
    render.show(blocks[1 + warned :])
widgets.next_step("forest", "Next: the forest")
