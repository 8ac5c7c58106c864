"""What the importer asks, and the answers given so far."""

from typing import Any

import streamlit as st

from survcore.cohort import Cohort
from survcore.cohort.wording import short_number
from survcore.importer import Question
from survcore.importer.choices import DATE_ORDERS
from survcore.importer.questions import UNIT_ANSWERS
from survcore.ui import state
from survcore.ui.data import draft as data_draft
from survcore.ui.data.draft import Draft
from survcore.ui.text import alert, aside, literal

_MOST_DOUBTS, _DOUBTS_IN_VIEW = 60, 7
_ANSWERS = {
    "duplicates": {"drop": "Copies of a row are dropped.", "keep": "Equal rows are different patients."},
    "conflicts": {"drop": "Patients whose rows conflict are left out."},
    "blank_status": {"censored": "A blank status is censored.", "unknown": "Rows with a blank status are left out."},
    "unclear_event": {
        "event": "An unreadable date of the event is an event at the last contact.",
        "censored": "An unreadable date of the event is censored.",
        "drop": "Rows with an unreadable date of the event are left out.",
    },
    "date_order": {order: f"Dates have the {words}." for order, words in DATE_ORDERS.items()},
    "decimal": {".": "A comma marks thousands.", ",": "A comma marks decimals."},
}


def show_problem(draft: Draft) -> None:
    problem, in_use = draft.problem, state.current()
    if isinstance(problem, Question):
        alert(f"{draft.name}: {problem.text}", "warning")
        for place, (words, keywords) in enumerate(problem.answers.items()):
            with st.container(horizontal=True, vertical_alignment="center"):
                st.button(literal(words), key=f"answer-{place}", on_click=_answer, args=(draft, keywords))
                aside(problem.gives.get(words, ""))
    else:
        alert(f"{draft.name}: {problem}", "error")
    if in_use:
        offer_way_back(in_use.cohort)
    elif draft.previous is not None:
        st.button("Undo my last choice", on_click=draft.undo, icon=":material/undo:")


def offer_way_back(in_use: Cohort) -> None:
    aside(f"The other pages still use {in_use.name} as it was ({in_use.summary}).")
    st.button("Go back to that", on_click=data_draft.discard, icon=":material/undo:")


def _answer(draft: Draft, keywords: dict[str, Any]) -> None:
    where = {"where": draft.keywords.get("where", {}) | keywords["where"]} if "where" in keywords else {}
    draft.picks_so_far = None
    draft.change(**keywords | where)


def ask_about_doubtful(draft: Draft, cohort: Cohort) -> None:
    if not (doubts := dict(list(cohort.doubtful.items())[:_MOST_DOUBTS])):
        return
    keys = {name: draft.key(f"known-{name}") for name in doubts}

    def answer() -> None:
        include, exclude = (
            [*draft.keywords.get(key, []), *(name for name in doubts if st.session_state[keys[name]] == ticked)]
            for key, ticked in (("include", True), ("exclude", False))
        )
        draft.change(include=include or None, exclude=exclude or None)

    with st.form(draft.key("doubtful")):
        when = "by the landmark, for everyone" if "landmark" in draft.keywords else "at time zero"
        st.markdown(f"**Were these known {when}?** Tick those that were. Until then, no model uses them.")
        with st.container(height=230 if len(doubts) > _DOUBTS_IN_VIEW else "content", border=False, gap="xsmall"):
            for name, evidence in doubts.items():
                st.checkbox(f"**{literal(name)}**: {literal(evidence + '.')}", key=keys[name])
        st.form_submit_button("Use the ticked ones, and leave out the rest", on_click=answer)


def ask_about_unit(draft: Draft, cohort: Cohort) -> None:
    if cohort.unit is None:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.markdown(f"**What unit are the times in?** The longest is {short_number(cohort.y['time'].max())}.")
            for words, answer in UNIT_ANSWERS.items():
                st.button(words, key=f"unit-{answer['unit']}", on_click=draft.change, kwargs=answer)


def show_answers(draft: Draft) -> None:
    """Those that no control below shows."""
    given = {key: words[draft.keywords[key]] for key, words in _ANSWERS.items() if key in draft.keywords}
    if (count := draft.keywords.get("count")) is not None:
        given["count"] = f"{count!r} counts the patients in each row." if count else "Each row is one patient."
    if (weights := draft.keywords.get("weights")) is not None:
        given["weights"] = f"{weights!r} is a sampling weight." if weights else "No column is a sampling weight."
    for key, words in given.items():
        with st.container(horizontal=True, vertical_alignment="center", gap="small"):
            st.text(f"Your answer: {words}")
            st.button(
                "Change",
                key=f"reopen-{key}",
                on_click=draft.change,
                kwargs={key: None},
                type="tertiary",
                icon=":material/edit:",
            )
