import streamlit as st

from survcore.analysis import steps
from survcore.report.sections import over_time, ratios
from survcore.report.sections.treatments import subgroups
from survcore.ui import cox_settings, describe, render, widgets
from survcore.ui.data.confirm import ask_if_known

analysis = render.begin("Hazard ratios")
results = {"Ratios": ratios.hazard_ratios, "Over time": over_time.proportional_hazards, "Equation": ratios.equation}
if analysis.settings.select:
    results["Each alone"] = ratios.univariable_ratios
view = widgets.tabs("ratios", ["Ratios", "Over time", "Subgroups", *list(results)[2:]])

if view == "Subgroups":
    describe.arm_choices(analysis)
    describe.subgroup_choices(analysis)
    describe.randomised(analysis)
    render.result(analysis, subgroups)
    if not analysis.settings.is_randomised:
        widgets.next_step("treatments", "Is it a treatment that was not randomised? Adjust for who got it")
else:
    # The controls keep their place, and stay in reach, while the model is fitted or cannot be.
    opening = st.container()
    cox_settings.model_settings(analysis)
    with opening:
        blocks = render.blocks(analysis, results[view]) or []
        found = steps.hazard_ratios(analysis).get() if blocks and view == "Ratios" else None
        if found:
            ask_if_known(analysis, found.related)
        n_opening = 2 if found and found.bending else 1
        render.show(blocks[:n_opening])
        if found and found.bending:
            cox_settings.offer_curves(analysis, found.bending)
    render.show(blocks[n_opening:])
    if blocks:
        render.offer(analysis, results[view])
    if view == "Over time":
        help = "They say how much longer the event takes to come, and do not need proportional hazards."
        widgets.setting(analysis, "time_ratios", st.toggle, "Time ratios (accelerated failure time models)", help=help)
        render.result(analysis, over_time.time_ratios)
widgets.next_step("forest", "Next: the forest")
