"""Choosing the sheet and how the file's text is read, and showing what was read."""

from dataclasses import replace
from functools import partial
from itertools import cycle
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
from survcore.ui.data.prepare import section
from survcore.ui.server import patches
from survcore.ui.text import aside
from survcore.ui.widgets import folded

_ENCODINGS = ["utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "mac_roman", "mac_latin2", "gb18030", "cp932", "cp949"]
# Each keyword's label, and its values in words.
_SETTINGS = {
    "encoding": ("Text encoding", {name: name for name in _ENCODINGS}),
    "decimal": ("Decimal mark", {".": "point", ",": "comma"}),
    "separator": ("Separator", SEPARATORS),
    "date_order": ("Dates", DATE_ORDERS),
    "duplicates": ("Duplicate rows", {"drop": "drop", "keep": "keep"}),
}
_SHOWN_ROWS = 1000


def show_layout(draft: Draft) -> None:
    """The overrides of how the file's text is read."""

    def change(keyword: str, value: Any) -> None:
        draft.change(**{keyword: None if value == [] else value})

    def draw() -> None:
        places = cycle(st.columns(3))
        for key, (label, words) in _SETTINGS.items():
            with next(places):
                draft.select(
                    label, draft.keywords.get(key), partial(change, key), words, "Automatic",
                    partial(_in_words, words), accept_new_options=key == "encoding",
                )  # fmt: skip
        draft.widget(
            next(places).number_input, "Row of column names", draft.keywords.get("header_row"),
            partial(change, "header_row"), min_value=0, value=None, placeholder="Automatic",
            help="0 if the file has no such row.",
        )  # fmt: skip
        for key, label in ("missing", "Also means missing"), ("not_missing", "Does not mean missing"):
            codes = draft.keywords.get(key, [])
            draft.widget(
                next(places).multiselect, label, codes, partial(change, key), options=codes, accept_new_options=True,
                placeholder="Type a code",
            )  # fmt: skip
        st.button("Forget all my choices", on_click=draft.forget_choices, disabled=not draft.keywords)

    folded("File settings", draw)


def _in_words(words: dict[str, str], value: str) -> str:
    return words.get(value, value).capitalize()


def show_sheets(draft: Draft) -> None:
    if len(draft.sheets) > 1:
        sheet = draft.sheet.layout.sheet if draft.sheet else draft.keywords.get("sheet")
        draft.select("Sheet", sheet, draft.show_sheet, draft.sheets, nothing=None, width=300)


def show_joins(draft: Draft) -> None:
    section(draft, "Join a second sheet or file by patient ID", ["join"], lambda: _joins(draft))


def _joins(draft: Draft) -> None:
    joins = draft.keywords.get("join", [])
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
        names = list(sheet.columns)[:60]
        text.table(pd.DataFrame({name: sheet[name].cells[:8].to_pylist() for name in names}))
        aside(f"The file has {count(len(sheet), 'row')} and {count(len(sheet.columns), 'column')}.")

    folded("The first rows of the file", draw, unread, f"first-rows-{unread}")
