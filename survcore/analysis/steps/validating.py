"""Validation at one time, of the models and of a column of the user's own risks."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.describing import tabulated_times
from survcore.analysis.steps.predicting import new_patients
from survcore.analysis.steps.scoring import predictions, saved_predictions, scored_patients
from survcore.cohort import Cohort
from survcore.cohort.time_scale import round_times
from survcore.runtime import InputError, Progress, Result, span
from survcore.stats.censoring_weights import CensoringWeights
from survcore.stats.kaplan_meier import outcome_band
from survcore.stats.outcome import Outcome
from survcore.validation.at_time import Validation, validation_of
from survcore.validation.models import KAPLAN_MEIER
from survcore.validation.ranking import aligned
from survcore.validation.scores import SAME_TIME, last_day, sound_time

THRESHOLDS = 40
LEAST_LOW = 10  # values up to 1 from which their scale can be told
MOST_SLIPS = 0.05


class Validated(NamedTuple):
    validation: Validation
    decisions: pd.DataFrame

    @classmethod
    def of(cls, validation: Validation) -> "Validated":
        """Thresholds far above the observed risk would select nobody."""
        highest = float(np.clip(3 * validation.estimate("observed").value, 0.01, 0.9))
        return cls(validation, validation.decision_curve(round_times(highest, THRESHOLDS, (1, 2, 2.5, 5))))


class OwnRisks(NamedTuple):
    validated: Validated
    n_missing: int
    n_impossible: int
    in_percent: bool


def validation(analysis: Analysis, external: bool = False, saved: bool = False) -> Result[dict[str, Validated]]:
    """Each model's risks at the chosen time, or as late as censoring weights hold. By default, at 5 years or so.

    With `saved` the only model is the forest as it is saved.
    """
    patients = scored_patients(analysis, external)
    predicted = saved_predictions(analysis, external) if saved else predictions(analysis, external)
    wanted, usual = analysis.settings.calibration_time, tuple(tabulated_times(analysis))

    def compute(_: Cohort, progress: Progress) -> dict[str, Validated]:
        scored, found = patients.get(), {}
        time = _time(CensoringWeights(scored.outcome), wanted, usual)
        models = {name: each for name, each in predicted.get(span(progress, 0, 0.7)).items() if name != KAPLAN_MEIER}
        stratify_by = next(iter(models.values())).risk
        for place, (name, model) in enumerate(models.items()):
            report = span(span(progress, 0.7, 1), place / len(models), (place + 1) / len(models))
            risk = (1 - model.survival(np.array([time]), report)[:, 0]).clip(0, 1)
            ranked = aligned(risk, scored.folds)
            found[name] = Validated.of(validation_of(scored.outcome, risk, time, ranked, model.widening, stratify_by))
        return found

    return analysis.result(f"validation {external} {saved}", compute)


def _time(weights: CensoringWeights, wanted: float | None, usual: tuple[float, ...]) -> float:
    """By default the last day of a study that ends on one, or else the latest usual time that can be scored."""
    fallback, first, limit = sound_time(weights, None), weights.time[weights.event].min(), weights.limit
    suitable = [time for time in usual if first <= time <= limit]
    return sound_time(weights, wanted or last_day(weights) or max(suitable, default=fallback))


def risk_columns(analysis: Analysis, external: bool = False) -> pd.DataFrame:
    """The file's columns that could be risks, as shares or percentages, whether or not they are predictors."""
    source = new_patients(analysis).get() if external else analysis.cohort

    def find(_: Progress) -> pd.DataFrame:
        numbers = pd.concat([source.X.select_dtypes(float), source.spare], axis=1)
        low, high = (extreme.reduce(numbers.to_numpy(float), initial=np.nan) for extreme in (np.fmin, np.fmax))
        return numbers.loc[:, (low >= 0) & (high <= 100)]

    return analysis.results.of(f"risk columns {external}", find).get()


def own_risks(analysis: Analysis, external: bool = False) -> Result[OwnRisks]:
    """The setting `risk_column`, at exactly the time that the user says it is for."""
    name, time, whole = analysis.settings.risk_column, analysis.settings.calibration_time, analysis.cohort
    columns, new = risk_columns(analysis, external), new_patients(analysis) if external else None
    if name not in columns:
        where = "The new patients' file" if external else "The cohort's file"
        raise InputError(f"{where} has no column {name!r} of risks from 0 to 1, or of percentages, to validate.")
    if time is None:
        raise InputError(f"Give the time to validate at: the one that the risks in {name!r} are for.")

    def compute(cohort: Cohort, _: Progress) -> OwnRisks:
        column = columns[name].to_numpy(float)
        if new is None:
            outcome, risk = cohort.outcome, column[pd.Index(whole.ids).get_indexer(cohort.ids)]
        else:
            patients = new.get()
            if patients.y is None or not patients.has_outcome.any():
                raise InputError("The new patients have no outcomes, so they cannot be scored.")
            outcome, risk = Outcome.of(patients.y[patients.has_outcome]), column[patients.has_outcome]
        known = ~np.isnan(risk)
        if not known.any():
            raise InputError(f"None of these patients has a value of {name!r}.")
        outcome, risk = outcome[known], risk[known]
        last = outcome.time.max()
        at = last if last < time <= SAME_TIME * last else time
        in_percent = _in_percent(risk, outcome, at, str(name))
        risk = risk / 100 if in_percent else risk
        possible = risk <= 1
        found = validation_of(outcome[possible], risk[possible], at)
        return OwnRisks(Validated.of(found), int((~known).sum()), int((~possible).sum()), in_percent)

    return analysis.result(f"own risks {external}", compute)


def _in_percent(risk: np.ndarray, outcome: Outcome, time: float, name: str) -> bool:
    """Whether the values are percentages. A few above 1 may be slips, so the outcomes of the others must agree."""
    low = risk <= 1
    if low.all() or low.sum() < LEAST_LOW:
        return not low.all()
    observed = 1 - outcome_band(outcome[low]).curve.at(time)
    # A tenth of their mean lies halfway, in ratio, between the two readings. One event could be chance.
    if observed < risk[low].mean() / 10 or outcome.event[low & (outcome.time <= time)].sum() < 3:
        return True
    if low.mean() < 1 - MOST_SLIPS:
        raise InputError(
            f"{name!r} seems to mix percentages with risks from 0 to 1: of the {low.sum():,} patients with a value up "
            f"to 1, {observed:.0%} had the event. Write all on one scale."
        )
    return False
