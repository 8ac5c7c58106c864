from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest

from survcore.runtime.results import key_of

FRAME = pd.DataFrame({"age": [60.0]})


@dataclass
class Changeable:
    value: int = 0


def nested(value):
    def inner():
        return value

    return lambda: inner()


CARRIERS = [
    lambda value: lambda: value,
    lambda value: lambda held=value: held,
    lambda value: lambda *, held=value: held,
    lambda value: partial(print, value),
    lambda value: partial(print, end=value),
    lambda value: (1, [{"name": value}]),
    nested,
]


@pytest.mark.parametrize("carry", CARRIERS)
@pytest.mark.parametrize(
    ("make", "other"),
    [
        (lambda: float("1.5"), 2.5),
        (lambda: np.arange(3), np.arange(1, 4)),
        (lambda: np.zeros((2, 3)), np.zeros((3, 2))),
        (lambda: np.array(["stage".title()], object), np.array(["Age"], object)),
        (lambda: {"P1", "P2"}, {"P1"}),
        (lambda: FRAME, FRAME.copy()),
        (lambda: FRAME.head, FRAME.copy().head),
        (lambda: FRAME.head, FRAME.tail),
    ],
)
def test_a_key_follows_what_a_function_carries(carry, make, other):
    assert key_of(carry(make())) == key_of(carry(make())) != key_of(carry(other))


def test_a_key_keeps_what_a_list_held_at_the_time():
    names = ["age"]
    before = key_of(nested(names))
    names.append("stage")
    assert key_of(nested(names)) != before


def test_what_may_change_under_a_result_is_refused():
    with pytest.raises(TypeError, match="Changeable"):
        key_of(nested(Changeable()))
