"""The file on the Data page. It replaces the analysis in use only once it gives a cohort."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import pandas as pd
import streamlit as st

from survcore.analysis import Analysis
from survcore.importer import Choices, Reading, interpret, read_table
from survcore.importer.choices import TABLE_CHOICES
from survcore.runtime import InputError
from survcore.ui import state, widgets

# When a choice changes, those that were made for its old value are forgotten.
_FOR_EVENT = ("event_values", "competing_values", "blank_status", "event_name", "include")
_FOR_TIME = ("unit", "date_order", "include")
_DEPENDENTS = {"event": _FOR_EVENT, "time": _FOR_TIME, "start": _FOR_TIME, "id": ("conflicts",)}
_RENAMES_COLUMNS = ("sheet", "header_row", "separator", "encoding")


@dataclass(eq=False)
class Draft:
    data: bytes
    name: str
    keywords: dict[str, Any]
    analysis: Analysis | None = None  # the last one that came from this file
    planted: tuple[str, ...] = ()
    wanted: bool = True  # the user has asked for a change that is not in use yet
    stale: bool = True
    reading: Reading | None = None
    problem: InputError | None = None
    sheets: list[str] = field(default_factory=list)
    number: int = field(default_factory=count().__next__)  # keeps two files' widgets apart
    edition: int = 0  # the table of predictors starts afresh when this changes
    overview: pd.DataFrame | None = None  # that table, which takes a moment to make for a wide file
    roles_so_far: dict[str, str] = field(default_factory=dict)  # of the statuses, until all have one

    def change(self, **keywords: Any) -> None:
        """None hands a choice back to the importer."""
        changed = [key for key, value in keywords.items() if value != self.keywords.get(key)]
        kept = {
            key: value
            for key, value in self.keywords.items()
            if not any(key in _DEPENDENTS.get(c, ()) for c in changed)
        }
        if set(changed) & set(_RENAMES_COLUMNS):
            kept = {key: value for key, value in kept.items() if key in TABLE_CHOICES}
        if "sheet" in changed:
            kept.pop("header_row", None)
        self.keywords = {key: value for key, value in (kept | keywords).items() if value is not None}
        if changed:
            self.stale = self.wanted = True
            self.edition, self.overview, self.roles_so_far = self.edition + 1, None, {}

    def forget_choices(self) -> None:
        self.change(**dict.fromkeys(self.keywords))

    def read(self) -> None:
        """The bytes are parsed again only if a choice about their layout has changed."""
        earlier, self.reading, self.stale = self.reading, None, False
        try:
            choices = Choices.of(self.keywords)
            same = earlier and all(getattr(earlier.choices, key) == getattr(choices, key) for key in TABLE_CHOICES)
            table = earlier.table if earlier and same else read_table(self.data, self.name, choices)
        except InputError as problem:
            self.problem = problem.with_traceback(None)
        else:
            self.reading, self.sheets = interpret(table, choices, earlier), table.sheets
            self.problem = self.reading.problem

    def successor(self) -> Analysis | None:
        """The analysis that the user's change leads to."""
        if not (self.wanted and self.reading and self.reading.cohort):
            return None
        if self.analysis is not None and self.analysis is state.current():
            return self.analysis.reread(self.reading.cohort)
        return Analysis(self.data, self.reading.cohort, planted=self.planted)

    def key(self, name: str) -> str:
        return f"data-{self.number}-{name}"

    def widget(
        self, widget: Callable[..., Any], label: str, value: Any, on_change: Callable[..., None], /, **options: Any
    ) -> None:
        """`widgets.bound`, under a key of this file's."""
        widgets.bound(widget, label, self.key(options.pop("key", label)), value, on_change, **options)


def current() -> Draft | None:
    """Other pages may have put another analysis in use, and then the page follows it."""
    draft, analysis = st.session_state.get("draft"), state.current()
    if analysis is not None and st.session_state.get("draft_beside") != state.widget_key("draft"):
        draft = Draft(analysis.data, analysis.cohort.name, dict(analysis.cohort.choices), analysis, wanted=False)
        put(draft)
    return draft


def put(draft: Draft) -> None:
    st.session_state["draft"], st.session_state["draft_beside"] = draft, state.widget_key("draft")


def discard() -> None:
    """Back to the analysis in use."""
    for key in ("draft", "draft_beside", "opened"):
        st.session_state.pop(key, None)
