"""A fitted Cox model's hazard as a saved one, with whatever points to single patients left behind."""

from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.calculator.formula import CoxPart, SavedCause
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.regression.additive import AdditiveCoxModel
from survcore.regression.additive_fit import Basis, bend_shapes
from survcore.regression.cause_specific import CauseSpecificModel
from survcore.regression.cox_model import CoxModel
from survcore.regression.features import FARTHEST, Features
from survcore.stats.cox import Baseline
from survcore.stats.outcome import Outcome
from survcore.stats.smooth_baseline import SmoothBaseline

SHAPE_POINTS = 129
BITS = 7  # that a leaf's rates and a covariance keep
SAMPLE = 1000  # patients on whom a simplified variance is matched to the full one


def saved_cause(model: CauseSpecificModel, features: Features, training: np.ndarray, outcome: Outcome) -> SavedCause:
    """`training` is patients by features, and `outcome` has this model's cause as its event."""
    if isinstance(model, AdditiveCoxModel):
        cox = additive_part(model.basis_, model.fit_.beta, model.fit_.centre, model.fit_.covariance, training)
    else:
        cox = _straight_part(model, features, training, outcome)
    # The two differ by a constant, except in the few patients with a value too rare to be saved.
    ratio = np.exp(np.median(model.log_hazard_ratio(model.X_) - cox.log_ratios(training)))
    return SavedCause((_smoothed(model.baseline, ratio, outcome, model.start_),), cox)


def _smoothed(exact: Baseline, ratio: float, outcome: Outcome, start: float) -> SmoothBaseline:
    later = exact.times > (start or -np.inf)
    events = np.diff(np.searchsorted(np.sort(outcome.time[outcome.event]), exact.times, "right"), prepend=0)
    scaled = Baseline(exact.times[later], exact.hazard[later] * ratio)
    return SmoothBaseline.of(scaled, events[later], start, outcome.time.max())


def _straight_part(model: CoxModel, features: Features, training: np.ndarray, outcome: Outcome) -> CoxPart:
    """The model's terms hold exact medians and rare levels, so each is written anew as a sum of the saved columns."""
    design = model.design_
    part = CoxPart()
    columns, terms = part.columns(training), design.matrix(model._with_gaps(model.X_))
    root = np.linalg.cholesky(model.fit_.covariance)
    of_terms = model.term_coefficients(np.c_[model.fit_.beta, root])
    codes = features.encoder.codes(model.X_)
    names, players = features.players(features.encoder.names)
    places = pd.Index(names).get_indexer(design.encoder.names)
    of_columns = np.zeros((columns.shape[1], of_terms.shape[1]))
    owners = np.array([places[term.predictor] for term in design.terms])
    for owner in np.unique(owners[owners >= 0]):
        own = players == owner
        rows = ~np.isnan(codes[:, owner]) if owner < codes.shape[1] else np.ones(len(codes), bool)
        loadings = np.linalg.lstsq(np.c_[columns[:, own], rows][rows], terms[:, owners == owner][rows], 1e-6)[0]
        of_columns[own] += loadings[:-1] @ of_terms[owners == owner]
    part = part._replace(centre=columns[outcome.event].mean(axis=0), coefficients=of_columns[:, 0])
    root = of_columns[:, 1:]
    if len(training) >= SMALLEST_SHARED * len(root) and model.rotation_ is None:
        return _with_covariance(part, root @ root.T)
    sample = _sample(training)
    return _with_errors(part, (root**2).sum(axis=1), sample, ((part.columns(sample) @ root) ** 2).sum(axis=1))


def additive_part(
    basis: Basis, beta: np.ndarray, centre: np.ndarray, covariance: np.ndarray, training: np.ndarray
) -> CoxPart:
    """Principal components are folded into the slopes, since their axes span the training rows."""
    n_lines = len(basis.lines)
    start = n_lines + basis.axes.shape[1]

    def by_column(by_basis: np.ndarray, of_components: np.ndarray | float = 0.0) -> np.ndarray:
        by_feature = np.bincount(basis.lines, by_basis[:n_lines], training.shape[1]) + of_components
        return np.r_[by_feature, by_basis[start:]]

    coefficients = by_column(beta, basis.axes @ beta[n_lines:start])
    middle = by_column(centre)
    # The components' centre has no columns of its own, so the others move along the coefficients to make up for it.
    middle += coefficients * (beta @ centre - coefficients @ middle) / max(coefficients @ coefficients, 1e-300)
    shapes = bend_shapes()[: basis.bend_means.shape[1]]
    coarse = shapes[:, :: shapes.shape[1] // (SHAPE_POINTS - 1)]
    grid = np.linspace(-FARTHEST, FARTHEST, SHAPE_POINTS)
    part = CoxPart.of_shared_splines(basis.bent, grid, coarse, basis.bend_means, basis.pairs)
    part = part._replace(centre=middle, coefficients=coefficients)
    if len(training) >= SMALLEST_SHARED * len(beta) and n_lines == training.shape[1]:
        return _with_covariance(part, covariance)
    sample = _sample(training)
    apart = basis.columns(sample.T).T - centre
    return _with_errors(part, by_column(np.diag(covariance)), sample, np.einsum("ij,ij->i", apart @ covariance, apart))


def _with_covariance(part: CoxPart, covariance: np.ndarray) -> CoxPart:
    variances, axes = np.linalg.eigh(covariance)
    return part._replace(root=blurred(axes * np.sqrt(variances.clip(0))), errors=np.zeros(len(axes)))


def _with_errors(part: CoxPart, variances: np.ndarray, sample: np.ndarray, full: np.ndarray) -> CoxPart:
    """With few patients a column, a covariance gives their rows away. Independent errors are matched to it instead.

    `variances` are the coefficients', and `full` those of the log hazard ratios of the patients in `sample`.
    """
    from scipy.optimize import nnls

    share, constant = nnls(np.c_[part.columns(sample) ** 2 @ variances, np.ones(len(full))], full)[0]
    errors = blurred(np.sqrt(share * variances.clip(0)))
    return part._replace(root=np.zeros((len(errors), 0)), errors=errors, variance=float(constant))


def without_predictors(cause: SavedCause, training: np.ndarray) -> SavedCause:
    """The same hazard for everyone: the effects of a cause with under five events would describe those patients."""
    levels = np.log(np.exp(cause.log_ratios(_sample(training))).mean(axis=0))
    zeros = np.zeros(training.shape[1])
    cox = CoxPart(centre=zeros, coefficients=zeros, root=np.zeros((len(zeros), 0)), errors=zeros)
    return replace(cause, cox=cox, levels=levels, groves=(), uncertainty=None)


def blurred(values: np.ndarray) -> np.ndarray:
    """Rounded to a few binary digits."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**BITS), exponent - BITS)


def _sample(training: np.ndarray) -> np.ndarray:
    return training[:: 1 + len(training) // SAMPLE]
