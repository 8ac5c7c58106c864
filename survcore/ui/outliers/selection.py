"""Who is selected. This is the only record of it: the list, the table, the chart and the ID box all draw from here.

None of them may keep a selection of its own, which the browser would send again with the next unrelated click.
"""

import numpy as np
import streamlit as st

from survcore.ui.state import widget_key
from survcore.ui.text import alert
from survcore.ui.widgets import bound

PAGE_SIZE = 20


def selected_row(order: np.ndarray) -> int:
    """At first the top of the ranking, who then stays selected if the ranking changes."""
    return st.session_state.setdefault(widget_key("outlier-row"), int(order[0]))


def select(order: np.ndarray, row: int) -> None:
    """Select this patient, and turn the list to their page."""
    st.session_state[widget_key("outlier-row")] = int(row)
    turn_to(int(np.flatnonzero(order == row)[0]) // PAGE_SIZE + 1)


def page() -> int:
    return st.session_state.get(widget_key("outlier-page"), 1)


def turn_to(number: int) -> None:
    st.session_state[widget_key("outlier-page")] = number


def show_search(ids: np.ndarray, order: np.ndarray) -> None:
    """A box that always holds the selected patient's ID."""
    unknown, current = widget_key("outlier-unknown"), ids[selected_row(order)]

    def find(typed: str) -> None:
        if len(rows := np.flatnonzero((ids == typed) | (ids == typed.strip()))):
            select(order, rows[0])
        else:
            st.session_state[unknown] = typed.strip()

    bound(st.text_input, "Find a patient by ID", widget_key("outlier-search"), str(current), find)
    if typed := st.session_state.pop(unknown, ""):
        alert(f"No patient has that ID ({typed}). Patient {current} is still selected.", "warning")
