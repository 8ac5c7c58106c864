import streamlit as st

from survcore.analysis import steps
from survcore.analysis.settings import MAX_SEED, MAX_TREES, RECIPES
from survcore.cohort.wording import short_number
from survcore.report.blocks import Request
from survcore.report.sections import curves, forest
from survcore.report.sections.outliers import exclusion_label
from survcore.ui import jobs, render, widgets
from survcore.ui.data.confirm import ask_if_known
from survcore.ui.forest import compare_patients, explore_patient, show_effects, show_first_split, show_pooling
from survcore.ui.state import require_analysis
from survcore.ui.text import aside

PATIENT_VIEWS = "Compare", "One patient"

heading, controls = st.columns([1, 4], vertical_alignment="bottom")
heading.title("Forest")
analysis = require_analysis()
render.show(exclusion_label(analysis))
request = Request(analysis, True)

with controls.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    widgets.setting(
        analysis, "recipe", st.radio, "Dipolar forest's recipe", options=RECIPES, format_func=str.capitalize,
        horizontal=True, help="The default is more accurate. The published recipe is Krętowska's.",
    )  # fmt: skip
    widgets.setting(
        analysis, "n_trees", st.number_input, "Trees", min_value=20, max_value=MAX_TREES, value=None, step=100,
        placeholder="Automatic", help="Left empty, a large cohort gets fewer trees than a small one, to save time.",
        width=170,
    )  # fmt: skip
    timing = st.container()
top = st.container()
with st.expander("Settings"), st.container(horizontal=True):
    widgets.setting(
        analysis, "seed", st.number_input, "Seed", min_value=0, max_value=MAX_SEED,
        help="The same seed gives the same results, on every page.",
    )  # fmt: skip
    widgets.survival_times_setting(analysis)

with top:
    # The tabs are drawn even while the forest trains, so that the open one stays open.
    view = widgets.tabs("forest", [*PATIENT_VIEWS, "Risk groups", "Importance", "Effects", "How it works"])
    with st.container():
        trained = jobs.require(steps.forest(analysis), "Training the forest")
        jobs.require(steps.out_of_bag(analysis), "Ranking its patients")
        jobs.require(steps.risk_groups(analysis), "Testing it on patients left out")
        took = short_number(max(0.01, round(trained.fit_seconds_, 2)))
        with timing:
            aside(f"Training {trained.n_estimators_:,} trees took {took} seconds.")
        if view != "Risk groups":  # that result holds both, and the later views open with a finding of their own
            render.show(forest.headline(request) if view in PATIENT_VIEWS else forest.cautions(request))
        render.show(curves.ignored_times_note(analysis.settings.survival_times, request.times, request.scale))
    if view == "Compare":
        compare_patients(request)
    elif view == "One patient":
        explore_patient(request)
    elif view == "Risk groups":
        render.result(analysis, forest.risk_groups)
        render.result(analysis, forest.aggregated)
    elif view == "Importance":
        ask_if_known(analysis, jobs.require(steps.importance(analysis), "Measuring importance").clear)
        render.result(analysis, forest.importance)
    elif view == "Effects":
        show_effects(analysis)
    else:
        show_pooling(analysis)
        show_first_split(analysis)
widgets.next_step("accuracy", "Next: how accurate is it?")
