"""Follow-up, groups and hazard ratios. `least` is the fewest patients that a group or level may have."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.analysis.settings import Settings
from survcore.cohort import Cohort
from survcore.describe import censoring, groups
from survcore.describe.baseline import baseline_table
from survcore.describe.subgroups import Subgroups, subgroup_effects
from survcore.regression import ratios as cox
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
        per = settings.units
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


def follow_up(analysis: Analysis) -> Result[censoring.CensoringSummary]:
    return analysis.result("follow-up", lambda cohort, _: censoring.follow_up(cohort))


def censoring_dependence(analysis: Analysis) -> Result[censoring.Dependence]:
    return analysis.result("dependence", censoring.censoring_dependence)


def tabulated_times(analysis: Analysis) -> np.ndarray:
    chosen = analysis.settings.survival_times
    return analysis.result("times", lambda cohort, _: censoring.tabulated_times(cohort, chosen)).get()


def comparison(analysis: Analysis, least: int = 0) -> Result[groups.Comparison]:
    grouping = analysis.settings.group, analysis.settings.cut_points, least
    return analysis.result(f"comparison {least}", lambda cohort, _: groups.compare_by(cohort, *grouping))


def baseline(analysis: Analysis, least: int = 0) -> Result[pd.DataFrame]:
    compared = comparison(analysis, least)
    return analysis.result(f"baseline {least}", lambda cohort, _: baseline_table(cohort.X, compared.get(), least))


def subgroups(analysis: Analysis, least: int = 0) -> Result[Subgroups]:
    compared, chosen = comparison(analysis, least), (analysis.settings.treated, analysis.settings.subgroups)
    return analysis.result(
        f"subgroups {least}", lambda cohort, progress: subgroup_effects(cohort, compared.get(), *chosen, progress)
    )


def hazard_ratios(analysis: Analysis) -> Result[cox.HazardRatios]:
    model = RatioModel.of(analysis.settings)
    return analysis.result("hazard ratios", model.fit)


def side_by_side(analysis: Analysis) -> Result[SideBySide]:
    adjusted = hazard_ratios(analysis)

    def compute(cohort: Cohort, progress: Progress) -> SideBySide:
        found = adjusted.get(span(progress, 0, 0.6))
        unadjusted = found.unadjusted(span(progress, 0.6, 0.8))
        fine_gray = cox.HazardRatios.of(found.sample, True, span(progress, 0.8, 1)) if cohort.n_competing else None
        return SideBySide(found, unadjusted, fine_gray)

    return analysis.result("ratios side by side", compute)


def ratios_over_time(analysis: Analysis) -> Result[pd.DataFrame]:
    adjusted = hazard_ratios(analysis)
    return analysis.result(
        "ratios over time", lambda _, progress: adjusted.get(span(progress, 0, 0.5)).over_time(span(progress, 0.5, 1))
    )
