"""Values that look wrong, told on the Data page before any model uses them, and the ranges that the user allows."""

import streamlit as st

from survcore.analysis import Analysis
from survcore.analysis.steps.screening import value_check
from survcore.outliers.values.doubt import in_words, limits
from survcore.ui.state import widget_key
from survcore.ui.text import alert, aside, table
from survcore.ui.widgets import bound, folded, listed

SHOWN = 5  # the others are in an expander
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
            them = "it" if len(wrong) == 1 else "them"
            alert(
                f"{check.finding} Curves and models use {them} as typed. Correct the file, or exclude the "
                "patient on the Outliers page. If a value is right, widen its column's allowed range.",
                "warning",
            )
            table(wrong[:SHOWN])
        if len(wrong) > SHOWN:
            with st.expander(f"{min(len(wrong), MOST_LISTED) - SHOWN:,} more"):
                table(wrong[SHOWN:MOST_LISTED])
    folded("Allowed ranges", lambda: show_ranges(analysis), key=widget_key("ranges"))


def show_ranges(analysis: Analysis) -> None:
    X, ranges, check = analysis.cohort.X, analysis.settings.allowed_ranges, value_check(analysis).get()
    numeric = dict.fromkeys(name for name, dtype in X.dtypes.items() if dtype.kind in "iuf")
    names = numeric | dict.fromkeys(ranges)
    if not names:
        aside("No predictor is a number.")
        return
    aside("A value outside its column's range looks wrong, and one inside does not. No value is changed.")
    first = [name for name in check.wrong["column"].unique() if name in names][:1]
    left, *boxes = st.columns([2, 1, 1])
    key = widget_key("range-column")
    st.session_state.setdefault(key, next(iter([*first, *names])))
    name = left.selectbox("Column", key=key, **listed(names, [*first, *ranges]))
    if name in names:
        for side, (box, label) in enumerate(zip(boxes, ("Lowest allowed", "Highest allowed"), strict=True)):
            with box:
                _limit(analysis, name, side, label)
    if ranges:
        aside("; ".join(f"{column}: {in_words(*limits(column, ends))}" for column, ends in ranges.items()) + ".")
    for note in check.notes:
        alert(note)


def _limit(analysis: Analysis, name: str, side: int, label: str) -> None:
    def store(value: float | None) -> None:
        ranges = dict(analysis.settings.allowed_ranges)
        low, high = ranges.pop(name, (None, None))
        low, high = (low, value) if side else (value, high)
        if low is not None and high is not None and low > high:
            st.toast("That was not taken: the lowest allowed value must not be above the highest.")
            return
        ranges |= {} if low is None and high is None else {name: (low, high)}
        analysis.change(allowed_ranges=ranges)

    # The key carries the column, so that a number still being typed cannot land on the next one.
    key, value = widget_key(f"range-{side}-{name}"), analysis.settings.allowed_ranges.get(name, (None, None))[side]
    bound(st.number_input, label, key, value, store, value=None, step=1.0, format="%g", placeholder="Automatic")
