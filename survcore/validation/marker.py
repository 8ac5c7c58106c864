"""What a marker adds to a clinical Cox model, and the search for its best cut-point."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtri, fdtrc

from survcore.cohort import as_frame
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.wording import p_clause
from survcore.regression.cox_model import CoxModel
from survcore.regression.estimates import COLLINEAR, Estimates, drop_statistic
from survcore.regression.hazard_ratios import HazardRatios, hazard_ratios
from survcore.runtime import InputError, Progress, computation
from survcore.runtime.display import Plotted
from survcore.stats.arrays import chunks, roundest
from survcore.stats.cox import Likelihood
from survcore.stats.influence import Estimate, Limits
from survcore.stats.ipcw import percentiles
from survcore.stats.kaplan_meier import Z_95
from survcore.stats.outcome import Outcome, OutcomeLike
from survcore.stats.risk_sets import RiskSets, time_order
from survcore.validation.at_time import Measured, Validation
from survcore.validation.cross_validation import LEAST_EVENTS, Prediction, cross_validate, cross_validation, refitted
from survcore.validation.scores import validations

WITH = "With the marker"
WITHOUT = "Without it"
OUTER = 0.1  # the share of patients at each end in which no cut is tried
MOST_CUTS = 200
PERMUTATIONS = 1999


@dataclass(frozen=True, eq=False, repr=False)
class AddedValue(Measured):
    """The result of `added_value`.

    Attributes
    ----------
    p : of the likelihood-ratio test; with sampling weights or clusters, of the robust Wald test.
    estimates : the held-out gains in "auc", "ipa" and "net_benefit" at `threshold`.
    models : the cross-validated `Validation` with the marker, and without.
    ratios : the hazard ratios of the model with the marker.
    risk_curve : the unadjusted risk against the marker, whose values are in the column "predicted": a smooth curve,
        then groups of like values. It is empty for a category, and `plot` then gives the decision curves.
    """

    marker: str
    time: float
    p: float
    threshold: float
    estimates: dict[str, Estimate]
    models: dict[str, Validation]
    ratios: HazardRatios
    risk_curve: list[pd.DataFrame]

    drawn_by = "accuracy:marker_figure"

    @property
    def heading(self) -> str:
        return f"What {self.marker} adds to the other predictors ({p_clause(self.p)}): held-out gains at {self.time:g}."


@computation
def added_value(
    X: pd.DataFrame | ArrayLike,
    y: OutcomeLike,
    marker: str,
    time: float,
    *,
    model: CoxModel | None = None,
    threshold: float | None = None,
    weights: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> AddedValue:
    """What a marker adds to the Cox model of the other predictors, among the patients who have a value of it.

    The marker is never cut. It enters as a straight line, or as a spline if it is among the model's or its line clearly
    fails. Gaps in the other predictors are multiply imputed for the test.

    Parameters
    ----------
    X, y : the predictors, the marker among them, and the outcomes.
    marker : the marker's column.
    time : when the two models' risks are compared, in the unit of `y`.
    model : an unfitted `CoxModel`, for its terms, strata, splines and interactions. No lasso selects among them.
    threshold : the risk above which one would treat, for net benefit. By default the overall risk, rounded.
    weights, cluster : each patient's sampling weight and cluster.

    References
    ----------
    Pepe, Kerr, Longton and Wang (2013), Testing for improvement in prediction model performance, Stat Med 32,
    1467-1482: the test is of the coefficient, and the gains say how much it matters.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> found = survcore.added_value(cohort.X, cohort.y, "Positive nodes", 1826)
    >>> found.p < 0.001, found.estimate("auc").value > 0
    (True, True)
    """
    frame = as_frame(X)
    outcome = Outcome.of(y, len(frame)).sampled(weights, cluster)
    model = model or CoxModel()
    shape = model.shape()
    if marker not in frame or marker in shape["strata"] or frame[marker].nunique() < 2:
        raise InputError(f"The marker must be a predictor that varies and is no stratum, and {marker!r} is not.")
    known = frame[marker].notna().to_numpy()
    frame = frame[known]
    outcome = outcome[known]
    shape["terms"] = [*(model.terms or frame), marker]
    shape["cuts"] = {name: cuts for name, cuts in (shape["cuts"] or {}).items() if name != marker}
    fit = partial(hazard_ratios, frame, outcome, seed=seed)
    ratios = fit(**shape)
    if marker in ratios.bending:
        shape["splines"] = [*shape["splines"], marker]
        ratios = fit(**shape)
    p, degrees = _test(ratios, marker)

    design = ratios.sample.design
    clinical = shape | {
        "terms": design.encoder.names,
        "splines": design.splines.keys() - {marker},
        "interactions": [pair for pair in design.interactions if marker not in pair],
    }
    scored = cross_validation(outcome, seed)

    def held_out(keywords: dict[str, Any], table: pd.DataFrame) -> Prediction:
        cox = partial(refitted, partial(CoxModel, **keywords))
        return cross_validate(cox, table, outcome, scored)

    # A marker that is made constant drops out, and leaves a model even if it was the only predictor.
    both = {WITH: held_out(shape, frame), WITHOUT: held_out(clinical, frame.assign(**{marker: 0.0}))}
    models = validations(scored, both, time)
    status = models[WITH].status
    if threshold is None:
        threshold = min(float(f"{status.risk.value:.2g}"), 0.99)
    full, reduced = (
        each.statistics | {"net_benefit": status.net_benefit(each.risk > threshold, threshold)}
        for each in models.values()
    )

    # A gain is about c·z², for the marker's test statistic z, and its standard error is 2c·|z|. That vanishes when an
    # effect is missed by chance, so the upper limit adds what (|z| + 1.96)² has beyond the first order. Fitting to
    # folds adds degrees / 4 to z². As for any model, the limits widen by the share of z² that is noise.
    z_squared = chdtri(degrees, max(p, 1e-300)) + degrees / 4
    limits = Limits(status.outcome, status.n_events, scored.widening(min(1, Z_95**2 * degrees / z_squared)))
    gains = {}
    for measure in full:
        gain = full[measure] - reduced[measure]
        found = limits.plain(gain, models[WITH].unseen_error(threshold) if measure == "net_benefit" else 0)
        c = limits.error(gain) / (2 * np.sqrt(z_squared))
        gains[measure] = found._replace(upper=found.upper + c * (Z_95**2 + degrees))
    return AddedValue(marker, time, p, threshold, gains, models, ratios, _risk_curve(frame[marker], outcome, time))


def _test(ratios: HazardRatios, marker: str) -> tuple[float, int]:
    """The marker's p and degrees of freedom. Imputations are pooled by D₂ of Li, Meng, Raghunathan and Rubin (1991)."""
    columns = ratios.sample.design.involving(marker)
    columns = columns[ratios.estimates.reasons[columns] != COLLINEAR]
    k = len(columns)
    if not k:
        raise InputError(f"{marker} follows from the other predictors, so it can add nothing to them.")
    if ratios.sample.outcome.is_sampled:
        return ratios.estimates.wald(columns), k
    drops: list[float] = []
    Estimates.fit(
        ratios.sample.tables(), ratios.sets,
        inspect=lambda fit, kept: drops.append(drop_statistic(fit, np.isin(np.flatnonzero(kept), columns))),
    )  # fmt: skip
    m = max(len(drops), 2)
    r = (m + 1) / (m - 1) * np.sqrt(drops).var() + 1e-9  # the relative increase in variance; 0 without gaps
    d2 = (np.mean(drops) / k - r * (m + 1) / (m - 1)) / (1 + r)
    return float(fdtrc(k, min(k ** (-3 / m) * (m - 1) * (1 + 1 / r) ** 2, 1e9), max(d2, 0))), k


