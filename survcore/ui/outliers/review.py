"""Who is selected, the decisions on them, and what the exclusions do to the Cox model.

`Selection` is the only record of who is selected. The list, the table, the chart and the ID box keep none of their own,
which the browser would send again with the next unrelated click.

A hurried user acts on a page that is behind the server. So a hidden field, which the browser sends back with every
action, holds the ID and note that the page was showing. Whatever differs from those was typed, and a note or decision
is for the patient whose ID is in the box.
"""

import json
from collections.abc import Callable
from functools import partial
from uuid import uuid4

import numpy as np
import streamlit as st

from survcore.analysis import Analysis, Review, steps
from survcore.analysis.review import DECISIONS, Decision
from survcore.report.sections import outliers
from survcore.ui import jobs, render, state
from survcore.ui.text import alert, aside, literal
from survcore.ui.widgets import bound

_NONE = Review("note")
_MEANINGS = {
    "keep": "The record is right.",
    "check": "Puts the patient on the query list.",
    "exclude": "Leaves the patient out of the other pages, which then say so.",
}
PAGE_SIZE = 20


class Selection:
    """At first the top of the ranking. It is kept by ID, so it follows its patient into a corrected file."""

    def __init__(self, ids: np.ndarray, order: np.ndarray) -> None:
        self.ids, self.order = ids, order
        remembered = np.flatnonzero(ids == state.recall("outlier-patient", ""))
        self.row = int(remembered[0] if len(remembered) else order[0])
        self.id = str(ids[self.row])
        state.remember("outlier-patient", self.id)
        self.box_key = state.widget_key("outlier-search")
        self._page_key = state.widget_key("outlier-page")
        self._unknown_key = state.widget_key("outlier-unknown")

    @property
    def wanted(self) -> str:
        """What the ID box should hold by now: the selected patient, or an ID that was typed and not found."""
        return st.session_state.get(self._unknown_key) or state.recall("outlier-patient", self.id)

    def choose(self, row: int) -> None:
        """For the next run, select this patient and turn the list to them."""
        state.remember("outlier-patient", str(self.ids[row]))
        st.session_state.pop(self._page_key, None)
        st.session_state.pop(self._unknown_key, None)

    def find(self, typed: str) -> None:
        if len(rows := np.flatnonzero(self.ids == typed)):
            self.choose(rows[0])
        else:
            st.session_state[self._unknown_key] = typed

    def show_controls(self, analysis: Analysis, on_typed: Callable[[], None]) -> np.ndarray:
        """The ID box and the page number. It returns the rows on that page."""
        if self.wanted in self.ids:  # as after a corrected file brings the patient
            st.session_state.pop(self._unknown_key, None)
        pages = -(-len(self.order) // PAGE_SIZE)
        page = st.session_state.get(self._page_key, self.order.tolist().index(self.row) // PAGE_SIZE + 1)
        left, right = st.columns(2)
        bound(left.text_input, "Find a patient by ID", self.box_key, self.wanted, lambda _: on_typed())
        turn_to = partial(st.session_state.__setitem__, self._page_key)
        key = state.widget_key("outlier-pager")
        bound(right.number_input, f"Page (of {pages:,})", key, page, turn_to, min_value=1, max_value=pages)
        if self.wanted != self.id:
            alert(f"{outliers.why_absent(analysis, self.wanted)} Patient {self.id} is still shown.", "warning")
        return self.order[(page - 1) * PAGE_SIZE :][:PAGE_SIZE]


def start_at_the_top() -> None:
    state.remember("outlier-patient", "")
    for name in "outlier-page", "outlier-unknown":
        st.session_state.pop(state.widget_key(name), None)


class ReviewForm:
    """The note and the decision buttons. Their keys name no patient, so what is being typed outlasts a redraw."""

    def __init__(self, analysis: Analysis, selection: Selection) -> None:
        self.analysis, self.selection, self.work = analysis, selection, state.work()
        self.note_key = state.widget_key("outlier-note")
        self.shown_key = state.widget_key("outlier-shown")
        self.held_key = state.widget_key("outlier-held")

    def show(self) -> None:
        patient, wanted = self.selection.id, self.selection.wanted
        review = self.analysis.reviews.get(patient, _NONE)
        with st.container(horizontal=True, gap="xsmall"):
            for decision in DECISIONS:
                st.button(
                    f"{decision.capitalize()} {literal(patient)}", state.widget_key(f"outlier-{decision}"),
                    _MEANINGS[decision], self._decide, (decision,), disabled=wanted != patient,
                    type="primary" if decision == review.decision else "secondary",
                )  # fmt: skip
            st.button(
                "Undo", state.widget_key("outlier-undo"), "Takes the decision back. The note stays.", self._decide,
                ("note",), type="tertiary", disabled=review.decision == "note" or wanted != patient,
            )  # fmt: skip
        st.session_state[self.note_key] = review.note
        st.text_input(
            "Note", key=self.note_key, on_change=self.take_typing, placeholder="What you checked, and what you found"
        )
        st.session_state[self.shown_key] = json.dumps([wanted, review.note, uuid4().hex])
        st.text_input("Shown", key=self.shown_key)
        with st.container():
            self._ask_whose_note()
            if changes := self.analysis.changed_since_review(patient):
                told = f"Look again: this record has changed since your decision. {outliers.in_words(changes)}."
                alert(told, "warning")
                key = state.widget_key(f"confirm-{patient}")
                st.button("The decision still stands", key, on_click=self._record, args=(patient, review.decision))
            elif review.time:
                aside(f"{review.words}. Recorded on {review.when}.")

    def take_typing(self) -> None:
        """Act on a newly typed ID or note."""
        shown = st.session_state.get(self.shown_key) or json.dumps([self.selection.id, "", ""])
        shown_id, shown_note, _ = json.loads(shown)
        typed_id = st.session_state[self.selection.box_key].strip()
        note = st.session_state.get(self.note_key, shown_note).strip()
        new_id = typed_id != shown_id and _is_new("outlier-last-id", (shown, typed_id))
        if new_id:
            self.selection.find(typed_id)
        if note == shown_note or not _is_new("outlier-last-note", (shown, note)):
            return
        if new_id or typed_id not in self.selection.ids:  # nothing tells which of the two was typed first
            candidates = [each for each in (shown_id, typed_id, self.selection.id) if each in self.selection.ids]
            st.session_state[self.held_key] = note, list(dict.fromkeys(candidates))
        else:
            self._write(typed_id, note, keep_earlier=typed_id != shown_id)

    def _decide(self, decision: Decision) -> None:
        self.take_typing()
        patient = st.session_state[self.selection.box_key].strip()
        if patient == self.selection.wanted and patient in self.selection.ids:
            self._record(patient, decision)
        else:
            st.toast("That was not recorded, because it was not clear which patient it was for. Please press again.")

    def _record(self, patient: str, decision: Decision) -> None:
        if (latest := self._latest(patient)) is None:
            return
        note = latest.reviews.get(patient, _NONE).note
        if decision == "note" and not note:
            latest.forget_review(patient)
        else:
            latest.review(patient, decision, note)
        if decision == "exclude":
            latest.change(apply_exclusions=True)

    def _write(self, patient: str, note: str, keep_earlier: bool) -> None:
        """A note that the user could not see is added to, not replaced."""
        if (latest := self._latest(patient)) is not None:
            earlier = latest.reviews.get(patient, _NONE).note if keep_earlier else ""
            latest.write_note(patient, note if earlier in note else f"{earlier} {note}".strip())

    def _ask_whose_note(self) -> None:
        note, candidates = st.session_state.get(self.held_key, ("", []))
        if not note:
            return

        def answer(patient: str | None) -> None:
            if st.session_state.pop(self.held_key, None) and patient is not None:
                self._write(patient, note, keep_earlier=True)

        alert(f'The ID changed as you wrote "{note}". Whose note is it?', "warning")
        with st.container(horizontal=True):
            for patient in [*candidates, None]:
                label = "Nobody's" if patient is None else f"Patient {literal(patient)}'s"
                st.button(label, state.widget_key(f"outlier-whose-{patient!r}"), on_click=answer, args=(patient,))

    def _latest(self, patient: str) -> Analysis | None:
        latest = self.work.analysis if self.work else self.analysis
        if latest is self.analysis or _same_record(self.analysis, latest, patient):
            return latest
        st.toast("That was not recorded, because another tab has changed the data. Look at the patient again.")
        return None


def _is_new(name: str, edit: tuple[str, str]) -> bool:
    """The browser repeats an edit in every message, until the page is redrawn."""
    known, st.session_state[name] = st.session_state.get(name), edit
    return known != edit


def _same_record(shown: Analysis, latest: Analysis, patient: str) -> bool:
    return patient in latest.records.ids and latest.records.values(patient) == shown.records.values(patient)


def show_decisions(analysis: Analysis) -> None:
    if analysis.reviews or analysis.unplaced:
        render.show(outliers.decisions(analysis, with_patients=True))
    if analysis.excluded_ids:
        st.subheader("With and without the excluded", anchor=False)
        if comparison := jobs.request(steps.exclusion_comparison(analysis), "The comparison"):
            render.show(outliers.comparison(comparison))
