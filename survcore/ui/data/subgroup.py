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
_EARLIEST, _LATEST = date(1801, 1, 1), date(2200, 1, 1)


def pick_several(
    draft: Draft, label: str, chosen: list[str], on_change: Callable[[list[str]], None], **options: Any
) -> None:
    """A multiselect whose list closes after each pick, since an open list would cover what the pick reveals."""
    draft.widget(st.multiselect, label, chosen, on_change, key=f"{label}-{len(chosen)}", **options)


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
            if is_date(column) and name not in rules["where"]:
                _dates(draft, name, rules["between"].get(name, [None, None]))
            elif name in rules["between"] or (measured and name not in rules["where"]):
                _range(draft, name, rules["between"].get(name, [None, None]))
            else:
                _values(draft, column, rules["where"].get(name, []))


def _range(draft: Draft, name: str, ends: list[Any]) -> None:
    for side, place in enumerate(st.columns(2)):
        with place:
            draft.widget(
                st.number_input, f"{literal(name)}, at {'most' if side else 'least'}", ends[side],
                partial(_move, draft, name, side), format="%g", step=1.0, placeholder="No limit", value=None,
            )  # fmt: skip


def _dates(draft: Draft, name: str, ends: list[Any]) -> None:
    for side, place in enumerate(st.columns(2)):
        with place:
            draft.widget(
                st.date_input, f"{literal(name)}, on or {'before' if side else 'after'}",
                date.fromisoformat(ends[side]) if isinstance(ends[side], str) else None,
                partial(_move, draft, name, side), value=None, min_value=_EARLIEST, max_value=_LATEST,
                format="YYYY-MM-DD",
            )  # fmt: skip


def _move(draft: Draft, name: str, side: int, end: float | date | None) -> None:
    ends = list(draft.keywords.get("between", {}).get(name, [None, None]))
    ends[side] = end.isoformat() if isinstance(end, date) else end
    _set_rule(draft, "between", name, ends)


def _values(draft: Draft, column: Column, values: list[str]) -> None:
    chosen = column.levels_for(values)
    pick_several(
        draft, f"{literal(column.name)} is one of", chosen, partial(_set_rule, draft, "where", column.name),
        options=list(dict.fromkeys([*column.labels.levels[:_MOST_LISTED], *chosen])), placeholder="Any value",
    )  # fmt: skip


def _set_rule(draft: Draft, kind: str, name: str, rule: list[Any]) -> None:
    rules = {column: value for column, value in draft.keywords.get(kind, {}).items() if column != name}
    if any(part is not None for part in rule):
        rules[name] = rule
    draft.change(**{kind: rules or None})
