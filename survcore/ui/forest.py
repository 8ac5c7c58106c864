"""The Forest page."""

import numpy as np
import streamlit as st

from survcore.analysis import Analysis, steps
from survcore.analysis.steps.training import effect
from survcore.cohort.wording import count
from survcore.figures.effects import first_split_figure
from survcore.figures.patient_curves import aggregated_name, pooling_figure
from survcore.figures.theme import PALETTE
from survcore.forest.illustration import DRAWN_DIPOLES, first_split, pooling
from survcore.forest.partial_dependence import varying_predictors
from survcore.forest.patient import PatientCurve, patient_curve
from survcore.report.blocks import Chart, Text
from survcore.report.sections import forest
from survcore.report.sections import forest as section
from survcore.report.sections.curves import curve_label
from survcore.report.sections.forest import whole_cohort
from survcore.report.sections.outliers import why_absent
from survcore.runtime import InputError
from survcore.ui import jobs, render, widgets
from survcore.ui.state import recall, remember, widget_key
from survcore.ui.text import alert, aside, finding
from survcore.ui.widgets import listed, next_step

USUAL, MOST = 4, 8
TREES_ADDED = 1, 2, 3, 5, 10, 20, 50, 100, "All"


def show_effects(analysis: Analysis) -> None:
    trained = steps.forest(analysis)
    names = analysis.result("used predictors", lambda *_: varying_predictors(trained.get())).get()
    chosen = [name for name in recall("effects", names[:USUAL]) if name in names]
    opening = st.container()
    widgets.bound(
        st.multiselect, "Predictors", widget_key("effects"), chosen, lambda picked: remember("effects", picked),
        max_selections=MOST, help="It starts with those that the forest uses most.", **widgets.listed(names, chosen),
    )  # fmt: skip
    found = [jobs.request(effect(analysis, name), f"Drawing effect {place}") for place, name in enumerate(chosen, 1)]
    blocks = forest.effects(analysis.analysed, list(filter(None, found)), analysis.time_scale)
    charts = [block for block in blocks if isinstance(block, Chart)]
    with opening:
        render.show(blocks[:1])
    for start in range(0, len(charts), 2):
        for column, chart in zip(st.columns(2), charts[start : start + 2], strict=False):
            with column:
                render.show([chart])
    render.show(blocks[1 + len(charts) :])


def compare_patients(analysis: Analysis) -> None:
    cohort, forest = analysis.analysed, steps.forest(analysis).get()
    by_risk = np.argsort(steps.out_of_bag(analysis).get().curves.risk, kind="stable")
    examples = dict.fromkeys(cohort.ids[by_risk[[len(cohort) // 10, len(cohort) // 2, len(cohort) * 9 // 10]]])
    chosen = st.multiselect(
        "Patients, by ID", default=list(examples), max_selections=len(PALETTE), **listed(cohort.ids, examples),
        key=widget_key(f"patients-{len(cohort)}"), help="It starts with one each of low, middle and high risk.",
        persist_state="session",
    )  # fmt: skip
    rows = {patient: _row(analysis, patient) for patient in chosen}
    curves = {f"Patient {patient}": patient_curve(forest, cohort.X.iloc[[row]], row) for patient, row in rows.items()}
    _show_curves(analysis, "patient-curves", curves)


def explore_patient(analysis: Analysis) -> None:
    cohort, forest = analysis.analysed, steps.forest(analysis).get()
    patient, row = choose_patient(analysis)
    record = cohort.X.iloc[[row]]
    curve, (flag,) = patient_curve(forest, record, row), forest.features_.encoder.flags(record)
    render.show([Text(f"{flag}.", "warning")] if flag else [])
    _show_curves(analysis, "one-patient", {f"Patient {patient}": curve})
    render.show(section.neighbours(cohort, curve, analysis.time_scale))
    next_step("predict", "Type in a new patient, or change a value and ask why")


def choose_patient(analysis: Analysis) -> tuple[str, int]:
    """The ID and position of the patient whom the views of one patient share."""
    options = listed(analysis.analysed.ids)
    patient = st.selectbox("Patient ID", key=widget_key("patient"), persist_state="session", **options)
    return patient, _row(analysis, patient)


def _row(analysis: Analysis, patient: str) -> int:
    if not len(rows := np.flatnonzero(analysis.analysed.ids == patient)):
        raise InputError(f"{why_absent(analysis, patient)} Choose another.")
    return int(rows[0])


def _show_curves(analysis: Analysis, name: str, curves: dict[str, PatientCurve]) -> None:
    forest, times = steps.forest(analysis).get(), steps.tabulated_times(analysis)
    render.show(section.patient_curves(name, curves, analysis.analysed, forest, times, analysis.time_scale))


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
