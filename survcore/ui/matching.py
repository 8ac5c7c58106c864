"""Matching a second file to the cohort."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from survcore.analysis import Analysis
from survcore.analysis.correction import without_predictors
from survcore.analysis.opened_model import OpenedModel
from survcore.cohort.levels import as_text
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN
from survcore.cohort.wording import count, listing
from survcore.importer.cells.column import Column
from survcore.importer.checks import LIST_KEYS, typed_cuts
from survcore.importer.outcome.roles import could_be_status
from survcore.importer.prepare.changes import group_names
from survcore.importer.prepare.composite import endpoint_name
from survcore.importer.prepare.endpoints import all_endpoints, words_for
from survcore.importer.second_file.new_patients import Matching
from survcore.importer.second_file.predictors import column_for
from survcore.importer.second_file.target import is_span
from survcore.report.sections import new_patients
from survcore.report.sections.new_patients import distribution
from survcore.runtime import InputError
from survcore.ui import state, widgets
from survcore.ui.data.prepare import CUTS_HELP
from survcore.ui.text import alert, aside, literal
from survcore.ui.widgets import listed

_WIDTHS = [1.2, 1.7, 2, 2, 1.15]
_MOST_VALUES = 20
_UNKNOWN = "None: unknown for everyone"
_MOST_ROWS = 30
_TABS = "tabs-predict"


@dataclass
class Answering:
    """The answers about a file so far. `store` takes all the keywords of `load_new_patients`."""

    choices: dict[str, Any]
    store: Callable[[dict[str, Any]], None]

    def change(self, answer: dict[str, Any]) -> None:
        self.store({key: value for key, value in (self.choices | answer).items() if value})

    def ask(self, key: str, problem: InputError | None, offers: dict[str, dict[str, Any]] | None = None) -> None:
        """The problem, if there is one, and a button for each of its answers; or else for each of these offers."""
        with st.container():
            if problem:
                alert(getattr(problem, "text", str(problem)), "warning")
            with st.container(horizontal=True):
                for place, (words, answer) in enumerate(getattr(problem, "answers", offers or {}).items()):
                    click = partial(self.change, answer)
                    st.button(literal(words), key=f"match-answer-{key}-{place}", on_click=click, wrap=True)


@dataclass
class MatchingView(Answering):
    """What every row needs."""

    matching: Matching

    def widget(
        self, widget: Callable[..., Any], label: str, key: str, value: Any, answer: Callable[[Any], dict[str, Any]], /,
        **options: Any,
    ) -> None:  # fmt: skip
        """A widget whose new value `answer` turns into keywords."""
        widgets.bound(widget, label, f"match-{key}", value, lambda chosen: self.change(answer(chosen)), **options)


def show_matching(view: MatchingView, owner: Analysis | OpenedModel) -> None:
    """A row for each predictor and for the outcome, with the cohort's values beside this file's."""
    matching, answers, reading = view.matching, view.matching.answers, view.matching.training.reading
    with st.container():
        if matching.problem:
            alert(f"Nothing is predicted or scored until {matching.sheet.name} is matched to the cohort, below.")
    # Once it has had to open, it stays open until the user closes it.
    key = f"matching-open-{matching.sheet.source}"
    st.session_state[key] = st.session_state.get(key) or bool(matching.problem or matching.outcome.suggested)
    with st.expander("This file beside the cohort: columns, units, codes and outcome", expanded=st.session_state[key]):
        with st.container():
            _lacking(view, owner)
        _row("Predictor", "Cohort", "This file")[0].caption("Column here")
        notable = {*matching.lacking, *answers.match, *answers.scale, *answers.recode, *answers.unknown}
        shown = [
            name
            for place, (name, found) in enumerate(matching.predictors.items())
            if place < _MOST_ROWS or found.question or name in notable
        ][: 3 * _MOST_ROWS]
        for name in shown:
            _predictor(view, owner, name)
        if reading:
            for name in [*reading.subgroup.where, *reading.subgroup.between]:
                if name not in matching.predictors:
                    levels = reading.subgroup.where.get(name, ())
                    column = column_for(matching.sheet, name, answers)
                    _column(view, name, column, levels, f"Picks the subgroup {listing(levels)}", "")
            view.ask("subgroup", matching.subgroup_question)
            _outcome(view, owner, reading.outcome)
        hidden = len(matching.predictors) - len(shown)
        aside(new_patients.LEGEND + (f" {count(hidden, 'more predictor')} not listed." if hidden else ""))


def _row(title: str, in_training: str, here: str) -> tuple[Any, Any]:
    """Returns the places for this file's column and for its conversion."""
    first, source, before, now, last = st.columns(_WIDTHS, gap="xsmall", vertical_alignment="center")
    first.text(title)
    with before:
        aside(in_training)
    with now:
        aside(here)
    return source, last


