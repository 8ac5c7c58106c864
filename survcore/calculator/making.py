"""A fitted model to a calculator and its card."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from importlib.metadata import version

import numpy as np

from survcore import __version__
from survcore.calculator import causes, inputs
from survcore.calculator.calculator import Calculator
from survcore.calculator.card import Card, Score
from survcore.calculator.formula import Formula
from survcore.cohort import Cohort
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.time_scale import round_times, usual_horizons
from survcore.cohort.wording import count
from survcore.explanation import reference_patients
from survcore.forest import Forest
from survcore.forest.default.model import DefaultModel
from survcore.forest.support import follow_up_end
from survcore.regression.additive import AdditiveCoxModel
from survcore.regression.cox_model import CoxModel
from survcore.regression.features import Features
from survcore.runtime import InputError, Progress, one_blas_thread, span
from survcore.stats.ipcw import CensoringWeights
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import since
from survcore.stats.smooth_baseline import roundest
from survcore.validation.at_time import Validation, validation_of
from survcore.validation.cross_validation import Prediction, Split, of_forest

Fitted = Forest | CoxModel | AdditiveCoxModel

LEAST_PATIENTS = 4 * SMALLEST_SHARED  # with fewer, features rest on smaller groups
BY_ID = "Its subgroup is a list of patient IDs, which the file would have to name. Choose them by another column."
POOLED = (
    "The published recipe draws each curve from its training patients' own outcomes, so saving it would save them. "
    "Use the default recipe, or a Cox model."
)


@one_blas_thread
def calculator_of(model: Fitted, cohort: Cohort | None = None, progress: Progress | None = None) -> Calculator:
    """`cohort` is the one that `model` was fitted to. A Cox model needs it; a forest takes its card's words from it."""
    if isinstance(model, Forest):
        _check_cohort(cohort, len(model.outcome_), model.features_.encoder.names)
        made = _of_forest(model, cohort, span(progress, 0, 1))
    elif not isinstance(model, CoxModel | AdditiveCoxModel):
        raise InputError("Only a fitted DipolarForest or one of Survcore's Cox models can be saved.")
    elif cohort is None:
        raise InputError("Give the cohort that this Cox model was fitted to, for the ranges on its card.")
    else:
        _check_cohort(
            cohort, len(model.order_), model.names_ if isinstance(model, CoxModel) else model.features_.encoder.names
        )
        made = _of_cox(model, cohort)
    if cohort is None:
        return made
    card = replace(
        made.card, endpoint=cohort.endpoint, unit=cohort.unit, subgroup=cohort.subgroup,
        landmark=cohort.landmark,
        competing=made.card.competing and (cohort.competing_name or made.card.competing),
        times=_usual_times(cohort.outcome, cohort.unit, made.card.start, made.card.end),
    )  # fmt: skip
    if cohort.reading and cohort.reading.patients.id in cohort.reading.subgroup.where:
        made = replace(made, private=made.private or BY_ID)
    levels = {predictor.name: predictor.levels for predictor in made.encoder.predictors}
    return replace(made, card=card, reading=cohort.reading and cohort.reading.shareable(levels))


def saved_forest(split: Split, progress: Progress, n_trees: int | None = None, seed: int = 0) -> Prediction:
    """The smooth copy of a default forest, as a model to cross-validate."""
    forest = Forest(n_trees, random_state=seed).fit(split.X, split.outcome, span(progress, 0, 0.5))
    return of_forest(calculator_of(forest, None, span(progress, 0.5, 0.9)), split, span(progress, 0.9, 1))


def with_scores(made: Calculator, found: Validation, source: str, measures: Iterable[str]) -> Calculator:
    """They are rounded as they are shown, and so only once. So is their time, which may be some patient's last."""
    time, scores = found.time if found.time in made.card.times else roundest(0.99 * found.time, 1.01 * found.time), []
    for measure in measures:
        decimals = 2 if measure in ("slope", "oe") else 3
        value, lower, upper = (round(float(x), decimals) if np.isfinite(x) else None for x in found.estimate(measure))
        if value is not None:
            scores.append(Score(source, found.n_patients, measure, time, value, lower, upper))
    return replace(made, card=replace(made.card, scores=(*made.card.scores, *scores)))


def with_out_of_bag_scores(made: Calculator, forest: Forest) -> Calculator:
    """For a forest that comes without an analysis, and so without cross-validation."""
    time = made.card.times[-1]
    with suppress(InputError):  # too few were followed
        risk = forest.oob_incidence(time)[:, 0]
        ranked = np.sort(risk)[np.searchsorted(np.sort(order := forest.oob_risk()), order)]
        found = validation_of(forest.model_.outcome, risk, time, ranked)
        made = with_scores(made, found, "out of bag", ("auc", "ipa"))
    return made


