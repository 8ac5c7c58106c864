"""The one screen on which the user confirms what an uploaded file means, before any result."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from survcore.analysis import Analysis
from survcore.cohort import Cohort
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN, TimeScale
from survcore.cohort.wording import listing, short_number
from survcore.figures.theme import BLUE, figure
from survcore.importer import load
from survcore.importer.outcome.notes import time_words
from survcore.stats.kaplan_meier import outcome_band
from survcore.ui import state, text
from survcore.ui.data import draft
from survcore.ui.data.draft import Draft
from survcore.ui.text import aside, literal

_MOST_DOUBTS, _DOUBTS_IN_VIEW = 60, 3
_MOST_ASKED = 3


def show_suggestions(draft: Draft) -> None:
    """The open questions, each with its likeliest answer chosen."""
    for question, words in draft.suggested:
        labels = {answer: literal(f"{answer}. {question.gives.get(answer, '')}") for answer in question.answers}
        draft.widget(
            st.radio, literal(question.text), words, partial(draft.pick, question), options=list(labels),
            format_func=labels.get, key=f"suggested-{hash(question.text)}",
        )  # fmt: skip


def show_screen(draft: Draft, cohort: Cohort, rule: OutcomeRule) -> None:
    left, right = st.columns([3, 2])
    with left:
        text.table(_who_and_when(cohort, rule))
        zero = f"Time zero is {rule.start!r}." if rule.start else "Time zero is where that column starts counting."
        late = f" Each patient is at risk only from {rule.entry!r}." * bool(rule.entry)
        aside(f"Follow-up is {time_words(rule)}. {zero}{late}")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            draft.select(
                "Unit of time", rule.unit, lambda unit: draft.change(unit=unit), DAYS_IN, "Not stated",
                width=150, disabled=rule.dated,
            )  # fmt: skip
            if rule.censored_values:
                swapped = {"event_values": list(rule.censored_values), "censored_values": list(rule.event_values)}
                swapped |= {"competing_values": list(rule.competing_values)} if rule.competing_values else {}
                st.button(
                    "Swap the event and the censored",
                    on_click=draft.change,
                    kwargs=swapped,
                    icon=":material/swap_vert:",
                )
    with right:
        _small_curve(draft, cohort)
    _ask_about_predictors(draft, cohort)
    st.button("Confirm and continue", on_click=draft.confirm, type="primary")


def _who_and_when(cohort: Cohort, rule: OutcomeRule) -> pd.DataFrame:
    outcome = cohort.outcome
    if rule.has_status:
        events, censored = (
            listing(rule.event_values),
            listing([*rule.censored_values, *["blank"] * rule.blank_is_censored]),
        )
    else:
        events, censored = "filled in", "blank"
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
    doubts = dict(list(draft.reading.doubtful.items())[:_MOST_DOUBTS]) if draft.reading else {}
    names = [name for name in (*draft.keywords.get("exclude", []), *cohort.to_confirm) if name not in doubts]
    if names:
        st.markdown("**Was each of these known at time zero?** They carry the model. Untick any that was not.")
    with st.container(horizontal=True):
        for name in names:
            _tick(draft, name, literal(name), name in cohort.to_confirm, "exclude")
    if doubts:
        st.markdown(f"**Left out, as probably recorded later ({len(doubts)}).** Tick any that was known at time zero.")
        with st.container(height=110 if len(doubts) > _DOUBTS_IN_VIEW else "content", border=False, gap="xsmall"):
            for name, evidence in doubts.items():
                used = name in draft.keywords.get("include", [])
                _tick(draft, name, f"{literal(name)}: {literal(evidence + '.')}", used, "include")


def _tick(draft: Draft, name: str, label: str, known: bool, keyword: str) -> None:
    def answer(_: bool) -> None:
        listed = draft.keywords.get(keyword, [])
        draft.change(**{keyword: [each for each in listed if each != name] if name in listed else [*listed, name]})

    draft.widget(
        st.checkbox, label, known, answer, key=f"confirm-{name}", width=240 if keyword == "exclude" else "content"
    )


def ask_if_known(analysis: Analysis, predictors: Iterable[str]) -> None:
    """Call it above a finding, with the predictors that head it or make its groups. Each is asked about once."""
    cohort, reading = analysis.cohort, analysis.cohort.reading
    if reading is None or analysis.sample or analysis.planted:
        return

    def confirm(name: str) -> None:
        cohort.confirm(name)
        draft.discard()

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
