"""Choosing the ID, the time and the event."""

from functools import partial
from typing import Any

import streamlit as st

from survcore.cohort.reading import OutcomeRule
from survcore.cohort.wording import count
from survcore.importer import Attempt
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.meanings import MOST_VALUES
from survcore.importer.prepare.offers import further_endpoints, words_for
from survcore.ui.data.columns import show_columns
from survcore.ui.data.draft import Draft
from survcore.ui.text import aside, literal

EVENT, CENSORED, COMPETING = ROLES = ("Event", "Censored", "Competing")
_SIDE_BY_SIDE = 4


def show_outcome(draft: Draft, attempt: Attempt) -> None:
    def bring_its_time(event: str | None) -> bool:
        own = [endpoint for endpoint in attempt.offered if endpoint.event == event and endpoint.sure]
        if len(own) == 1:
            _switch(draft, own[0])
        return len(own) == 1

    st.subheader("Outcome", anchor=False)
    if len(attempt.offered) > 1:
        _endpoints(draft, attempt)
    _status_values(draft, attempt)
    show_columns(draft, attempt, bring_its_time)
    left, right, _ = st.columns(3)
    if attempt.outcome:
        with right:
            _competing_event(draft, attempt, attempt.outcome)
    if attempt.cohort:
        draft.widget(
            left.text_input, "Name of the event", attempt.cohort.endpoint,
            lambda words: draft.change(event_name=words.strip() or None),
            help="For sentences and figures, such as “death” or “relapse”.",
        )  # fmt: skip


def _status_values(draft: Draft, attempt: Attempt) -> None:
    rule, known, sheet = attempt.outcome, attempt.outcome or attempt.endpoint, attempt.sheet
    if not known or not known.has_status or sheet[known.event].n_values > MOST_VALUES:
        return
    status, roles = sheet[known.event], draft.roles_so_far
    values = status.labels.levels
    sizes = status.sizes(slice(None) if attempt.kept is None else attempt.kept)
    if rule:
        roles = dict.fromkeys(values, CENSORED)
        roles |= dict.fromkeys(rule.event_values, EVENT) | dict.fromkeys(rule.competing_values, COMPETING)

    def move(value: str, role: str | None) -> None:
        roles[value] = role or ""
        if all(map(roles.get, values)) or (len(values) == 2 and role == EVENT):
            events, censored, competing = ([each for each in values if roles.get(each) == kind] for kind in ROLES)
            draft.change(event_values=events, competing_values=competing or None, censored_values=censored)

    aside(
        "How each status counts. Censored patients were without the event when last seen. "
        "A competing event, such as death from another cause, makes the event impossible."
    )
    for first in range(0, len(values), _SIDE_BY_SIDE):
        cards = st.columns(min(max(len(values), 3), _SIDE_BY_SIDE), vertical_alignment="bottom")
        for card, value in zip(cards, values[first:], strict=False):
            size = count(sizes[value], "patient" if attempt.cohort else "row")
            with card.container(border=True):
                label = f"“{literal(value)}”: {size}"
                draft.select(label, roles.get(value), partial(move, value), ROLES, nothing=None, key=f"status-{value}")


def _competing_event(draft: Draft, attempt: Attempt, rule: OutcomeRule) -> None:
    offers = further_endpoints(attempt.sheet, attempt.offered, rule, attempt.id)
    rival = rule.competing_deaths
    draft.select(
        "Competing event in another column", words_for({"event": rival.event}, offers) if rival else None,
        lambda words: draft.change(competing_event=[offers.get(words, {"event": words})] if words else []), offers,
        help="An event, such as death, after which the endpoint can no longer happen.",
    )  # fmt: skip


def _endpoints(draft: Draft, attempt: Attempt) -> None:
    by_words, rule = {str(endpoint): endpoint for endpoint in attempt.offered}, attempt.outcome
    chosen = next((words for words, found in by_words.items() if rule and found.is_read_by(rule)), None)
    draft.select(
        "Endpoint", chosen or (str(attempt.endpoint) if attempt.endpoint else None),
        lambda words: _switch(draft, by_words[words]) if words in by_words else None, by_words, nothing=None,
        help="The pairs of time and event in this file.",
    )  # fmt: skip


def _switch(draft: Draft, endpoint: Endpoint) -> None:
    where: dict[str, Any] = draft.keywords.get("where", {}) | endpoint.where
    draft.picks_so_far = None
    draft.change(**{"start": None} | endpoint.keywords() | {"where": where or None})
