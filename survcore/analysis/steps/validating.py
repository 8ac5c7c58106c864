"""Validation at one time, of the models and of a column of the user's own risks."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.describing import tabulated_times
from survcore.analysis.steps.predicting import new_patients, scorable_patients
from survcore.analysis.steps.scoring import predictions, scored_patients
from survcore.cohort import Cohort
from survcore.cohort.time_scale import round_times
from survcore.runtime import InputError, Progress, Result, span
from survcore.stats.censoring_weights import CensoringWeights
from survcore.stats.outcome import Outcome
from survcore.validation.at_time import Validation, validation_of
from survcore.validation.models import KAPLAN_MEIER
from survcore.validation.ranking import aligned
from survcore.validation.scores import SAME_TIME, last_day, sound_time

THRESHOLDS = 40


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
    in_percent: bool


def validation(analysis: Analysis, external: bool = False) -> Result[dict[str, Validated]]:
    """Each model's risks at the chosen time, or as late as censoring weights hold. By default, at 5 years or so."""
    patients, predicted = scored_patients(analysis, external), predictions(analysis, external)
    wanted, usual = analysis.settings.calibration_time, tuple(tabulated_times(analysis))

    def compute(_: Cohort, progress: Progress) -> dict[str, Validated]:
        scored, found = patients.get(), {}
        time = _time(CensoringWeights(scored.outcome), wanted, usual)
        models = {name: each for name, each in predicted.get(span(progress, 0, 0.7)).items() if name != KAPLAN_MEIER}
        for place, (name, model) in enumerate(models.items()):
            report = span(span(progress, 0.7, 1), place / len(models), (place + 1) / len(models))
            risk = (1 - model.survival(np.array([time]), report)[:, 0]).clip(0, 1)
            checked = validation_of(scored.outcome, risk, time, aligned(risk, scored.folds), model.widening)
            found[name] = Validated.of(checked)
        return found

    return analysis.result(f"validation {external}", compute)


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
    columns, new = risk_columns(analysis, external), scorable_patients(analysis) if external else None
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
            outcome, risk = Outcome.of(new.get().y), column[new.get().rows]
        known, in_percent = ~np.isnan(risk), bool(np.nanmax(column) > 1)
        if not known.any():
            raise InputError(f"None of these patients has a value of {name!r}.")
        last = outcome.time[known].max()
        at = last if last < time <= SAME_TIME * last else time
        found = validation_of(outcome[known], risk[known] / (100 if in_percent else 1), at)
        return OwnRisks(Validated.of(found), int((~known).sum()), in_percent)

    return analysis.result(f"own risks {external}", compute)
