"""Confirming the ID, the time and the event."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from survcore.cohort.time_scale import DAYS_IN
from survcore.cohort.wording import count
from survcore.importer import Reading
from survcore.importer.endpoints import Endpoint
from survcore.importer.roles import is_date
from survcore.ui.data.draft import Draft
from survcore.ui.text import aside, literal
from survcore.ui.widgets import listed

EVENT, CENSORED, COMPETING = ROLES = ("Event", "Censored", "Competing")
_SIDE_BY_SIDE = 4
_HELP = {
    "Event column": "Says who had the event.",
    "Patient ID": "Rows with one ID count as one patient. Without an ID, the rows are numbered.",
    "Follow-up time": "The time to the event or the last contact; or the date on which follow-up ended.",
    "Unit in the file": "This names the unit and converts nothing. To show another unit, use Display in the sidebar.",
    "Start date": "When follow-up began. Needed only if the follow-up time is a date.",
    "Last contact": "If the follow-up time is filled in only for patients with the event, this gives it for the rest.",
}


def show_outcome(draft: Draft, reading: Reading) -> None:
    st.subheader("Outcome", anchor=False)
    if len(reading.offered) > 1:
        _endpoints(draft, reading)
    if reading.status_counts:
        _status_values(draft, reading)
    _columns(draft, reading)
    if reading.cohort:
        draft.widget(
            st.text_input, "Name of the event", reading.cohort.endpoint,
            lambda words: draft.change(event_name=words.strip() or None),
            width=300, help="For sentences and figures, such as “death” or “relapse”.",
        )  # fmt: skip


def _status_values(draft: Draft, reading: Reading) -> None:
    values = list(reading.status_counts)
    if recipe := reading.recipe:
        roles = dict.fromkeys(values, CENSORED)
        roles |= dict.fromkeys(recipe.event_values, EVENT) | dict.fromkeys(recipe.competing_values, COMPETING)
    else:
        roles = draft.roles_so_far

    def move(value: str, role: str | None) -> None:
        roles[value] = role or ""
        if all(map(roles.get, values)) or (len(values) == 2 and role == EVENT):
            events, competing = ([each for each in values if roles.get(each) == kind] for kind in (EVENT, COMPETING))
            draft.change(event_values=events, competing_values=competing)

    aside(
        "How each status counts. Censored patients were without the event when last seen. "
        "A competing event, such as death from another cause, makes the event impossible."
    )
    for first in range(0, len(values), _SIDE_BY_SIDE):
        cards = st.columns(min(max(len(values), 3), _SIDE_BY_SIDE), vertical_alignment="bottom")
        for card, value in zip(cards, values[first:], strict=False):
            size = count(reading.status_counts[value], "patient" if reading.cohort else "row")
            with card.container(border=True):
                draft.widget(
                    st.selectbox, f"“{literal(value)}”: {size}", roles.get(value) or None, partial(move, value),
                    options=ROLES, key=f"status-{value}", index=0 if recipe else None, placeholder="Choose",
                )  # fmt: skip


def _endpoints(draft: Draft, reading: Reading) -> None:
    by_words = {str(endpoint): endpoint for endpoint in reading.offered}
    chosen = str(reading.endpoint) if str(reading.endpoint) in by_words else None
    draft.widget(
        st.selectbox, "Endpoint", chosen, lambda words: _switch(draft, by_words[words]) if words else None,
        options=list(by_words), index=0 if chosen else None, help="The pairs of time and event in this file.",
    )  # fmt: skip


def _switch(draft: Draft, endpoint: Endpoint) -> None:
    fresh: dict[str, Any] = {"start": None, "event_name": None, "unit": None}
    where = draft.keywords.get("where", {}) | endpoint.where
    draft.change(**fresh | endpoint.keywords() | {"where": where or None})


def _columns(draft: Draft, reading: Reading) -> None:
    table, recipe, known = reading.table, reading.recipe, reading.endpoint or reading.choices
    time = [column.name for name in known.time if (column := table.find(name))]
    start, event = (found.name if name and (found := table.find(name)) else None for name in (known.start, known.event))

    def change(**keywords: Any) -> None:
        """The other columns on screen stay as they are."""
        draft.keywords |= {key: value for key, value in {"time": time, "start": start, "event": event}.items() if value}
        draft.change(**keywords)

    def set_event(name: str | None) -> None:
        """A status brings its own time with it."""
        own = [endpoint for endpoint in reading.offered if endpoint.event == name]
        if len(own) == 1:
            _switch(draft, own[0])
        else:
            change(event=name)

    def set_time(name: str | None) -> None:
        column = table.find(name) if name else None
        change(time=[name, *time[1:]] if name else None, start=start if column and is_date(column) else None)

    def pick(label: str, value: str | None, on_change: Callable[..., None], **options: Any) -> None:
        choices = {} if "options" in options else listed(table.columns, [value])
        options = choices | {"placeholder": "None", "help": _HELP[label]} | options
        draft.widget(st.selectbox, label, value, on_change, index=None, **options)

    left, middle, right = st.columns(3)
    with left:
        pick("Event column", event, set_event, placeholder="Choose")
        pick("Patient ID", reading.id or None, lambda name: draft.change(id=name or ""))
    with middle:
        pick("Follow-up time", next(iter(time), None), set_time, placeholder="Choose")
        pick(
            "Unit in the file", recipe.unit if recipe else reading.choices.unit, lambda unit: draft.change(unit=unit),
            options=list(DAYS_IN), placeholder="Not stated", disabled=bool(recipe and recipe.dated),
        )  # fmt: skip
    with right:
        pick("Start date", start, lambda name: change(start=name))
        draft.widget(
            st.multiselect, "Last contact", time[1:], lambda ends: change(time=time[:1] + ends), placeholder="None",
            **listed(table.columns, time), disabled=not time, select_all=False, help=_HELP["Last contact"],
        )  # fmt: skip
