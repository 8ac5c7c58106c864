"""Review decisions, and what the exclusions do to the Cox model."""

import streamlit as st

from survcore.analysis import Analysis, Review, steps
from survcore.analysis.review import DECISIONS
from survcore.report.sections import review as section
from survcore.ui import jobs, render
from survcore.ui.state import widget_key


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
        render.show(section.decisions(analysis, with_patients=True))
    if analysis.excluded_ids:
        st.subheader("With and without the excluded", anchor=False)
        if comparison := jobs.request(steps.exclusion_comparison(analysis), "The comparison"):
            render.show(section.comparison(comparison))
