"""One predictor's row: its column in the second file, the two distributions, and its unit or codes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from survcore.cohort.levels import as_text
from survcore.importer.cells.column import Column
from survcore.importer.matching.predictors import Matched, column_for
from survcore.importer.matching.typical import is_span
from survcore.importer.prepare.changes import group_names
from survcore.importer.prepare.keywords import typed_cuts
from survcore.report.sections.matching import distribution
from survcore.ui.data.prepare_predictors import CUTS_HELP
from survcore.ui.matching.view import MatchingView, draw_row
from survcore.ui.text import aside, literal
from survcore.ui.widgets import listed

_MOST_VALUES = 20
_UNKNOWN = "\x00unknown"  # no column has this name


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