def _lacking(view: MatchingView, owner: Analysis | OpenedModel) -> None:
    """Likely columns are offered first, so that nobody refits without a predictor that is there by another name."""
    matching = view.matching
    empty = [name for name, found in matching.predictors.items() if pd.isna(found.values).all()]
    view.ask("lacking", matching.problem if matching.lacking else None)
    if isinstance(owner, Analysis) and 0 < len(empty) < len(matching.predictors) and not matching.likely:
        st.button(
            f"Refit the models without {literal(listing(empty, 4))}", on_click=_refit, args=(owner, empty),
            help="The fair way to validate. It unticks them on the Data page, so every page changes.",
        )  # fmt: skip


def _refit(analysis: Analysis, names: list[str]) -> None:
    tab = st.session_state.get(state.widget_key(_TABS))
    try:
        state.revise(without_predictors(analysis, names))
        st.session_state[state.widget_key(_TABS)] = tab  # a new analysis would open on the first
    except InputError as problem:
        st.session_state["new_patients_failure"] = str(problem)


def _predictor(view: MatchingView, owner: Analysis | OpenedModel, name: str) -> None:
    found, rule = view.matching.predictors[name], view.matching.training.rules[name]
    if isinstance(owner, Analysis):
        before = distribution(new_patients.in_cohort(owner.analysed, name, rule))
    else:
        predictor = next(each for each in owner.model.encoder.predictors if each.name == rule.name_for(name))
        before = new_patients.in_saved_model(predictor, rule)
    usual = view.matching.training.typical[name]
    targets = () if rule.cuts or is_span(usual) else rule.levels or tuple(map(as_text, usual))
    _column(view, name, found.column, targets, before, distribution(pd.Series(found.values)))
    view.ask(name, found.question)


def _column(
    view: MatchingView, name: str, column: Column | None, targets: Sequence[str], in_training: str, here: str
) -> None:
    """The row in which a column is chosen and converted. `targets` are the values that it may be recoded to."""
    chosen = _UNKNOWN if name in view.matching.answers.unknown else column.name if column else None
    source, last = _row(name, in_training, here)
    with source:
        view.widget(
            st.selectbox, f"Column for {literal(name)}", f"column-{name}", chosen, partial(_use_column, view, name),
            **listed([*view.matching.sheet.columns, _UNKNOWN], [chosen]), label_visibility="collapsed",
        )  # fmt: skip
    if column:
        with last.popover("Convert", key=f"convert-{name}", type="tertiary"):
            _convert(view, name, column, targets)


def _use_column(view: MatchingView, name: str, column: str) -> dict[str, Any]:
    """What was said of the column before does not hold for this one."""
    match = column if column != name and column in view.matching.sheet.columns else None
    fresh = dict.fromkeys(("scale", "group_at", "recode", "as_written"))
    return view.matching.answers.about(name, match=match, unknown=column == _UNKNOWN, **fresh)


