"""Restricting the cohort to a subgroup."""

from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any

import streamlit as st

from survcore.importer import Attempt
from survcore.importer.cells.column import Column
from survcore.importer.outcome.roles import is_date
from survcore.ui.data.draft import Draft
from survcore.ui.text import literal
from survcore.ui.widgets import listed

_MOST_LISTED, _FEW_NUMBERS = 1000, 12
_DATE = partial(st.date_input, min_value="1801-01-01", max_value="2200-01-01", format="YYYY-MM-DD")
_NUMBER = partial(st.number_input, format="%g", step=1.0, placeholder="No limit")


def pick_several(
    draft: Draft, label: str, chosen: list[str], on_change: Callable[[list[str]], None], **options: Any
) -> None:
    """A multiselect whose list closes after each pick, since an open list would cover what the pick reveals."""
    draft.widget(st.multiselect, label, chosen, on_change, key=f"{label}-{len(chosen)}", **options)


def with_entry(draft: Draft, keyword: str, name: str, value: Any) -> dict[str, Any] | None:
    """A keyword's dictionary, with this column's entry set, or taken out if it is empty."""
    entries = draft.keywords.get(keyword, {}) | {name: value}
    return {column: entry for column, entry in entries.items() if entry} or None


def show_subgroup(draft: Draft, attempt: Attempt) -> None:
    sheet = attempt.sheet
    rules = {kind: draft.keywords.get(kind, {}) for kind in ("where", "between")}
    picked = st.session_state.get(draft.key("subgroup-columns"), [])
    ruled = [name for name in dict.fromkeys([*rules["where"], *rules["between"], *picked]) if name in sheet.columns]

    def keep(names: list[str]) -> None:
        st.session_state[draft.key("subgroup-columns")] = names
        kept = {kind: {name: rule[name] for name in names if name in rule} for kind, rule in rules.items()}
        draft.change(**{kind: rule or None for kind, rule in kept.items()})

    with st.expander("Restrict to a subgroup", expanded=bool(ruled)):
        pick_several(draft, "Columns to select by", ruled, keep, select_all=False, **listed(sheet.columns, ruled))
        for name in ruled:
            column = sheet[name]
            measured = column.kind == "number" and column.n_values > _FEW_NUMBERS
            if name in rules["between"] or ((measured or is_date(column)) and name not in rules["where"]):
                _range(draft, column, rules["between"].get(name, [None, None]))
            else:
                _values(draft, column, rules["where"].get(name, []))


def _range(draft: Draft, column: Column, ends: list[Any]) -> None:
    def move(side: int, end: float | date | None) -> None:
        plain = end.isoformat() if isinstance(end, date) else end
        _set_rule(draft, "between", column.name, [ends[0], plain] if side else [plain, ends[1]])

    # Serial numbers that look like dates may have been given a range of numbers in Python.
    dated = is_date(column) and not any(isinstance(end, int | float) for end in ends)
    field, words = (_DATE, ("on or after", "on or before")) if dated else (_NUMBER, ("at least", "at most"))
    for side, place in enumerate(st.columns(2)):
        end = date.fromisoformat(ends[side]) if isinstance(ends[side], str) else ends[side]
        with place:
            draft.widget(field, f"{literal(column.name)}, {words[side]}", end, partial(move, side), value=None)


def _values(draft: Draft, column: Column, values: list[str]) -> None:
    chosen = column.levels_for(values)
    pick_several(
        draft, f"{literal(column.name)} is one of", chosen, partial(_set_rule, draft, "where", column.name),
        options=list(dict.fromkeys([*column.labels.levels[:_MOST_LISTED], *chosen])), placeholder="Any value",
    )  # fmt: skip


def _set_rule(draft: Draft, kind: str, name: str, rule: list[Any]) -> None:
    draft.change(**{kind: with_entry(draft, kind, name, rule if set(rule) - {None} else None)})
