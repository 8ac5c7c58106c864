"""Follow-up, groups and hazard ratios."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.analysis.settings import Settings
from survcore.cohort import Cohort
from survcore.describe import censoring, groups
from survcore.describe.subgroups import Subgroups, subgroup_effects
from survcore.describe.table_one import baseline_table
from survcore.importer import load
from survcore.regression import hazard_ratios as cox
from survcore.runtime import InputError, Progress, Result, span
from survcore.stats.outcome import Outcome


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
    shown_strata: np.ndarray | slice = slice(None)


def follow_up(analysis: Analysis) -> Result[censoring.CensoringSummary]:
    start, data = analysis.settings.curves_from, analysis.data
    return analysis.result("follow-up", lambda cohort, _: censoring.follow_up(cohort, start, _uncut(cohort, data)))


def _uncut(cohort: Cohort, data: bytes) -> Outcome | None:
    """The same patients' outcome without the end of follow-up, if the cohort has one."""
    reading = cohort.reading
    if not (data and reading and reading.outcome.end):
        return None
    whole = load(data, name=cohort.name, reading=replace(reading, outcome=replace(reading.outcome, end=None)))
    return whole.outcome[pd.Index(whole.ids).isin(cohort.ids)]


def censoring_dependence(analysis: Analysis) -> Result[censoring.Dependence]:
    return analysis.result("dependence", censoring.censoring_dependence)


def tabulated_times(analysis: Analysis, start: float = 0.0) -> np.ndarray:
    """`start` is that of the curves to be tabulated, if it may be later than the cohort's own."""
    chosen, name = analysis.settings.survival_times, "times after a start" if start else "times"
    return analysis.result(name, lambda cohort, _: censoring.tabulated_times(cohort, chosen, start)).get()


def comparison(analysis: Analysis) -> Result[groups.Comparison]:
    grouping = analysis.settings.group, analysis.settings.cut_points, analysis.settings.curves_from
    return analysis.result("comparison", lambda cohort, _: groups.compare_by(cohort, *grouping))


def baseline(analysis: Analysis) -> Result[pd.DataFrame]:
    compared = comparison(analysis)
    return analysis.result("baseline", lambda cohort, _: baseline_table(cohort.X, compared.get()))


def subgroups(analysis: Analysis) -> Result[Subgroups]:
    compared, chosen = comparison(analysis), (analysis.settings.treated, analysis.settings.subgroups)
    return analysis.result(
        "subgroups", lambda cohort, progress: subgroup_effects(cohort, compared.get(), *chosen, progress)
    )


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
