"""Curves for chosen, typed-in and altered patients."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from survcore.analysis import Analysis, steps
from survcore.cohort import Predictor
from survcore.figures.theme import PALETTE
from survcore.forest.patient import PatientCurve, patient_curve
from survcore.report.sections import forest_patients as section
from survcore.runtime import InputError
from survcore.ui import render
from survcore.ui.state import recall, remember, widget_key
from survcore.ui.text import alert, aside, literal
from survcore.ui.widgets import bound, listed

MAX_FIELDS = 24
FROM_COHORT, TYPED = "A patient in the cohort", "A new patient"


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
    predictors = {predictor.name: predictor for predictor in forest.features_.encoder.predictors}
    start = st.radio(
        "Start from", [FROM_COHORT, TYPED], horizontal=True, key=widget_key("start"), persist_state="session"
    )
    with st.container():
        if start == TYPED:
            patient, row, name, record = "", None, "New patient", _typed_record(predictors)
        else:
            patient = st.selectbox(
                "Patient ID", key=widget_key("patient"), persist_state="session", **listed(cohort.ids)
            )
            row, name = _row(analysis, patient), f"Patient {patient}"
            record = cohort.X.iloc[[row]]

    curves, flags = {name: patient_curve(forest, record, row)}, forest.features_.encoder.flags(record)
    with st.container(horizontal=True):
        changed = recall("what if") if recall("what if") in predictors else None
        bound(
            st.selectbox, "What if this", widget_key("changed"), changed, partial(remember, "what if"), index=None,
            placeholder="Choose a predictor", **listed(predictors, [changed]),
        )  # fmt: skip
        if changed is not None:
            value = _field(predictors[changed], "were instead", f"what-if-{patient}", record[changed].iloc[0])
            altered = record.copy()
            altered[changed] = [value]
            curves[f"If {changed} were {_in_words(value)}"] = patient_curve(forest, altered, row)
            flags += forest.features_.encoder.flags(altered)
    with st.container():
        for flag in dict.fromkeys(filter(None, flags)):
            alert(f"{flag}. The forest cannot see beyond its training patients.", "warning")
        if changed is not None:
            aside(
                "This compares similar patients who differ in that value. It does not show the effect of changing it."
            )
    _show_curves(analysis, "what-if", curves)
    render.show(section.neighbours(cohort, curves[name], analysis.time_scale))


def _row(analysis: Analysis, patient: str) -> int:
    if not len(rows := np.flatnonzero(analysis.analysed.ids == patient)):
        raise InputError(f"No patient in this analysis has the ID {patient!r}. Choose another.")
    return int(rows[0])


def _show_curves(analysis: Analysis, name: str, curves: dict[str, PatientCurve]) -> None:
    whole, times = steps.follow_up(analysis).get().everyone, steps.tabulated_times(analysis)
    render.show(section.patient_curves(name, curves, analysis.analysed, whole, times, analysis.time_scale))


def _typed_record(predictors: dict[str, Predictor]) -> pd.DataFrame:
    names = list(predictors)
    if len(names) > MAX_FIELDS:
        names = st.multiselect(
            "Predictors to type in",
            names,
            names[:8],
            key=widget_key("fields"),
            max_selections=60,
            persist_state="session",
        )
    aside("Each value starts at the cohort's typical one. Clear any that is unknown.")
    values: dict[str, object] = dict.fromkeys(predictors, np.nan)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for name in names:
            predictor = predictors[name]
            typical = predictor.levels[int(np.argmax(predictor.shares))] if predictor.levels else predictor.median
            with st.container(width=220):
                values[name] = _field(predictor, literal(name), "typed", typical)
    return pd.DataFrame([values])


def _field(predictor: Predictor, label: str, group: str, start: str | float) -> str | float:
    """An input that can be cleared, which gives NaN. It is redrawn from what was remembered, so the two agree."""
    name = f"{group}-{predictor.name}"
    value = recall(name, start)
    if pd.isna(value) or isinstance(value, str) != bool(predictor.levels):
        value = np.nan
    widget: Callable[..., Any]
    options: dict[str, Any]
    if predictor.levels:
        value = value if value in predictor.levels else np.nan
        widget, options = st.selectbox, {"options": predictor.levels, "index": None}
    else:
        step = 10.0 ** np.floor(np.log10((predictor.high - predictor.low) / 10 or 1))
        value, widget, options = float(value), st.number_input, {"value": None, "step": step, "format": "%g"}
    bound(
        widget, label, widget_key(name), None if pd.isna(value) else value,
        lambda typed: remember(name, np.nan if typed is None else typed), placeholder="Unknown", **options,
    )  # fmt: skip
    return value


def _in_words(value: str | float) -> str:
    return value if isinstance(value, str) else "unknown" if np.isnan(value) else f"{value:g}"
