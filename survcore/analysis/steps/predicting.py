"""The model that predicts, and a second file of patients."""

from dataclasses import replace
from typing import Any

import numpy as np

from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.describing import tabulated_times
from survcore.analysis.steps.modelling import cox_model
from survcore.analysis.steps.training import forest
from survcore.calculator import Calculator
from survcore.calculator.making import calculator_of
from survcore.calculator.patient_files import FilePredictions, predict_file, validate_file
from survcore.cohort import Cohort
from survcore.importer import NewPatients
from survcore.importer.second_file.new_patients import Matching, match_file
from survcore.importer.second_file.target import MatchTarget
from survcore.regression.additive import AdditiveCoxModel
from survcore.runtime import InputError, Result
from survcore.validation.at_time import Validation
from survcore.validation.overlap import ExternalPatients, external_patients
from survcore.validation.scores import SAME_TIME

MOST_TIMES = 20


def calculator(analysis: Analysis) -> Result[Calculator]:
    """The model that predicts: as it was fitted, or recalibrated to the new patients if the settings say so."""
    made = fitted_calculator(analysis)
    if not analysis.settings.recalibrate:
        return made
    found = before_recalibration(analysis)

    def compute(_: Cohort) -> Calculator:
        try:
            factor = found.get().recalibration
        except InputError as problem:
            raise InputError(f"{problem} So the model cannot be recalibrated: turn that off on Accuracy.") from None
        return made.get().recalibrated(factor)

    return analysis.result("recalibrated", compute, weighted=True)


def before_recalibration(analysis: Analysis) -> Result[Validation]:
    """The fitted model's validation on the new patients who can be scored."""

    def validate(model: Calculator, new: NewPatients, scorable: ExternalPatients, time: float | None) -> Validation:
        scored = np.isin(np.arange(len(new.X)), scorable.rows)
        return validate_file(model, replace(new, has_outcome=scored), time or model.card.times[-1])

    inputs = fitted_calculator(analysis), new_patients(analysis), scorable_patients(analysis)
    return analysis.results.call("before recalibration", validate, *inputs, analysis.settings.calibration_time)


def fitted_calculator(analysis: Analysis) -> Result[Calculator]:
    """The model of the setting `predict_with`, with no validation results on its card yet."""
    kind, wanted = analysis.settings.predict_with, tuple(tabulated_times(analysis).tolist())
    excluded = len(analysis.applied_exclusions)
    # Only Cox's model takes sampling weights.
    step = {"forest": forest, "cox": cox_model}.get(kind if analysis.cohort.weights is None else "cox")
    trained: Any = step(analysis) if step else None

    def compute(cohort: Cohort) -> Calculator:
        fitted = trained.get() if trained else AdditiveCoxModel().fit(cohort.X, cohort.y)
        made = calculator_of(fitted, cohort)
        card, last = made.card, cohort.outcome.time.max()  # the last time is one patient's, unless the card ends there
        times = [
            time for time in wanted if card.start < time <= SAME_TIME * card.end and (time != last or last == card.end)
        ]
        return replace(made, card=replace(card, excluded=excluded, times=tuple(times[:MOST_TIMES]) or card.times))

    return analysis.result("calculator", compute, weighted=True)


def matching(analysis: Analysis) -> Result[Matching]:
    upload, choices = analysis.new_patients, analysis.settings.new_file_choices
    if upload is None:
        raise InputError("There is no file of new patients. Upload one on the Predict page.")
    return analysis.result(
        "matching",
        lambda cohort: match_file(upload.data, MatchTarget.of(cohort), upload.name, **choices),
        weighted=True,
    )


def new_patients(analysis: Analysis) -> Result[NewPatients]:
    return analysis.results.call("new patients", Matching.settled, matching(analysis))


def new_predictions(analysis: Analysis) -> Result[FilePredictions]:
    def predict(new: NewPatients, model: Calculator) -> FilePredictions:
        return predict_file(model, new, model.card.times, None)

    return analysis.results.call("new predictions", predict, new_patients(analysis), calculator(analysis))


def scorable_patients(analysis: Analysis) -> Result[ExternalPatients]:
    keep = analysis.settings.score_matches

    def choose(cohort: Cohort, new: NewPatients, model: Calculator) -> ExternalPatients:
        return external_patients(cohort, new, keep, model.outlook(new.X, (), limits=False).withheld)

    inputs = analysis.analysed, new_patients(analysis), fitted_calculator(analysis)
    return analysis.results.call("scorable", choose, *inputs)


def matched_patients(analysis: Analysis) -> Result[list[str]]:
    """The IDs of the new patients with outcomes who seem to be in the cohort too, whether or not they are scored."""
    new = new_patients(analysis)

    def compute(cohort: Cohort) -> list[str]:
        try:
            return external_patients(cohort, new.get(), True).in_cohort.tolist()
        except InputError:  # nobody can be scored
            return []

    return analysis.result("matched", compute, weighted=True)
