"""Matching a second file to the cohort."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from survcore.analysis import Analysis
from survcore.analysis.opened_model import OpenedModel
from survcore.analysis.refitting import without_predictors
from survcore.cohort.levels import as_text
from survcore.cohort.reading import OutcomeRule, Subgroup
from survcore.cohort.time_scale import DAYS_IN
from survcore.cohort.wording import count, listing
from survcore.importer import Question
from survcore.importer.cells.column import Column
from survcore.importer.checks import Part, typed_cuts
from survcore.importer.outcome.roles import could_be_status, is_date
from survcore.importer.prepare.changes import group_names
from survcore.importer.prepare.composite import endpoint_name
from survcore.importer.prepare.endpoints import words_for
from survcore.importer.second_file.new_patients import Matching
from survcore.importer.second_file.predictors import Matched, column_for
from survcore.importer.second_file.target import is_span
from survcore.report.sections import new_patients
from survcore.report.sections.new_patients import distribution
from survcore.runtime import InputError
from survcore.ui import state, widgets
from survcore.ui.data.prepare import CUTS_HELP
from survcore.ui.text import alert, aside, literal
from survcore.ui.widgets import listed

WIDTHS = [1.2, 1.7, 2, 2, 1.15]
_MOST_VALUES = 20
_UNKNOWN = "\x00unknown"  # no column has this name
_MOST_ROWS = 30
_TABS = "tabs-predict"


def draw_row(title: str, in_training: str, here: str) -> tuple[Any, Any]:
    """Returns the places for this file's column and for its conversion."""
    first, source, before, now, last = st.columns(WIDTHS, gap="xsmall", vertical_alignment="center")
    first.text(title)
    with before:
        aside(in_training)
    with now:
        aside(here)
    return source, last


@dataclass
class MatchingView:
    """What every row needs. `store` takes all the keywords of `load_new_patients`."""

    matching: Matching
    choices: dict[str, Any]
    store: Callable[[dict[str, Any]], None]

    def change(self, answer: dict[str, Any]) -> None:
        self.store({key: value for key, value in (self.choices | answer).items() if value})

    def about(self, name: str, **own: Any) -> dict[str, Any]:
        """An answer that sets these keywords for one predictor. A false value takes it out."""
        answer: dict[str, Any] = {}
        for key, value in own.items():
            before = getattr(self.matching.answers, key)
            if isinstance(before, dict):
                answer[key] = {other: kept for other, kept in before.items() if other != name} | (
                    {name: value} if value else {}
                )
            else:
                answer[key] = [other for other in before if other != name] + [name] * bool(value)
        return answer

    def widget(
        self, widget: Callable[..., Any], label: str, key: str, value: Any, answer: Callable[[Any], dict[str, Any]], /,
        **options: Any,
    ) -> None:  # fmt: skip
        widgets.bound(widget, label, f"match-{key}", value, lambda chosen: self.change(answer(chosen)), **options)

    def buttons(self, key: str, answers: dict[str, dict[str, Any]]) -> None:
        with st.container(horizontal=True):
            for place, (words, answer) in enumerate(answers.items()):
                st.button(literal(words), key=f"match-{key}-{place}", on_click=partial(self.change, answer), wrap=True)

    def ask(self, key: str, problem: InputError) -> None:
        alert(problem.text if isinstance(problem, Question) else str(problem), "warning")
        self.buttons(f"answer-{key}", problem.answers if isinstance(problem, Question) else {})


