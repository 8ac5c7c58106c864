"""Choosing the ID, the time and the event."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN
from survcore.cohort.wording import count
from survcore.importer import Attempt
from survcore.importer.outcome.finding import Endpoint
from survcore.importer.outcome.roles import is_date
from survcore.importer.outcome.status import MOST_VALUES
from survcore.importer.prepare.endpoints import further_endpoints, words_for
from survcore.ui.data.draft import Draft, Picks, picks_in_use
from survcore.ui.text import aside, literal
from survcore.ui.widgets import listed

DURATION, DATES = "A length of time", "Dates"
_HELP = {
    "Event column": "Says who had the event.",
    "Patient ID": "Rows with one ID count as one patient. Without an ID, the rows are numbered.",
    "Follow-up time": "The time to the event or the last contact.",
    "Unit in the file": "This names the unit and converts nothing. To show another unit, use Display in the sidebar.",
    "Start date": "Time zero, such as diagnosis or surgery.",
    "Subtract": "If the follow-up time is an age or a day of the study, the column at which follow-up begins.",
    "Date of the event": "Filled in only for those who had it.",
    "Last contact": "Ends the follow-up of those without the event. Of several, the latest counts.",
    "Late entry": "When each patient came under observation, if after time zero. For age as the time scale, choose "
    "the age at exit as the follow-up time and the age at entry here.",
}
EVENT, CENSORED, COMPETING = ROLES = ("Event", "Censored", "Competing")
_SIDE_BY_SIDE = 4


def show_columns(draft: Draft, attempt: Attempt, on_event: Callable[[str | None], bool]) -> None:
    """`on_event` says whether it has dealt with a new event column itself."""
    sheet, rule, in_use = attempt.sheet, attempt.outcome, picks_in_use(attempt)
    picks = draft.picks_so_far or in_use

    def change(**parts: Any) -> None:
        if "status" in parts and picks == in_use and on_event(parts["status"]):
            return
        now = replace(picks, **parts)
        if now.dated != picks.dated:
            now = in_use if now.dated == in_use.dated else Picks(now.dated, None, (), picks.status, None)
        waits = now != in_use and bool(now.lacking if now.dated else in_use.dated and not now.first)
        draft.picks_so_far = now if waits else None
        if not waits and now != in_use:
            draft.change(**now.keywords())

    def one(part: str, name: str | None) -> None:
        change(**{part: name})

    def pick(label: str, value: str | None, on_change: Callable[..., None], options: list[str], **more: Any) -> None:
        draft.select(label, value, on_change, options, help=_HELP[label], **more)

    draft.widget(
        st.radio, "The file gives follow-up as", DATES if picks.dated else DURATION,
        lambda form: change(dated=form == DATES), options=[DURATION, DATES], horizontal=True,
    )  # fmt: skip
    names = list(sheet.columns)
    times = [name for name in names if is_date(sheet[name]) == picks.dated]
    left, middle, right = st.columns(3)
    with left:
        if picks.dated:
            pick("Start date", picks.start, partial(one, "start"), times, nothing=None)
        else:
            pick("Follow-up time", picks.first, partial(one, "first"), times, nothing=None)
        pick(
            "Event column",
            picks.status,
            partial(one, "status"),
            names,
            nothing="None" if picks.dated or picks.contacts else None,
        )
    with middle:
        if picks.dated:
            pick("Date of the event", picks.first, partial(one, "first"), times)
        else:
            unit = rule.unit if rule else attempt.choices.unit
            pick("Unit in the file", unit, lambda unit: draft.change(unit=unit), list(DAYS_IN), nothing="Not stated")
        pick("Patient ID", attempt.id, lambda name: draft.change(id=name or ""), names)
    with right:
        draft.widget(
            st.multiselect, "Last contact", list(picks.contacts), lambda ends: change(contacts=tuple(ends)),
            **listed([*dict.fromkeys([*times, *picks.contacts])], picks.contacts), placeholder="None",
            disabled=not (picks.dated or picks.first), select_all=False, help=_HELP["Last contact"],
        )  # fmt: skip
        pick(
            "Late entry",
            rule.entry if rule else attempt.choices.entry,
            lambda name: draft.change(entry=name or ""),
            times,
        )
        if picks.start and not picks.dated:
            pick("Subtract", picks.start, partial(one, "start"), times)
    if picks.dated and len(times) < 2:
        aside("Follow-up from dates needs two columns of dates, and fewer were found in this file.")
    elif picks != in_use:
        aside(f"Now choose {picks.lacking if picks.dated else 'the follow-up time'}. Until then nothing changes.")


def show_outcome(draft: Draft, attempt: Attempt) -> None:
    def bring_its_time(event: str | None) -> bool:
        own = [endpoint for endpoint in attempt.offered if endpoint.event == event]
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