def _risk_curve(values: pd.Series, outcome: Outcome, time: float) -> list[pd.DataFrame]:
    """The calibration curve and groups of the marker's percentiles, put back on its own scale. Skew cannot bend it."""
    if values.dtype.kind not in "iuf" or values.nunique() < 3:
        return []
    places = percentiles(values.to_numpy(float))
    alone = Validation(outcome, places, time)
    return [
        table.assign(predicted=np.interp(table["predicted"], np.unique(places), np.unique(values)))
        for table in (alone.curve, alone.groups)
    ]


@dataclass(frozen=True, eq=False, repr=False)
class BestCut(Plotted):
    """The result of `best_cut`.

    Attributes
    ----------
    cut : the groups are those up to it, and those over it.
    p : allows for the search.
    table : the hazard ratio of the upper group against the lower, corrected for the search, and "uncorrected".
    search : the standardised log-rank statistic at each cut; `critical` is what chance alone reaches in 5% of cohorts.
    sizes : the patients in each group.
    """

    marker: str
    cut: float
    p: float
    table: pd.DataFrame
    search: pd.DataFrame
    critical: float
    sizes: np.ndarray

    drawn_by = "accuracy:cut_figure"

    @property
    def heading(self) -> str:
        return f"{self.marker} over {self.cut:.10g}, against the rest: {p_clause(self.p)}, allowing for the search."


