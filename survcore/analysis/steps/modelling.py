"""The Cox model that the settings describe, and its hazard ratios."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.analysis.settings import Settings
from survcore.cohort import Cohort
from survcore.regression import hazard_ratios as cox
from survcore.runtime import InputError, Progress, Result, span


class RatioModel(NamedTuple):
    """What the settings say of the model of hazard ratios."""

    terms: tuple[str, ...]
    strata: tuple[str, ...]
    splines: tuple[str, ...]
    per: dict[str, float]
    complete_cases: bool
    seed: int

    @classmethod
    def of(cls, settings: Settings) -> "RatioModel":
        per = settings.per
        return cls(settings.terms, settings.strata, settings.splines, per, settings.complete_cases, settings.seed)

    def fit(self, cohort: Cohort, progress: Progress | None = None) -> cox.HazardRatios:
        """A stratum or a spline is in the model whether or not it is among the terms."""
        named = dict.fromkeys([*(self.terms or cohort.X), *self.strata, *self.splines])
        if unknown := [name for name in named if name not in cohort.X]:
            raise InputError(f"There is no predictor called {unknown[0]!r} for the hazard ratios. Choose another.")
        per = {name: unit for name, unit in self.per.items() if name in named and cohort.X[name].dtype.kind == "f"}
        return cox.hazard_ratios(
            cohort.X[list(named)], cohort.outcome, self.strata, self.splines,
            per=per, complete_cases=self.complete_cases, seed=self.seed, progress=progress,
        )  # fmt: skip


class SideBySide(NamedTuple):
    adjusted: cox.HazardRatios
    unadjusted: pd.DataFrame
    fine_gray: cox.HazardRatios | None
    shown_strata: np.ndarray | slice = slice(None)


def hazard_ratios(analysis: Analysis) -> Result[cox.HazardRatios]:
    model = RatioModel.of(analysis.settings)
    return analysis.result("hazard ratios", model.fit)


def side_by_side(analysis: Analysis) -> Result[SideBySide]:
    adjusted = hazard_ratios(analysis)

    def compute(cohort: Cohort, progress: Progress) -> SideBySide:
        found = adjusted.get(span(progress, 0, 0.6))
        unadjusted = found.unadjusted(span(progress, 0.6, 0.8))
        try:
            fine_gray = cox.HazardRatios.of(found.sample, True, span(progress, 0.8, 1)) if cohort.n_competing else None
        except InputError:  # the table says why
            fine_gray = None
        return SideBySide(found, unadjusted, fine_gray)

    return analysis.result("ratios side by side", compute)


def ratios_over_time(analysis: Analysis) -> Result[pd.DataFrame]:
    adjusted = hazard_ratios(analysis)
    return analysis.result(
        "ratios over time", lambda _, progress: adjusted.get(span(progress, 0, 0.5)).over_time(span(progress, 0.5, 1))
    )
