"""Choosing the sheet and how the file's text is read, and showing what was read."""

from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from survcore.cohort import Cohort
from survcore.cohort.wording import count
from survcore.importer import Attempt
from survcore.importer.choices import DATE_ORDERS, SEPARATORS
from survcore.importer.formats.sources import open_source
from survcore.ui import text
from survcore.ui.data.draft import Draft
from survcore.ui.server import patches
from survcore.ui.text import aside
from survcore.ui.widgets import folded

_ENCODINGS = ["utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "mac_roman", "mac_latin2", "gb18030", "cp932", "cp949"]
_SHOWN_ROWS, _SHOWN_COLUMNS = 1000, 60


def show_layout(draft: Draft) -> None:
    folded("File settings", lambda: _settings(draft))


def _settings(draft: Draft) -> None:
    def choose(label: str, key: str, words: dict[str, str], **options: Any) -> None:
        draft.select(
            label, draft.keywords.get(key), lambda picked: draft.change(**{key: picked}), words, "Automatic",
            lambda item: words.get(item, item), **options,
        )  # fmt: skip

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
        sheet = draft.sheet.layout.sheet if draft.sheet else draft.keywords.get("sheet")
        draft.select("Sheet", sheet, draft.show_sheet, draft.sheets, nothing=None, width=300)


def show_joins(draft: Draft) -> None:
    joins = draft.keywords.get("join", [])
    in_use = st.session_state.setdefault(draft.key("joined"), bool(joins))
    folded("Join a second sheet or file by patient ID", lambda: _joins(draft, joins), in_use, draft.key("joining"))


def _joins(draft: Draft, joins: list[dict[str, str]]) -> None:
    for place, join in enumerate(joins):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(", ".join(join.values()))
            others = joins[:place] + joins[place + 1 :]
            st.button("Remove", key=draft.key(f"unjoin-{place}"), on_click=_set_joins, args=(draft, others, {}))
    shown = draft.sheet.layout.sheet if draft.sheet else None
    if sheets := [name for name in draft.sheets if shown and name != shown and {"sheet": name} not in joins]:
        # The main sheet is named too, so that it stays the main one.
        draft.select(
            "Add the columns of a sheet", None, lambda name: draft.change(sheet=shown, join=[*joins, {"sheet": name}]),
            sheets, nothing="Choose a sheet", width=300,
        )  # fmt: skip
    key = patches.uploader_key("join")
    label = "Add the columns of a file. One of the same name as a joined file takes its place."
    st.file_uploader(label, key=key, on_change=_join_upload, args=(draft, key))


def _join_upload(draft: Draft, key: str) -> None:
    if upload := patches.take_upload(key):
        joins = draft.keywords.get("join", [])
        is_new = all(join.get("file") != upload.name for join in joins)
        _set_joins(draft, joins + [{"file": upload.name}] * is_new, {upload.name: upload.data})


def _set_joins(draft: Draft, joins: list[dict[str, str]], added: dict[str, bytes]) -> None:
    """A file that is no longer joined is forgotten, so that it is not saved with the analysis."""
    file, names = open_source(draft.data, draft.name), [join.get("file") for join in joins]
    kept = {name: data for name, data in (file.joined | added).items() if name in names}
    draft.data, draft.sheet, draft.reading = replace(file, joined=kept).packed(), None, None
    draft.change(join=joins or None)


def show_record(cohort: Cohort) -> None:
    with st.expander("How the file was read"):
        for note in cohort.notes:
            aside(note.text)
    if n_rows := len(cohort.excluded):
        with st.expander(f"Rows left out ({n_rows:,})"):
            rows = cohort.excluded.set_axis(["Row", "ID", "Reason"], axis=1)
            # Rows outside a subgroup can be many, and must not hide the few with faults.
            shown = rows.groupby("Reason").head(_SHOWN_ROWS)
            text.table(shown)
            if len(shown) < n_rows:
                aside(f"The first {_SHOWN_ROWS:,} for each reason. The command survcore inspect --json lists all.")


def show_cells(attempt: Attempt) -> None:
    sheet, unread = attempt.sheet, attempt.cohort is None

    def draw() -> None:
        names = list(sheet.columns)[:_SHOWN_COLUMNS]
        text.table(pd.DataFrame({name: sheet[name].cells[:8].to_pylist() for name in names}))
        aside(f"The file has {count(len(sheet), 'row')} and {count(len(sheet.columns), 'column')}.")

    folded("The first rows of the file", draw, unread, f"first-rows-{unread}")
