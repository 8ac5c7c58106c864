"""What the user is asked about a file: the one screen that confirms an upload, and any later question."""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from survcore.analysis import Analysis
from survcore.cohort import Cohort
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN, TimeScale
from survcore.cohort.wording import listing, short_number
from survcore.figures.theme import BLUE, figure
from survcore.importer import Question, load
from survcore.importer.choices import KEYWORDS
from survcore.importer.outcome.notes import time_words
from survcore.importer.questions import UNIT_ANSWERS
from survcore.stats.kaplan_meier import outcome_band
from survcore.ui import state, text
from survcore.ui.data.draft import Draft, discard
from survcore.ui.text import alert, aside, literal
from survcore.ui.widgets import folded

_MOST_DOUBTS, _DOUBTS_IN_VIEW = 60, 3
_MOST_ASKED, _MOST_IN_VIEW = 3, 4


def show_suggestions(draft: Draft) -> None:
    """The open questions, each with its likeliest answer chosen."""
    for question, words in draft.suggested:
        labels = {answer: f"{answer}. {question.gives[answer]}" for answer in question.answers}
        in_view = len(labels) <= _MOST_IN_VIEW  # a radio button reads Markdown, and a list does not
        widget: Any = st.radio if in_view else st.selectbox
        draft.widget(
            widget, literal(question.text), words, partial(draft.pick, question),
            options=list(labels), key=f"suggested-{hash(question.text)}",
            format_func={answer: literal(label) if in_view else label for answer, label in labels.items()}.get,
        )  # fmt: skip


def show_screen(draft: Draft, cohort: Cohort, rule: OutcomeRule) -> None:
    """Who had the event and when, time zero, the unit, and the predictors that carry the model."""
    left, right = st.columns([3, 2])
    with left:
        text.table(_who_and_when(cohort, rule))
        zero = f"Time zero is {rule.start!r}." if rule.start else "Time zero is where that column starts counting."
        late = f" Each patient is at risk only from {rule.entry!r}." if rule.entry else ""
        aside(f"Follow-up is {time_words(rule)}. {zero}{late}")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            draft.select(
                "Unit of time", rule.unit, lambda unit: draft.change(unit=unit), DAYS_IN, "Not stated",
                width=150, disabled=rule.dated,
            )  # fmt: skip
            if rule.censored_values:
                swapped = {"event_values": list(rule.censored_values), "censored_values": list(rule.event_values)}
                swapped |= {"competing_values": list(rule.competing_values)} if rule.competing_values else {}
                st.button("Swap the event and the censored", on_click=draft.change, kwargs=swapped)
    with right:
        _small_curve(draft, cohort)
    _ask_about_predictors(draft, cohort)
    st.button("Confirm and continue", on_click=draft.confirm, type="primary")


def _who_and_when(cohort: Cohort, rule: OutcomeRule) -> pd.DataFrame:
    outcome = cohort.outcome
    events = listing(rule.event_values) if rule.has_status else "filled in"
    is_blank = rule.blank_is_censored or not rule.has_status
    censored = listing([*rule.censored_values, "blank"] if is_blank else rule.censored_values)
    groups = [
        (f"Event: {cohort.endpoint}".removesuffix(": event"), events, outcome.event),
        (f"Competing: {cohort.competing_name}", listing(rule.competing_values), outcome.ended & ~outcome.event),
        ("Censored", censored, ~outcome.ended),
    ]
    rows = [
        (name, values, f"{who.sum():,}", "{} ({} to {})".format(*map(short_number, np.quantile(times, [0.5, 0, 1]))))
        for name, values, who in groups
        if len(times := outcome.time[who])
    ]
    return pd.DataFrame(
        rows, columns=["Outcome", f"In “{rule.event}”", "Patients", f"Median {cohort.unit or 'time'} (range)"]
    )


def _small_curve(draft: Draft, cohort: Cohort) -> None:
    band, competes = outcome_band(cohort.outcome), bool(cohort.n_competing)
    times = np.linspace(band.start, band.end, 400)
    free = band.curve.at(times)
    line = {"x": times, "y": 1 - free if competes else free, "mode": "lines", "line": {"color": BLUE, "shape": "hv"}}
    drawn = figure(
        [line], TimeScale(cohort.unit).label, "Had the event" if competes else "Event-free", 215,
        yaxis={"range": [0, 1.03], "tickformat": ".0%"}, margin={"t": 5, "b": 50},
    )  # fmt: skip
    st.plotly_chart(drawn, config={"staticPlot": True}, key=draft.key("curve"))


