"""A smooth copy of a forest, regrown on invented patients.

A forest's risk has a bump at each training patient, since their outcome is in their own leaf of every tree that drew
them. The copy never sees those patients. Its Cox part and its broad trees are fitted to the forest's hazards for
invented ones, so it keeps what many patients show and loses the bumps (Hinton, Vinyals and Dean 2015).
"""

import math

import numpy as np
from scipy.special import ndtr

from survcore.calculator.causes import additive_part, blurred
from survcore.calculator.formula import Formula, SavedCause, SavedGrove
from survcore.forest.default.cause import Cause
from survcore.forest.default.grove import Explained, Grove
from survcore.forest.default.growth import CountedSample, Rules
from survcore.forest.default.model import DefaultModel
from survcore.forest.trees import Patients
from survcore.regression.features import without_gaps
from survcore.stats.absolute_risk import Hazards

FEWEST_INVENTED, MOST_INVENTED = 3000, 12_000
MOST_CELLS = 10_000_000  # of the invented patients' table, which a very wide cohort makes shorter
MOST_DONORS = 2000
INDEPENDENT = 0.2  # share of an invented predictor's variance that ignores the other predictors
N_FOLDS = 8
TREES = 48  # in each grove
WIDTHS = 8, 1  # features in a split, by grove
LEAF_EVENTS = 12  # a leaf covers at least the share of patients in which the real cohort had so many events
LEAF_SHARES = 0.005, 0.2  # the bounds of that share
U_EVIDENCE, WIGGLE_EVIDENCE = 1.0, 4.0  # chi-squares from which a spline keeps its first term, and the others
RIDGE = 1e-5


def smooth_copy(model: DefaultModel, owners: np.ndarray) -> Formula:
    """A copy of each cause's hazard. Its limits and its follow-up are the real cohort's."""
    rng = np.random.default_rng(0)
    training = model.training.values
    invented = invented_patients(training, owners, rng)
    event = _copy(model.event, training, invented, rng)
    competing = model.competing and _copy(model.competing, training, invented, rng)
    return Formula(event, competing, model.follow_up)


def _copy(cause: Cause, training: np.ndarray, invented: np.ndarray, rng: np.random.Generator) -> SavedCause:
    """One grove follows the hazards, and the other what is left. Their events are expected, not drawn."""
    cause = _without_faint_splines(cause)
    cox = cause.parts.cox
    filled = Patients(without_gaps(invented))
    hazards = cause.hazards(Patients(invented))
    events = _expected_events(hazards)
    left = hazards.log_ratios
    parts = [np.broadcast_to(cox.risk(Patients(invented))[:, None], left.shape)]

    values = np.ascontiguousarray(filled.values.T)
    folds = np.arange(len(invented)) % N_FOLDS
    nothing = Explained(np.zeros(len(folds), np.float32), np.zeros((N_FOLDS, len(folds)), np.float32))
    share = np.clip(LEAF_EVENTS / cause.smooth.events[-1], *LEAF_SHARES)
    least = int(share * len(invented) / 2)  # a tree draws half of them
    candidates = min(len(values), math.ceil(5 * math.sqrt(len(values))))
    groves = []
    for width in WIDTHS:
        rules = Rules(candidates, 1, least, min(width, candidates), ridge=10.0, cuts=1)
        sample = CountedSample.of(values, folds, events, events * np.exp(-left.clip(-5, 5)))
        groves.append(Grove.fit(sample, rules, nothing, TREES, rng, 1))
        overall, over_time = groves[-1].log_ratios(filled, len(cause.ends))
        parts += [np.broadcast_to(overall[:, None], left.shape), over_time.T]
        weights, levels, left = _least_squares(np.array(parts), hazards.log_ratios, events)

    pairs = zip(groves, weights[1:].reshape(-1, 2).tolist(), strict=True)
    return SavedCause(
        (cause.smooth,),
        additive_part(cox.basis, cox.betas[-1], cox.centre, cox.covariance, training),
        ends=cause.ends,
        levels=levels,
        weight=float(weights[0]),
        groves=tuple(_saved(grove, len(cause.ends), *own) for grove, own in pairs),
        uncertainty=cause.uncertainty,
    )


