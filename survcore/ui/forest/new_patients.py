"""Predictions for an uploaded file of new patients."""

import numpy as np
import streamlit as st

from survcore.analysis import Analysis, steps
from survcore.cohort.wording import percent
from survcore.report.blocks import NOT_REACHED
from survcore.report.sections.forest import predictions_table
from survcore.report.spreadsheets import csv_file
from survcore.runtime import InputError
from survcore.ui import jobs, tables, widgets
from survcore.ui.server import memory
from survcore.ui.text import alert, aside, finding

SHOWN_ROWS = 200


def predict_file(analysis: Analysis) -> None:
    key = memory.uploader_key("new-patients")
    label = "A file of new patients, with the same predictor columns"
    st.file_uploader(label, key=key, on_change=_take, args=(analysis, key))
    if failure := st.session_state.pop("new_patients_failure", None):
        alert(failure, "error")
    if analysis.new_patients is None:
        aside(
            "If the file also has the time and status columns, the Accuracy page scores it as an external validation."
        )
        return
    st.button("Forget this file", on_click=setattr, args=(analysis, "new_patients", None), type="tertiary")
    found, patients = jobs.require(steps.new_predictions(analysis), "Predicting"), steps.new_patients(analysis).get()
    table = predictions_table(found, analysis.time_scale)
    flagged = int((table["Flags"] != "").sum())
    finding(
        f"Predictions for {len(table):,} patients in {analysis.new_patients.name}; {flagged:,} have flagged values."
    )
    for note in patients.notes:
        alert(note.text, note.level)

    shown = table.head(SHOWN_ROWS).round(3)
    for name in shown.columns[2:-2]:
        shown[name] = shown[name].map(percent)
    shown.isetitem(-2, [analysis.time_scale.format(median) for median in found.curves.median[:SHOWN_ROWS]])
    tables.grid(shown)
    st.download_button(
        "Download all predictions",
        lambda: csv_file(table, NOT_REACHED),
        "predictions.csv",
        "text/csv",
        on_click="ignore",
    )
    if np.any(patients.has_outcome):
        widgets.next_step(
            "accuracy", f"{patients.has_outcome.sum():,} have outcomes: see how accurate the forest is on them"
        )


def _take(analysis: Analysis, key: str) -> None:
    if (upload := memory.take_upload(key)) is None:
        return
    previous, analysis.new_patients = analysis.new_patients, upload
    try:
        steps.new_patients(analysis).get()
    except InputError as problem:
        analysis.new_patients = previous
        st.session_state["new_patients_failure"] = f"{upload.name}: {problem}"