def show_outcome(view: MatchingView, in_training: str, here: str) -> None:
    matching = view.matching
    found, offers, parts = matching.outcome, matching.endpoints, matching.answers.outcome
    chosen = {words_for(part, offers): part for part in parts}

    def answer(picked: list[str]) -> dict[str, Any]:
        return {"outcome": [(offers | chosen).get(words, {"event": words}) for words in picked]}

    source, last = draw_row("Outcome", in_training, here)
    with source:
        view.widget(
            st.multiselect, "Outcome in this file", f"outcome-of-{len(chosen)}", list(chosen), answer,
            **listed(offers | chosen, chosen),
            placeholder="As in the cohort" if found.rule else "Choose", select_all=False, label_visibility="collapsed",
        )  # fmt: skip
    if parts:
        rules = (found.rule, *found.rule.others) if found.rule else ()
        with last.popover("Columns", key="convert-outcome", type="tertiary"):
            for place in range(len(parts)):
                _details(view, place, rules[place] if rules else None)
    with st.container():
        if unit := matching.answers.time_unit:
            view.buttons("time-unit", {f"Change the unit of this file's times ({unit})": {"time_unit": None}})
        if found.question:
            view.ask("outcome", found.question)
        elif not found.rule and found.suggested:
            words = "; or ".join(words_for(part, offers) for part in found.suggested)
            view.buttons("own-outcome", {f"The outcome is in {words}": {"outcome": list(found.suggested)}})
        elif not found.rule:
            aside("To validate the model, choose this file's outcome. Of several, the first to happen counts.")


def _details(view: MatchingView, place: int, rule: OutcomeRule | None) -> None:
    sheet, parts = view.matching.sheet, view.matching.answers.outcome
    part: Part = parts[place]

    def answer(key: str, value: Any) -> dict[str, Any]:
        changed = {name: kept for name, kept in (part | {key: value}).items() if kept or name == "competing_values"}
        return {"outcome": [*parts[:place], changed, *parts[place + 1 :]]}

    def pick(label: str, key: str, options: list[str], several: bool = False) -> None:
        value = getattr(rule, key) if rule else part.get(key)
        value = list(value or ()) if several else value or ""
        widget: Any = st.multiselect if several else st.selectbox
        options = list(dict.fromkeys([*([] if several else [""]), *options[:1000], *(value if several else [value])]))
        more = {"select_all": False} if several else {"format_func": lambda option: option or "None"}
        view.widget(widget, label, f"outcome-{place}-{key}", value, partial(answer, key), options=options, **more)

    if not (status := sheet.find(part["event"])):
        return
    st.text(status.name)
    times = [column.name for column in sheet.outer_columns() if column.kind in ("number", "date")]
    pick("Time, or dates of the event and of last contact", "time", times, several=True)
    time = sheet.find(next(iter(rule.time if rule else part.get("time", ())), ""))
    if time and is_date(time):
        pick("Start date", "start", times)
    else:
        pick("Unit", "unit", list(DAYS_IN))
    if could_be_status(status):
        pick("The event is", "event_values", status.labels.levels, several=True)
        pick("Competing events are", "competing_values", status.labels.levels, several=True)
    if not place:
        pick("Late entry", "entry", times)


def show_predictor(view: MatchingView, name: str, in_training: str) -> None:
    matching = view.matching
    found, possible = matching.predictors[name], matching.possible.get(name)
    last = _row(view, name, found.column, in_training, _here(found))
    if found.column:
        with last.popover("Convert", key=f"convert-{name}", type="tertiary"):
            _convert(view, name, found.column)
    with st.container():
        if found.question:
            view.ask(name, found.question)
        elif possible:
            view.buttons(f"column-{name}", {f"{name} is {each}": _use_column(view, name, each) for each in possible})


def _here(found: Matched) -> str:
    if found.column is None:
        return "–"
    ungrouped = found.question is not None and found.question.topic == "group_at"
    return distribution(pd.Series(found.column.numbers.values if ungrouped else found.values))


def show_subgroup_column(view: MatchingView, name: str, levels: Sequence[str]) -> None:
    column = column_for(view.matching.sheet, name, view.matching.answers)
    last = _row(view, name, column, f"Picks the subgroup{': ' * bool(levels)}{' or '.join(levels)}", "")
    if column and levels and column.n_values <= _MOST_VALUES:
        with last.popover("Convert", key=f"convert-{name}", type="tertiary"):
            for value in column.labels.levels:
                _recode(view, name, value, levels)


def _row(view: MatchingView, name: str, column: Column | None, in_training: str, here: str) -> Any:
    """Returns the place for its conversion."""
    chosen = _UNKNOWN if name in view.matching.answers.unknown else column.name if column else ""
    options = listed(view.matching.sheet.columns, [column.name if column else None])
    options["options"] = [""] * (not chosen) + options["options"] + [_UNKNOWN] * (name in view.matching.predictors)
    words = {"": "Choose", _UNKNOWN: "None: unknown for everyone"}
    source, last = draw_row(name, in_training, here)
    with source:
        view.widget(
            st.selectbox, f"Column for {literal(name)}", f"column-{name}", chosen, partial(_use_column, view, name),
            **options, format_func=lambda option: words.get(option, option), label_visibility="collapsed",
        )  # fmt: skip
    return last


