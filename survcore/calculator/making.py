"""A fitted model to a calculator and its card."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from importlib.metadata import version

import numpy as np
import pandas as pd

from survcore import __version__
from survcore.calculator import causes, inputs
from survcore.calculator.calculator import Calculator, Card, Score
from survcore.calculator.distilling import smooth_copy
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
from survcore.regression.prediction import SurvivalModel
from survcore.runtime import InputError, one_blas_thread
from survcore.stats.arrays import roundest
from survcore.stats.ipcw import CensoringWeights
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import since
from survcore.validation.at_time import Validation

LEAST_PATIENTS = 4 * SMALLEST_SHARED  # with fewer, features rest on smaller groups
BY_ID = "Its subgroup is a list of patient IDs, which the file would have to name. Choose them by another column."
POOLED = (
    "The published recipe draws each curve from its training patients' own outcomes, so saving it would save them. "
    "Use the default recipe, or a Cox model."
)


SAMPLED = "No limits are given, since they could not allow for the cohort's sampling weights or clusters."
TIME_ZERO = (
    "It predicts the first event from each patient's first row, with only what was known at time zero. Whatever "
    "happens or changes later was not used."
)


@one_blas_thread
def calculator_of(model: SurvivalModel, cohort: Cohort | None = None) -> Calculator:
    """A fitted model apart from its patients. `cohort` is the one it was fitted to, and gives the card its words."""
    if isinstance(model, Calculator):
        return model
    if not isinstance(model, Forest | CoxModel | AdditiveCoxModel):
        raise InputError("Only a fitted DipolarForest or one of Survcore's Cox models can be saved.")
    if cohort is not None and (len(cohort), list(cohort.X)) != (len(model.X_), list(model.X_)):
        raise InputError("The model was not fitted to this cohort's patients and predictors. Give the one that it was.")
    made = _of_forest(model) if isinstance(model, Forest) else _of_cox(model)
    return made if cohort is None else _described(made, cohort)


def _described(made: Calculator, cohort: Cohort) -> Calculator:
    """With what only the cohort can tell: names, units, and how to read another file like its own."""
    card = replace(
        made.card,
        endpoint=cohort.endpoint,
        unit=cohort.unit,
        subgroup=cohort.subgroup,
        landmark=cohort.landmark,
        competing=made.card.competing and (cohort.competing_name or made.card.competing),
        times=_usual_times(cohort.outcome, cohort.unit, made.card.start, made.card.end),
        notes=(*made.card.notes, *time_zero_notes(cohort)),
    )
    if (reading := cohort.reading) is None:
        return replace(made, card=card)
    if reading.outcome.start:
        card = replace(card, time_zero=f"the date in {reading.outcome.start!r}")
    if reading.patients.id in reading.subgroup.where:
        made = replace(made, private=made.private or BY_ID)
    levels = {each.name: () if each.name in made.cuts else each.levels for each in made.encoder.predictors}
    return replace(made, card=card, reading=reading.shareable(levels))


def time_zero_notes(cohort: Cohort) -> list[str]:
    """What a model that predicts from time zero leaves out of a cohort whose values change during follow-up."""
    return [TIME_ZERO] if cohort.intervals or cohort.during.size else []


def with_scores(made: Calculator, found: Validation, source: str, measures: Iterable[str]) -> Calculator:
    """They are rounded as they are shown, and so only once. So is their time, which may be some patient's last."""
    time = found.time if found.time in made.card.times else roundest(0.99 * found.time, 1.01 * found.time)
    scores = []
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
        score = forest.oob_risk()
        ranked = np.sort(risk)[np.searchsorted(np.sort(score), score)]
        found = Validation(forest.model_.outcome, risk, time, ranked)
        made = with_scores(made, found, "out of bag", ("auc", "ipa"))
    return made


def _of_forest(forest: Forest) -> Calculator:
    model, learned, explainer = forest.model_, forest.features_, forest.explainer()
    name = f"Dipolar survival forest of {count(forest.n_estimators_, 'tree')}"
    explained = explainer.reference, explainer.use.astype(np.float32)
    if not isinstance(model, DefaultModel):
        card = _card(f"{name}, published recipe", model.outcome, forest.start_)
        return Calculator(card, tuple(forest.X_), learned, model, *explained, private=POOLED)
    formula = smooth_copy(model, learned.owners)
    card = _card(name, model.outcome, formula.start)
    made = Calculator(card, tuple(forest.X_), inputs.without_patients(learned), formula, *explained)
    return _checked(made, formula, model.training.values, learned, forest.X_)