@computation
def best_cut(values: ArrayLike, y: OutcomeLike, *, seed: int = 0, progress: Progress | None = None) -> BestCut:
    """The cut-point of a number with the largest log-rank statistic, and a p and a ratio that allow for the search.

    Cuts leave at least a tenth of the patients on each side. The p is the share of 1,999 shuffles of the values that do
    as well, so it is never below 0.0005. The log ratio is shrunk by 1 − E(max z²) / z², with that mean from the
    shuffles, and its limits hold at every cut at once. With competing events both are of the event's own hazard.

    Parameters
    ----------
    values : each patient's value. Those with a gap are left out.
    y : the outcomes, with no sampling weights or clusters.

    References
    ----------
    Lausen and Schumacher (1992), Maximally selected rank statistics, Biometrics 48, 73-85. Holländer, Sauerbrei and
    Schumacher (2004), Stat Med 23, 1701-1713.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> survcore.best_cut(cohort.X["Positive nodes"], cohort.y).cut
    3.0
    """
    column = pd.Series(values).infer_objects()
    outcome = Outcome.of(y, len(column))
    if outcome.is_sampled or column.dtype.kind not in "iuf" or np.isinf(column).any():
        raise InputError("A cut-point needs a finite number, and patients with no sampling weights or clusters.")
    order = time_order(outcome)
    order = order[column.notna().to_numpy()[order]]
    x = column.to_numpy(float)[order]
    outcome = outcome[order]
    distinct, counts = np.unique(x, return_counts=True)
    below = counts.cumsum()
    tried = np.flatnonzero(np.minimum(below, len(x) - below) >= max(OUTER * len(x), SMALLEST_SHARED))
    tried = tried[:: 1 + len(tried) // MOST_CUTS]
    if not len(tried) or outcome.event.sum() < LEAST_EVENTS:
        raise InputError(
            "No cut leaves a tenth of the patients, and five, on each side; or there are under five events."
        )

    # z = (O − E) / √(t (1 − t) Σ M²) in the lower group. M is a patient's observed less expected events, and t is the
    # group's share of E, which unlike its share of patients holds if entry or censoring depends on the value.
    null = Likelihood(RiskSets.of(outcome))
    parts = np.array([null.martingale / np.linalg.norm(null.martingale), null.expected / null.expected.sum()])

    def statistics(rows: np.ndarray) -> np.ndarray:
        excess, t = np.add.reduceat(parts[:, rows], np.r_[0, below[tried]], axis=-1).cumsum(axis=-1)[..., :-1]
        return np.abs(excess) / np.sqrt((t * (1 - t)).clip(1e-9))

    z = statistics(np.argsort(x))
    rng = np.random.default_rng(seed)
    rows = np.broadcast_to(np.arange(len(x)), (PERMUTATIONS, len(x)))
    by_chance = np.concatenate(
        [statistics(rng.permuted(rows[part], axis=1)).max(axis=1) for part in chunks(PERMUTATIONS, len(x))]
    )
    p = (1 + np.sum(by_chance >= z.max() - 1e-9)) / (1 + PERMUTATIONS)
    critical = np.quantile(by_chance, 0.95)
    low, high = distinct[tried[z.argmax()] :][:2]
    cut = roundest(low, low + 0.99 * (high - low))

    found = hazard_ratios(1.0 * (x[:, None] > cut), outcome).table.iloc[0]
    shrinkage = max(0, 1 - np.mean(by_chance**2) / z.max() ** 2) if len(tried) > 1 else 1
    factor = (found.upper / found.hazard_ratio) ** (critical / Z_95)
    corrected = found.hazard_ratio**shrinkage, found.hazard_ratio / factor, found.hazard_ratio * factor
    table = pd.DataFrame([(*corrected, found.hazard_ratio)], columns=["hazard_ratio", "lower", "upper", "uncorrected"])
    search = pd.DataFrame({"cut": distinct[tried], "statistic": z})
    return BestCut(getattr(values, "name", None) or "Marker", cut, p, table, search, critical, np.bincount(x > cut))
