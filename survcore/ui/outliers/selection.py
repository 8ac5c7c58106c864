"""Who is selected. This is the only record of it: the list, the table, the chart and the ID box all draw from here.

None of them may keep a selection of its own, which the browser would send again with the next unrelated click.
"""

from collections.abc import Callable

import numpy as np
import streamlit as st

from survcore.analysis import Analysis
from survcore.report.sections.outliers import why_absent
from survcore.ui import state
from survcore.ui.text import alert
from survcore.ui.widgets import bound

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

        def turn_to(page: int) -> None:
            st.session_state[self._page_key] = page

        if self.wanted in self.ids:  # as after a corrected file brings the patient
            st.session_state.pop(self._unknown_key, None)
        pages = -(-len(self.order) // PAGE_SIZE)
        page = st.session_state.get(self._page_key, int(np.argmax(self.order == self.row)) // PAGE_SIZE + 1)
        left, right = st.columns(2)
        with left:
            bound(st.text_input, "Find a patient by ID", self.box_key, self.wanted, lambda _: on_typed())
        with right:
            key = state.widget_key("outlier-pager")
            bound(st.number_input, f"Page (of {pages:,})", key, page, turn_to, min_value=1, max_value=pages)
        if self.wanted != self.id:
            alert(f"{why_absent(analysis, self.wanted)} Patient {self.id} is still shown.", "warning")
        return self.order[(page - 1) * PAGE_SIZE :][:PAGE_SIZE]


def start_at_the_top() -> None:
    state.remember("outlier-patient", "")
    for name in "outlier-page", "outlier-unknown":
        st.session_state.pop(state.widget_key(name), None)
