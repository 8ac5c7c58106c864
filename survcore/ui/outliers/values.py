"""Values that look wrong, told on the Data page before any model uses them, and the ranges that the user allows."""

from functools import partial

import streamlit as st

from survcore.analysis import Analysis
from survcore.analysis.steps.screening import value_check
from survcore.outliers.values.doubt import in_words, limits
from survcore.runtime import InputError
from survcore.ui.state import widget_key
from survcore.ui.text import alert, aside, table
from survcore.ui.widgets import bound, folded, listed

IN_VIEW = 5  # more have to be scrolled to
MOST_LISTED = 5000


def warn_of_values(analysis: Analysis) -> None:
    """One line for the top of the page, which `show_doubtful_values` explains further down."""
    check = value_check(analysis).get()
    if len(check.wrong):
        alert(f"{check.finding} {check.wrong['reason'].iloc[0]} The list is below the predictors.", "warning")


def show_doubtful_values(analysis: Analysis) -> None:
    check = value_check(analysis).get()
    wrong = check.in_words(analysis.cohort)
    with st.container():
        if len(wrong):
            alert(
                f"{check.finding} Curves and models use values as typed. Correct the file, or exclude the "
                "patient on the Outliers page. If a value is right, widen its column's allowed range.",
                "warning",
            )
            with st.container(height=300 if len(wrong) > IN_VIEW else "content", border=False):
                table(wrong[:MOST_LISTED])
    folded("Allowed ranges", lambda: show_ranges(analysis), key=widget_key("ranges"))


def show_ranges(analysis: Analysis) -> None:
    """The lowest and highest allowed value of a column, at first of one with a value that looks wrong."""
    ranges, check = analysis.settings.allowed_ranges, value_check(analysis).get()
    names = dict.fromkeys([*analysis.cohort.X.select_dtypes("number"), *ranges])
    if not names:
        aside("No predictor is a number.")
        return
    aside("A value outside its column's range looks wrong, and one inside does not. No value is changed.")
    left, *boxes = st.columns([2, 1, 1])
    key = widget_key("range-column")
    first = st.session_state.setdefault(key, next(name for name in [*check.wrong["column"], *names] if name in names))
    name = left.selectbox("Column", key=key, **listed(names, [first, *ranges] if first in names else ranges))
    ends = ranges.get(name, (None, None))

    def store(side: int, value: float | None) -> None:
        now = dict(analysis.settings.allowed_ranges)
        low, high = now.pop(name, (None, None))
        moved = (low, value) if side else (value, high)
        try:
            analysis.change(allowed_ranges=now if moved == (None, None) else now | {name: moved})
        except InputError:
            st.toast("That was not taken: the lowest allowed value must not be above the highest.")

    for side, label in enumerate(("Lowest allowed", "Highest allowed") if name in names else ()):
        # The key carries the column, so that a number still being typed cannot land on the next one.
        bound(
            boxes[side].number_input, label, widget_key(f"range-{side}-{name}"), ends[side], partial(store, side),
            value=None, step=1.0, format="%g", placeholder="Automatic",
        )  # fmt: skip
    if ranges:
        aside("; ".join(f"{column}: {in_words(*limits(column, ends))}" for column, ends in ranges.items()) + ".")
    for note in check.notes:
        alert(note)
