"""The whole matching, in one expander."""

import streamlit as st

from survcore.analysis import Analysis
from survcore.analysis.opened_model import OpenedModel
from survcore.analysis.refitting import without_predictors
from survcore.cohort.reading import Subgroup
from survcore.cohort.wording import count, listing
from survcore.importer.prepare.composite import endpoint_name
from survcore.report.sections import matching as section
from survcore.runtime import InputError
from survcore.ui import state
from survcore.ui.matching.outcome import show_outcome
from survcore.ui.matching.predictors import show_predictor, show_subgroup_column
from survcore.ui.matching.view import WIDTHS, MatchingView
from survcore.ui.text import alert, aside, literal

_MOST_ROWS = 30
_TABS = "tabs-predict"


def show_matching(view: MatchingView, owner: Analysis | OpenedModel) -> None:
    matching = view.matching
    doubted = [name for name, found in matching.predictors.items() if found.question or name in matching.possible]
    with st.container():
        if matching.problem:
            alert(f"Nothing is predicted or scored until {matching.sheet.name} is matched to the cohort, below.")
    # Once it has had to open, it stays open until the user closes it.
    key = f"matching-open-{matching.sheet.source}"
    st.session_state[key] = st.session_state.get(key) or bool(matching.problem or matching.outcome.suggested)
    with st.expander("This file beside the cohort: columns, units, codes and outcome", expanded=st.session_state[key]):
        with st.container():
            _lacking(view, owner)
        _header()
        answered = {
            *matching.answers.match,
            *matching.answers.scale,
            *matching.answers.recode,
            *matching.answers.unknown,
        }
        shown = {*doubted[:_MOST_ROWS], *list(matching.predictors)[:_MOST_ROWS], *answered}
        for name in [name for name in matching.predictors if name in shown][: 3 * _MOST_ROWS]:
            show_predictor(view, name, _in_training(view, owner, name))
        if reading := matching.training.reading:
            _subgroup(view, reading.subgroup)
            scale = owner.time_scale if isinstance(owner, Analysis) else owner.model.card.time_scale
            before = f": {section.follow_up(owner.analysed.y, scale)}" if isinstance(owner, Analysis) else ""
            name = owner.cohort.endpoint if isinstance(owner, Analysis) else endpoint_name(reading.outcome)
            show_outcome(
                view, name[:1].upper() + name[1:] + before, section.follow_up(section.outcomes_of(matching), scale)
            )
        hidden = len(matching.predictors.keys() - shown)
        aside(section.LEGEND + f" {count(hidden, 'more predictor')} not listed." * bool(hidden))


def _header() -> None:
    for place, title in zip(
        st.columns(WIDTHS, gap="xsmall"), ("Predictor", "Column here", "Cohort", "This file"), strict=False
    ):
        place.caption(title)


def _in_training(view: MatchingView, owner: Analysis | OpenedModel, name: str) -> str:
    rule = view.matching.training.rules[name]
    if isinstance(owner, Analysis):
        return section.distribution(section.in_cohort(owner.analysed, name, rule))
    predictor = next(each for each in owner.model.encoder.predictors if each.name == rule.name_for(name))
    return section.in_saved_model(predictor, rule)


def _lacking(view: MatchingView, owner: Analysis | OpenedModel) -> None:
    """Likely columns are offered first, so that nobody refits without a predictor that is there by another name."""
    matching = view.matching
    if matching.likely:
        alert(f"This file seems to have other names for {listing(matching.likely)}. Check the pairs.", "warning")
        pairs = "; ".join(f"{name} is {column}" for name, column in matching.likely.items())
        view.buttons("likely", {f"Accept: {pairs}": matching.answers.plus("match", matching.likely)})
        return
    if matching.possible and matching.problem:
        view.ask("lacking", matching.problem)
    empty = [name for name, found in matching.predictors.items() if found.is_blank]
    if isinstance(owner, Analysis) and 0 < len(empty) < len(matching.predictors):
        st.button(
            f"Refit the models without {literal(listing(empty, 4))}",
            on_click=_refit, args=(owner, empty), type="primary" if matching.possible else "secondary",
            help="The fair way to validate. It unticks them on the Data page, so every page changes.",
        )  # fmt: skip


def _refit(analysis: Analysis, names: list[str]) -> None:
    tab = st.session_state.get(state.widget_key(_TABS))
    try:
        state.revise(without_predictors(analysis, names))
        st.session_state[state.widget_key(_TABS)] = tab  # a new analysis would open on the first
    except InputError as problem:
        st.session_state["new_patients_failure"] = str(problem)


def _subgroup(view: MatchingView, subgroup: Subgroup) -> None:
    """The columns that pick the subgroup need matching too."""
    matching, names = view.matching, [*subgroup.where, *subgroup.between]
    for name in names if matching.subgroup_question or matching.answers.match.keys() & set(names) else ():
        if name not in matching.predictors:
            show_subgroup_column(view, name, subgroup.where.get(name, ()))
    with st.container():
        if matching.subgroup_question:
            view.ask("subgroup", matching.subgroup_question)
