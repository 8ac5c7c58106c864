"""A file of patients: reading it, predicting for it and validating on it, with nothing but the model."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.calculator.calculator import Calculator, Outlook
from survcore.calculator.formula import Formula
from survcore.cohort.reading import ColumnRule
from survcore.explanation import GRAIN
from survcore.importer import NewPatients
from survcore.importer.formats.sources import Source
from survcore.importer.second_file.new_patients import Matching, match_file
from survcore.importer.second_file.target import MatchTarget
from survcore.runtime import InputError
from survcore.stats.ipcw import CensoringWeights
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import since
from survcore.validation.at_time import Validation
from survcore.validation.scores import SAME_TIME, sound_time


class FilePredictions(NamedTuple):
    """Each is NaN for a patient who gets no prediction."""

    ids: np.ndarray
    outlook: Outlook
    competing: np.ndarray | None  # that event's risks
    score: np.ndarray
    median: np.ndarray  # infinite if it is not reached while similar patients were followed
    given: float | None


def match_patients(model: Calculator, source: Source, name: str | None = None, **choices: Any) -> Matching:
    """A file's columns matched to the model's predictors. `choices` are those of `load_new_patients`."""
    categories = [each for each in model.encoder.predictors if each.levels and each.name not in model.cuts]
    rules = dict.fromkeys(model.encoder.names, ColumnRule("number"))
    rules |= {each.name: ColumnRule("category", levels=each.levels) for each in categories}
    typical = {each.name: each.shares for each in categories} | _usual_spans(model) | model.codes
    return match_file(source, MatchTarget.of(model.reading or rules, typical, model.card.end), name, **choices)


def _usual_spans(model: Calculator) -> dict[str, tuple[float, ...]]:
    """As `typical_values`. A range will not do: a skewed number's ends far above nearly all its values.

    The mean of the outer two reference patients, or 6% of the cohort, is close to the outer 2% point.
    """
    ordered = np.sort(model.reference, axis=0)
    ends = np.c_[ordered[:2].mean(axis=0) - 0.5 / GRAIN, ordered[-2:].mean(axis=0) + 0.5 / GRAIN]
    spans: dict[str, tuple[float, ...]] = {}
    for row in np.flatnonzero(model.features.levels < 0).tolist():
        predictor = model.encoder.predictors[model.features.owners[row]]
        low, high = model.features.as_measured(row, ends[row]).clip(predictor.low, predictor.high)
        spans[predictor.name] = low, np.nan, high
    return spans


def predict_file(
    model: Calculator,
    patients: NewPatients,
    times: ArrayLike,
    given: float | None = None,
) -> FilePredictions:
    """The published forest's limits take a pass over the cohort for each patient, so they are left out."""
    X = patients.X
    outlook = model.outlook(X, times, given=given, limits=isinstance(model.formula, Formula))
    competing = competing_risks(model, X, outlook, given)
    score, median = np.where(outlook.withheld, np.nan, model.summaries(X))
    median[median > outlook.ends] = np.inf
    return FilePredictions(patients.ids, outlook, competing, score, median, given)


def competing_risks(model: Calculator, X: pd.DataFrame, outlook: Outlook, given: float | None) -> np.ndarray | None:
    """The competing event's risks, wherever `outlook` gives the event's. None if nothing competes."""
    if not model.card.competing:
        return None
    return np.where(outlook.risk >= 0, model.predict_incidence(X, outlook.times, True, given), np.nan)


def validate_file(model: Calculator, patients: NewPatients, time: float) -> Validation:
    """On those with an outcome and a prediction, at `time` or as late as both cohorts were followed."""
    rows = np.flatnonzero(patients.has_outcome & ~model.outlook(patients.X, (), limits=False).withheld)
    if patients.y is None or not len(rows):
        raise InputError("No patient in this file has both an outcome and a prediction, so none can be scored.")
    outcome = since(Outcome.of(patients.y[rows]), model.card.start)
    weights = CensoringWeights(outcome)
    time = sound_time(weights, min(time, SAME_TIME * model.card.end))
    risk = model.predict_incidence(patients.X.iloc[rows], time, given=weights.start)
    return Validation(outcome, np.nan_to_num(risk[:, 0], nan=1), time)