def _convert(view: MatchingView, name: str, column: Column, targets: Sequence[str]) -> None:
    answers = view.matching.answers
    cuts, moves = answers.group_at.get(name, []), answers.recode.get(name, {})

    def cut(typed: str) -> dict[str, Any]:
        try:
            return answers.about(name, group_at=typed_cuts(typed), recode=None)
        except ValueError:
            st.toast(f"That was not taken. {CUTS_HELP}")
            return {}

    def recode(value: str, meaning: str) -> dict[str, Any]:
        return answers.about(name, recode={old: new for old, new in (moves | {value: meaning}).items() if old != new})

    if column.kind == "number":
        view.widget(
            st.number_input, "Multiply by", f"scale-{name}", answers.scale.get(name, 1.0),
            lambda factor: answers.about(name, scale=factor if factor != 1 else None),
            min_value=0.0, step=1.0, format="%g", help="To turn this file's unit into the cohort's.",
        )  # fmt: skip
        if not targets:
            return
        view.widget(st.text_input, "Cut at", f"cuts-{name}", " ".join(cuts), cut, help=CUTS_HELP)
    if len(values := group_names(cuts) if cuts else column.labels.levels) > _MOST_VALUES:
        aside("This column has too many different values to recode here.")
        return
    for value in values:
        now = moves.get(value, value)
        view.widget(
            st.selectbox, f"{literal(value)} means", f"recode-{name}-{value}", now, partial(recode, value),
            options=dict.fromkeys([value, *targets[:1000], now, ""]), format_func=lambda each: each or "Unknown",
            accept_new_options=not targets,
        )  # fmt: skip


def _outcome(view: MatchingView, owner: Analysis | OpenedModel, cohorts: OutcomeRule) -> None:
    matching = view.matching
    found, offers, parts = matching.outcome, all_endpoints(matching.sheet), matching.answers.outcome
    chosen = {words_for(part, offers): part for part in parts}

    def answer(picked: list[str]) -> dict[str, Any]:
        return {"outcome": [(offers | chosen).get(words, {"event": words}) for words in picked], "time_unit": None}

    if isinstance(owner, Analysis):
        scale = owner.time_scale
        before = f"{owner.cohort.endpoint}: {new_patients.follow_up(owner.analysed.y, scale)}"
    else:
        scale, before = owner.model.card.time_scale, endpoint_name(cohorts)
    source, last = _row("Outcome", before, new_patients.follow_up(new_patients.outcomes_of(matching), scale))
    with source:
        view.widget(
            st.multiselect, "Outcome in this file", f"outcome-of-{len(chosen)}", list(chosen), answer,
            **listed(offers | chosen, chosen), placeholder="As in the cohort" if found.rule else "Choose, to validate",
            select_all=False, label_visibility="collapsed",
        )  # fmt: skip
    if parts:
        with last.popover("Columns", key="convert-outcome", type="tertiary"):
            for place in range(len(parts)):
                _details(view, place)
    buttons: dict[str, dict[str, Any]] = {}
    if unit := matching.answers.time_unit:
        buttons[f"Change the unit of this file's times ({unit})"] = {"time_unit": None}
    if found.suggested:
        words = "; or ".join(words_for(part, offers) for part in found.suggested)
        buttons[f"The outcome is in {words}"] = {"outcome": list(found.suggested)}
    view.ask("outcome", found.question, buttons)


def _details(view: MatchingView, place: int) -> None:
    """The columns and values of one part of this file's own outcome."""
    sheet, parts, rule = view.matching.sheet, view.matching.answers.outcome, view.matching.outcome.rule
    part, settled = parts[place], vars((rule, *rule.others)[place]) if rule else parts[place]

    def answer(key: str, value: Any) -> dict[str, Any]:
        changed = part | {key: value if value or key == "competing_values" else None}
        return {"outcome": [*parts[:place], changed, *parts[place + 1 :]]}

    def pick(label: str, key: str, options: Sequence[str]) -> None:
        widget: Any = (
            partial(st.multiselect, select_all=False) if key in LIST_KEYS else partial(st.selectbox, index=None)
        )
        value = list(settled.get(key, ())) if key in LIST_KEYS else settled.get(key)
        view.widget(widget, label, f"outcome-{place}-{key}", value, partial(answer, key), options=options)

    st.text(part["event"])
    times = [column.name for column in sheet.outer_columns()]
    pick("Time, or dates of the event and of last contact", "time", times)
    pick("Start date, if those are dates", "start", times)
    pick("Unit", "unit", list(DAYS_IN))
    if (status := sheet.find(part["event"])) and could_be_status(status):
        pick("The event is", "event_values", status.labels.levels)
        pick("Competing events are", "competing_values", status.labels.levels)
    if not place:
        pick("Late entry", "entry", times)
