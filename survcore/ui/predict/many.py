"""Predictions for a file of patients, and validation on their outcomes."""

import numpy as np
import streamlit as st

from survcore.analysis import Analysis
from survcore.analysis.opened_model import OpenedModel
from survcore.analysis.steps import predicting
from survcore.cohort.wording import count
from survcore.importer import NewPatients
from survcore.report.blocks import NOT_REACHED
from survcore.report.html_table import html_table
from survcore.report.sections import card, new_patients
from survcore.report.spreadsheets import csv_file
from survcore.runtime import InputError
from survcore.ui import jobs, render, widgets
from survcore.ui.accuracy import link_to_external
from survcore.ui.downloads import media_type
from survcore.ui.predict.source import Source
from survcore.ui.predict.upload import patients_of
from survcore.ui.text import alert, aside

SHOWN_ROWS, ROWS_IN_VIEW = 500, 12


def show_file(source: Source) -> None:
    owner, scale = source.owner, source.scale
    if (patients := patients_of(owner)) is None or owner.new_patients is None:
        return
    result = predicting.new_predictions(owner) if isinstance(owner, Analysis) else owner.predictions()
    if (found := jobs.request(result, "Predicting")) is None:
        return
    render.show(new_patients.summary(found, patients, owner.new_patients.name) + card.cautions(source.model.card))
    matched = _matches(owner) if isinstance(owner, Analysis) else []

    def written() -> bytes:
        return csv_file(new_patients.exact_table(found, source.model.card, scale, matched), NOT_REACHED)

    kind = media_type("text/csv", found.outlook.risk.tobytes() + repr((scale, matched, found.outlook.flags)).encode())
    with st.container(horizontal=True, vertical_alignment="center"):
        st.download_button(
            "Download all predictions", written, "predictions.csv", kind, on_click="ignore",
            icon=":material/download:",
        )  # fmt: skip
        if isinstance(owner, Analysis) and patients.has_outcome.any():
            _link_to_scores(owner)
    rows = np.argsort([not flag for flag in found.outlook.flags], kind="stable")[:SHOWN_ROWS]
    with st.container(height=500 if len(rows) > ROWS_IN_VIEW else "content", border=False):
        st.html(html_table(new_patients.shown_table(found, scale, rows)))  # unlike a grid, it wraps long flags
    cut = " Flagged patients come first." * any(found.outlook.flags)
    cut += f" Only {SHOWN_ROWS:,} are shown; the download has all." * (len(found.ids) > SHOWN_ROWS)
    aside(new_patients.legend(found, source.model.card, scale) + cut)
    if isinstance(owner, OpenedModel) and patients.has_outcome.any():
        _validate(source, owner, patients)


def _matches(analysis: Analysis) -> list[str]:
    matched = predicting.matched_patients(analysis).get()
    with st.container():
        render.show(new_patients.matches(matched, analysis.settings.score_matches))
        if matched:
            widgets.setting(analysis, "score_matches", st.toggle, "They are other patients: score them too")
    return matched


def _link_to_scores(analysis: Analysis) -> None:
    try:
        scored = len(predicting.scorable_patients(analysis).get().rows)
    except InputError as problem:
        alert(str(problem))
    else:
        link_to_external(f"See how accurate the models are on the {count(scored, 'patient')} with outcomes")


def _validate(source: Source, saved: OpenedModel, patients: NewPatients) -> None:
    st.subheader("Validation on these patients", anchor=False)
    times, scale = source.model.card.times, source.scale
    time = st.radio("At", times, len(times) - 1, scale.format, horizontal=True, key=f"validate-{source.name}")
    if (found := jobs.request(saved.validation(time), "Validating")) is not None:
        render.show(new_patients.saved_validation(found, time, scale))
