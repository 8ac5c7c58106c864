import streamlit as st

from survcore.analysis import steps
from survcore.report.sections import groups
from survcore.ui import describe, render, widgets
from survcore.ui.data.confirm import ask_if_known

analysis = render.begin("Groups")
cohort = analysis.analysed
views = {
    "Curves": True,
    "Competing event": cohort.n_competing,
    "Repeated events": groups.has_repeats(cohort),
    "Baseline table": True,
}
tabs, choices = st.columns(2, vertical_alignment="bottom")  # side by side, so that the curves fit a small screen
with tabs:
    view = widgets.tabs("groups", [name for name, applies in views.items() if applies])
with choices, st.container(horizontal=True, vertical_alignment="bottom"):
    describe.grouping(analysis)
    describe.randomised(analysis)
found = steps.comparison(analysis).get()

ask_if_known(analysis, [found.predictor])
if view == "Baseline table":
    columns = list(dict.fromkeys([*(cohort.reading.predictors if cohort.reading else cohort.X), *cohort.left_out]))
    help = "Any columns of the file, whether or not they are predictors."
    describe.columns_setting(analysis, "baseline_columns", "Rows", columns, "All predictors", help)
    render.result(analysis, groups.baseline)
elif view == "Curves":
    render.result(analysis, groups.curves)
    if not analysis.settings.is_randomised:
        widgets.next_step("treatments", "Is it a treatment that was not randomised? Adjust for who got it")
    st.subheader(groups.differences.title if len(found.arms) > 1 else "Restricted mean", anchor=False)
    render.result(analysis, groups.differences)
    if len(found.arms) > 2:
        widgets.folded(groups.pairwise.title, lambda: render.result(analysis, groups.pairwise))
else:
    render.result(analysis, groups.competing if view == "Competing event" else groups.repeated)
if view != "Baseline table":
    widgets.folded("Settings", lambda: describe.curve_settings(analysis, found.predictor, list(found.members)))
widgets.next_step("hazard_ratios", "Next: hazard ratios")
