"""Questions for the user, and the wording that notes share."""

from collections.abc import Iterable
from typing import Any

from survcore.cohort.time_scale import DAYS_IN
from survcore.cohort.wording import listing
from survcore.runtime import InputError

SHOWN = 16
UNIT_ANSWERS = {unit.capitalize(): {"unit": unit} for unit in sorted(DAYS_IN, key=lambda unit: DAYS_IN[unit] < 1)}


class Question(InputError):
    """The file can be read in more than one way.

    `topic` is the keyword of `load` that is needed. `answers` maps each reading, in words, to its keywords.
    """

    def __init__(self, text: str, topic: str = "", answers: dict[str, dict[str, Any]] | None = None) -> None:
        self.text, self.topic, self.answers = text, topic, answers or {}
        calls = [", ".join(f"{key}={value!r}" for key, value in answer.items()) for answer in self.answers.values()]
        super().__init__(f"{text} Choose one of: {'; '.join(calls[:SHOWN])}." if calls else text)

    def __reduce__(self) -> tuple[type, tuple]:
        return Question, (self.text, self.topic, self.answers)


def quoted(items: Iterable[str]) -> str:
    return listing(map(repr, items))
