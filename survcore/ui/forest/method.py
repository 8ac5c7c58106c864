"""Pictures of how the forest works."""

import streamlit as st

from survcore.analysis import Analysis, steps
from survcore.cohort.wording import count
from survcore.figures.effects import first_split_figure
from survcore.figures.patient_curves import aggregated_name, pooling_figure
from survcore.forest.illustration import DRAWN_DIPOLES, first_split, pooling
from survcore.report.sections.curves import curve_label
from survcore.report.sections.forest import whole_cohort
from survcore.ui import widgets
from survcore.ui.forest.patients import choose_patient
from survcore.ui.state import widget_key
from survcore.ui.text import alert, aside, finding

TREES_ADDED = 1, 2, 3, 5, 10, 20, 50, 100, "All"


def show_pooling(analysis: Analysis) -> None:
    forest = steps.forest(analysis).get()
    name = aggregated_name(forest.competes_)
    finding(f"Each tree puts a patient in a leaf of similar patients. The leaves pool into the a{name[1:]}.")
    left, right = st.columns([1, 2], gap="medium")
    with left:
        patient, row = choose_patient(analysis)
    added = right.select_slider("Trees added", TREES_ADDED, 10, key=widget_key("added"), persist_state="session")
    found = pooling(forest, row, added if isinstance(added, int) else forest.n_estimators_)
    label = curve_label(analysis.analysed)
    widgets.chart(pooling_figure(found, whole_cohort(forest), analysis.time_scale, label, forest.competes_), "pooling")
    grown = " were grown on the outcomes and" if forest.recipe == "default" else ""
    aside(
        f"Of the {forest.n_estimators_:,} trees, {found.n_trees:,}{grown} left patient {patient} out. After "
        f"{count(found.n_added, 'tree')} the pool holds {count(found.n_patients, 'patient')}, and those who share more "
        f"leaves count for more. Thin lines are the first {count(len(found.leaves), 'tree')}. Patients are pooled, "
        "not curves averaged."
    )


def show_first_split(analysis: Analysis) -> None:
    cohort, seed = analysis.analysed, analysis.settings.seed
    st.subheader("How a tree finds its leaves", anchor=False)
    aside("A tree draws a line that parts patients with unlike outcomes, then does so again on each side.")
    numbers_first = [*cohort.X.select_dtypes(float), *cohort.X.select_dtypes(exclude=float)]
    names = st.multiselect(
        "Two predictors", cohort.X.columns, numbers_first[:2], max_selections=2, key=widget_key("plane"),
        persist_state="session",
    )  # fmt: skip
    if len(names) < 2:
        alert("Choose two predictors to see the picture.")
        return
    split = analysis.result("first split", lambda *_: first_split(cohort.X[names], cohort.y, seed)).get()
    widgets.chart(first_split_figure(split), "first-split")
    aside(
        "Each dot is a patient. Blue joins two whose events came close together, and orange two whose outcomes were "
        f"far apart; {DRAWN_DIPOLES} of each are drawn. Such pairs are called dipoles (pure and mixed), and give the "
        "forest its name. Green is the first split of a published tree on these two predictors. The final regions "
        "are its leaves."
    )
    if analysis.settings.recipe == "default":
        aside(
            "The default forest also fits a Cox model with curved effects, grows half of its trees on what that model "
            "misses, and lets patients who were left out decide how much each part counts."
        )
