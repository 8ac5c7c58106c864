"""How well the models predict, over follow-up and at one time: cross-validated or, if `external`, on new patients."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.describing import tabulated_times
from survcore.analysis.steps.predicting import calculator, new_patients, scorable_patients
from survcore.analysis.steps.training import forest
from survcore.calculator import Calculator
from survcore.calculator.making import saved_forest, with_scores
from survcore.calculator.model_file import save_model
from survcore.cohort import Cohort
from survcore.cohort.time_scale import round_times
from survcore.describe import censoring, groups
from survcore.runtime import InputError, Progress, Result, span
from survcore.stats.influence import Estimate
from survcore.stats.ipcw import CensoringWeights
from survcore.stats.kaplan_meier import outcome_band
from survcore.stats.outcome import Outcome
from survcore.validation import cross_validation, scores
from survcore.validation.at_time import Validation, validation_of
from survcore.validation.cross_validation import (
    ADDITIVE_COX,
    COX,
    FOREST,
    KAPLAN_MEIER,
    RANDOM_FOREST,
    HeldOut,
    Scored,
    Split,
    aligned,
)
from survcore.validation.scores import SAME_TIME, last_day, sound_time

SAVED_FOREST = "Saved forest"
FOREST_SHARE = 0.6  # of the time that fitting every model takes
THRESHOLDS = 40
LEAST_LOW = 10  # values up to 1 from which their scale can be told
MOST_SLIPS = 0.05
SCORED_AS = {"forest": FOREST, "additive": ADDITIVE_COX, "cox": COX}


def risk_groups(analysis: Analysis) -> Result[groups.Comparison]:
    """Thirds by cross-validated risk. In a large cohort they hold only the patients who were held out."""
    patients, predicted = scored_patients(analysis), _forest(analysis, False)

    def compute(cohort: Cohort, progress: Progress) -> groups.Comparison:
        return groups.compare_risk_groups(cohort.subset(patients.get().rows), predicted.get(progress).risk)

    return analysis.result("risk groups", compute)


def ranking(analysis: Analysis) -> Result[Estimate]:
    """The C of the risks that made the risk groups. They differ clearly only if its lower limit is above 0.5."""
    patients, predicted = scored_patients(analysis), _forest(analysis, False)
    return analysis.result(
        "ranking", lambda _, progress: scores.held_out_concordance(patients.get(), predicted.get(progress))
    )


def accuracy(analysis: Analysis, external: bool = False) -> Result[scores.Evaluation]:
    patients, predicted = scored_patients(analysis, external), predictions(analysis, external)
    horizon = analysis.settings.horizon

    def compute(_: Cohort, progress: Progress) -> scores.Evaluation:
        found = predicted.get(span(progress, 0, 0.7))
        return scores.score_models(patients.get(), found, horizon, span(progress, 0.7, 1))

    return analysis.result(f"accuracy {external}", compute)


def new_censoring_dependence(analysis: Analysis) -> Result[censoring.Dependence]:
    new = scorable_patients(analysis)

    def compute(cohort: Cohort, progress: Progress) -> censoring.Dependence:
        return censoring.censoring_dependence(replace(cohort, X=new.get().X, y=new.get().y), progress)

    return analysis.result("new dependence", compute)


def scored_patients(analysis: Analysis, external: bool = False) -> Result[Scored]:
    seed = analysis.settings.seed
    if not external:
        return analysis.result("folds", lambda cohort, _: cross_validation.cross_validation(cohort.outcome, seed))
    new = scorable_patients(analysis)
    return analysis.result(
        "external outcomes",
        lambda cohort, _: cross_validation.external_validation(cohort.outcome, Outcome.of(new.get().y)),
    )


def predictions(analysis: Analysis, external: bool = False) -> Result[dict[str, HeldOut]]:
    """Each model is a result of its own, so that changing the forest or adding a rival refits no other."""
    settings, own = analysis.settings, _forest(analysis, external)
    rivals = {name: _held_out(analysis, name, model, external) for name, model in scores.RIVALS.items()}
    if settings.compare_random_forest and not cross_validation.why_no_random_forest(analysis.analysed.outcome):
        model = partial(cross_validation.random_forest, seed=settings.seed)
        rivals[RANDOM_FOREST] = _held_out(analysis, RANDOM_FOREST, model, external)

    def compute(_: Cohort, progress: Progress) -> dict[str, HeldOut]:
        found, rest = {FOREST: own.get(span(progress, 0, FOREST_SHARE))}, span(progress, FOREST_SHARE, 1)
        for place, (name, rival) in enumerate(rivals.items()):
            found[name] = rival.get(span(rest, place / len(rivals), (place + 1) / len(rivals)))
        return found

    return analysis.result(f"predictions {external}", compute)


def saved_predictions(analysis: Analysis, external: bool = False) -> Result[dict[str, HeldOut]]:
    """Those of the default forest's smooth copy, which Predict shows and a saved model holds."""
    settings, made = analysis.settings, calculator(analysis)

    def already_made(split: Split, progress: Progress) -> cross_validation.Prediction:
        return cross_validation.of_forest(made.get(span(progress, 0, 0.8)), split, span(progress, 0.8, 1))

    afresh = partial(saved_forest, n_trees=settings.n_trees, seed=settings.seed)
    found = _held_out(analysis, SAVED_FOREST, already_made if external else afresh, external)
    return analysis.result(f"saved predictions {external}", lambda _, progress: {FOREST: found.get(progress)})


def _forest(analysis: Analysis, external: bool) -> Result[HeldOut]:
    """New patients are predicted by the very forest of the Forest page."""
    settings, trained = analysis.settings, forest(analysis)

    def already_trained(split: Split, progress: Progress) -> cross_validation.Prediction:
        return cross_validation.of_forest(trained.get(span(progress, 0, 0.8)), split, span(progress, 0.8, 1))

    afresh = partial(cross_validation.forest, n_trees=settings.n_trees, recipe=settings.recipe, seed=settings.seed)
    return _held_out(analysis, FOREST, already_trained if external else afresh, external)


def _held_out(analysis: Analysis, name: str, model: cross_validation.Model, external: bool) -> Result[HeldOut]:
    patients, new = scored_patients(analysis, external), scorable_patients(analysis) if external else None
    n_jobs = 1 if name in (FOREST, SAVED_FOREST, RANDOM_FOREST) else -1  # forests spread their own trees

    def compute(cohort: Cohort, progress: Progress) -> HeldOut:
        scored = patients.get()
        if new is None:
            return cross_validation.cross_validate(model, cohort.X, cohort.outcome, scored, progress, n_jobs)
        return HeldOut(*model(Split(cohort.X, cohort.outcome, new.get().X, len(scored.rows), scored.given), progress))

    return analysis.result(f"{name} {external}", compute)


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
