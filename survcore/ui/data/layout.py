"""Choosing the sheet, and how the file's text is read."""

from typing import Any

import streamlit as st

from survcore.importer.choices import DATE_ORDERS, SEPARATORS
from survcore.ui.data.draft import Draft
from survcore.ui.widgets import folded

_ENCODINGS = ["utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "mac_roman", "mac_latin2", "gb18030", "cp932", "cp949"]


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
