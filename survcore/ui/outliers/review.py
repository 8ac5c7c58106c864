"""Review decisions, and what the exclusions do to the Cox model."""

import streamlit as st

from survcore.analysis import Analysis, Review, steps
from survcore.analysis.review import DECISIONS, Decision
from survcore.report.sections import review as section
from survcore.ui import jobs, render, state
from survcore.ui.text import alert, aside, literal

_NONE = Review("note")


def show_review(analysis: Analysis, patient: str) -> None:
    # Keys carry the ID, so that a note still being typed cannot land on the next patient.
    decision_key, note_key = state.widget_key(f"decision-{patient}"), state.widget_key(f"note-{patient}")
    review, work = analysis.reviews.get(patient, _NONE), state.work()
    st.session_state[decision_key] = review.decision if review.decision in DECISIONS else None
    st.session_state[note_key] = review.note

    def store(decision: Decision | None = None, note: str | None = None) -> None:
        """Each control changes only its own part, since another tab may have changed the other."""
        latest = work.analysis if work else analysis
        if latest is not analysis and not _same_record(analysis, latest, patient):
            st.toast("That was not recorded, because another tab has changed the data. Look at the patient again.")
            return
        before = latest.reviews.get(patient, _NONE)
        after = Review(decision or before.decision, before.note if note is None else note.strip())
        if after == _NONE:
            latest.forget_review(patient)
        else:
            latest.review(patient, after.decision, after.note)
        if decision == "exclude":
            latest.change(apply_exclusions=True)

    name = literal(patient)
    with st.container(horizontal=True):
        st.segmented_control(
            "Decision", DECISIONS, format_func=lambda decision: f"{decision.capitalize()} {name}", key=decision_key,
            on_change=lambda: store(decision=st.session_state[decision_key] or "note"), wrap=True,
            help="Check puts the patient on the query list. Exclude leaves them out of the other pages, which then "
            "say so. Press again to undo; the note stays.",
        )  # fmt: skip
        st.text_input(
            "Note", key=note_key, on_change=lambda: store(note=st.session_state[note_key]),
            placeholder="What you checked, and what you found",
        )  # fmt: skip
    with st.container():
        if changes := analysis.changed_since_review(patient):
            alert(f"Look again: this record has changed since your decision. {section.in_words(changes)}.", "warning")
            st.button("The decision still stands", on_click=store, key=state.widget_key(f"confirm-{patient}"))
        elif review.time:
            aside(f"Recorded on {review.when}.")


def _same_record(shown: Analysis, latest: Analysis, patient: str) -> bool:
    return patient in latest.records.ids and latest.records.values(patient) == shown.records.values(patient)


def show_decisions(analysis: Analysis) -> None:
    if analysis.reviews or analysis.unplaced:
        render.show(section.decisions(analysis, with_patients=True))
    if analysis.excluded_ids:
        st.subheader("With and without the excluded", anchor=False)
        if comparison := jobs.request(steps.exclusion_comparison(analysis), "The comparison"):
            render.show(section.comparison(comparison))
