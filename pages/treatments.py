import streamlit as st

from survcore.analysis import steps
from survcore.describe.treatments import BEGUN, METHODS
from survcore.report.sections import treatments
from survcore.ui import describe, render, widgets
from survcore.ui.data.confirm import ask_if_known
from survcore.ui.state import widget_key

WHEN = {"start": "At time zero", "date": "On a date in the file", "unknown": "Later, on no known date"}
VIEWS = {
    "Effect": treatments.effect,
    "Patients compared": treatments.overlap,
    "Balance": treatments.balance,
    "Subgroups": treatments.adjusted_subgroups,
}

analysis = render.begin("Treatments")
cohort = analysis.analysed
left, right = st.columns(2, vertical_alignment="bottom")
with left:
    treatment = describe.arm_choices(analysis, "Treatment")
dated = treatment in cohort.during
decided = "date" if dated else analysis.settings.decided
with right:
    widgets.bound(
        st.radio, "When was it decided?", widget_key(f"decided-{treatment}"), decided,
        lambda when: analysis.change(group=treatment, decided=when),
        options=list(WHEN), format_func=WHEN.get, horizontal=True, disabled=dated, index=None,
    )  # fmt: skip


def settings() -> None:
    widgets.setting(
        analysis, "weighting", st.radio, "Method", options=list(METHODS), horizontal=True,
        format_func=lambda method: METHODS[method].capitalize(),
        help="Overlap weights balance best and need no trimming. Choose beforehand.",
    )  # fmt: skip
    describe.columns_setting(
        analysis, "confounders", "Adjust for", cohort.X.columns, "All other predictors",
        "Only what was known before the treatment was decided, and nothing that followed from it.",
    )  # fmt: skip
    describe.curve_settings(analysis, treatment, BEGUN if dated else list(steps.comparison(analysis).get().members))


if decided is None:
    st.info(
        "This page compares treatments that were not randomised, by propensity scores. Choose the treatment, and say "
        "when it was decided: if that was after time zero, the treated had to survive until then."
    )
else:
    view = widgets.tabs("treatments", list(VIEWS))
    if dated:
        help = "Those who had begun by then are compared with the others. By default, when four in five had begun."
        describe.start_setting(analysis, "Landmark", help)
    if view == "Subgroups":
        describe.subgroup_choices(analysis)
    ask_if_known(analysis, analysis.settings.confounders or cohort.to_confirm)
    render.result(analysis, VIEWS[view])
    if decided == "date" and not dated:
        widgets.next_step("data", "Go to the Data page")
    widgets.folded("Settings", settings)
widgets.next_step("forest", "Next: the forest")
