"""The file on the Data page. It replaces the analysis in use only once it gives a cohort."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import pandas as pd
import streamlit as st

from survcore.analysis import Analysis
from survcore.cohort import Cohort
from survcore.importer import Attempt, Choices, Reading, interpret, read_sheet
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import LAYOUT_CHOICES
from survcore.runtime import InputError
from survcore.ui import state, widgets
from survcore.ui.data.picks import Picks

_FOR_EVENT = ("event_values", "competing_values", "censored_values", "blank_status", "unclear_event", "event_name")
_DEPENDENTS = {"event": (*_FOR_EVENT, "or_event", "late_events"), "time": ("unit", "entry"), "id": ("conflicts",)}
_FOR_CELLS = (*LAYOUT_CHOICES, "missing", "not_missing", "join")


@dataclass(eq=False)
class Draft:
    data: bytes
    name: str
    keywords: dict[str, Any]
    analysis: Analysis | None = None  # the last one that came from this file
    planted: tuple[str, ...] = ()
    wanted: bool = True  # the user has asked for a change that is not in use yet
    stale: bool = True
    reading: Reading | None = None  # the last that gave a cohort; a change alters only what it must
    attempt: Attempt | None = None
    problem: InputError | None = None
    sheet: Sheet | None = None
    sheets: list[str] = field(default_factory=list)
    number: int = field(default_factory=count().__next__)  # keeps two files' widgets apart
    edition: int = 0  # the table of predictors starts afresh when this changes
    overview: pd.DataFrame | None = None  # that table, which takes a moment to make for a wide file
    roles_so_far: dict[str, str] = field(default_factory=dict)  # of the statuses, until all have one
    picks_so_far: Picks | None = None  # of the outcome's columns, likewise
    previous: dict[str, Any] | None = None  # the keywords before the last change
    set_aside: dict[tuple[str, str], Any] = field(default_factory=dict)  # what was chosen for other sheets and events

    @property
    def cohort(self) -> Cohort | None:
        return self.attempt.cohort if self.attempt else None

    def change(self, **keywords: Any) -> None:
        """None hands a choice back to the importer. Choices made for another event or time wait for its return."""
        kept = dict(self.keywords)
        for key in keywords.keys() & _DEPENDENTS.keys():
            before = self._in_use(key)
            if str(keywords[key]) != before:
                self.set_aside[key, before] = {name: kept.pop(name) for name in _DEPENDENTS[key] if name in kept}
                kept |= self.set_aside.get((key, str(keywords[key])), {})
        self._take({key: value for key, value in (kept | keywords).items() if value is not None})

    def _in_use(self, key: str) -> str:
        return str(self.keywords.get(key, self.cohort.choices.get(key) if self.cohort else None))

    def show_sheet(self, name: str) -> None:
        shown = self.keywords.get("sheet") or (self.sheet.layout.sheet if self.sheet else None)
        self.set_aside["sheet", str(shown)] = self.keywords, self.reading
        keywords, self.reading = self.set_aside.get(("sheet", name), ({}, None))
        self._take(keywords | {"sheet": name})

    def forget_choices(self) -> None:
        self.reading, self.sheet, self.set_aside = None, None, {}
        self._take({})

    def undo(self) -> None:
        self._take(self.previous or {})

    def _take(self, keywords: dict[str, Any]) -> None:
        if any(keywords.get(key) != self.keywords.get(key) for key in _FOR_CELLS):
            self.sheet = None
        if keywords != self.keywords or self.sheet is None:
            self.previous, self.keywords = self.keywords, keywords
            self.stale = self.wanted = True
            self.edition, self.overview, self.roles_so_far = self.edition + 1, None, {}

    def read(self) -> None:
        """The bytes are parsed again only if a choice about their cells has changed."""
        self.attempt, self.stale = None, False
        try:
            self.sheet = self.sheet or read_sheet(self.data, self.name, Choices.of(self.keywords), self.reading)
            choices = Choices.of(self.keywords).fitted(self.sheet.columns)
        except InputError as problem:
            self.problem = problem.with_traceback(None)
        else:
            self.attempt, self.sheets = interpret(self.sheet, choices, self.reading), self.sheet.sheets
            self.problem, self.reading = self.attempt.problem, self.cohort.reading if self.cohort else self.reading

    def successor(self) -> Analysis | None:
        """The analysis that the user's change leads to."""
        if not (self.wanted and self.cohort):
            return None
        if self.analysis is not None and self.analysis is state.current():
            return self.analysis.reread(self.cohort)
        return Analysis(self.data, self.cohort, planted=self.planted)

    def key(self, name: str) -> str:
        return f"data-{self.number}-{name}"

    def widget(
        self, widget: Callable[..., Any], label: str, value: Any, on_change: Callable[..., None], /, **options: Any
    ) -> None:
        """`widgets.bound`, under a key of this file's."""
        widgets.bound(widget, label, self.key(options.pop("key", label)), value, on_change, **options)

    def select(
        self, label: str, value: str | None, on_change: Callable[[Any], None], options: Iterable[str],
        nothing: str | None = "None", words: Callable[[str], str] = str, **more: Any,
    ) -> None:  # fmt: skip
        """A select box in which "nothing" is an option of its own. One that can be cleared is cleared by Escape."""
        listed = widgets.listed(list(dict.fromkeys([*options, *filter(None, [value])])), [value])
        listed["options"] = [""] * (nothing is not None or not value) + listed["options"]
        self.widget(
            st.selectbox, label, value or "", lambda picked: on_change(picked or None),
            format_func=lambda option: words(option) if option else nothing or "Choose", **listed | more,
        )  # fmt: skip


def current() -> Draft | None:
    """Other pages may have put another analysis in use, and then the page follows it."""
    draft, analysis = st.session_state.get("draft"), state.current()
    if analysis is not None and st.session_state.get("draft_beside") != state.widget_key("draft"):
        reading = analysis.cohort.reading
        keywords = dict(reading.asked) if reading else {}
        draft = Draft(analysis.data, analysis.cohort.name, keywords, analysis, wanted=False, reading=reading)
        put(draft)
    return draft


def put(draft: Draft) -> None:
    st.session_state["draft"], st.session_state["draft_beside"] = draft, state.widget_key("draft")


def discard() -> None:
    """Back to the analysis in use."""
    for key in ("draft", "draft_beside"):
        st.session_state.pop(key, None)
