"""How well the models predict, over follow-up and at one time: cross-validated or, if `external`, on new patients."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.describing import tabulated_times
from survcore.analysis.steps.modelling import cox_spec
from survcore.analysis.steps.predicting import calculator, fitted_calculator, new_patients, scorable_patients
from survcore.analysis.steps.training import forest
from survcore.calculator import Calculator
from survcore.calculator.making import calculator_of, with_scores
from survcore.calculator.model_file import save_model
from survcore.calculator.points import PointsTable, nomogram
from survcore.cohort import Cohort
from survcore.cohort.wording import count
from survcore.describe import censoring, groups
from survcore.describe.grouping import group_labels
from survcore.forest import Forest
from survcore.regression.additive import AdditiveCoxModel
from survcore.runtime import InputError, Result
from survcore.stats.influence import Estimate
from survcore.stats.ipcw import CensoringWeights
from survcore.stats.kaplan_meier import outcome_band
from survcore.stats.outcome import Outcome
from survcore.validation import marker
from survcore.validation.at_time import Validation
from survcore.validation.cross_validation import (
    ADDITIVE_COX,
    COX,
    FOREST,
    KAPLAN_MEIER,
    RANDOM_FOREST,
    Model,
    Prediction,
    Scored,
    Split,
    compared,
    cross_validate,
    cross_validation,
    external_validation,
    no_predictors,
    predicted_by,
    random_forest,
    refitted,
)
from survcore.validation.overlap import ExternalPatients
from survcore.validation.scores import SAME_TIME, Evaluation, sound_time, validations

SAVED_FOREST = "Saved forest"  # the default forest's smooth copy, which Predict shows and a saved model holds
LEAST_LOW = 10  # values up to 1 from which their scale can be told
MOST_SLIPS = 0.05
SCORED_AS = {"forest": FOREST, "additive": ADDITIVE_COX, "cox": COX}


class Validated(NamedTuple):
    """The validation at one time of the models, or of a column of risks."""

    models: dict[str, Validation]  # the main one first
    rows: np.ndarray  # of those scored, in the cohort or in the second file
    notes: tuple[str, ...] = ()

    @property
    def main(self) -> Validation:
        return next(iter(self.models.values()))


def main_model(analysis: Analysis) -> str:
    """The model that heads each finding. Only Cox's takes sampling weights."""
    return SCORED_AS[analysis.settings.predict_with] if analysis.cohort.weights is None else COX


def scored_patients(analysis: Analysis, external: bool = False) -> Result[Scored]:
    outcome = analysis.analysed.outcome
    if external:
        return analysis.results.call("new scored", _new_scored, outcome, scorable_patients(analysis))
    return analysis.results.call(
        "scored", cross_validation, outcome, analysis.settings.seed, analysis.analysed.split, analysis.settings.test_set
    )


def _new_scored(training: Outcome, new: ExternalPatients) -> Scored:
    return external_validation(training, Outcome.of(new.y))._replace(rows=new.rows)


def held_out(analysis: Analysis, name: str, external: bool = False) -> Result[Prediction]:
    """Each model is a result of its own, so that changing the forest or adding a rival refits no other."""
    settings = analysis.settings
    cohort = analysis.analysed
    patients = scored_patients(analysis, external)
    untrained = partial(Forest, settings.n_trees, recipe=settings.recipe, random_state=settings.seed)
    models: dict[str, Model] = {
        FOREST: partial(refitted, untrained),
        SAVED_FOREST: partial(_saved_forest, untrained),
        COX: partial(refitted, cox_spec(settings).model),
        ADDITIVE_COX: partial(refitted, AdditiveCoxModel),
        RANDOM_FOREST: partial(random_forest, seed=settings.seed),
        KAPLAN_MEIER: no_predictors,
    }
    if not external:
        n_jobs = -1 if name in (COX, ADDITIVE_COX) else 1  # forests spread their own trees
        return analysis.results.call(
            name, cross_validate, models[name], cohort.X, cohort.outcome, patients, n_jobs=n_jobs
        )
    split = analysis.results.call("new split", _new_split, cohort, scorable_patients(analysis), patients)
    # New patients are predicted by the very forests of the other pages.
    fitted = {FOREST: forest, SAVED_FOREST: fitted_calculator}.get(name)
    if fitted and cohort.weights is None:
        return analysis.results.call(f"new {name}", predicted_by, fitted(analysis), split)
    return analysis.results.call(f"new {name}", models[name], split)


