"""The file of patients: taking it, and settling the importer's questions about it."""

import json
from functools import partial
from typing import Any

import streamlit as st

from survcore.analysis import Analysis, Upload
from survcore.analysis.opened_model import OpenedModel
from survcore.analysis.steps import predicting
from survcore.importer import NewPatients, Question
from survcore.importer.new_patients import Matching
from survcore.runtime import InputError, Result
from survcore.ui.matching.table import show_matching
from survcore.ui.matching.view import MatchingView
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
    try:
        matching = _read(owner).get()
    except InputError as problem:
        _ask(owner, problem)
        return None
    show_matching(MatchingView(matching, _choices(owner), partial(_use, owner, owner.new_patients)), owner)
    return None if matching.problem else matching.patients


def _choices(owner: Owner) -> dict[str, Any]:
    return json.loads(owner.settings.new_file_choices or "{}") if isinstance(owner, Analysis) else owner.choices


def _read(owner: Owner) -> Result[Matching]:
    return predicting.matching(owner) if isinstance(owner, Analysis) else owner.matching()


def _use(owner: Owner, upload: Upload | None, choices: dict[str, Any]) -> None:
    """A decision about one file is never carried over to the next."""
    if isinstance(owner, Analysis):
        overruled = owner.settings.score_matches and upload == owner.new_patients
        owner.change(new_file_choices=json.dumps(choices) if choices else "", score_matches=overruled)
    else:
        owner.choices = choices
    owner.new_patients = upload


def _ask(owner: Owner, problem: InputError) -> None:
    """About how the file is written, before any column can be matched."""
    if not isinstance(problem, Question):
        alert(str(problem), "error")
        return
    alert(problem.text, "warning")
    for place, (words, answer) in enumerate(problem.answers.items()):
        chosen = owner, owner.new_patients, _choices(owner) | answer
        st.button(literal(words), key=f"answer-{hash((problem.text, place))}", on_click=_use, args=chosen, wrap=True)


def _take(owner: Owner, key: str) -> None:
    """A file that cannot be read, or seems to have none of the predictors, does not displace one that is in use."""
    if (upload := memory.take_upload(key)) is None:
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