def _check_cohort(cohort: Cohort | None, n_patients: int, names: list[str]) -> None:
    if cohort is not None and (len(cohort), list(cohort.X)) != (n_patients, names):
        raise InputError("The model was not fitted to this cohort's patients and predictors. Give the one that it was.")


def _of_forest(forest: Forest, cohort: Cohort | None, progress: Progress) -> Calculator:
    model, explainer, names = forest.model_, forest.explainer(), tuple(forest.features_.encoder.names)
    name = f"Dipolar survival forest of {count(forest.n_estimators_, 'tree')}"
    rest = explainer.reference, explainer.use.astype(np.float32)
    if not isinstance(model, DefaultModel):
        card = _card(f"{name}, published recipe", model.outcome, forest.start_)
        return Calculator(card, names, forest.features_, model, *rest, {}, private=POOLED)
    training = model.training.values
    formula = causes.of_forest(model, forest.features_.owners, progress)
    features, card = inputs.without_patients(forest.features_), _card(name, model.outcome, formula.start)
    codes = inputs.coded_numbers(features, inputs.tied_numbers(features, training) if cohort is None else cohort.X)
    made = Calculator(card, names, features, formula, *rest, codes)
    return _checked(made, formula, training, forest.features_)


def _of_cox(model: CoxModel | AdditiveCoxModel, cohort: Cohort) -> Calculator:
    learned = (
        model.features_ if isinstance(model, AdditiveCoxModel) else Features.learn(cohort.X, outcome=cohort.outcome)[0]
    )
    if not len(learned.owners):
        raise InputError("No predictor varies among enough of these patients to predict from. Add one.")
    features, outcome = inputs.without_patients(learned), cohort.outcome
    codes = inputs.coded_numbers(features, cohort.X)
    features = inputs.straightened(features) if isinstance(model, CoxModel) else features
    training = features.of(cohort.X).T

    def cause(fitted: CoxModel | AdditiveCoxModel, ending: Outcome) -> causes.BareCause:
        if isinstance(fitted, CoxModel):
            return causes.of_straight(fitted, features, training, ending)
        return causes.of_additive(fitted, training, ending)

    other = None if model.competing_ is None else cause(model.competing_, outcome.swapped())
    formula = Formula(cause(model, outcome), other)
    reference = reference_patients(training, features.players(features.encoder.names)[1])
    name = "Cox model" if isinstance(model, CoxModel) else "Cox model with curved effects"
    card = _card(name, since(outcome, model.start_), formula.start)
    use = formula.event.cox_part.effects(reference).var(axis=0).astype(np.float32)
    made = Calculator(card, tuple(learned.encoder.names), features, formula, reference, use, codes)
    return _checked(made, formula, training, learned)


def _checked(made: Calculator, formula: Formula, training: np.ndarray, learned: Features) -> Calculator:
    """With what too few patients bear out: values that get no prediction, or the whole model."""
    all_levels = {each.name: each.levels for each in learned.encoder.predictors}
    with_rare = tuple(each.name for each in made.encoder.predictors if each.levels != all_levels[each.name])
    made = replace(made, constants=inputs.nearly_constant(learned), with_rare_levels=with_rare)
    card, too_few = made.card, "A saved model may hold nothing that rests on fewer than five patients"
    if card.patients < LEAST_PATIENTS or card.events < SMALLEST_SHARED:
        has = f"{count(card.patients, 'patient')} and {count(card.events, 'event')}"
        needs = f"{LEAST_PATIENTS} patients and {SMALLEST_SHARED} events"
        return replace(made, private=f"{too_few}, which takes {needs}. This one has {has}.")
    if formula.competing is None or card.competing_events is not None:
        return made
    return replace(made, formula=replace(formula, competing=causes.without_predictors(formula.competing, training)))


def _card(model: str, outcome: Outcome, start: float) -> Card:
    end, competing = max(follow_up_end(outcome), start), int((outcome.ended & ~outcome.event).sum())
    return Card(
        model, len(outcome), int(outcome.event.sum()), float(start), end, _usual_times(outcome, None, start, end),
        competing="a competing event" * bool(competing),
        competing_events=None if 0 < competing < SMALLEST_SHARED else competing, made=date.today().isoformat(),
        versions={"survcore": __version__} | {name: version(name) for name in ("numpy", "scipy", "numba")},
    )  # fmt: skip


def _usual_times(outcome: Outcome, unit: str | None, start: float, end: float) -> tuple[float, ...]:
    limit = float(np.fmin(np.fmax(CensoringWeights(outcome).limit, np.median(outcome.time)), end))
    choices = usual_horizons(unit, limit), round_times(limit, 12).tolist(), [end]
    later = ([float(f"{time:.12g}") for time in times if time > start] for times in choices)
    return tuple(next((times[-4:] for times in later if times), [end or 1.0]))
