"""Which model the page uses: a saved one if one is open, and otherwise that of the analysis."""

from collections.abc import Iterable
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

import streamlit as st

from survcore.analysis import Analysis
from survcore.analysis.opened_model import OpenedModel
from survcore.analysis.settings import MODELS
from survcore.analysis.steps import predicting, scoring
from survcore.calculator import Calculator, points
from survcore.calculator.model_file import SUFFIX, open_model
from survcore.cohort import Predictor
from survcore.cohort.time_scale import TimeScale
from survcore.report.blocks import Block, Entry
from survcore.report.sections import card, nomogram
from survcore.report.sections.outliers import exclusion_label
from survcore.runtime import InputError
from survcore.ui import jobs, render, state, widgets
from survcore.ui.downloads import offer_file
from survcore.ui.server import patches
from survcore.ui.text import alert, aside

HOLDS = (
    "The file opens on this page with no data. It holds no ID and no patient's row, only averages over five or more. "
    "A forest is saved as the smooth copy that this page shows, regrown on invented patients. With few patients for "
    "its predictors, any model still hints at who was in the cohort to someone who knows their values."
)


class Source(NamedTuple):
    owner: Analysis | OpenedModel
    model: Calculator
    scale: TimeScale

    @property
    def name(self) -> str:
        """Keeps what was typed for one model from another."""
        return "analysis" if isinstance(self.owner, Analysis) else f"model-{self.owner.number}"

    def key(self, widget: str) -> str:
        return state.widget_key(f"{self.name}-{widget}")

    @property
    def predictors(self) -> dict[str, Predictor]:
        """As they are measured, by name."""
        return {each.name: each for each in self.model.measured.predictors}

    def validated(self) -> Calculator | None:
        """The model with its validation results; until there are any, show how that is going."""
        if isinstance(self.owner, OpenedModel):
            return self.model
        return jobs.request(scoring.validated_calculator(self.owner), "Validating the model")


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
    key = patches.uploader_key("saved-model")
    st.file_uploader("A saved model (.survmodel)", key=key, on_change=_open, args=(key,), max_upload_size=10)


def _open(key: str) -> None:
    if (upload := patches.take_upload(key)) is None:
        return
    try:
        state.workspace().extras["model"] = OpenedModel(upload.name, open_model(upload.data))
    except InputError as problem:
        st.session_state["model_failure"] = f"{upload.name}: {problem}"


def ask_time_zero(source: Source) -> None:
    if isinstance(source.owner, Analysis):
        example = source.model.card.time_zero or "Such as surgery, diagnosis or randomisation"
        widgets.text_setting(source.owner, "time_zero", "What does follow-up count from (time zero)?", example)


def show_card(source: Source) -> None:
    ask_time_zero(source)
    if (model := source.validated()) is None:
        return
    if model.private:
        alert(f"This model cannot be saved. {model.private}")
    elif isinstance(analysis := source.owner, Analysis):
        name = PurePath(analysis.cohort.name).stem + SUFFIX
        offer_file(scoring.model_file(analysis), "saved model", name, type="primary")
        aside(HOLDS)
    _show(source, card.model_card, card.blocks(model, source.scale))


def show_nomogram(source: Source) -> None:
    owner, model = source.owner, source.model
    if isinstance(owner, OpenedModel):
        result = owner.results.of("points", lambda: points.nomogram(model))
    elif "forest" in model.card.model:
        alert("A forest has no nomogram, since its risk is not a sum of points. A Cox model has one.")
        st.button("Predict with the Cox model", on_click=partial(owner.change, predict_with="cox"), type="primary")
        return
    else:
        result = scoring.points_table(owner)
    if (found := jobs.request(result, "Working out the points")) is None:
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        ask_time_zero(source)
        scale = source.scale
        page = owner.results.of("calculator page", lambda: nomogram.make_calculator(found, scale))
        offer_file(page, "calculator", "calculator.html", help="One web page that works offline and holds no patient.")
    _show(source, nomogram.nomogram, nomogram.drawn(found, scale))
    widgets.folded("Points table", lambda: _show(source, nomogram.table_of_points, nomogram.tabulated(found, scale)))
    if found.cuts and isinstance(owner, Analysis):
        widgets.folded("Risk groups", partial(render.result, owner, nomogram.risk_groups))


def _show(source: Source, entry: Entry, blocks: Iterable[Block]) -> None:
    """An analysis's result can be added to its paper. An opened model has only the blocks."""
    if isinstance(source.owner, Analysis):
        render.result(source.owner, entry)
    else:
        render.show(blocks)
