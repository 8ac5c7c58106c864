"""The file on the Data page. It replaces the analysis in use only once it gives a cohort that is confirmed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import pandas as pd
import streamlit as st

from survcore.analysis import Analysis, Upload
from survcore.analysis.correction import corrected
from survcore.cohort import Cohort
from survcore.importer import SAMPLES, Attempt, Choices, Question, Reading, interpret, read_sheet
from survcore.importer.cells.sheet import Sheet
from survcore.importer.checks import as_list
from survcore.importer.choices import CELL_CHOICES, KEYWORDS
from survcore.importer.outcome.clocks import stated_unit
from survcore.importer.outcome.roles import is_date
from survcore.runtime import InputError
from survcore.ui import state, widgets

# The questions whose likeliest answer has evidence behind it, and so is chosen in advance on the confirmation screen.
_SUGGESTED = ("time", "event", "event_values", "blank_status", "entry", "competing_event", "weights")
_MOST_SUGGESTED = 8
_OUTCOME = ("time", "start", "event", "event_values")


@dataclass(eq=False)
class Draft:
    """A file, the user's keywords for it, and how far those read it."""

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
    previous: dict[str, Any] | None = None  # the keywords before the last change
    set_aside: dict[tuple[str, str], Any] = field(default_factory=dict)  # what was chosen for other sheets and events
    confirmed: bool = False  # by the user, on the confirmation screen
    suggested: list[tuple[Question, str]] = field(default_factory=list)  # until then, the open questions and answers
    picked: dict[str, str] = field(default_factory=dict)  # by a question's text, the answer that the user prefers

    def __post_init__(self) -> None:
        """Only a new upload needs confirming: not a sample, a saved analysis or a corrected file."""
        is_sample = any(
            each.path.name == self.name and each.path.read_bytes() == self.data for each in SAMPLES.values()
        )
        self.confirmed |= is_sample or self.analysis is not None or self.reading is not None

    @property
    def cohort(self) -> Cohort | None:
        return self.attempt.cohort if self.attempt else None

    def change(self, **keywords: Any) -> None:
        """None hands a choice back to the importer. Choices made for another event or time wait for its return."""
        kept = dict(self.keywords)
        if keywords.keys() & {"event_values", "or_event"}:  # a name that was typed does not fit another event
            kept.pop("event_name", None)
        for key in keywords.keys() & ("id", "time", "event"):
            before = str(self.keywords.get(key, self.cohort.choices.get(key) if self.cohort else None))
            if str(keywords[key]) != before:
                dependents = [name for name in kept if KEYWORDS[name].get("of") == key]
                self.set_aside[key, before] = {name: kept.pop(name) for name in dependents}
                kept |= self.set_aside.get((key, str(keywords[key])), {})
        time = self.sheet and self.sheet.find(as_list(keywords.get("time") or "")[0])
        if time and not (is_date(time) or stated_unit(time)):  # the file's other times are in the unit that was named
            kept = {"unit": self.keywords.get("unit")} | kept
        self._take({key: value for key, value in (kept | keywords).items() if value is not None})

    def answer(self, keywords: dict[str, Any]) -> None:
        """As `change`, but rows that are picked add to the subgroup."""
        self.change(**keywords | {"where": self.keywords.get("where", {}) | keywords.get("where", {}) or None})

    def pick(self, question: Question, words: str) -> None:
        self.picked[question.text], self.stale = words, True

    def confirm(self) -> None:
        """Whatever the screen showed becomes the user's own word."""
        if self.cohort and self.reading:
            shown = {key: self.cohort.choices.get(key) for key in _OUTCOME}
            shown["known"] = self.cohort.to_confirm
            shown["exclude"] = [*self.keywords.get("exclude", []), *self.cohort.doubtful]
            self.confirmed, self.stale = True, True
            self._take(self.reading.asked | {key: value for key, value in shown.items() if value})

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
        if any(keywords.get(key) != self.keywords.get(key) for key in CELL_CHOICES):
            self.sheet = None
        if keywords != self.keywords or self.sheet is None:
            self.previous, self.keywords = self.keywords, keywords
            self.stale = self.wanted = True
            self.edition += 1
            self.overview = None

    def read(self) -> None:
        """The bytes are parsed again only if a choice about their cells has changed."""
        self.attempt, self.stale, self.suggested = None, False, []
        try:
            self.sheet = self.sheet or read_sheet(self.data, self.name, Choices.of(self.keywords), self.reading)
            self.sheets, choices = self.sheet.sheets, Choices.of(self.keywords).fitted(self.sheet.columns)
            self.attempt = interpret(self.sheet, choices, self.reading)
            while not self.confirmed and len(self.suggested) < _MOST_SUGGESTED:
                question = self.attempt.problem
                if not (isinstance(question, Question) and question.answers and question.topic in _SUGGESTED):
                    break
                preferred = self.picked.get(question.text, "")
                words = preferred if preferred in question.answers else next(iter(question.answers))
                self.suggested.append((question, words))
                choices = choices.plus(question.answers[words])
                self.attempt = interpret(self.sheet, choices, self.reading)
            self.problem = self.attempt.problem
            if cohort := self.attempt.cohort:
                self.reading = cohort.reading
        except InputError as problem:
            self.problem = problem.with_traceback(None)

    def successor(self) -> Analysis | None:
        """The analysis that the user's change leads to."""
        if not (self.wanted and self.cohort and self.confirmed):
            return None
        if self.analysis is not None and self.analysis is state.current():
            if self.data != self.analysis.data:  # a file has been joined, or taken away
                return corrected(self.analysis, Upload(self.name, self.data), self.cohort)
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
    if "draft" not in st.session_state and (upload := state.workspace().extras.get("draft")):
        resumed = replace(upload, picked=dict(upload.picked), stale=True)  # after a reload; another tab may have it too
        resumed.confirmed = upload.confirmed
        put(resumed)
    draft, analysis = st.session_state.get("draft"), state.current()
    if analysis is not None and st.session_state.get("draft_beside") != state.widget_key("draft"):
        reading = analysis.cohort.reading
        keywords = dict(reading.asked) if reading else {}
        draft = Draft(analysis.data, analysis.cohort.name, keywords, analysis, wanted=False, reading=reading)
        put(draft)
    return draft


def put(draft: Draft) -> None:
    """An upload that is not in use yet also goes in the workspace, which outlives a reload."""
    discard()
    st.session_state["draft"], st.session_state["draft_beside"] = draft, state.widget_key("draft")
    if draft.analysis is None:
        state.workspace().extras["draft"] = draft


def discard() -> None:
    """Back to the analysis in use."""
    draft, extras = st.session_state.pop("draft", None), state.workspace().extras
    st.session_state.pop("draft_beside", None)
    if draft and (waiting := extras.get("draft")) and waiting.number == draft.number:
        extras.pop("draft", None)
