"""Predictions for a file of patients, and validation on their outcomes."""

from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from survcore.analysis import Analysis, Upload
from survcore.analysis.opened_model import OpenedModel
from survcore.analysis.steps import predicting
from survcore.cohort.wording import count
from survcore.importer import NewPatients, Question
from survcore.importer.second_file.new_patients import Matching
from survcore.report.blocks import NOT_REACHED, sentences
from survcore.report.document import html_table
from survcore.report.sections import card, new_patients
from survcore.report.spreadsheets import csv_file
from survcore.runtime import InputError, Result
from survcore.ui import jobs, render, widgets
from survcore.ui.accuracy import link_to_external
from survcore.ui.downloads import media_type
from survcore.ui.matching import Answering, MatchingView, show_matching
from survcore.ui.predict.source import Source
from survcore.ui.server import patches
from survcore.ui.text import alert, aside

Owner = Analysis | OpenedModel
SHOWN_ROWS, ROWS_IN_VIEW = 500, 12


def patients_of(owner: Owner) -> NewPatients | None:
    """The file's patients; until they can be read, the uploader or the question that stands in the way."""
    key = patches.uploader_key("new-patients")
    st.file_uploader(
        "A file of patients, with a column for each predictor", key=key, on_change=_take, args=(owner, key)
    )
    with st.container():
        if failure := st.session_state.pop("new_patients_failure", None):
            alert(failure, "error")
        if owner.new_patients is None:
            aside("Its names, units and codes may differ. If it also has outcomes, the model is validated on it.")
            return None
        with st.container(horizontal=True):
            st.button(
                "Forget this file", on_click=_use, args=(owner, None, {}), type="tertiary", icon=":material/close:"
            )
            if _choices(owner):
                st.button(
                    "Undo my answers",
                    on_click=_use,
                    args=(owner, owner.new_patients, {}),
                    type="tertiary",
                    icon=":material/undo:",
                )
    choices, store = _choices(owner), partial(_use, owner, owner.new_patients)
    try:
        matching = _read(owner).get()
    except InputError as problem:  # with how the file is written, before any column can be matched
        Answering(choices, store).ask("file", problem)
        return None
    show_matching(MatchingView(choices, store, matching), owner)
    return None if matching.problem else matching.patients


def _choices(owner: Owner) -> dict[str, Any]:
    return owner.settings.new_file_choices if isinstance(owner, Analysis) else owner.choices


def _read(owner: Owner) -> Result[Matching]:
    return predicting.matching(owner) if isinstance(owner, Analysis) else owner.matching()


def _use(owner: Owner, upload: Upload | None, choices: dict[str, Any]) -> None:
    """A decision about one file is never carried over to the next."""
    if isinstance(owner, Analysis):
        overruled = owner.settings.score_matches and upload == owner.new_patients
        owner.change(new_file_choices=choices, score_matches=overruled)
    else:
        owner.choices = choices
    owner.new_patients = upload


def _take(owner: Owner, key: str) -> None:
    """A file that cannot be read, or seems to have none of the predictors, does not displace one that is in use."""
    if (upload := patches.take_upload(key)) is None:
        return
    previous = owner.new_patients, _choices(owner)
    _use(owner, upload, {})
    try:
        matching = _read(owner).get()
        if previous[0]:
            matching.settled()
    except InputError as problem:
        if not isinstance(problem, Question):
            _use(owner, *previous)
            st.session_state["new_patients_failure"] = f"{upload.name}: {problem}"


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
    order = "Flagged patients come first" if any(found.outlook.flags) else ""
    cut = f"Only {SHOWN_ROWS:,} are shown; the download has all" if len(found.ids) > SHOWN_ROWS else ""
    aside(sentences(new_patients.legend(found, source.model.card, scale), order, cut))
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
