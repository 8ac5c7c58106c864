"""Choosing the columns of the outcome by hand: a length of time, or dates."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from survcore.cohort.time_scale import DAYS_IN
from survcore.importer import Attempt
from survcore.importer.outcome.roles import is_date
from survcore.ui.data.draft import Draft
from survcore.ui.data.picks import Picks, picks_in_use
from survcore.ui.text import aside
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
