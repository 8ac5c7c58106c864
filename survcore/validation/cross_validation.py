"""Which patients are held out, and each model's predictions for patients that it was not fitted to."""

import math
import re
from collections.abc import Callable
from functools import partial, reduce
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort.levels import as_text
from survcore.regression.design import CoxDesign
from survcore.runtime import InputError, in_steps, run_tasks
from survcore.stats.influence import Estimate, Limits
from survcore.stats.ipcw import DIGITS, harrell_c
from survcore.stats.kaplan_meier import outcome_band
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import curve_start, since

FOREST = "Dipolar forest"
COX = "Cox"
ADDITIVE_COX = "Cox with curves"
KAPLAN_MEIER = "No predictors"
RANDOM_FOREST = "scikit-survival forest"
RANDOM_FOREST_PATIENTS = 5_000
RANDOM_FOREST_TREES = 100
TREES_PER_TASK = 2
FOLDS = 5
MOST_LEFT_OUT = 20  # more centres than this are dealt whole into FOLDS folds
COMMON_PATIENTS = 500
LEAST_EVENTS = 5
ENOUGH_PATIENTS = 10_000  # a large cohort scores only as many folds as hold these
ENOUGH_EVENTS = 1_000

Curves = Callable[[np.ndarray], np.ndarray]  # from times to patients by times of 1 − absolute risk


class Split(NamedTuple):
    """Patients to fit to, and patients to predict: all of `ranked` get a risk, and the first `n_new` a curve."""

    X: pd.DataFrame
    outcome: Outcome
    ranked: pd.DataFrame
    n_new: int
    given: float | None = None  # with late entry, curves are for those who are event-free at this time


class Prediction(NamedTuple):
    """A model's predictions for patients that it was not fitted to.

    Attributes
    ----------
    risk : a score that is higher for worse outcomes, and comparable between folds.
    survival : each fold's own curves.
    widening : by how much limits must widen, if outcomes that are scored also trained other folds' models.
    align : makes risks, patients by times, comparable between folds. It takes them and their times.
    """

    risk: np.ndarray
    survival: Curves
    notes: tuple[str, ...] = ()
    widening: float = 1.0
    align: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda risks, _: risks


Model = Callable[[Split], Prediction]


def refitted(unfitted: Callable[[], Any], split: Split) -> Prediction:
    """Fit a fresh model to the split's training patients, and predict its others."""
    fitted = unfitted().fit(split.X, split.outcome)
    return predicted_by(fitted, split)


def predicted_by(fitted: Any, split: Split) -> Prediction:
    """Only the prognoses are kept, since a model of very many predictors is large and slow to ask again."""
    blocks = fitted.prognoses(split.ranked.iloc[: split.n_new])
    given = split.given

    def survival(times: np.ndarray) -> np.ndarray:
        risk = np.vstack(list(run_tasks(methodcaller("risk", times, given=given), blocks, -1)))
        # A model that gave a patient no chance of reaching the start has no curve for them, and is scored as sure.
        return np.fmax(1 - risk, 0, out=risk)

    risk = fitted.predict(split.ranked)
    return Prediction(risk, survival, tuple(getattr(fitted, "notes", ())))


def compared(runs: dict[str, Callable[[], Prediction]]) -> dict[str, Prediction]:
    """Run each model. One that refuses these patients is left out, with a note on the first, which must not."""
    found: dict[str, Prediction] = {}
    main = next(iter(runs))
    for name in in_steps(runs):
        try:
            found[name] = runs[name]()
        except InputError as refusal:
            if name == main:
                raise
            found[main] = found[main]._replace(notes=(*found[main].notes, f"{name} is not scored. {refusal}"))
    return found


def no_predictors(split: Split) -> Prediction:
    curve = outcome_band(split.outcome, split.given).curve
    count = split.n_new
    return Prediction(np.zeros(len(split.ranked)), lambda times: np.tile(curve.at(times), (count, 1)))


