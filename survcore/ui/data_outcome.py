"""Confirming the ID, the time and the event."""

from functools import partial
from typing import Any

import streamlit as st

from survcore.importer import Reading
from survcore.importer.endpoints import Endpoint
from survcore.importer.messages import count
from survcore.importer.roles import is_date
from survcore.importer.vocabulary import DAYS_IN
from survcore.ui.data_draft import Draft
from survcore.ui.text import literal

EVENT, CENSORED, COMPETING = ROLES = ("Event", "Censored", "Competing event")


def show_outcome(draft: Draft, reading: Reading) -> None:
    st.subheader("Outcome", anchor=False)
    if reading.status_counts:
        _status_values(draft, reading)
    if len(reading.offered) > 1:
        _endpoints(draft, reading)
    _columns(draft, reading)


def _status_values(draft: Draft, reading: Reading) -> None:
    recipe = reading.recipe
    roles: dict[str, str | None] = dict.fromkeys(reading.status_counts)
    if recipe:
        roles = dict.fromkeys(roles, CENSORED)
        roles |= dict.fromkeys(recipe.event_values, EVENT) | dict.fromkeys(recipe.competing_values, COMPETING)

    def move(value: str, role: str) -> None:
        moved = st.session_state.setdefault(pending, {}) if not recipe else roles
        moved[value] = role
        if recipe or all(moved.get(level) for level in roles) or (len(roles) == 2 and role == EVENT):
            events, competing = ([level for level in roles if moved.get(level) == kind] for kind in (EVENT, COMPETING))
            draft.change(event_values=events, competing_values=competing)
            st.session_state.pop(pending, None)

    pending = f"data-{draft.number}-roles-{reading.endpoint}"
    shown = roles if recipe else roles | st.session_state.get(pending, {})
    with st.container(horizontal=True):
        for place, (value, size) in enumerate(reading.status_counts.items()):
            with st.container(border=True, width=220):
                label = f"{literal(value)}: {count(size, 'patient' if reading.cohort else 'row')}"
                draft.widget(
                    st.selectbox,
                    label,
                    shown[value],
                    partial(move, value),
                    options=ROLES,
                    key=f"status-{place}",
                    index=None if not recipe else 0,
                    placeholder="Counts as…",
                    help="Censored: still without the event when last seen. A competing event rules the event out, "
                    "and counts as censored except in cumulative incidence curves.",
                )


def _endpoints(draft: Draft, reading: Reading) -> None:
    by_words = {str(endpoint): endpoint for endpoint in reading.offered}
    chosen = str(reading.endpoint) if str(reading.endpoint) in by_words else None

    def switch(words: str | None) -> None:
        if words:
            endpoint: Endpoint = by_words[words]
            where = draft.keywords.get("where", {}) | endpoint.where
            fresh: dict[str, Any] = {"start": None, "event_name": None, "unit": None}
            draft.change(**fresh | endpoint.keywords() | {"where": where or None})

    draft.widget(
        st.selectbox,
        "Endpoint",
        chosen,
        switch,
        options=list(by_words),
        index=0 if chosen else None,
        help="The pairs of time and event that this file seems to hold.",
    )


def _columns(draft: Draft, reading: Reading) -> None:
    table, choices, recipe = reading.table, reading.choices, reading.recipe
    known = reading.endpoint or choices
    names = list(table.columns)
    time = [column.name for name in known.time if (column := table.find(name))]
    start, event = (
        column.name if name and (column := table.find(name)) else None for name in (known.start, known.event)
    )

    def change(**keywords: Any) -> None:
        """What is on screen stays, so that changing one column never moves another."""
        draft.keywords |= {key: value for key, value in {"time": time, "start": start, "event": event}.items() if value}
        draft.change(**keywords)

    def set_time(first: str | None) -> None:
        dated = bool(first) and is_date(table[str(first)])
        change(time=[first, *time[1:]] if first else None, start=start if dated else None)

    left, middle, right = st.columns(3)
    with left:
        _pick(draft, "Event column", event, names, lambda name: change(event=name), "Says who had the event.")
        _pick(
            draft,
            "Patient ID",
            reading.id or None,
            names,
            lambda name: draft.change(id=name or ""),
            "Rows with one ID count as one patient.",
            "None: number the rows",
        )
    with middle:
        _pick(
            draft,
            "Follow-up time",
            next(iter(time), None),
            names,
            set_time,
            "The time to the event or the last contact; or the date on which follow-up ended.",
        )
        draft.widget(
            st.selectbox,
            "Unit of that time",
            recipe.unit if recipe else choices.unit,
            lambda unit: draft.change(unit=unit),
            options=list(DAYS_IN),
            index=None,
            placeholder="Not stated",
            disabled=bool(recipe and recipe.dated),
        )
    with right:
        _pick(
            draft,
            "Start date",
            start,
            names,
            lambda name: change(start=name),
            "When follow-up began. It is subtracted from the follow-up time.",
            "Only if the time is a date",
        )
        draft.widget(
            st.multiselect,
            "Last contact",
            time[1:],
            lambda ends: change(time=time[:1] + ends),
            options=names,
            placeholder="Only if in its own column",
            disabled=not time,
            select_all=False,
            help="If the follow-up time is filled in only for patients with the event, this gives it for the others.",
        )
    if reading.cohort:
        draft.widget(
            st.text_input,
            "Name of the event",
            reading.cohort.endpoint,
            lambda words: draft.change(event_name=words.strip() or None),
            width=300,
            help="For sentences and figures, such as “death” or “relapse”.",
        )


def _pick(
    draft: Draft, label: str, value: str | None, names: list[str], on_change: Any, help: str, empty: str = "Choose"
) -> None:
    draft.widget(st.selectbox, label, value, on_change, options=names, index=None, placeholder=empty, help=help)
