"""The model with its validation results, as it is saved and printed."""

from contextlib import suppress
from dataclasses import replace

from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.predicting import calculator, scorable_patients
from survcore.analysis.steps.validating import validation
from survcore.calculator import Calculator
from survcore.calculator.making import with_scores
from survcore.calculator.saving import save_model
from survcore.cohort import Cohort
from survcore.runtime import InputError, Progress, Result, span
from survcore.validation.models import ADDITIVE_COX, COX, FOREST

SCORED_AS = {"forest": FOREST, "additive": ADDITIVE_COX, "cox": COX}


def validated_calculator(analysis: Analysis) -> Result[Calculator]:
    """Its card has this very model's results at one time, in cross-validation and on any new patients."""
    made, name = calculator(analysis), SCORED_AS[analysis.settings.predict_with]
    saved = name == FOREST and analysis.settings.recipe == "default"
    own = validation(analysis, False, saved)
    new = (scorable_patients(analysis), validation(analysis, True, saved)) if analysis.new_patients else None
    keeps_matches = analysis.settings.score_matches

    def compute(_: Cohort, progress: Progress) -> Calculator:
        model = made.get(span(progress, 0, 0.2))
        with suppress(InputError):  # the card says that it is not validated
            found = own.get(span(progress, 0.2, 0.8))[name].validation
            model = with_scores(model, found, "cross-validation", ("auc", "ipa", "slope"))
        with suppress(InputError):
            if new and not (keeps_matches and len(new[0].get().in_cohort)):  # its own patients are not new
                found = new[1].get(span(progress, 0.8, 1))[name].validation
                model = with_scores(model, found, "new patients", ("auc", "ipa", "slope", "oe", "ici"))
                model = replace(model, card=replace(model.card, warnings=new[0].get().warnings))
        return model

    return analysis.result("validated calculator", compute)


def model_file(analysis: Analysis) -> Result[bytes]:
    made = validated_calculator(analysis)
    return analysis.result("model file", lambda _, progress: save_model(made.get(span(progress, 0, 0.9))))
