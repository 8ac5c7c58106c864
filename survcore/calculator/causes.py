"""Each fitted model's hazard as a formula, with whatever points to single patients left behind."""

import numpy as np

from survcore.calculator.distilling import Copy, invented_patients, without_faint_bends
from survcore.calculator.formula import BareCause, BareGrove, CoxPart, Formula, RatioVariance, bare_trees
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.forest.default import grove as forest_grove
from survcore.forest.default.cause import Cause
from survcore.forest.default.model import DefaultModel
from survcore.forest.trees import Patients
from survcore.regression.additive import AdditiveCoxModel
from survcore.regression.additive_fit import Basis, bend_shapes
from survcore.regression.cause_specific import CauseSpecificModel
from survcore.regression.cox_model import CoxModel
from survcore.regression.features import FARTHEST, Features
from survcore.runtime import Progress, span
from survcore.stats.cox import Baseline
from survcore.stats.outcome import Outcome
from survcore.stats.smooth_baseline import SmoothBaseline

SHAPE_POINTS = 129
BITS = 7  # that a leaf's rates and a covariance keep
SAMPLE = 1000  # patients on whom a simplified variance is matched to the full one


def of_forest(model: DefaultModel, owners: np.ndarray, progress: Progress) -> Formula:
    """A smooth copy of each cause's hazard. Its limits and its follow-up are the real cohort's."""
    rng, training = np.random.default_rng(0), model.training.values
    invented = invented_patients(training, owners, rng)

    def copied(cause: Cause, report: Progress) -> BareCause:
        cause = without_faint_bends(cause)
        cox, copy = cause.parts.cox, Copy.fit(cause, invented, rng, report)
        cox_part, spread = _additive(cox.basis, cox.betas[-1], cox.centre, cox.covariance, training)
        groves = (_grove(grove, len(cause.ends), *own) for grove, own in zip(copy.groves, copy.weights, strict=True))
        return BareCause(
            cause.smooth,
            cause.baseline,
            cause.ends,
            copy.levels,
            cox_part,
            spread,
            copy.weight,
            tuple(groves),
            cause.uncertainty,
        )

    event = copied(model.event, span(progress, 0, 0.5))._replace(follow_up=model.follow_up)
    return Formula(event, model.competing and copied(model.competing, span(progress, 0.5, 1)))


def of_additive(model: AdditiveCoxModel, training: np.ndarray, outcome: Outcome) -> BareCause:
    fit = model.fit_
    cox_part, spread = _additive(model.basis_, fit.beta, fit.centre, fit.covariance, training)
    return _proportional(model, outcome, cox_part.centre @ cox_part.coefficients, cox_part, spread)


def of_straight(model: CoxModel, features: Features, training: np.ndarray, outcome: Outcome) -> BareCause:
    """The model's own terms are `offset` plus `loadings` times the features."""
    design, (names, players) = model.design_, features.players(features.encoder.names)
    places = {name: place for place, name in enumerate(names)}
    loadings, offset = np.zeros((len(design.terms), len(features.owners))), np.zeros(len(design.terms))
    for row, (term, members) in enumerate(zip(design.terms, design.members, strict=True)):
        own = design.encoder.predictors[term.predictor]
        if own.name not in places:  # it tells fewer than five patients from the rest
            offset[row] = sum(own.shares[code] for code in members) if members else own.median
            continue
        columns = np.flatnonzero(players == places[own.name])
        if members:
            among = np.isin(
                features.encoder.predictors[places[own.name]].levels, [own.levels[code] for code in members]
            )
            offset[row] = among @ features.centre[columns]
            loadings[row, columns] = among - offset[row]
        elif places[own.name] >= len(features.encoder.predictors):  # it is 1 where the feature's gap is not
            offset[row], loadings[row, columns] = 1 - features.centre[columns[0]], -features.scale[columns]
        else:
            offset[row], loadings[row, columns] = features.centre[columns[0]], features.scale[columns]
    offset, loadings = (offset - design.centre) / design.scale, loadings / design.scale[:, None]
    beta = model.term_coefficients(model.fit_.beta)
    to_fitted = loadings if model.rotation_ is None else model.rotation_.T @ loadings
    centre, covariance = training[outcome.event].mean(axis=0), model.fit_.covariance
    apart = _sample(training) - centre
    fitted = apart @ to_fitted.T
    if len(training) >= SMALLEST_SHARED * len(centre) and model.rotation_ is None:
        spread = _whole(to_fitted.T @ covariance @ to_fitted)
    else:
        spread = _simplified(_quadratic(to_fitted.T, covariance), apart, _quadratic(fitted, covariance))
    return _proportional(
        model, outcome, beta @ (offset + loadings @ centre), CoxPart.straight(centre, beta @ loadings), spread
    )


