"""The file of patients: taking it, and settling the importer's questions about it."""

import json
from typing import Any

import streamlit as st

from survcore.analysis import Analysis, Upload
from survcore.analysis.opened_model import OpenedModel
from survcore.analysis.steps import predicting
from survcore.importer import NewPatients, Question
from survcore.runtime import InputError, Result
from survcore.ui.server import memory
from survcore.ui.text import alert, aside, literal

Owner = Analysis | OpenedModel


def patients_of(owner: Owner) -> NewPatients | None:
    """The file's patients; until they can be read, the uploader or the question that stands in the way."""
    key = memory.uploader_key("new-patients")
    st.file_uploader(
        "A file of patients, with a column for each predictor", key=key, on_change=_take, args=(owner, key)
    )
    with st.container():
        if failure := st.session_state.pop("new_patients_failure", None):
            alert(failure, "error")
        if owner.new_patients is None:
            aside("If the file also has the outcome's columns, the model is validated on it.")
            return None
        with st.container(horizontal=True):
            st.button(
                "Forget this file", on_click=_use, args=(owner, None, {}), type="tertiary", icon=":material/close:"
            )
            if choices_of(owner):
                st.button(
                    "Undo my answers",
                    on_click=_use,
                    args=(owner, owner.new_patients, {}),
                    type="tertiary",
                    icon=":material/undo:",
                )
        try:
            return _read(owner).get()
        except Question as question:
            _ask(owner, question)
        except InputError as problem:
            alert(f"{owner.new_patients.name}: {problem}", "error")
        return None


def choices_of(owner: Owner) -> dict[str, Any]:
    return json.loads(owner.settings.new_file_choices or "{}") if isinstance(owner, Analysis) else owner.choices


def _read(owner: Owner) -> Result[NewPatients]:
    return predicting.new_patients(owner) if isinstance(owner, Analysis) else owner.patients()


def _use(owner: Owner, upload: Upload | None, choices: dict[str, Any]) -> None:
    """A decision about one file is never carried over to the next."""
    if isinstance(owner, Analysis):
        overruled = owner.settings.score_matches and upload == owner.new_patients
        owner.change(new_file_choices=json.dumps(choices) if choices else "", score_matches=overruled)
    else:
        owner.choices = choices
    owner.new_patients = upload


def _ask(owner: Owner, question: Question) -> None:
    alert(question.text, "warning")
    for place, (words, answer) in enumerate(question.answers.items()):
        chosen = owner, owner.new_patients, choices_of(owner) | answer
        st.button(literal(words), key=f"answer-{hash((question.text, place))}", on_click=_use, args=chosen, wrap=True)
    aside("Nothing is predicted or scored until this is settled. You can also correct the file and upload it again.")


def _take(owner: Owner, key: str) -> None:
    if (upload := memory.take_upload(key)) is None:
        return
    previous = owner.new_patients, choices_of(owner)
    _use(owner, upload, {})
    try:
        _read(owner).get()
    except InputError as problem:
        if not (isinstance(problem, Question) and problem.answers):
            _use(owner, *previous)
            st.session_state["new_patients_failure"] = f"{upload.name}: {problem}"
