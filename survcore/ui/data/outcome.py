"""Choosing the ID, the time and the event."""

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
from survcore.ui.data.draft import Draft
from survcore.ui.text import aside, literal
from survcore.ui.widgets import listed

_HELP = {
    "Follow-up time": "The time to the event or the last contact, or the date of either.",
    "Event column": "Says who had the event. With none, those had it who have a follow-up time beside a last contact.",
    "Unit in the file": "This names the unit and converts nothing. To show another unit, use Display in the sidebar.",
    "Start date": "Time zero, such as the date of surgery; or the age or day of the study at which follow-up begins.",
    "Last contact": "If only events have a follow-up time, this ends everyone else's. Of several, the latest counts.",
    "Late entry": "When each patient came under observation, if after time zero. For age as the time scale, choose "
    "the age at exit as the follow-up time and the age at entry here.",
    "Patient ID": "Rows with one ID count as one patient. Without an ID, the rows are numbered.",
}
EVENT, CENSORED, COMPETING = ROLES = ("Event", "Censored", "Competing")


def show_outcome(draft: Draft, attempt: Attempt) -> None:
    """The controls with which any columns and values can be made the outcome."""
    st.subheader("Outcome", anchor=False)
    rule = attempt.outcome
    if len(offered := {str(endpoint): endpoint for endpoint in attempt.offered}) > 1:
        in_use = (words for words, endpoint in offered.items() if rule and endpoint.is_read_by(rule))
        draft.select(
            "Endpoint", next(in_use, None), lambda words: _switch(draft, offered[words]) if words else None, offered,
            nothing=None, help="The pairs of time and event in this file.",
        )  # fmt: skip
    _status_values(draft, attempt)
    left, middle, right = st.columns(3)
    _columns(draft, attempt, left, middle, right)
    if rule:
        with right:
            _competing_event(draft, attempt, rule)
    if attempt.cohort:
        draft.widget(
            left.text_input, "Name of the event", attempt.cohort.endpoint,
            lambda words: draft.change(event_name=words.strip() or None),
            help="For sentences and figures, such as “death” or “relapse”.",
        )  # fmt: skip


def _columns(draft: Draft, attempt: Attempt, left: Any, middle: Any, right: Any) -> None:
    """If a choice needs another, as a date needs a start, the importer asks for it."""
    sheet, settled = attempt.sheet, attempt.outcome or attempt.choices
    known = attempt.outcome or attempt.endpoint or attempt.choices
    first, *contacts = [column.name for column in map(sheet.find, known.time) if column] or [""]
    status = None if known.event == first else known.event

    def change(first: str = first, contacts: list[str] = contacts, **others: str | None) -> None:
        """A start and a last contact stay only beside a time of their kind."""
        dated = first and is_date(sheet[first])
        time = [first, *(name for name in contacts if is_date(sheet[name]) == dated)]
        start = known.start if known.start in sheet.columns and is_date(sheet[known.start]) == dated else None
        chosen = {"event": status, "start": start} | others
        chosen["event"] = chosen["event"] or (first if time[1:] else None)
        draft.change(time=time if time[1:] else first or None, **chosen)

    def change_event(event: str | None) -> None:
        own = [endpoint for endpoint in attempt.offered if endpoint.event == event]
        if len(own) == 1:
            _switch(draft, own[0])
        else:
            change(event=event)

    def pick(place: Any, label: str, value: str | None, on_change: Any, options: Any = sheet.columns) -> None:
        with place:
            draft.select(label, value, on_change, options, help=_HELP[label])

    pick(left, "Follow-up time", first, lambda name: change(name or ""))
    pick(left, "Event column", status, change_event)
    pick(middle, "Start date", known.start, lambda name: change(start=name))
    draft.widget(
        middle.multiselect, "Last contact", contacts, partial(change, first), **listed(sheet.columns, contacts),
        placeholder="None", disabled=not first, select_all=False, help=_HELP["Last contact"],
    )  # fmt: skip
    pick(middle, "Unit in the file", settled.unit, lambda unit: draft.change(unit=unit), DAYS_IN)
    pick(right, "Patient ID", attempt.id, lambda name: draft.change(id=name or ""))
    pick(right, "Late entry", settled.entry, lambda name: draft.change(entry=name or ""))


def _status_values(draft: Draft, attempt: Attempt) -> None:
    known = attempt.outcome or attempt.endpoint
    if not known or not known.has_status or (status := attempt.sheet[known.event]).n_values > MOST_VALUES:
        return
    sizes = status.sizes(slice(None) if attempt.kept is None else attempt.kept)
    roles = dict.fromkeys(sizes, CENSORED)
    if rule := attempt.outcome:
        roles |= dict.fromkeys(rule.event_values, EVENT) | dict.fromkeys(rule.competing_values, COMPETING)

    def move(value: str, role: str) -> None:
        roles[value] = role
        events, censored, competing = ([each for each in sizes if roles[each] == kind] for kind in ROLES)
        draft.change(event_values=events, competing_values=competing or None, censored_values=censored)

    aside(
        "How each status counts. Censored patients were without the event when last seen. "
        "A competing event, such as death from another cause, makes the event impossible."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for value, size in sizes.items():
            label = f"“{literal(value)}”: {count(size, 'patient' if attempt.cohort else 'row')}"
            draft.select(
                label,
                roles[value] if rule else None,
                partial(move, value),
                ROLES,
                None,
                key=f"status-{value}",
                width=240,
            )


def _competing_event(draft: Draft, attempt: Attempt, rule: OutcomeRule) -> None:
    offers = further_endpoints(attempt.sheet, attempt.offered, rule, attempt.id)
    rival = rule.competing_deaths
    draft.select(
        "Competing event in another column", words_for({"event": rival.event}, offers) if rival else None,
        lambda words: draft.change(competing_event=[offers.get(words, {"event": words})] if words else []), offers,
        help="An event, such as death, after which the endpoint can no longer happen.",
    )  # fmt: skip


def _switch(draft: Draft, endpoint: Endpoint) -> None:
    lapsed = {"start": None, "event_name": None} if endpoint.where else {"start": None}
    draft.answer(lapsed | endpoint.keywords())
