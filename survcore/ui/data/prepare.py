"""Preparing the data: a composite endpoint, an end of follow-up, a landmark, and changes to predictors."""

from functools import partial
from typing import Any

import streamlit as st

from survcore.cohort import Cohort
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN
from survcore.importer import Attempt
from survcore.importer.prepare.keywords import Part, check_span
from survcore.importer.prepare.landmark import mark_name
from survcore.importer.prepare.offers import further_endpoints, words_for
from survcore.importer.prepare.window import end_words
from survcore.ui.data.draft import Draft
from survcore.ui.data.prepare_predictors import level_sizes, show_changes
from survcore.ui.data.subgroup import pick_several
from survcore.ui.text import aside
from survcore.ui.widgets import folded, listed

_KEYWORDS = ("or_event", "end", "landmark", "cuts", "relabel", "rename", "log")
_HELP = {
    "or_event": "For a composite endpoint, such as recurrence or death. Whichever comes first is the event.",
    "late_events": "Such as a death long after the last scan. Counting it is usual, but a recurrence may have come "
    "first, unseen. Censoring it is the usual sensitivity analysis.",
    "end": "Everyone still followed is censored then. It counts from the file's time zero.",
    "landmark": "Starts the clock then, in the patients who are still free of any event. This lets you use what was "
    "learnt up to then, such as a response.",
    "by_landmark": "Choose the date or time of a response, a transplant or the like. The new predictor is Yes only if "
    "it had happened by the landmark. A column that says whether it ever happened would flatter those patients.",
}


def ending(cohort: Cohort) -> str:
    """For the page's first sentence, whose counts are otherwise puzzling."""
    rule = cohort.reading and cohort.reading.outcome
    return f" {end_words(rule, 'ends')}." if rule and rule.end else ""


def show_preparing(draft: Draft, attempt: Attempt) -> None:
    # Open from the start if anything is in use; after that only the user opens and closes it.
    in_use = st.session_state.setdefault(draft.key("prepared"), any(map(draft.keywords.get, _KEYWORDS)))

    def draw() -> None:
        if attempt.outcome:
            _outcome(draft, attempt, attempt.outcome)
        show_changes(draft, attempt)

    label = "Prepare the data: composite endpoint, end of follow-up, landmark, groups"
    folded(label, draw, in_use, draft.key("preparing"))


def _outcome(draft: Draft, attempt: Attempt, rule: OutcomeRule) -> None:
    offers = further_endpoints(attempt.sheet, attempt.offered, rule, attempt.id)
    wide, middle, right = st.columns([2, 1, 1])
    with wide:
        _parts(draft, "or_event", "Also count as the event", offers)
        if draft.keywords.get("or_event"):
            draft.widget(
                st.checkbox, "Censor an event that follows the last assessment for another",
                draft.keywords.get("late_events") == "censor",
                lambda censor: draft.change(late_events="censor" if censor else "count"), help=_HELP["late_events"],
            )  # fmt: skip
    with middle:
        _span(draft, "end", "End follow-up at", "Such as 5 years", rule)
    with right:
        _span(draft, "landmark", "Landmark at", "Such as 6 months", rule)
    if draft.keywords.get("landmark"):
        _parts(draft, "by_landmark", "Make a predictor of what had happened by the landmark", offers)
        with st.container():
            for name in map(mark_name, rule.marks):
                if attempt.cohort and name in attempt.cohort.X:
                    aside(f"{name}: {level_sizes(attempt.cohort.X[name])}")


def _parts(draft: Draft, keyword: str, label: str, offers: dict[str, Part]) -> None:
    chosen = {words_for(part, offers): part for part in draft.keywords.get(keyword, [])}

    def choose(picked: list[str]) -> None:
        parts = [(offers | chosen).get(words, {"event": words}) for words in picked]
        draft.change(**{keyword: parts or None} | ({"late_events": None} if keyword == "or_event" else {}))

    pick_several(
        draft, label, list(chosen), choose, **listed(offers | chosen, chosen), placeholder="Nothing",
        select_all=False, help=_HELP[keyword],
    )  # fmt: skip


def _span(draft: Draft, keyword: str, label: str, example: str, rule: OutcomeRule) -> None:
    value, on_change = draft.keywords.get(keyword, ""), partial(_set_span, draft, keyword, rule.unit)
    draft.widget(st.text_input, label, value, on_change, placeholder=example, help=_HELP[keyword])


def _set_span(draft: Draft, keyword: str, unit: str | None, typed: str) -> None:
    """A bare number gets the file's unit, so that it keeps its meaning beside an endpoint in another."""
    try:
        span = check_span(typed) if typed.strip() else None
    except ValueError:
        st.toast(f"That was not taken. Type a number and a unit: {', '.join(DAYS_IN)}.")
        return
    span = f"{span} {unit}" if span and unit and " " not in span else span
    moved = keyword == "landmark" and span != draft.keywords.get("landmark")
    draft.change(**{keyword: span} | (_without_landmark_answers(draft, span) if moved else {}))


def _without_landmark_answers(draft: Draft, landmark: str | None) -> dict[str, Any]:
    """Whether a column was known by one landmark says nothing of another, so each is asked about again."""
    reading = draft.reading
    reasons = reading.left_out.items() if reading else ()
    answered = {name for name, reason in reasons if "landmark" in reason}.union(reading.doubtful if reading else ())
    changes: dict[str, Any] = {"known": None, "by_landmark": draft.keywords.get("by_landmark") if landmark else None}
    for key in draft.keywords.keys() & {"include", "exclude", "predictors"}:
        changes[key] = [name for name in draft.keywords[key] if name not in answered]
    return changes
