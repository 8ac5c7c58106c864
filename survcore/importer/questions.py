"""Questions for the user, and the wording that notes share."""

from collections.abc import Callable, Iterable
from typing import Any

from survcore.cohort.time_scale import DAYS_IN
from survcore.cohort.wording import listing
from survcore.runtime import InputError

UNIT_ANSWERS = {unit.capitalize(): {"unit": unit} for unit in sorted(DAYS_IN, key=lambda unit: DAYS_IN[unit] < 1)}


class Question(InputError):
    """The file can be read in more than one way.

    `topic` is the keyword of `load` that is needed. `answers` maps each reading, in words, to its keywords, with the
    likeliest first. `gives` says, by the same words, what outcomes each leads to.
    """

    def __init__(self, text: str, topic: str = "", answers: dict[str, dict[str, Any]] | None = None) -> None:
        self.text, self.topic, self.answers = text, topic, answers or {}
        self.gives: dict[str, str] = {}

    def __str__(self) -> str:
        return self.spelled(lambda answer: ", ".join(f"{key}={value!r}" for key, value in answer.items()))

    def about_one(self, name: str, keyword: str, items: list[dict[str, Any]], place: int) -> "Question":
        """The question about one of a keyword's several `items`, with answers that give the keyword whole."""
        answers = {
            words: {keyword: [*items[:place], items[place] | answer, *items[place + 1 :]]}
            for words, answer in self.answers.items()
        }
        return Question(f"About {name!r}: {self.text}", keyword, answers)

    def spelled(self, spell: Callable[[dict[str, Any]], str]) -> str:
        """With each answer as `spell` writes its keywords."""
        lines = [
            f"{spell(answer)}\n      {repr(words)[1:-1]}. {self.gives.get(words, '')}".rstrip()
            for words, answer in self.answers.items()
        ]
        return "\n  ".join([f"{self.text} Choose one of:", *lines]) if lines else self.text


def quoted(items: Iterable[str]) -> str:
    return listing(map(repr, items))