def random_forest(split: Split, seed: int = 0) -> Prediction:
    """scikit-survival's forest at its defaults, grown a few trees at a time, since each holds nodes by times."""
    outcome = split.outcome
    if len(outcome) > RANDOM_FOREST_PATIENTS or any(
        each is not None for each in (outcome.competing, outcome.entry, outcome.weights)
    ):
        raise InputError(
            f"It takes at most {RANDOM_FOREST_PATIENTS:,} patients, and neither competing events, late entry nor "
            "sampling weights."
        )
    design, x = CoxDesign.learn(split.X, np.arange(len(split.X)))
    grow = partial(_few_random_trees, x, outcome.array, design.matrix(split.ranked))
    seeds = np.random.default_rng(seed).integers(2**31, size=RANDOM_FOREST_TREES // TREES_PER_TASK).tolist()
    mean = reduce(np.add, run_tasks(grow, seeds, -1)) / len(seeds)
    curves = np.c_[np.ones(split.n_new), mean[: split.n_new, 1:]]
    steps = np.unique(outcome.time)
    return Prediction(mean[:, 0].copy(), lambda times: curves[:, np.searchsorted(steps, times, "right")])


def _few_random_trees(x: np.ndarray, y: np.ndarray, new: np.ndarray, seed: int) -> np.ndarray:
    """A column of risks, then the curves."""
    from sksurv.ensemble import RandomSurvivalForest

    fitted = RandomSurvivalForest(TREES_PER_TASK, random_state=seed).fit(x, y)
    return np.c_[fitted.predict(new), fitted.predict_survival_function(new, return_array=True)]


class Scored(NamedTuple):
    """The patients whose predictions are scored. Every model is scored on the same ones, in the same folds."""

    outcome: Outcome  # with late entry, from when every fitted model has a curve
    rows: np.ndarray  # in the cohort, or in the second file
    folds: np.ndarray  # numbered from 0; all 0 if one fitted model predicts them all
    alike: bool = True  # whether patients were dealt singly, so that every fold has the same mix
    test_set: tuple[str, ...] = ()  # the values of the splitting column that are scored, if the others only train

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def n_events(self) -> int:
        return int(self.outcome.event.sum())

    @property
    def given(self) -> float | None:
        return curve_start(self.outcome) or None

    def widening(self, noise_share: float = 1.0) -> float:
        """By how much limits must widen, because each fold's outcomes also trained the other folds' models.

        Patient i's outcome moves j's prediction as j's moves i's. So the variance that comes from noise in the fitted
        model counts twice, where limits that hold predictions fixed count it once.
        """
        overlap = (self.n_folds - 1) / (FOLDS - 1) if self.alike else self.n_folds > 1
        return math.sqrt(1 + noise_share * overlap)

    def concordance(self, model: Prediction) -> Estimate:
        return Limits(self.outcome, self.n_events, model.widening).share(harrell_c(self.outcome, model.risk))


def cross_validation(
    outcome: Outcome, seed: int, split: ArrayLike | None = None, test_set: str | None = None
) -> Scored:
    """The folds: by default alike in events and times, and with each cluster in one.

    `split` gives each patient's set or centre. A `test_set` is scored alone. By default that is any set named as
    one, or else the smaller of two. Otherwise each centre is left out in turn.
    """
    alike = split is None and outcome.cluster is None
    tested: tuple[str, ...] = ()
    if split is None:
        folds = _dealt(outcome, np.arange(len(outcome)) if outcome.cluster is None else outcome.cluster, seed)
    else:
        folds, tested = _by_label(outcome, pd.Series(split).map(as_text, "ignore"), test_set, seed)
    if alike:
        folds[folds >= FOLDS * max(ENOUGH_PATIENTS / len(outcome), ENOUGH_EVENTS / max(outcome.event.sum(), 1))] = -1
    rows = np.flatnonzero(folds >= 0)
    if outcome.event[rows].sum() < LEAST_EVENTS:
        raise InputError(
            "Accuracy cannot be measured on fewer than 5 events. Check the event values, and any test set."
        )
    start = max(curve_start(outcome[folds != fold]) for fold in range(folds.max() + 1))
    return Scored(since(outcome[rows], start), rows, folds[rows], alike, tested)


def _dealt(outcome: Outcome, units: np.ndarray, seed: int) -> np.ndarray:
    """Each patient's fold. Units are sorted by their events and times, and each run of five is dealt at random."""
    units = pd.factorize(units)[0]
    count = units.max() + 1
    if count == 1:
        raise InputError("These patients are all of one cluster, so none can be left out. Choose no cluster.")
    rng = np.random.default_rng(seed)
    deals = rng.permuted(np.tile(np.arange(min(FOLDS, count)), (count // FOLDS + 1, 1)), axis=1)
    times, ended, events = (np.bincount(units, each) for each in (outcome.time, outcome.ended, outcome.event))
    folds = np.empty(count, int)
    folds[np.lexsort((rng.random(count), times, -ended, -events))] = deals.ravel()[:count]
    return folds[units]


def _by_label(
    outcome: Outcome, labels: pd.Series, test_set: str | None, seed: int
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each patient's fold, or −1 for one who is only trained on; and the labels of the test set, if there is one."""
    names = labels.value_counts().index.tolist()  # from the commonest
    if len(labels) != len(outcome) or len(names) < 2:
        raise InputError("To split the patients, give each a label, with at least two different labels among them.")
    if test_set is not None and test_set not in names:
        raise InputError(f"No patient is in a set called {test_set!r}. Choose another test set.")
    tested = [test_set] if test_set else [name for name in names if re.match("(?i)test|valid|hold", name)]
    if len(names) == 2:
        tested = (tested or names)[-1:]
    folds = labels.isin(tested).to_numpy() - 1 if tested else pd.factorize(labels)[0]
    if folds.max() >= MOST_LEFT_OUT:
        folds[folds >= 0] = _dealt(outcome[folds >= 0], folds[folds >= 0], seed)
    return folds, tuple(tested)


def external_validation(training: Outcome, new: Outcome) -> Scored:
    return Scored(since(new, curve_start(training)), np.arange(len(new)), np.zeros(len(new), int))


def cross_validate(
    model: Model, X: pd.DataFrame, outcome: Outcome, scored: Scored, n_jobs: int | None = -1
) -> Prediction:
    """Refit the model without each fold."""
    folds = range(scored.n_folds)
    parts = list(run_tasks(partial(_fit_fold, model, X, outcome, scored), folds, n_jobs, 1))
    notes = tuple(f"Fitted without the first patients held out: {note}" for note in parts[0].notes)
    if len(folds) == 1:
        return parts[0]._replace(notes=notes)
    members = [np.flatnonzero(scored.folds == fold) for fold in folds]
    placed = np.argsort(np.concatenate(members))  # from fold after fold to the order of the patients
    n_common = len(_common(scored))

    def survival(times: np.ndarray) -> np.ndarray:
        return np.vstack([part.survival(times)[n_common:] for part in parts])[placed]

    def align(risks: np.ndarray, times: np.ndarray) -> np.ndarray:
        references = [1 - part.survival(times)[:n_common] for part in parts if n_common]
        return np.transpose([
            aligned(risk, members, [each[:, column] for each in references])
            for column, risk in enumerate(risks.T)
        ])  # fmt: skip

    common, held, seen = zip(
        *(np.split(part.risk, [n_common, n_common + len(rows)]) for part, rows in zip(parts, members, strict=True)),
        strict=True,
    )
    risk = aligned(np.concatenate(held)[placed], members, n_common and common)
    apparent = aligned(np.concatenate(seen[1:] + seen[:1])[placed], members, n_common and common[1:] + common[:1])
    return Prediction(risk, survival, notes, scored.widening(_noise_share(scored.outcome, risk, apparent)), align)


def _common(scored: Scored) -> np.ndarray:
    """Where folds differ in their mix, these patients are predicted by every fold's model, to set them on one scale."""
    if scored.alike or scored.n_folds == 1:
        return scored.rows[:0]
    return np.random.default_rng(0).permutation(scored.rows)[:COMMON_PATIENTS]


def _fit_fold(model: Model, X: pd.DataFrame, outcome: Outcome, scored: Scored, fold: int) -> Prediction:
    """The fold's model predicts the common patients and its own. It also ranks the fold before, which it has seen."""
    own = scored.rows[scored.folds == fold]
    predicted = np.r_[_common(scored), own]
    seen = scored.rows[(scored.folds == (fold - 1) % scored.n_folds) & (scored.folds != fold)]
    training = np.setdiff1d(np.arange(len(X)), own, assume_unique=True)
    split = Split(X.iloc[training], outcome[training], X.iloc[np.r_[predicted, seen]], len(predicted), scored.given)
    return model(split)


def aligned(risk: np.ndarray, members: list[np.ndarray], references: Any = None) -> np.ndarray:
    """Each risk becomes the mean, over folds, of the risk at its percentile under its own fold's model.

    A fold that happens to do badly is predicted by a model of patients who did well, so pooled risks sort like
    patients backwards. After this, patients are ordered only by how they rank under one fitted model. `members` holds
    each fold's rows. Percentiles are among each model's `references`, which by default are its own fold's risks.
    """
    risk = risk.round(DIGITS)
    scales = [np.sort(each.round(DIGITS)) for each in references or (risk[rows] for rows in members)]
    places = np.empty(len(risk))
    for rows, scale in zip(members, scales, strict=True):
        places[rows] = (scale.searchsorted(risk[rows]) + scale.searchsorted(risk[rows], "right")) / (2 * len(scale))
    return np.mean([scale.take((places * len(scale)).astype(int), mode="clip") for scale in scales], axis=0)


def _noise_share(outcome: Outcome, held_out: np.ndarray, seen: np.ndarray) -> float:
    """The share of a model's discrimination among its own patients that is lost among others.

    What is kept is taken a standard error lower, since a cohort that scores well by luck also seems to lose little.
    """
    among_others = harrell_c(outcome, held_out)
    kept = among_others.value - np.linalg.norm(among_others.influence) - 0.5
    apparent = harrell_c(outcome, seen).value - 0.5
    return max(0.0, 1 - kept / apparent) if kept > 0 and apparent > 0 else 1.0
