"""The outcome's row: which of the second file's columns hold it, in what unit and with what codes."""

from functools import partial
from typing import Any

import streamlit as st

from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN
from survcore.importer.outcome.roles import could_be_status, is_date
from survcore.importer.prepare.keywords import Part
from survcore.importer.prepare.offers import words_for
from survcore.ui.matching.view import MatchingView, draw_row
from survcore.ui.text import aside
from survcore.ui.widgets import listed


def show_outcome(view: MatchingView, in_training: str, here: str) -> None:
    matching = view.matching
    found, offers, parts = matching.outcome, matching.endpoints, matching.answers.outcome
    chosen = {words_for(part, offers): part for part in parts}

    def answer(picked: list[str]) -> dict[str, Any]:
        return {"outcome": [(offers | chosen).get(words, {"event": words}) for words in picked]}

    source, last = draw_row("Outcome", in_training, here)
    with source:
        view.widget(
            st.multiselect, "Outcome in this file", f"outcome-of-{len(chosen)}", list(chosen), answer,
            **listed(offers | chosen, chosen),
            placeholder="As in the cohort" if found.rule else "Choose", select_all=False, label_visibility="collapsed",
        )  # fmt: skip
    if parts:
        rules = (found.rule, *found.rule.others) if found.rule else ()
        with last.popover("Columns", key="convert-outcome", type="tertiary"):
            for place in range(len(parts)):
                _details(view, place, rules[place] if rules else None)
    with st.container():
        if unit := matching.answers.time_unit:
            view.buttons("time-unit", {f"Change the unit of this file's times ({unit})": {"time_unit": None}})
        if found.question:
            view.ask("outcome", found.question)
        elif not found.rule and found.suggested:
            words = "; or ".join(words_for(part, offers) for part in found.suggested)
            view.buttons("own-outcome", {f"The outcome is in {words}": {"outcome": list(found.suggested)}})
        elif not found.rule:
            aside("To validate the model, choose this file's outcome. Of several, the first to happen counts.")


def _details(view: MatchingView, place: int, rule: OutcomeRule | None) -> None:
    sheet, parts = view.matching.sheet, view.matching.answers.outcome
    part: Part = parts[place]

    def answer(key: str, value: Any) -> dict[str, Any]:
        changed = {name: kept for name, kept in (part | {key: value}).items() if kept or name == "competing_values"}
        return {"outcome": [*parts[:place], changed, *parts[place + 1 :]]}

    def pick(label: str, key: str, options: list[str], several: bool = False) -> None:
        value = getattr(rule, key) if rule else part.get(key)
        value = list(value or ()) if several else value or ""
        widget: Any = st.multiselect if several else st.selectbox
        options = list(dict.fromkeys([*([] if several else [""]), *options[:1000], *(value if several else [value])]))
        more = {"select_all": False} if several else {"format_func": lambda option: option or "None"}
        view.widget(widget, label, f"outcome-{place}-{key}", value, partial(answer, key), options=options, **more)

    if not (status := sheet.find(part["event"])):
        return
    st.text(status.name)
    times = [column.name for column in sheet.outer_columns() if column.kind in ("number", "date")]
    pick("Time, or dates of the event and of last contact", "time", times, several=True)
    time = sheet.find(next(iter(rule.time if rule else part.get("time", ())), ""))
    if time and is_date(time):
        pick("Start date", "start", times)
    else:
        pick("Unit", "unit", list(DAYS_IN))
    if could_be_status(status):
        pick("The event is", "event_values", status.labels.levels, several=True)
        pick("Competing events are", "competing_values", status.labels.levels, several=True)
    if not place:
        pick("Late entry", "entry", times)