def _new_split(cohort: Cohort, new: ExternalPatients, scored: Scored) -> Split:
    return Split(cohort.X, cohort.outcome, new.X, len(new.X), scored.given)


def _saved_forest(untrained: Callable[[], Forest], split: Split) -> Prediction:
    trained = untrained().fit(split.X, split.outcome)
    return predicted_by(calculator_of(trained, None), split)


def predictions(analysis: Analysis, external: bool, only: str | None = None) -> Result[dict[str, Prediction]]:
    """Every model's held-out predictions, the main model's first; or `only` one's."""
    names = [main_model(analysis), FOREST, COX, ADDITIVE_COX, KAPLAN_MEIER]
    if analysis.settings.compare_random_forest:
        names.append(RANDOM_FOREST)
    runs = {name: held_out(analysis, name, external).get for name in ([only] if only else names)}
    return analysis.results.call(f"predictions {external} {only}", compared, runs)


def risk_groups(analysis: Analysis) -> Result[groups.Comparison]:
    """Thirds by the forest's cross-validated risk. They hold only the patients who were held out."""

    def compute(cohort: Cohort, scored: Scored, predicted: Prediction) -> groups.Comparison:
        return groups.compare_risk_groups(cohort.subset(scored.rows), predicted.risk)

    return analysis.results.call(
        "risk groups", compute, analysis.analysed, scored_patients(analysis), held_out(analysis, FOREST)
    )


def ranking(analysis: Analysis) -> Result[Estimate]:
    """The C of the risks that made the risk groups. They differ clearly only if its lower limit is above 0.5."""
    return analysis.results.call("ranking", Scored.concordance, scored_patients(analysis), held_out(analysis, FOREST))


def accuracy(analysis: Analysis, external: bool = False) -> Result[Evaluation]:
    patients = scored_patients(analysis, external)
    predicted = predictions(analysis, external)
    return analysis.results.call(f"accuracy {external}", Evaluation, patients, predicted, analysis.settings.horizon)


def new_censoring_dependence(analysis: Analysis) -> Result[censoring.Dependence]:
    def compute(new: ExternalPatients) -> censoring.Dependence:
        return censoring.censoring_dependence(Cohort(new.X, new.y, new.rows))

    return analysis.results.call("new dependence", compute, scorable_patients(analysis))


def validation(analysis: Analysis, external: bool = False, only: str | None = None) -> Result[Validated]:
    """Each model's risks at the chosen time, or as late as censoring weights hold. By default, at 5 years or so."""
    wanted = analysis.settings.calibration_time
    usual = tuple(tabulated_times(analysis))

    def compute(scored: Scored, predicted: dict[str, Prediction]) -> Validated:
        time = sound_time(CensoringWeights(scored.outcome), wanted, usual)
        models = {name: each for name, each in predicted.items() if name != KAPLAN_MEIER}
        return Validated(validations(scored, models, time), scored.rows)

    patients = scored_patients(analysis, external)
    return analysis.results.call(
        f"validation {external} {only}", compute, patients, predictions(analysis, external, only)
    )


def risk_columns(analysis: Analysis, external: bool = False) -> pd.DataFrame:
    """The file's columns that could be risks, as shares or percentages, whether or not they are predictors."""
    source = new_patients(analysis).get() if external else analysis.analysed

    def find() -> pd.DataFrame:
        numbers = pd.concat([source.X.select_dtypes(float), source.spare], axis=1)
        return numbers.loc[:, (numbers.min() >= 0) & (numbers.max() <= 100)]

    return analysis.results.of(f"risk columns {external}", find).get()


