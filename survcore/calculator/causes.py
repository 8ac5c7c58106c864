"""A fitted Cox model's hazard as a saved one, with whatever points to single patients left behind."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.calculator.formula import CoxPart, SavedCause, Strata
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.forest.support import follow_up_end
from survcore.regression.additive import AdditiveCoxModel, Basis, spline_shapes
from survcore.regression.cox_model import MAX_TERMS, CoxModel
from survcore.regression.design import CoxDesign, product_name
from survcore.regression.features import FARTHEST, Features
from survcore.runtime import InputError
from survcore.stats.arrays import covariance_root
from survcore.stats.cox import Baseline
from survcore.stats.outcome import Outcome
from survcore.stats.smooth_baseline import SmoothBaseline

SHAPE_POINTS = 129
SPLINE_POINTS = 121  # six between each two quantiles
FAR = 100  # ranges; a spline is straight out there
BITS = 7  # that a leaf's rates and a covariance keep
SAMPLE = 1000  # patients on whom a simplified variance is matched to the full one


class Training(NamedTuple):
    """The patients that a Cox model was fitted to, and the features that its saved form takes."""

    X: pd.DataFrame
    outcome: Outcome
    features: Features
    codes: np.ndarray  # patients by predictors
    values: np.ndarray  # patients by features
    evened: Features  # whose knots are quantiles, each a mean of five patients' values


def saved_cause(model: CoxModel | AdditiveCoxModel, training: Training) -> SavedCause:
    """The outcome in `training` has this model's cause as its event."""
    strata, members = Strata(), [(model.baseline, training.outcome)]
    if isinstance(model, CoxModel):
        cox = _straight_part(model, training)
        if not model.strata_.table.empty:
            strata, members = _strata(model, training)
    else:
        cox = additive_part(model.basis_, model.fit_.beta, model.fit_.centre, model.fit_.covariance, training.values)
    # The two differ by a constant, except in the few patients with a value too rare to be saved.
    ratio = np.exp(np.median(model.log_hazard_ratio(training.X) - cox.log_ratios(training.values)))
    return SavedCause(tuple(_smoothed(*each, ratio, model.start_) for each in members), cox, strata)


def _smoothed(exact: Baseline, outcome: Outcome, ratio: float, start: float) -> SmoothBaseline:
    later = exact.times > (start or -np.inf)
    events = np.diff(np.searchsorted(np.sort(outcome.time[outcome.event]), exact.times, "right"), prepend=0)
    scaled = Baseline(exact.times[later], exact.hazard[later] * ratio)
    return SmoothBaseline.of(scaled, events[later], start, max(start, outcome.time.max()))


def _strata(model: CoxModel, training: Training) -> tuple[Strata, list[tuple[Baseline, Outcome]]]:
    """The strata of five or more patients, and each one's baseline and outcomes."""
    features, codes = training.features, model.strata_.codes(training.X)
    divides = np.isin(features.encoder.names, model.strata_.table.columns)
    levels, members = [], []
    for code in np.flatnonzero(np.bincount(codes) >= SMALLEST_SHARED):
        own = np.flatnonzero(divides[features.owners] & (training.values[np.argmax(codes == code)] > 0))
        if len(own) == divides.sum():  # or one of its levels is among the rarest of hundreds
            levels.append(own)
            members.append((model.baselines_[code], training.outcome[codes == code]))
    if not any(outcome.event.any() for _, outcome in members):
        raise InputError("No stratum of five or more patients has an event, so no risk can be given. Use fewer strata.")
    ends = np.array([follow_up_end(outcome) for _, outcome in members])
    return Strata(np.array(levels), features.centre[levels], ends), members


def _straight_part(model: CoxModel, training: Training) -> CoxPart:
    """The model's terms hold exact medians and rare levels, so each is written anew as a sum of the saved columns.

    Least squares finds that sum exactly, from the patients who have values of the predictors in the term.
    """
    design, features = model.design_, training.features
    names, players = features.players(features.encoder.names)
    places = {name: place for place, name in enumerate(names)}
    part = _splines(design, training)
    owners = np.r_[players, players[part.curved]]
    pairs = [np.argwhere(np.outer(*(players == places.get(name) for name in pair))) for pair in design.interactions]
    part = part._replace(pairs=np.vstack([part.pairs, *pairs]))
    involved = np.vstack([np.c_[owners, owners], owners[part.pairs]])

    columns, terms = part.columns(training.values), design.matrix(training.X)
    known = ~np.isnan(training.codes)
    known = np.c_[known, known[:, features.owners[features.gaps]] | training.X[features.gap_names].isna()]
    # The coefficients, and beside them a square root of their covariance.
    of_terms = model.rotation_ @ np.c_[model.fit_.beta, covariance_root(model.fit_.covariance)]
    of_columns = np.zeros((len(involved), of_terms.shape[1]))
    factors = {product_name(pair): pair for pair in design.interactions}
    for term, at in design.columns.items():
        within = [places[name] for name in factors.get(term, [term]) if name in places]
        own, rows = np.isin(involved, within).all(axis=1), known[:, within].all(axis=1)
        loadings = np.linalg.lstsq(np.c_[columns[:, own], rows][rows], terms[:, at][rows], 1e-6)[0]
        of_columns[own] += loadings[:-1] @ of_terms[at]

    part = part._replace(centre=columns[training.outcome.event].mean(axis=0), coefficients=of_columns[:, 0])
    root = of_columns[:, 1:]
    if len(columns) >= SMALLEST_SHARED * len(root) and len(root) < MAX_TERMS:
        return _with_covariance(part, root @ root.T)
    sample = _sample(training.values)
    return _with_errors(part, (root**2).sum(axis=1), sample, ((part.columns(sample) @ root) ** 2).sum(axis=1))


def _splines(design: CoxDesign, training: Training) -> CoxPart:
    """The model's spline terms, tabulated closely between the quantiles and once far beyond each end."""
    features, terms = training.features, []
    for row, owner in enumerate(features.owners):
        name = features.encoder.predictors[owner].name
        if name in design.splines and features.levels[row] < 0:
            inner = np.quantile(
                training.evened.knots[np.argmax(training.evened.owners == owner)], np.linspace(0, 1, SPLINE_POINTS)
            )
            values = np.r_[inner[0] - FAR * np.ptp(inner), inner, inner[-1] + FAR * np.ptp(inner)]
            grid = (values - features.centre[row]) / features.scale[row]
            terms += [(row, grid, shape) for shape in design.splines[name].basis(values).T]
    return CoxPart(*map(np.array, zip(*terms, strict=True)))  # type: ignore[arg-type]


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
    shapes = spline_shapes()[: basis.spline_means.shape[1]]
    coarse = shapes[:, :: shapes.shape[1] // (SHAPE_POINTS - 1)]
    grid = np.linspace(-FARTHEST, FARTHEST, SHAPE_POINTS)
    part = CoxPart.of_shared_splines(basis.curved, grid, coarse, basis.spline_means, basis.pairs)
    part = part._replace(centre=middle, coefficients=coefficients)
    if len(training) >= SMALLEST_SHARED * len(beta) and n_lines == training.shape[1]:
        return _with_covariance(part, covariance)
    sample = _sample(training)
    apart = basis.columns(sample.T).T - centre
    return _with_errors(part, by_column(np.diag(covariance)), sample, np.einsum("ij,ij->i", apart @ covariance, apart))


def _with_covariance(part: CoxPart, covariance: np.ndarray) -> CoxPart:
    return part._replace(root=blurred(covariance_root(covariance)), errors=np.zeros(len(covariance)))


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
