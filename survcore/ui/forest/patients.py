"""Curves for chosen patients of the cohort."""

import numpy as np
import streamlit as st

from survcore.analysis import Analysis, steps
from survcore.figures.theme import PALETTE
from survcore.forest.patient import PatientCurve, patient_curve
from survcore.report.blocks import Text
from survcore.report.sections import forest_patients as section
from survcore.report.sections.review import why_absent
from survcore.runtime import InputError
from survcore.ui import render
from survcore.ui.state import widget_key
from survcore.ui.widgets import listed, next_step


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
