"""The folded parts of the Data page: subgroup, notes, excluded rows, layout and the cells themselves."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from survcore.cohort import Cohort
from survcore.cohort.wording import count
from survcore.importer import Reading
from survcore.importer.choices import DATE_ORDERS, SEPARATORS
from survcore.importer.column import Column
from survcore.ui import tables
from survcore.ui.data_draft import Draft
from survcore.ui.text import aside, literal

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1250", "cp1251", "mac_roman", "mac_latin2", "gb18030", "cp932", "cp949"]
_SHOWN_ROWS, _SHOWN_COLUMNS, _MOST_LEVELS = 1000, 60, 12


def show_subgroup(draft: Draft, reading: Reading) -> None:
    table = reading.table
    rules = {kind: draft.keywords.get(kind, {}) for kind in ("where", "between")}
    picked = st.session_state.get(draft.key("subgroup"), [])
    ruled = [name for name in dict.fromkeys([*rules["where"], *rules["between"], *picked]) if name in table.columns]

    def keep(names: list[str]) -> None:
        kept = {kind: {name: rule[name] for name in names if name in rule} for kind, rule in rules.items()}
        draft.change(**{kind: rule or None for kind, rule in kept.items()})

    with st.expander("Restrict to a subgroup"):
        options = list(table.columns)
        draft.widget(
            st.multiselect, "Columns to select by", ruled, keep, options=options, key="subgroup", select_all=False
        )
        for name in ruled:
            column = table[name]
            measured = column.kind == "number" and column.n_values > _MOST_LEVELS
            if name in rules["between"] or (measured and name not in rules["where"]):
                _range(draft, name, rules["between"].get(name, [None, None]))
            else:
                _values(draft, column, rules["where"].get(name, []))


def _range(draft: Draft, name: str, ends: list[float | None]) -> None:
    def move(side: int, end: float | None) -> None:
        _set_rule(draft, "between", name, [ends[0], end] if side else [end, ends[1]])

    for side, place in enumerate(st.columns(2)):
        with place:
            draft.widget(
                st.number_input, f"{literal(name)}, at {'most' if side else 'least'}", ends[side], partial(move, side),
                format="%g", step=1.0, placeholder="No limit", value=None,
            )  # fmt: skip


def _values(draft: Draft, column: Column, values: list[str]) -> None:
    chosen = [level for value in values if (level := column.level(value))]
    draft.widget(
        st.multiselect, f"{literal(column.name)} is one of", chosen, partial(_set_rule, draft, "where", column.name),
        options=list(dict.fromkeys([*column.labels.levels[:_SHOWN_ROWS], *chosen])), placeholder="Any value",
    )  # fmt: skip


def _set_rule(draft: Draft, kind: str, name: str, rule: list[Any]) -> None:
    rules = {column: value for column, value in draft.keywords.get(kind, {}).items() if column != name}
    if any(part is not None for part in rule):
        rules[name] = rule
    draft.change(**{kind: rules or None})


def show_record(cohort: Cohort) -> None:
    with st.expander("How the file was read"):
        for note in cohort.notes:
            aside(note.text)
    if n_rows := len(cohort.excluded):
        with st.expander(f"Rows left out ({n_rows:,})"):
            rows = cohort.excluded.set_axis(["Row", "ID", "Reason"], axis=1)
            # Rows outside a subgroup can be many, and must not hide the few with faults.
            shown = rows.groupby("Reason").head(_SHOWN_ROWS)
            tables.table(shown)
            if len(shown) < n_rows:
                aside(f"The first {_SHOWN_ROWS:,} for each reason. The command survcore inspect --json lists all.")


def show_layout(draft: Draft) -> None:
    def choose(label: str, key: str, words: dict[str, str], **options: Any) -> None:
        value = draft.keywords.get(key)
        draft.widget(
            st.selectbox,
            label,
            value,
            lambda picked: draft.change(**{key: picked}),
            index=None,
            placeholder="Automatic",
            options=list(dict.fromkeys([*words, *filter(None, [value])])),
            format_func=lambda item: words.get(item, item),
            **options,
        )

    with st.expander("File settings"):
        left, middle, right = st.columns(3)
        with left:
            choose(
                "Text encoding",
                "encoding",
                {name: name for name in _ENCODINGS},
                accept_new_options=True,
                help="Try another if accented letters look wrong.",
            )
            choose("Separator", "separator", {mark: words.capitalize() for mark, words in SEPARATORS.items()})
            draft.widget(
                st.number_input,
                "Row of column names",
                draft.keywords.get("header_row"),
                lambda row: draft.change(header_row=row),
                min_value=0,
                step=1,
                value=None,
                placeholder="Automatic",
                help="0 if the file has no such row.",
            )
        with middle:
            choose("Decimal mark", "decimal", {".": "Point", ",": "Comma"})
            choose("Dates", "date_order", {order: words.capitalize() for order, words in DATE_ORDERS.items()})
            choose("Duplicate rows", "duplicates", {"drop": "Drop", "keep": "Keep"})
        with right:
            for label, key in (("Also means missing", "missing"), ("Does not mean missing", "not_missing")):
                codes = draft.keywords.get(key, [])
                draft.widget(
                    st.multiselect,
                    label,
                    codes,
                    lambda typed, key=key: draft.change(**{key: typed or None}),
                    options=codes,
                    accept_new_options=True,
                    placeholder="Type a code",
                )
        st.button("Forget all my choices", on_click=draft.forget_choices, disabled=not draft.keywords)


def show_sheets(draft: Draft) -> None:
    if len(draft.sheets) > 1:
        sheet = draft.reading.table.sheet if draft.reading else None
        draft.widget(
            st.selectbox,
            "Sheet",
            sheet,
            lambda name: draft.change(sheet=name),
            options=draft.sheets,
            index=None,
            width=300,
        )


def show_cells(reading: Reading) -> None:
    table = reading.table
    with st.expander("The first rows of the file", expanded=reading.cohort is None):
        names = list(table.columns)[:_SHOWN_COLUMNS]
        tables.table(pd.DataFrame({name: table[name].cells[:8].to_pylist() for name in names}))
        aside(f"The file has {count(len(table), 'row')} and {count(len(table.columns), 'column')}.")
