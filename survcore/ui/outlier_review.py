"""Review decisions, and what the exclusions do to the Cox model."""

import numpy as np
import pandas as pd
import streamlit as st

from survcore.analysis import Analysis, Review
from survcore.analysis.settings import DECISIONS
from survcore.evaluation.hazard_ratios import compare_exclusions
from survcore.ui import jobs
from survcore.ui.state import widget_key
from survcore.ui.text import alert, aside, finding
from survcore.ui.widgets import table


def show_review(analysis: Analysis, patient: str) -> None:
    # Keys carry the ID, so that a note still being typed cannot land on the next patient.
    decision_key, note_key = widget_key(f"decision-{patient}"), widget_key(f"note-{patient}")
    review = analysis.reviews.get(patient)
    st.session_state[decision_key], st.session_state[note_key] = review or (None, "")

    def store() -> None:
        decision, note = st.session_state[decision_key], st.session_state[note_key].strip()
        if decision or note:
            analysis.reviews[patient] = Review(decision or "check", note)
        else:
            analysis.reviews.pop(patient, None)

    with st.container(horizontal=True):
        st.segmented_control(
            "Decision", DECISIONS, format_func=str.capitalize, key=decision_key, on_change=store,
            help="Exclude leaves the patient out of the other pages, which then say so. Press again to undo.",
        )  # fmt: skip
        st.text_input("Note", key=note_key, on_change=store, placeholder="What you checked, and what you found")


def show_decisions(analysis: Analysis) -> None:
    if analysis.reviews:
        st.subheader("Decisions so far", anchor=False)
        rows = [(patient, decision.capitalize(), note) for patient, (decision, note) in analysis.reviews.items()]
        table(pd.DataFrame(rows, columns=["Patient", "Decision", "Note"]))


def show_comparison(analysis: Analysis) -> None:
    cohort, excluded = analysis.cohort, analysis.excluded_ids
    if not excluded:
        return
    st.subheader("With and without the excluded", anchor=False)
    result = analysis.results.of(
        "exclusions",
        excluded,
        lambda progress: compare_exclusions(cohort.X, cohort.y, np.isin(cohort.ids, list(excluded)), progress),
    )
    if (comparison := jobs.request(result, "The comparison")) is None:
        return
    finding(comparison.finding)
    alert(
        "C rises by construction when the patients who fit worst are left out. That is no "
        "evidence of a better model. Exclude only records that you know to be wrong, and report both results.",
        "warning",
    )
    names = ["Predictor", "Comparison", "Everyone", "After exclusions"]
    table(comparison.table.set_axis(names, axis=1))
    aside("Hazard ratios, with 95% limits.")
    for note in dict.fromkeys(comparison.before.notes + comparison.after.notes):
        aside(note)
