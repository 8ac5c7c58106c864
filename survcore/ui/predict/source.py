"""Which model the page uses: a saved one if one is open, and otherwise that of the analysis."""

from functools import partial
from typing import NamedTuple

import streamlit as st

from survcore.analysis import Analysis
from survcore.analysis.opened_model import OpenedModel
from survcore.analysis.settings.predicting import MODELS
from survcore.analysis.steps import handing_over, predicting
from survcore.calculator import Calculator
from survcore.calculator.opening import open_model
from survcore.cohort import Predictor
from survcore.cohort.time_scale import TimeScale
from survcore.report.sections.review import exclusion_label
from survcore.runtime import InputError
from survcore.ui import jobs, render, state, widgets
from survcore.ui.server import memory
from survcore.ui.text import alert, aside


class Source(NamedTuple):
    owner: Analysis | OpenedModel
    model: Calculator
    scale: TimeScale

    @property
    def name(self) -> str:
        """Keeps what was typed for one model from another."""
        return "analysis" if isinstance(self.owner, Analysis) else f"model-{self.owner.number}"

    @property
    def predictors(self) -> dict[str, Predictor]:
        """As they are measured, by name."""
        return {each.name: each for each in self.model.measured.encoder.predictors}

    def validated(self) -> Calculator | None:
        """The model with its validation results; until there are any, show how that is going."""
        if isinstance(self.owner, OpenedModel):
            return self.model
        return jobs.request(handing_over.validated_calculator(self.owner), "Validating the model")


def opened() -> OpenedModel | None:
    return state.workspace().extras.get("model")


def require_owner() -> Analysis | OpenedModel:
    """Say whose model it is; with none, stop the page."""
    analysis, saved = state.current(), opened()
    if saved is not None:
        with st.container(horizontal=True, vertical_alignment="center"):
            instead = f", and not the analysis of {analysis.cohort.name}" if analysis else ""
            aside(f"This page is using the saved model {saved.name}{instead}.")
            close = partial(state.workspace().extras.pop, "model", None)
            st.button("Close this model", on_click=close, type="tertiary", icon=":material/close:")
        return saved
    if analysis is None:
        st.stop()
    render.show(exclusion_label(analysis))
    return analysis


def require_source(owner: Analysis | OpenedModel) -> Source:
    if isinstance(owner, OpenedModel):
        return Source(owner, owner.model, owner.model.card.time_scale)
    with st.container():
        return Source(owner, jobs.require(predicting.calculator(owner), "Training the model"), owner.time_scale)


def controls() -> None:
    """They are drawn before the model is asked for, so that one that fails can be changed."""
    analysis, saved = state.current(), opened()
    if failure := st.session_state.pop("model_failure", None):
        alert(failure, "error")
    if analysis is None and saved is None:
        alert("Open a saved model, or train one on a cohort. A saved model needs no data file.")
        _opener()
        widgets.next_step("data", "Go to Data")
        return
    with st.expander("Settings, and opening a saved model", expanded=bool(failure)):
        if analysis is not None and saved is None:
            widgets.setting(
                analysis,
                "predict_with",
                st.radio,
                "Predict with",
                options=list(MODELS),
                format_func=MODELS.get,
                horizontal=True,
                help="The Accuracy page compares them.",
            )
            widgets.survival_times_setting(analysis)
        _opener()


def _opener() -> None:
    key = memory.uploader_key("saved-model")
    st.file_uploader("A saved model (.survmodel)", key=key, on_change=_open, args=(key,), max_upload_size=10)


def _open(key: str) -> None:
    if (upload := memory.take_upload(key)) is None:
        return
    try:
        state.workspace().extras["model"] = OpenedModel(upload.name, open_model(upload.data))
    except InputError as problem:
        st.session_state["model_failure"] = f"{upload.name}: {problem}"
