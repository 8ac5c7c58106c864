"""A corrected file on the Data page: taking it in, showing what it changed, and the way back."""

from contextlib import suppress
from functools import partial

import streamlit as st

from survcore.analysis import Analysis, Upload, correction
from survcore.analysis.endpoints import reading_of, without
from survcore.cohort import Cohort
from survcore.importer import Question, load
from survcore.importer.choices import LAYOUT_CHOICES
from survcore.importer.formats.sources import with_joined_files
from survcore.runtime import InputError
from survcore.ui import jobs, state
from survcore.ui.data import draft
from survcore.ui.data.draft import Draft
from survcore.ui.server import warm_up
from survcore.ui.server.workspace import Work
from survcore.ui.text import aside, literal


def take_if_corrected(work: Work, upload: Upload) -> bool:
    """Put the upload in use, or ask what must be asked first, if it is of the same patients and has their columns."""
    analysis, reading, answer = work.analysis, reading_of(work.analysis.cohort), {}
    try:
        upload = Upload(upload.name, with_joined_files(upload.data, analysis.data))
        read = partial(load, upload.data, name=upload.name, reading=reading)
        try:
            cohort = read()
        except Question as question:  # any answer will do to recognise the patients
            answer = next(iter(question.answers.values()), {})
            cohort = read(**answer)
        successor = correction.corrected(analysis, upload, cohort)
    except InputError:
        return False
    if not correction.same_people(analysis, successor):
        return False
    if answer or not cohort.n_events:
        draft.put(Draft(upload.data, upload.name, without(reading.choices, LAYOUT_CHOICES), reading=reading))
    else:
        _move_on(work, successor)
    return True


def take_as_read(work: Work, fresh: Analysis) -> bool:
    """The same for an upload that has been through the Data page's questions, or has lost or renamed a column."""
    is_same = correction.same_people(work.analysis, fresh)
    if is_same:
        _move_on(work, _carried(work.analysis, fresh, fresh.cohort))
    return is_same


def _carried(analysis: Analysis, to: Analysis, cohort: Cohort | None) -> Analysis:
    return correction.corrected(analysis, Upload(to.cohort.name, to.data), cohort)


def offer_to_carry_over(work: Work, other: Work) -> None:
    """For a file that has changed too much to be recognised."""

    def carry_over() -> None:
        try:
            successor = _carried(other.analysis, work.analysis, None)
        except InputError:
            successor = _carried(other.analysis, work.analysis, work.analysis.cohort)
        state.close()
        state.show(other)
        _move_on(other, successor)

    label = f"This is a corrected copy of {literal(other.analysis.cohort.name)}: carry my work over"
    st.button(label, key=f"carry-{other.number}", on_click=carry_over, type="tertiary", icon=":material/swap_horiz:")


def show_changes(work: Work, earlier: Analysis) -> None:
    warm_up.wait_for_libraries()
    from survcore.analysis.steps import screening
    from survcore.report.sections import reading
    from survcore.ui import render

    analysis = work.analysis
    if analysis.endpoint in earlier.endpoints:
        earlier.use_endpoint(analysis.endpoint)
    with st.container(border=True):
        st.subheader("What the corrected file changed", anchor=False)
        kept = "Your choices, settings and decisions were kept."
        if not without(earlier.cohort.choices, LAYOUT_CHOICES).items() <= analysis.cohort.choices.items():
            kept = (
                "It could not be read as the old file was, so check the outcome, subgroup and predictors below. Your "
                "settings and decisions were kept."
            )
        aside(f"{analysis.cohort.name} has taken the place of {earlier.cohort.name}. {kept}")
        with st.container(horizontal=True):
            st.button("Done", on_click=setattr, args=(work, "earlier", None), type="primary")
            st.button("Go back to the old file", on_click=_undo, args=(work, earlier))
            st.button("Open it as a separate analysis", on_click=_separate, args=(work, earlier))
        render.show(reading.what_changed(analysis, screening.changes(earlier, analysis).get()))
        with st.container(), suppress(InputError):  # with everyone excluded there are no results
            ratios = jobs.request(screening.ratios_before_and_after(earlier, analysis), "Comparing the results")
            render.show([reading.main_results(earlier, analysis, ratios)])


def _move_on(work: Work, successor: Analysis) -> None:
    work.earlier = work.analysis
    state.revise(successor)
    draft.discard()


def _undo(work: Work, earlier: Analysis) -> None:
    """Decisions made since the correction go back too."""
    restored = _carried(work.analysis, earlier, earlier.cohorts.get(work.analysis.endpoint))
    for name in "source", "saved_name", "planted", "newer_reading":
        setattr(restored, name, getattr(earlier, name))
    _move_on(work, restored)
    work.earlier = None


def _separate(work: Work, earlier: Analysis) -> None:
    analysis = work.analysis
    _undo(work, earlier)
    state.use(Analysis(analysis.data, analysis.cohort, source="revised"))
