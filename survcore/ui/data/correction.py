"""A corrected file on the Data page: taking it in, showing what it changed, and the way back."""

from contextlib import suppress

import streamlit as st

from survcore.analysis import Analysis, Upload, correction
from survcore.importer import Question
from survcore.importer.choices import LAYOUT_CHOICES
from survcore.runtime import InputError
from survcore.ui import jobs, state
from survcore.ui.data import draft
from survcore.ui.data.draft import Draft
from survcore.ui.server import recovery, warm_up
from survcore.ui.server.workspace import Work
from survcore.ui.text import aside, literal


def take_if_corrected(work: Work, upload: Upload) -> bool:
    """Put the upload in use, or ask what must be asked first, if it is of the same patients and has their columns."""
    analysis = work.analysis
    with suppress(InputError):
        upload = correction.with_joins(analysis, upload)
        try:
            successor = correction.corrected(analysis, upload)
        except Question:
            return correction.looks_corrected(analysis, upload) and _ask_first(analysis, upload)
        if not correction.same_people(analysis, successor):
            return False
        if not successor.cohort.n_events:
            return _ask_first(analysis, upload)
        _move_on(work, successor)
        return True
    return False


def _ask_first(analysis: Analysis, upload: Upload) -> bool:
    keywords = {key: value for key, value in analysis.cohort.choices.items() if key not in LAYOUT_CHOICES}
    draft.put(Draft(upload.data, upload.name, keywords, reading=analysis.cohort.reading))
    st.session_state["read_as_before"] = hash(upload.data)
    return True


def take_as_read(work: Work, fresh: Analysis) -> bool:
    """The same for an upload that has been through the Data page's questions, or has lost or renamed a column."""
    if not correction.same_people(work.analysis, fresh):
        return False
    _move_on(work, correction.corrected(work.analysis, Upload(fresh.cohort.name, fresh.data), fresh.cohort))
    work.read_afresh = st.session_state.pop("read_as_before", None) != hash(fresh.data)
    return True


def offer_to_carry_over(work: Work, other: Work) -> None:
    """For a file that has changed too much to be recognised."""

    def carry_over() -> None:
        upload = Upload(work.analysis.cohort.name, work.analysis.data)
        try:
            successor, afresh = (
                correction.corrected(other.analysis, correction.with_joins(other.analysis, upload)),
                False,
            )
        except InputError:
            successor, afresh = correction.corrected(other.analysis, upload, work.analysis.cohort), True
        state.show(other)
        state.workspace().remove(work)
        recovery.remove(work)
        _move_on(other, successor)
        other.read_afresh = afresh

    label = f"This is a corrected copy of {literal(other.analysis.cohort.name)}: carry my work over"
    st.button(label, key=f"carry-{other.number}", on_click=carry_over, type="tertiary", icon=":material/swap_horiz:")


def show_changes(work: Work, earlier: Analysis) -> None:
    warm_up.wait_for_libraries()
    from survcore.analysis.steps import screening
    from survcore.report.sections import reading
    from survcore.ui import render

    analysis = work.analysis
    with st.container(border=True):
        st.subheader("What the corrected file changed", anchor=False)
        kept = (
            "It could not be read as the old file was, so check the outcome, subgroup and predictors below. Your "
            "settings and decisions were kept."
            if work.read_afresh
            else "Your choices, settings and decisions were kept."
        )
        aside(f"{analysis.cohort.name} has taken the place of {earlier.cohort.name}. {kept}")
        with st.container(horizontal=True):
            st.button("Done", on_click=setattr, args=(work, "earlier", None), type="primary")
            st.button("Go back to the old file", on_click=_undo, args=(work,))
            st.button("Open it as a separate analysis", on_click=_separate, args=(work,))
        render.show(reading.what_changed(analysis, screening.changes(earlier, analysis).get()))
        with st.container(), suppress(InputError):  # with everyone excluded there are no results
            ratios = jobs.request(screening.ratios_before_and_after(earlier, analysis), "Comparing the results")
            render.show([reading.main_results(earlier, analysis, ratios)])


def _move_on(work: Work, successor: Analysis) -> None:
    work.earlier, work.read_afresh = work.analysis, False
    state.revise(successor)
    draft.discard()


def _undo(work: Work) -> None:
    """Decisions made since the correction go back too."""
    if (earlier := work.earlier) is not None:
        restored = correction.corrected(work.analysis, Upload(earlier.cohort.name, earlier.data), earlier.cohort)
        restored.source, restored.saved_name, restored.planted = earlier.source, earlier.saved_name, earlier.planted
        restored.newer_reading = earlier.newer_reading
        _move_on(work, restored)
        work.earlier = None


def _separate(work: Work) -> None:
    analysis = work.analysis
    _undo(work)
    state.use(Analysis(analysis.data, analysis.cohort, source="revised"))