def _of_cox(model: CoxModel | AdditiveCoxModel) -> Calculator:
    rows = np.sort(model.order_)  # a patient with no stratum is not among them
    X, outcome = model.X_.iloc[rows], model.outcome_[rows]
    cuts: dict[str, tuple[float, ...]] = {}
    if isinstance(model, CoxModel):
        X = X.loc[:, X.columns.isin(model.names_)]
        cuts = {name: tuple(np.unique(ends).tolist()) for name, ends in (model.cuts or {}).items()}
        cuts |= dict.fromkeys(model.strata_.table.select_dtypes(["number", "bool"]), ())
        learned = Features.learn(inputs.in_groups(X, cuts))[0]
        gappy = np.intersect1d(X.columns.get_indexer(model.design_.gaps), learned.owners)
        learned = learned.with_gaps(gappy, X.iloc[:, gappy].isna().mean().to_numpy(float))
    else:
        learned = model.features_
    if not len(learned.owners):
        raise InputError("No predictor varies among enough of these patients to predict from. Add one.")

    evened = inputs.without_patients(learned)
    features = inputs.straightened(evened) if isinstance(model, CoxModel) else evened
    grouped = inputs.in_groups(X, cuts)
    codes = features.encoder.codes(grouped)
    training = causes.Training(X, outcome, features, codes, features.of_codes(codes).T, evened)
    event = causes.saved_cause(model, training)
    competing = model.competing_ and causes.saved_cause(model.competing_, training._replace(outcome=outcome.swapped()))
    formula = Formula(event, competing)  # type: ignore[arg-type]

    name = "Cox model with curved effects" if features.evened else "Cox model"
    card = _card(name, since(outcome, model.start_), formula.start)
    reference = reference_patients(training.values, features.players(features.encoder.names)[1])
    use = event.cox.effects(reference).var(axis=0).astype(np.float32)
    made = Calculator(card, tuple(X), features, formula, reference, use, cuts=cuts)
    return _checked(made, formula, training.values, learned, grouped)


def _checked(
    made: Calculator, formula: Formula, training: np.ndarray, learned: Features, X: pd.DataFrame
) -> Calculator:
    """With what too few patients bear out: values that get no prediction, a cause's effects, or the whole model."""
    card, private = made.card, ""
    if card.patients < LEAST_PATIENTS or card.events < SMALLEST_SHARED:
        private = (
            f"A saved model may hold nothing that rests on fewer than five patients, which takes {LEAST_PATIENTS} "
            f"patients and 5 events. This one has {count(card.patients, 'patient')} and {count(card.events, 'event')}."
        )
    elif formula.competing and card.competing_events is None:
        formula = replace(formula, competing=causes.without_predictors(formula.competing, training))
    all_levels = {each.name: each.levels for each in learned.encoder.predictors}
    return replace(
        made,
        formula=formula,
        codes=inputs.coded_numbers(made.features, X),
        constants=inputs.nearly_constant(learned),
        with_rare_levels=tuple(each.name for each in made.encoder.predictors if each.levels != all_levels[each.name]),
        private=private,
    )


def _card(model: str, outcome: Outcome, start: float) -> Card:
    end = max(follow_up_end(outcome), start)
    n_competing = int(outcome.swapped().event.sum())
    card = Card(
        model,
        len(outcome),
        int(outcome.event.sum()),
        float(start),
        end,
        _usual_times(outcome, None, start, end),
        competing="a competing event" if n_competing else "",
        competing_events=None if 0 < n_competing < SMALLEST_SHARED else n_competing,
        made=date.today().isoformat(),
        versions={"survcore": __version__} | {name: version(name) for name in ("numpy", "scipy", "numba")},
    )
    if outcome.is_sampled:
        return replace(card, has_limits=False, notes=(SAMPLED,))
    return card


def _usual_times(outcome: Outcome, unit: str | None, start: float, end: float) -> tuple[float, ...]:
    limit = float(np.fmin(np.fmax(CensoringWeights(outcome).limit, np.median(outcome.time)), end))
    choices = usual_horizons(unit, limit), round_times(limit, 12).tolist(), [end]
    later = ([float(f"{time:.12g}") for time in times if time > start] for times in choices)
    return tuple(next((times[-4:] for times in later if times), [end or 1.0]))