def without_predictors(cause: BareCause, training: np.ndarray) -> BareCause:
    """The same hazard for everyone: the effects of a cause with under five events would describe those patients."""
    levels, zeros = (
        np.log(np.exp(cause.hazards(Patients(_sample(training))).log_ratios).mean(axis=0)),
        np.zeros(training.shape[1]),
    )
    spread = RatioVariance(np.zeros((len(zeros), 0)), zeros, 0.0)
    return cause._replace(
        levels=levels, cox_part=CoxPart.straight(zeros, zeros), spread=spread, groves=(), uncertainty=None
    )


def _proportional(
    model: CauseSpecificModel, outcome: Outcome, offset: float, cox_part: CoxPart, spread: RatioVariance
) -> BareCause:
    later = model.baseline.times > (model.start_ or -np.inf)
    exact = Baseline(model.baseline.times[later], model.baseline.hazard[later] * np.exp(offset))
    events = np.diff(np.searchsorted(np.sort(outcome.time[outcome.event]), model.baseline.times, "right"), prepend=0)
    smooth = SmoothBaseline.of(exact, events[later], model.start_, outcome.time.max())
    return BareCause(smooth, smooth.steps(), smooth.times[-1:], np.zeros(1), cox_part, spread)


def _additive(
    basis: Basis, beta: np.ndarray, centre: np.ndarray, covariance: np.ndarray, training: np.ndarray
) -> tuple[CoxPart, RatioVariance]:
    """Principal components are folded into the slopes, since their axes span the training rows."""
    n_lines, start = len(basis.lines), len(basis.lines) + basis.axes.shape[1]

    def by_column(by_basis: np.ndarray, of_components: np.ndarray | float = 0.0) -> np.ndarray:
        by_feature = np.bincount(basis.lines, by_basis[:n_lines], training.shape[1]) + of_components
        return np.r_[by_feature, by_basis[start:]]

    shapes = bend_shapes()[: basis.bend_means.shape[1]]
    coefficients, middle = by_column(beta, basis.axes @ beta[n_lines:start]), by_column(centre)
    # The components' centre has no columns of its own, so the others move along the coefficients to make up for it.
    middle += coefficients * (beta @ centre - coefficients @ middle) / max(coefficients @ coefficients, 1e-300)
    grid, coarse = np.linspace(-FARTHEST, FARTHEST, SHAPE_POINTS), shapes[:, :: shapes.shape[1] // (SHAPE_POINTS - 1)]
    cox_part = CoxPart(basis.bent, grid, coarse, basis.bend_means, basis.pairs, middle, coefficients)
    if len(training) >= SMALLEST_SHARED * len(beta) and n_lines == training.shape[1]:
        return cox_part, _whole(covariance)
    sample = _sample(training)
    full, apart = _quadratic(basis.columns(sample.T).T - centre, covariance), cox_part.columns(sample)
    return cox_part, _simplified(by_column(np.diag(covariance)), apart, full)


def _whole(covariance: np.ndarray) -> RatioVariance:
    variances, axes = np.linalg.eigh(covariance)
    return RatioVariance(_blurred(axes * np.sqrt(variances.clip(0))), np.zeros(len(axes)), 0.0)


def _simplified(variances: np.ndarray, apart: np.ndarray, full: np.ndarray) -> RatioVariance:
    """With few patients a column, a covariance gives their rows away. Independent errors are matched to it instead."""
    from scipy.optimize import nnls

    share, constant = nnls(np.c_[apart**2 @ variances, np.ones(len(full))], full)[0]
    return RatioVariance(np.zeros((len(variances), 0)), _blurred(np.sqrt(share * variances.clip(0))), float(constant))


def _grove(grove: forest_grove.Grove, n_stretches: int, overall: float, over_time: float) -> BareGrove:
    trees, splits = grove.trees, grove.trees.child > 0
    weights = trees.weights * splits[:, None]
    width = max(1, int((weights != 0).sum(axis=1).max()))
    bare = bare_trees(
        trees.root, trees.child, np.where(splits, trees.threshold, 0).astype(np.float32),
        (trees.features * (weights != 0))[:, :width], weights[:, :width],
    )  # fmt: skip
    rates = _blurred(grove.rates * ~splits[:, None, None]).astype(np.float16).astype(np.float32)
    return BareGrove(
        bare, rates, forest_grove.smoother(n_stretches), forest_grove.PRIOR_SHARE, float(overall), float(over_time)
    )


def _blurred(values: np.ndarray) -> np.ndarray:
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**BITS), exponent - BITS)


def _quadratic(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows @ matrix, rows)


def _sample(training: np.ndarray) -> np.ndarray:
    return training[:: 1 + len(training) // SAMPLE]