def own_risks(analysis: Analysis, external: bool = False) -> Result[Validated]:
    """The setting `risk_column`, at exactly the time that the user says it is for."""
    name = str(analysis.settings.risk_column)
    time = analysis.settings.calibration_time
    columns = risk_columns(analysis, external)
    new: Any = new_patients(analysis).get() if external else None
    if name not in columns:
        where = "The new patients' file" if external else "The cohort's file"
        raise InputError(f"{where} has no column {name!r} of risks from 0 to 1, or of percentages, to validate.")
    if time is None:
        raise InputError(f"Give the time to validate at: the one that the risks in {name!r} are for.")

    def compute(cohort: Cohort) -> Validated:
        column = columns[name].to_numpy(float)
        followed = True if new is None else new.has_outcome
        rows = np.flatnonzero(followed & ~np.isnan(column))
        if not len(rows):
            raise InputError(f"None of these patients has both an outcome and a value of {name!r}.")
        outcome = cohort.outcome[rows] if new is None else Outcome.of(new.y[rows])
        last = outcome.time.max()
        at = last if last < time <= SAME_TIME * last else time
        in_percent = _in_percent(column[rows], outcome, at, name)
        risk = column[rows] / (100 if in_percent else 1)
        possible = risk <= 1
        notes = ["Its values were read as percentages."] if in_percent else []
        if missing := np.sum(followed & np.isnan(column)):
            notes.append(f"Not scored, having no value of {name}: {count(missing, 'patient')}.")
        if slips := np.sum(~possible):
            notes.append(f"Not scored, having a value above 1 among risks from 0 to 1: {count(slips, 'patient')}.")
        return Validated({name: Validation(outcome[possible], risk[possible], at)}, rows[possible], tuple(notes))

    return analysis.result(f"own risks {external}", compute, weighted=True)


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


def by_subgroup(analysis: Analysis, validated: Result[Validated], external: bool) -> Result[dict[str, Validation]]:
    """The main model's validation in each group of the setting `score_by`, or else in each centre that was left out."""
    name = analysis.settings.score_by
    source: Any = new_patients(analysis).get() if external else analysis.analysed
    if name and name not in source.X:
        raise InputError(f"There is no predictor called {name!r} to score by. Choose another.")

    def compute(found: Validated) -> dict[str, Validation]:
        labels = group_labels(source.X[name]) if name else pd.Categorical(source.split)
        return found.main.by(labels[found.rows])

    return analysis.results.call(f"by subgroup {external}", compute, validated)


def added_value(analysis: Analysis) -> Result[marker.AddedValue]:
    """What the marker adds to the Cox model of the settings, with all its terms whether or not a lasso selects."""
    settings = analysis.settings
    cohort = analysis.analysed
    time = sound_time(CensoringWeights(cohort.outcome), settings.calibration_time, tuple(tabulated_times(analysis)))
    added = partial(
        marker.added_value, cohort.X, cohort.outcome, str(settings.marker), time,
        threshold=settings.threshold, seed=settings.seed,
    )  # fmt: skip
    spec = cox_spec(settings)
    return analysis.results.of("added value", lambda: added(model=spec.model()))


def best_cut(analysis: Analysis) -> Result[marker.BestCut]:
    name = analysis.settings.marker
    seed = analysis.settings.seed
    return analysis.result(
        "best cut",
        lambda cohort: marker.best_cut(cohort.X.get(name), cohort.outcome, seed=seed),
    )


def _as_saved(analysis: Analysis, external: bool) -> Result[Validated]:
    """The validation of the very model that Predict uses."""
    name = main_model(analysis)
    return validation(
        analysis, external, SAVED_FOREST if name == FOREST and analysis.settings.recipe == "default" else name
    )


def validated_calculator(analysis: Analysis) -> Result[Calculator]:
    """Its card has this very model's results at one time, in cross-validation and on any new patients."""
    made = calculator(analysis)
    own = _as_saved(analysis, False)
    new = (scorable_patients(analysis), _as_saved(analysis, True)) if analysis.new_patients else None
    keeps_matches = analysis.settings.score_matches
    time_zero = analysis.settings.time_zero
    # Recalibrating changes all but two measures, and the patients who set it cannot vouch for it.
    measures = ("auc", "slope") if analysis.settings.recalibrate else ("auc", "ipa", "slope", "oe", "ici")

    def compute(_: Cohort) -> Calculator:
        model = made.get()
        with suppress(InputError):  # the card says that it is not validated
            model = with_scores(model, own.get().main, "cross-validation", measures[:3])
        with suppress(InputError):
            if new and not (keeps_matches and len(new[0].get().in_cohort)):  # its own patients are not new
                found = new[1].get().main
                model = with_scores(model, found, "new patients", measures)
                model = replace(model, card=replace(model.card, warnings=new[0].get().warnings))
        return replace(model, card=replace(model.card, time_zero=time_zero or model.card.time_zero))

    return analysis.result("validated calculator", compute, weighted=True)


def points_table(analysis: Analysis) -> Result[PointsTable]:
    return analysis.results.call("points", nomogram, validated_calculator(analysis), analysis.analysed)


def model_file(analysis: Analysis) -> Result[bytes]:
    return analysis.results.call("model file", save_model, validated_calculator(analysis))
