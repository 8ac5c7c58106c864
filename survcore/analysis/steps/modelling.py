"""The one Cox model that the settings describe: its hazard ratios, and the fit that predicts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.analysis.settings import Settings
from survcore.cohort import Cohort
from survcore.regression import hazard_ratios as cox
from survcore.regression.cox_model import CoxModel
from survcore.regression.time_ratios import TimeRatios
from survcore.runtime import InputError, Result

TIME_ZERO_ONLY = (
    "This model predicts each patient's first event from what was known at time zero. Whatever happens or changes "
    "later is in the hazard ratios alone, since a new patient's future is not known."
)


class CoxSpec(NamedTuple):
    """The settings that shape the Cox model."""

    terms: tuple[str, ...]
    strata: tuple[str, ...]
    splines: tuple[str, ...]
    interactions: tuple[tuple[str, str], ...]
    model_cuts: dict[str, tuple[float, ...]]
    complete_cases: bool
    select: bool

    def model(self) -> CoxModel:
        shape = self._asdict()
        return CoxModel(cuts=shape.pop("model_cuts"), **shape)


class SideBySide(NamedTuple):
    """The columns of a table of ratios."""

    adjusted: cox.HazardRatios
    unadjusted: pd.DataFrame
    fine_gray: cox.HazardRatios | None
    why_no_fine_gray: str


def cox_spec(settings: Settings) -> CoxSpec:
    return CoxSpec(*(getattr(settings, name) for name in CoxSpec._fields))


def cox_model(analysis: Analysis) -> Result[CoxModel]:
    """The fit behind the equation, Predict and the saved file."""
    spec = cox_spec(analysis.settings)

    def compute(cohort: Cohort) -> CoxModel:
        model = spec.model().fit(cohort.X, cohort.outcome)
        if cohort.intervals or len(cohort.during):
            model.notes.insert(0, TIME_ZERO_ONLY)
        return model

    return analysis.result("Cox model", compute, weighted=True)


def hazard_ratios(analysis: Analysis) -> Result[cox.HazardRatios]:
    """Of the predictors that the lasso kept, if it selects. Whatever happens during follow-up is always a term."""
    spec, per, seed = cox_spec(analysis.settings), analysis.settings.per, analysis.settings.seed
    selection = cox_model(analysis) if spec.select else None

    def compute(cohort: Cohort) -> cox.HazardRatios:
        terms, n_candidates = spec.terms or cohort.X, 0
        if selection:
            model = selection.get()
            terms, n_candidates = model.names_, model.n_candidates_
            if not model.coef_.any():
                raise InputError(
                    "The lasso kept no predictor: none helps to predict for patients that it has not seen."
                )
        X, outcome, patients = cohort.X, cohort.outcome, None
        if cohort.intervals or len(cohort.during):
            patients, X, outcome = cohort.in_intervals()
        found = cox.hazard_ratios(
            X, outcome, terms=[*terms, *cohort.during], per=_units(X, per), patients=patients, seed=seed,
            **spec.model().shape(),
        )  # fmt: skip
        return replace(found, n_candidates=n_candidates)

    return analysis.result("hazard ratios", compute, weighted=True)


def _units(X: pd.DataFrame, chosen: dict[str, float]) -> dict[str, float]:
    """Each number's unit. By default it is a power of ten near its standard deviation, and one where that will do."""
    numbers = X.select_dtypes("float")
    width = numbers.quantile([0.05, 0.95], interpolation="nearest").diff().iloc[1]
    size = width.where(width.between(0, 1, "neither"), np.fmax(width / 2.6, 1))
    return {name: chosen.get(name, unit) for name, unit in (10 ** np.floor(np.log10(size))).items()}


def side_by_side(analysis: Analysis) -> Result[SideBySide]:
    return analysis.results.call("side by side", _side_by_side, hazard_ratios(analysis), analysis.analysed.n_competing)


def _side_by_side(found: cox.HazardRatios, n_competing: int) -> SideBySide:
    unadjusted = found.unadjusted()
    try:
        fine_gray = cox.HazardRatios.of(found.sample, True) if n_competing else None
    except InputError as error:
        return SideBySide(found, unadjusted, None, str(error))
    return SideBySide(found, unadjusted, fine_gray, "")


def univariable_ratios(analysis: Analysis) -> Result[cox.UnivariableRatios]:
    terms, per = analysis.settings.terms or None, analysis.settings.per

    def compute(cohort: Cohort) -> cox.UnivariableRatios:
        return cox.univariable_ratios(cohort.X, cohort.outcome, terms=terms, per=_units(cohort.X, per))

    return analysis.result("univariable ratios", compute, weighted=True)


def ratios_over_time(analysis: Analysis) -> Result[pd.DataFrame]:
    return analysis.results.call("ratios over time", cox.HazardRatios.over_time, hazard_ratios(analysis))


def time_ratios(analysis: Analysis) -> Result[TimeRatios]:
    found = hazard_ratios(analysis)
    return analysis.result("time ratios", lambda _: TimeRatios.of(found.get()))
