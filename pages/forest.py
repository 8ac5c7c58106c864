import streamlit as st

from survcore.analysis import steps
from survcore.analysis.settings import MAX_SEED, MAX_TREES, RECIPES
from survcore.analysis.steps.training import timed_forest
from survcore.cohort.wording import short_number
from survcore.report.sections import curves, forest
from survcore.report.sections.outliers import exclusion_label
from survcore.ui import jobs, render, widgets
from survcore.ui.data.confirm import ask_if_known
from survcore.ui.forest import compare_patients, explore_patient, show_effects, show_first_split, show_pooling
from survcore.ui.state import require_analysis
from survcore.ui.text import aside

PATIENT_VIEWS = "Compare", "One patient", "Risk groups"

heading, controls = st.columns([1, 4], vertical_alignment="bottom")
heading.title("Forest")
analysis = require_analysis()
render.show(exclusion_label(analysis))
cohort, scale, times = analysis.analysed, analysis.time_scale, steps.tabulated_times(analysis)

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
    view = widgets.tabs("forest", [*PATIENT_VIEWS, "Importance", "Effects", "How it works"])
    with st.container():
        jobs.require(steps.out_of_bag(analysis), "Training the forest")
        thirds = jobs.require(steps.risk_groups(analysis), "Testing it on patients left out")
        trained, seconds = timed_forest(analysis).get()
        took = short_number(max(0.01, round(seconds, 2)))
        with timing:
            aside(f"Training {trained.n_estimators_:,} trees took {took} seconds.")
        headline = forest.finding(cohort, trained, thirds, steps.ranking(analysis).get(), times, scale)
        ignored = curves.ignored_times_note(analysis.settings.survival_times, times, scale)
        # The other views open with a finding of their own.
        render.show([headline] * (view in PATIENT_VIEWS) + forest.cautions(cohort, trained, scale) + ignored)
    if view == "Compare":
        compare_patients(analysis)
    elif view == "One patient":
        explore_patient(analysis)
    elif view == "Risk groups":
        render.show(forest.risk_groups(cohort, thirds, times, scale) + forest.aggregated(analysis))
    elif view == "Importance":
        table = jobs.require(steps.importance(analysis), "Measuring importance")
        ask_if_known(analysis, forest.clearly_important(table))
        render.show(forest.importance(cohort, trained, table))
    elif view == "Effects":
        show_effects(analysis)
    else:
        show_pooling(analysis)
        show_first_split(analysis)
    render.show([forest.description(trained)] * (view in PATIENT_VIEWS))
widgets.next_step("accuracy", "Next: how accurate is it?")
