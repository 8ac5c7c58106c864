"""What the rows of the matching share: its state, and widgets that change it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from survcore.importer import Question
from survcore.importer.new_patients import Matching
from survcore.runtime import InputError
from survcore.ui import widgets
from survcore.ui.text import alert, aside, literal

WIDTHS = [1.2, 1.7, 2, 2, 1.15]


def draw_row(title: str, in_training: str, here: str) -> tuple[Any, Any]:
    """Returns the places for this file's column and for its conversion."""
    first, source, before, now, last = st.columns(WIDTHS, gap="xsmall", vertical_alignment="center")
    first.text(title)
    with before:
        aside(in_training)
    with now:
        aside(here)
    return source, last


@dataclass
class MatchingView:
    """What every row needs. `store` takes all the keywords of `load_new_patients`."""

    matching: Matching
    choices: dict[str, Any]
    store: Callable[[dict[str, Any]], None]

    def change(self, answer: dict[str, Any]) -> None:
        self.store({key: value for key, value in (self.choices | answer).items() if value})

    def about(self, name: str, **own: Any) -> dict[str, Any]:
        """An answer that sets these keywords for one predictor. A false value takes it out."""
        answer: dict[str, Any] = {}
        for key, value in own.items():
            before = getattr(self.matching.answers, key)
            if isinstance(before, dict):
                answer[key] = {other: kept for other, kept in before.items() if other != name} | (
                    {name: value} if value else {}
                )
            else:
                answer[key] = [other for other in before if other != name] + [name] * bool(value)
        return answer

    def widget(
        self, widget: Callable[..., Any], label: str, key: str, value: Any, answer: Callable[[Any], dict[str, Any]], /,
        **options: Any,
    ) -> None:  # fmt: skip
        widgets.bound(widget, label, f"match-{key}", value, lambda chosen: self.change(answer(chosen)), **options)

    def buttons(self, key: str, answers: dict[str, dict[str, Any]]) -> None:
        with st.container(horizontal=True):
            for place, (words, answer) in enumerate(answers.items()):
                st.button(literal(words), key=f"match-{key}-{place}", on_click=partial(self.change, answer), wrap=True)

    def ask(self, key: str, problem: InputError) -> None:
        alert(problem.text if isinstance(problem, Question) else str(problem), "warning")
        self.buttons(f"answer-{key}", problem.answers if isinstance(problem, Question) else {})
