"""A predictor that is a logarithm is typed in as it is measured."""

import math
from collections.abc import Callable

import streamlit as st

from survcore.calculator.consultation import Value
from survcore.cohort import Predictor
from survcore.cohort.reading import ColumnRule


def before_logarithm(
    predictor: Predictor, rule: ColumnRule, value: Value, store: Callable[[Value], None]
) -> tuple[Predictor, Value, Callable[[Value], None]]:
    """The predictor, its value and the way to store it, all for the number itself."""
    shift = rule.log_shift or 0

    def undone(logarithm: float, digits: int) -> float:
        return float(f"{max(math.exp(logarithm) - shift, 0):.{digits}g}")

    def store_logarithm(typed: Value) -> None:
        possible = typed is not None and float(typed) + shift > 0
        if typed is not None and not possible:
            st.toast("That value is too low to be possible, and is taken as unknown.")
        store(math.log(float(typed or 0) + shift) if possible else None)

    raw = Predictor(f"{predictor.name} as measured", low=undone(predictor.low, 2), high=undone(predictor.high, 2))
    return raw, None if value is None else undone(float(value), 8), store_logarithm
