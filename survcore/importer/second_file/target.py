"""What a second file is matched to."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort import Cohort
from survcore.cohort.reading import ColumnRule, Reading
from survcore.importer.cells.column import FEW
from survcore.stats.arrays import chunks


def typical_values(X: pd.DataFrame) -> dict[str, list[float]]:
    """For each number: its few values; or [low, NaN, high], between which nearly all of its many lie."""
    numbers, found = X.select_dtypes("number"), {}
    for part in chunks(numbers.shape[1], len(numbers)):  # thousands of genes are too slow one by one
        columns = numbers.iloc[:, part].dropna(axis=1, how="all")
        ordered = np.sort(columns.to_numpy(float, na_value=np.nan).T)  # gaps come last
        known = np.count_nonzero(~np.isnan(ordered), axis=1)
        first = np.diff(ordered, prepend=-np.inf) > 0
        is_code = first.sum(axis=1) <= np.minimum(FEW, known // 5)
        spans = np.full((len(ordered), 3), np.nan)
        for n in np.unique(known):
            spans[known == n, ::2] = np.quantile(ordered[known == n, :n], [0.02, 0.98], axis=1).T
        for row, name in enumerate(columns):
            found[name] = (ordered[row, first[row]] if is_code[row] else spans[row]).tolist()
    return found


def is_span(usual: Sequence[Any]) -> bool:
    """Whether a number's typical values are two ends, and not its few codes."""
    return len(usual) == 3 and bool(pd.isna(usual[1]))


class MatchTarget(NamedTuple):
    """Both dictionaries are by the names of the cohort's columns, and in their values before any logarithm."""

    reading: Reading | None
    rules: dict[str, ColumnRule]
    typical: dict[str, Sequence[float]]  # a number's `typical_values`, or the share of each level
    follow_up: float | None = None  # about as long as any patient was followed, in the cohort's unit

    @classmethod
    def of(
        cls, cohort: Cohort | Reading | dict[str, ColumnRule], typical: Mapping[str, Sequence[float]] | None = None,
        follow_up: float | None = None,
    ) -> "MatchTarget":  # fmt: skip
        """`typical` is by predictor. A cohort has its own, and its own `follow_up`."""
        if isinstance(cohort, Cohort):
            reading, rules = cohort.reading, _rules_of(cohort)
            labels = cohort.X.select_dtypes("category")
            shares = {name: values.value_counts(normalize=True, sort=False).tolist() for name, values in labels.items()}
            typical = typical_values(cohort.X) | shares
            follow_up = float(np.quantile(cohort.y["time"], 0.95))
        else:
            reading, rules = (cohort, cohort.predictors) if isinstance(cohort, Reading) else (None, cohort)
        found = {name: (typical or {}).get(rule.name_for(name), ()) for name, rule in rules.items()}
        return cls(reading, rules, {name: as_filed(values, rules[name]) for name, values in found.items()}, follow_up)


def as_filed(values: Sequence[float], rule: ColumnRule) -> Sequence[float]:
    """With any logarithm undone."""
    return values if rule.log_shift is None else (np.exp(values) - rule.log_shift).round(9).tolist()


def _rules_of(cohort: Cohort) -> dict[str, ColumnRule]:
    known, sources = (cohort.reading.predictors, cohort.reading.sources) if cohort.reading else ({}, {})
    rules = {}
    for predictor, dtype in cohort.X.dtypes.items():
        name = sources.get(predictor, predictor)
        rule, is_category = known.get(name, ColumnRule("number")), isinstance(dtype, pd.CategoricalDtype)
        rules[name] = replace(rule, kind="category", levels=tuple(dtype.categories)) if is_category else rule
    return rules
