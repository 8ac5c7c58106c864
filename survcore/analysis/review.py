"""A reviewer's decision about one patient."""

from typing import Literal, NamedTuple, get_args

Decision = Literal["keep", "check", "exclude"]
DECISIONS = get_args(Decision)


class Review(NamedTuple):
    decision: Decision
    note: str = ""
