"""Confirming the ID, the time and the event."""

from functools import partial
from typing import Any

import streamlit as st

from survcore.cohort.wording import count
from survcore.importer import Attempt
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.meanings import MOST_VALUES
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
    if attempt.cohort:
        draft.widget(
            st.text_input, "Name of the event", attempt.cohort.endpoint,
            lambda words: draft.change(event_name=words.strip() or None),
            width=300, help="For sentences and figures, such as “death” or “relapse”.",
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
            events, competing = ([each for each in values if roles.get(each) == kind] for kind in (EVENT, COMPETING))
            draft.change(
                event_values=events,
                competing_values=competing if competing or len(values) > 2 else None,
                censored_values=None,
            )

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
    declined = len(values) == 2 and draft.keywords.get("competing_values") == []
    if rule and (rule.competing_deaths or (declined and any(e.topic == "death" != rule.name for e in attempt.offered))):
        draft.widget(
            st.checkbox, "A death without the event competes with it", not declined,
            lambda competes: draft.change(competing_values=None if competes else []),
            help="If those deaths are censored instead, the curves overstate the risk.",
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
    renamed = {"event_name": None} if endpoint.where else {}
    draft.change(**{"start": None} | renamed | endpoint.keywords() | {"where": where or None})
