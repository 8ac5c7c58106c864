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


def show_subgroup(draft: Draft, attempt: Attempt) -> None:
    """A list of values or a range for each column that the user selects patients by."""
    sheet, key = attempt.sheet, draft.key("subgroup-columns")
    where, between = draft.keywords.get("where", {}), draft.keywords.get("between", {})
    ruled = [name for name in where | between | dict.fromkeys(st.session_state.get(key, ())) if name in sheet.columns]

    def keep(names: list[str]) -> None:
        st.session_state[key] = names
        for name in set(ruled) - set(names):
            set_entries(draft, name, where=None, between=None)

    with st.expander("Restrict to a subgroup", expanded=bool(ruled)):
        pick_several(draft, "Columns to select by", ruled, keep, **listed(sheet.columns, ruled))
        for name in ruled:
            column = sheet[name]
            is_measured = is_date(column) or (column.kind == "number" and column.n_values > 12)
            if name in between or (is_measured and name not in where):
                _range(draft, column, between.get(name, [None, None]))
            else:
                chosen = column.levels_for(where.get(name))
                pick_several(
                    draft, f"{literal(name)} is one of", chosen,
                    lambda values, name=name: set_entries(draft, name, where=values),
                    **listed(column.labels.levels, chosen), placeholder="Any value",
                )  # fmt: skip


def _range(draft: Draft, column: Column, ends: list) -> None:
    def move(side: int, end: float | date | None) -> None:
        now = list(ends)
        now[side] = str(end) if isinstance(end, date) else end
        set_entries(draft, column.name, between=now if now != [None, None] else None)

    # Serial numbers that look like dates may have been given a range of numbers in Python.
    if is_date(column) and not any(isinstance(end, int | float) for end in ends):
        field: Callable = partial(st.date_input, min_value="1801-01-01", max_value="2200-01-01", format="YYYY-MM-DD")
        shown, words = [end and date.fromisoformat(end) for end in ends], ("on or after", "on or before")
    else:
        field = partial(st.number_input, format="%g", step=1.0, placeholder="No limit")
        shown, words = ends, ("at least", "at most")
    for side, place in enumerate(st.columns(2)):
        with place:
            draft.widget(field, f"{literal(column.name)}, {words[side]}", shown[side], partial(move, side), value=None)


def pick_several(draft: Draft, label: str, chosen: list[str], on_change: Callable, **options: Any) -> None:
    """A multiselect whose list closes after each pick, since an open list would cover what the pick reveals."""
    draft.widget(st.multiselect, label, chosen, on_change, key=f"{label}-{len(chosen)}", select_all=False, **options)


def set_entries(draft: Draft, name: str, more: dict | None = None, **entries: Any) -> None:
    """Set this column's entry in each keyword's dictionary, or take it out if it is empty."""
    changes = dict(more or {})
    for keyword, value in entries.items():
        merged = draft.keywords.get(keyword, {}) | {name: value}
        changes[keyword] = {column: entry for column, entry in merged.items() if entry} or None
    draft.change(**changes)
