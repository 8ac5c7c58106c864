"""Asking about a predictor at the moment that a result comes to rest on it."""

from collections.abc import Iterable

import streamlit as st

from survcore.analysis import Analysis
from survcore.importer import load
from survcore.ui import state
from survcore.ui.data import draft as data_draft
from survcore.ui.text import literal

_MOST_ASKED = 3


def ask_if_known(analysis: Analysis, predictors: Iterable[str]) -> None:
    """Call it above a finding, with the predictors that head it or make its groups. Each is asked about once."""
    cohort, reading = analysis.cohort, analysis.cohort.reading
    if reading is None or analysis.sample or analysis.planted:
        return

    def confirm(name: str) -> None:
        cohort.confirm(name)
        data_draft.discard()

    def leave_out(name: str) -> None:
        exclude = [*reading.asked.get("exclude", []), name]
        state.revise(analysis.reread(load(analysis.data, name=cohort.name, reading=reading, exclude=exclude)))

    when = "by the landmark" if cohort.landmark else "at time zero"
    for name in list(dict.fromkeys(cohort.unconfirmed(predictors)))[:_MOST_ASKED]:
        key = state.widget_key(f"known-{name}")
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.markdown(f"**Was {literal(name)} known {when}?** If it was recorded later, what follows is wrong.")
            st.button("Yes", key=f"{key}-yes", on_click=confirm, args=(name,))
            st.button("No: leave it out", key=f"{key}-no", on_click=leave_out, args=(name,))
