import pandas as pd
import pytest

from survcore.cohort.levels import as_text, pool_rare


def test_whole_numbers_lose_their_decimal_point():
    assert [as_text(value) for value in (2.0, 2, 2.5, "2.0", 1e15)] == ["2", "2", "2.5", "2.0", "1000000000000000"]


@pytest.mark.parametrize(
    ("most", "expected"),
    [
        (4, {"a": 2, "b": 6, "c": 1, "d": 5}),
        (3, {"b": 6, "d": 5, "2 rarer levels": 3}),
        (2, {"b": 6, "3 rarer levels": 8}),
    ],
)
def test_the_rarest_levels_are_pooled(most, expected):
    pooled = pool_rare(pd.Series([*"aabbbbbbcddddd", None]), most)
    assert {name: (pooled == name).sum() for name in pooled.categories} == expected
    assert list(pooled.categories) == list(expected)