def _saved(grove: Grove, n_intervals: int, overall: float, over_time: float) -> SavedGrove:
    trees = grove.trees
    splits = trees.child > 0
    weights = trees.weights[splits]
    features = trees.features[splits] * (weights != 0)  # an unused one may be anything
    thresholds = trees.threshold[splits].astype(np.float32)
    rates = blurred(grove.rates[~splits, :, :n_intervals]).astype(np.float16)
    return SavedGrove(trees.root, trees.child, features, weights, thresholds, rates, overall, over_time)


def invented_patients(training: np.ndarray, owners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Patients by features, from a shrunken Gaussian copula of the predictors. `owners` gives each feature's."""
    donors = training[rng.permutation(len(training))[:MOST_DONORS]]
    owners = np.unique(owners, return_inverse=True)[1]
    # One key orders a predictor's values: levels by their place, and a number's gaps last.
    keys = np.zeros((owners.max() + 1, len(donors)), np.float32)
    np.add.at(keys, owners, donors.T * np.arange(1, len(owners) + 1, dtype=np.float32)[:, None])
    scores = without_gaps(keys - np.nanmean(keys, axis=1, keepdims=True))
    root = (scores / np.linalg.norm(scores, axis=1, keepdims=True).clip(1e-20)).T
    if len(donors) > len(keys):
        root = np.linalg.qr(root, "r")

    count = min(np.clip(len(training), FEWEST_INVENTED, MOST_INVENTED), max(1000, MOST_CELLS // len(owners)))
    drawn = rng.standard_normal((count, len(root)), np.float32) @ (root * math.sqrt(1 - INDEPENDENT))
    drawn += rng.standard_normal(drawn.shape, np.float32) * math.sqrt(INDEPENDENT)
    ranks = (ndtr(drawn) * len(donors)).astype(np.int32).clip(max=len(donors) - 1)
    rows = np.argsort(keys, axis=1, kind="stable").astype(np.int32)[np.arange(len(keys)), ranks]
    return donors[rows[:, owners], np.arange(len(owners))]


def _without_faint_splines(cause: Cause) -> Cause:
    """The cause with no more than a U for each number whose spline is not clear: its wiggles follow a few patients."""
    cox = cause.parts.cox
    spline_terms = cox.basis.spline_terms
    evidence = (cox.betas[-1] ** 2 / cox.covariance.diagonal())[spline_terms].sum(axis=1)
    betas = cox.betas.copy()
    betas[:, spline_terms[evidence < WIGGLE_EVIDENCE, 1:]] = 0
    betas[:, spline_terms[evidence < U_EVIDENCE]] = 0
    return cause._replace(parts=cause.parts._replace(cox=cox._replace(betas=betas)))


def _expected_events(hazards: Hazards) -> np.ndarray:
    """Patients by intervals: the chance of the event in each, scaled so that every interval has as many, as in life."""
    chances = -np.diff(np.exp(-hazards.at(hazards.ends)), prepend=1) + 1e-6
    return chances / chances.mean(axis=0) / chances.shape[1]


def _least_squares(parts: np.ndarray, target: np.ndarray, events: np.ndarray) -> tuple[np.ndarray, ...]:
    """The parts' weights, each interval's level, and the residuals. Each part is patients by intervals."""
    shares = events / events.sum(axis=0)
    means, level = (parts * shares).sum(axis=1), (target * shares).sum(axis=0)
    centred = (parts - means[:, None]).reshape(len(parts), -1)
    weighted = centred * shares.ravel()
    weights = np.linalg.solve(weighted @ centred.T + RIDGE * np.eye(len(parts)), weighted @ (target - level).ravel())
    return weights, level - weights @ means, target - level - (weights @ centred).reshape(target.shape)