def _use_column(view: MatchingView, name: str, column: str) -> dict[str, Any]:
    """What was said of the column before does not hold for this one."""
    match = column if column != name and column in view.matching.sheet.columns else None
    fresh = dict.fromkeys(("scale", "group_at", "recode", "as_written"))
    return view.about(name, match=match, unknown=column == _UNKNOWN, **fresh)


def _convert(view: MatchingView, name: str, column: Column) -> None:
    answers, training = view.matching.answers, view.matching.training
    rule, usual, cuts = training.rules[name], training.typical[name], answers.group_at.get(name, [])
    targets = rule.levels if rule.kind == "category" else () if is_span(usual) else tuple(map(as_text, usual))
    if column.kind == "number" and (rule.kind == "number" or rule.cuts or cuts):
        view.widget(
            st.number_input, "Multiply by", f"scale-{name}", answers.scale.get(name, 1.0),
            lambda factor: view.about(name, scale=factor if factor != 1 else None),
            min_value=0.0, step=1.0, format="%g", help="To turn this file's unit into the cohort's.",
        )  # fmt: skip
    if column.kind == "number" and targets and not rule.cuts and (cuts or column.n_values > len(targets)):
        view.widget(st.text_input, "Cut at", f"cuts-{name}", " ".join(cuts), partial(_cut, view, name), help=CUTS_HELP)
    values = group_names(cuts) if cuts else column.labels.levels if column.n_values <= _MOST_VALUES else []
    if column.kind == "text" or (targets and not rule.cuts):
        for value in values:
            _recode(view, name, value, targets)
        if not values and column.kind == "text":
            aside("This column has too many different values to recode here. Correct the file.")


def _cut(view: MatchingView, name: str, typed: str) -> dict[str, Any]:
    try:
        return view.about(name, group_at=typed_cuts(typed), recode=None)
    except ValueError:
        st.toast(f"That was not taken. {CUTS_HELP}")
        return {}


def _recode(view: MatchingView, name: str, value: str, targets: Sequence[str]) -> None:
    moves = view.matching.answers.recode.get(name, {})

    def answer(meaning: str) -> dict[str, Any]:
        others = {old: new for old, new in moves.items() if old != value}
        return view.about(name, recode=others | ({value: meaning} if meaning != value else {}))

    label, key, now = f"{literal(value)} means", f"recode-{name}-{value}", moves.get(value, value)
    if targets:
        options = list(dict.fromkeys([value, *targets[:1000], now, ""]))
        view.widget(st.selectbox, label, key, now, answer, options=options, format_func=lambda each: each or "Unknown")
    else:
        view.widget(st.text_input, label, key, now, answer, placeholder="Unknown")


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
            before = f": {new_patients.follow_up(owner.analysed.y, scale)}" if isinstance(owner, Analysis) else ""
            name = owner.cohort.endpoint if isinstance(owner, Analysis) else endpoint_name(reading.outcome)
            show_outcome(
                view,
                name[:1].upper() + name[1:] + before,
                new_patients.follow_up(new_patients.outcomes_of(matching), scale),
            )
        hidden = len(matching.predictors.keys() - shown)
        aside(new_patients.LEGEND + f" {count(hidden, 'more predictor')} not listed." * bool(hidden))


def _header() -> None:
    for place, title in zip(
        st.columns(WIDTHS, gap="xsmall"), ("Predictor", "Column here", "Cohort", "This file"), strict=False
    ):
        place.caption(title)


def _in_training(view: MatchingView, owner: Analysis | OpenedModel, name: str) -> str:
    rule = view.matching.training.rules[name]
    if isinstance(owner, Analysis):
        return new_patients.distribution(new_patients.in_cohort(owner.analysed, name, rule))
    predictor = next(each for each in owner.model.encoder.predictors if each.name == rule.name_for(name))
    return new_patients.in_saved_model(predictor, rule)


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
