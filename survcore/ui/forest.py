"""The views of the Forest page."""

import numpy as np
import streamlit as st

from survcore.analysis import Analysis, steps
from survcore.cohort.wording import count
from survcore.figures.effects import first_split_figure
from survcore.figures.patient_curves import pooling_figure
from survcore.figures.theme import PALETTE
from survcore.forest.aggregation import AggregatedCurves, aggregated_curves, aggregated_name
from survcore.forest.illustration import DRAWN_DIPOLES, first_split, pooling
from survcore.report.blocks import Request, Text
from survcore.report.sections import forest as section
from survcore.report.sections.curves import curve_label
from survcore.report.sections.outliers import why_absent
from survcore.runtime import InputError
from survcore.ui import render, widgets
from survcore.ui.state import widget_key
from survcore.ui.text import alert, aside, finding

MOST_EFFECTS = 8
TREES_ADDED = 1, 2, 3, 5, 10, 20, 50, 100, "All"


def show_effects(analysis: Analysis) -> None:
    widgets.setting(
        analysis, "effects", st.multiselect, "Predictors", max_selections=MOST_EFFECTS,
        placeholder="Those that clearly matter", **widgets.listed(analysis.cohort.X.columns, analysis.settings.effects),
    )  # fmt: skip
    render.result(analysis, section.effects)


def compare_patients(request: Request) -> None:
    ids = request.cohort.ids
    by_risk = ids[np.argsort(steps.out_of_bag(request.analysis).get(), kind="stable")]
    examples = dict.fromkeys(by_risk[len(ids) * np.array([1, 5, 9]) // 10])
    chosen = st.multiselect(
        "Patients, by ID", default=list(examples), max_selections=len(PALETTE), **widgets.listed(ids, examples),
        key=widget_key(f"patients-{len(ids)}"), help="It starts with one each of low, middle and high risk.",
        persist_state="session",
    )  # fmt: skip
    render.show(section.patient_curves("patient-curves", _curves(request.analysis, chosen), request))


def explore_patient(request: Request) -> None:
    analysis = request.analysis
    patient = _chosen_patient(analysis)
    found = _curves(analysis, [patient])
    (flag,) = found.forest.features_.encoder.flags(request.cohort.X[request.cohort.ids == patient])
    render.show([Text(f"{flag}.", "warning")] if flag else [])
    render.show(section.patient_curves("one-patient", found, request))
    render.show(section.neighbours(request.cohort, found, request.scale))
    widgets.next_step("predict", "Type in a new patient, or change a value and ask why")


def _chosen_patient(analysis: Analysis) -> str:
    """The ID of the patient whom the views of one patient share."""
    options = widgets.listed(analysis.analysed.ids)
    return st.selectbox("Patient ID", key=widget_key("patient"), persist_state="session", **options)


def _row(analysis: Analysis, patient: str) -> int:
    if not len(rows := np.flatnonzero(analysis.analysed.ids == patient)):
        raise InputError(f"{why_absent(analysis, patient)} Choose another.")
    return int(rows[0])


def _curves(analysis: Analysis, patients: list[str]) -> AggregatedCurves:
    rows = [_row(analysis, patient) for patient in patients]
    return aggregated_curves(steps.forest(analysis).get(), analysis.analysed.X.iloc[rows].set_axis(patients), rows)


def show_pooling(analysis: Analysis) -> None:
    forest = steps.forest(analysis).get()
    name = aggregated_name(forest)
    finding(f"Each tree puts a patient in a leaf of similar patients. The leaves pool into the a{name[1:]}.")
    left, right = st.columns([1, 2], gap="medium")
    with left:
        patient = _chosen_patient(analysis)
    added = right.select_slider("Trees added", TREES_ADDED, 10, key=widget_key("added"), persist_state="session")
    found = pooling(forest, _row(analysis, patient), added if isinstance(added, int) else forest.n_estimators_)
    widgets.chart(pooling_figure(found, forest, analysis.time_scale, curve_label(analysis.analysed)), "pooling")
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