def _ask_about_predictors(draft: Draft, cohort: Cohort) -> None:
    """Those that were answered stay in the list, so that an answer can be taken back."""
    doubts = draft.reading.doubtful if draft.reading else {}
    names = [name for name in (*draft.keywords.get("exclude", []), *cohort.to_confirm) if name not in doubts]
    if names:
        st.markdown("**Was each of these known at time zero?** They carry the model. Untick any that was not.")
    with st.container(horizontal=True):
        for name in names:
            _tick(draft, name, literal(name), name in cohort.to_confirm, "exclude")
    _doubts(draft, doubts)


def _doubts(draft: Draft, doubts: dict[str, str]) -> None:
    if doubts:
        when = "by the landmark, for everyone" if "landmark" in draft.keywords else "at time zero"
        st.markdown(f"**Left out, as probably recorded later ({len(doubts)}).** Tick any that was known {when}.")
        with st.container(height=110 if len(doubts) > _DOUBTS_IN_VIEW else "content", border=False, gap="xsmall"):
            for name, evidence in islice(doubts.items(), _MOST_DOUBTS):
                used = name in draft.keywords.get("include", [])
                _tick(draft, name, literal(f"{name}: {evidence}."), used, "include")


def _tick(draft: Draft, name: str, label: str, known: bool, keyword: str) -> None:
    def answer(_: bool) -> None:
        listed = draft.keywords.get(keyword, [])
        draft.change(**{keyword: [each for each in listed if each != name] if name in listed else [*listed, name]})

    draft.widget(
        st.checkbox, label, known, answer, key=f"confirm-{name}", width=240 if keyword == "exclude" else "content"
    )


def ask_what_is_open(draft: Draft, cohort: Cohort) -> None:
    """After the screen: the columns that a change has put in doubt, and a unit that is still not stated."""
    _doubts(draft, cohort.doubtful)
    if cohort.doubtful:
        exclude = [*draft.keywords.get("exclude", []), *cohort.doubtful]
        st.button("Leave out the rest", on_click=partial(draft.change, exclude=exclude))
    if cohort.unit is None:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.markdown(f"**What unit are the times in?** The longest is {short_number(cohort.y['time'].max())}.")
            for words, answer in UNIT_ANSWERS.items():
                st.button(words, key=f"unit-{answer['unit']}", on_click=draft.change, kwargs=answer)


def show_problem(draft: Draft) -> None:
    """What stops the reading, with a button for each answer, and the way back."""
    problem = draft.problem
    if isinstance(problem, Question):
        alert(f"{draft.name}: {problem.text}", "warning")
        for place, (words, keywords) in enumerate(problem.answers.items()):
            with st.container(horizontal=True, vertical_alignment="center"):
                st.button(literal(words), key=f"answer-{place}", on_click=partial(draft.answer, keywords))
                aside(problem.gives.get(words, ""))
    else:
        alert(f"{draft.name}: {problem}", "error")
    if in_use := state.current():
        offer_way_back(in_use.cohort)
    elif draft.previous is not None:
        st.button("Undo my last choice", on_click=draft.undo, icon=":material/undo:")


def offer_way_back(in_use: Cohort) -> None:
    """For a draft that is not in use."""
    aside(f"The other pages still use {in_use.name} as it was ({in_use.summary}).")
    st.button("Go back to that", on_click=discard, icon=":material/undo:")


def show_further_choices(draft: Draft) -> None:
    """A control for each keyword whose description has a label. It is open once one of them has been answered."""
    labelled = {key: about for key, about in KEYWORDS.items() if "label" in about}

    def change(key: str, picked: str | None) -> None:
        draft.change(**{key: picked})

    def draw() -> None:
        for key, about in labelled.items():
            columns = draft.sheet.columns if draft.sheet else ()
            draft.select(
                about["label"], draft.keywords.get(key), partial(change, key),
                columns if about["takes"] == "COLUMN" else about["takes"].split("|"), "Ask if it is unclear",
                help=about["help"], width=300,
            )  # fmt: skip

    folded("Further choices", draw, not labelled.keys().isdisjoint(draft.keywords))


def ask_if_known(analysis: Analysis, predictors: Iterable[str]) -> None:
    """Call it above a finding, with the predictors that head it or make its groups. Each is asked about once."""
    cohort, reading = analysis.cohort, analysis.cohort.reading
    if reading is None or analysis.sample or analysis.planted:
        return

    def confirm(name: str) -> None:
        cohort.confirm(name)
        discard()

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
