"""The hazard ratios of an unpenalised Cox model, as R's coxph and cox.zph give them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from survcore.cohort import as_frame
from survcore.cohort.wording import listing
from survcore.regression.cox_model import COLLINEAR, CONSTANT, EVENTS_PER_COEFFICIENT, sorted_outcome
from survcore.regression.design import CoxDesign
from survcore.runtime import InputError, Progress, one_blas_thread, span
from survcore.stats.concordance import Pairs, whole_concordance
from survcore.stats.cox import CoxFit, fit_cox, independent_columns
from survcore.stats.kaplan_meier import Z_95
from survcore.stats.proportional_hazards import ProportionalHazardsTest

MAX_TERMS = 1000
INFINITE = "its estimate is infinite, as when a group has no events"
UNSETTLED = "the fit did not settle, as when a predictor gives away the outcome"


@dataclass(frozen=True, eq=False)
class HazardRatios:
    """The result of `hazard_ratios`.

    Attributes
    ----------
    table : a row for each number, and for each level but the reference, with the columns predictor, level and
        reference ("" for a number), hazard_ratio (for one unit of a number), lower and upper (95% Wald limits), p,
        ph_p (the predictor's test of proportional hazards) and reason. A ratio that is not estimable is NaN, and
        reason completes "Not estimable, because".
    ph_p : the global test of proportional hazards.
    concordance : Harrell's C on the same patients.
    """

    table: pd.DataFrame
    ph_p: float
    concordance: float
    n_patients: int
    n_events: int
    notes: tuple[str, ...]


@one_blas_thread
def hazard_ratios(X: pd.DataFrame | ArrayLike, y: np.ndarray, progress: Progress | None = None) -> HazardRatios:
    """Fit all predictors together, with Efron's ties. Raises InputError if the events are too few for them."""
    frame = as_frame(X)
    order, sets = sorted_outcome(y, len(frame))
    design, x = CoxDesign.learn(frame, order, span(progress, 0, 0.15))
    events, varying = int(sets.event.sum()), int((~design.constant).sum())
    if varying >= min(events, MAX_TERMS):
        raise InputError(
            f"Hazard ratios need more events than coefficients, and fewer than {MAX_TERMS:,} coefficients. There are "
            f"{events:,} events and {varying:,} coefficients. Choose fewer predictors."
        )
    kept = independent_columns(x, sets, span(progress, 0.15, 0.2))
    fit = fit_cox(x if kept.all() else x[:, kept], sets, progress=span(progress, 0.2, 0.8))
    drift = ProportionalHazardsTest.of(fit, span(progress, 0.8, 1))

    estimates = _estimates(design.select(kept), fit, drift).set_axis(np.flatnonzero(kept))
    table = _labels(design).join(estimates)
    table["reason"] = np.select([design.constant, ~kept], [CONSTANT, COLLINEAR], table["reason"])
    whole = whole_concordance(Pairs.of(sets.time, sets.event), fit.likelihood.risk)
    ph_p = drift.p_value(~fit.diverging) if fit.converged else np.nan
    notes = (*design.notes, *_notes(frame, design, table["reason"].to_numpy(), events))
    return HazardRatios(table, ph_p, whole, len(frame), events, notes)


def _labels(design: CoxDesign) -> pd.DataFrame:
    predictors = design.encoder.predictors
    rows = [
        (predictors[index].name, level or "", "" if level is None else predictors[index].levels[0])
        for index, level in design.terms
    ]
    return pd.DataFrame(rows, columns=["predictor", "level", "reference"])


def _estimates(design: CoxDesign, fit: CoxFit, drift: ProportionalHazardsTest) -> pd.DataFrame:
    failed = fit.diverging | (not fit.converged)
    beta = np.where(failed, np.nan, fit.beta) / design.scale
    error = np.sqrt(np.diag(fit.covariance)) / design.scale
    owners = np.array([term.predictor for term in design.terms], int)
    ph_p = {owner: drift.p_value((owners == owner) & ~fit.diverging) for owner in set(owners)}
    with np.errstate(over="ignore"):  # one unit of a predictor can be far wider than its range
        return pd.DataFrame({
            "hazard_ratio": np.exp(beta),
            "lower": np.exp(beta - Z_95 * error),
            "upper": np.exp(beta + Z_95 * error),
            "p": 2 * ndtr(-np.abs(beta / error)),
            "ph_p": np.where(failed, np.nan, [ph_p[owner] for owner in owners]),
            "reason": np.where(fit.diverging, INFINITE, "" if fit.converged else UNSETTLED),
        })  # fmt: skip


def _notes(frame: pd.DataFrame, design: CoxDesign, reasons: np.ndarray, events: int) -> list[str]:
    notes = [
        f"Not estimable, because {reason}: {design.name(reasons == reason)}."
        for reason in (CONSTANT, COLLINEAR, INFINITE, UNSETTLED)
        if (reasons == reason).any()
    ]
    if len(gaps := frame.columns[frame.isna().any()]):
        notes.append(
            f"Gaps in {listing(gaps)} took the median, or each level's share, so every patient counts. The limits "
            "do not allow for this, and differ from those of an analysis of complete records."
        )
    if events < EVENTS_PER_COEFFICIENT * (fitted := int((~np.isin(reasons, [CONSTANT, COLLINEAR])).sum())):
        notes.append(
            f"There are only {events:,} events for {fitted:,} coefficients. With fewer than "
            f"{EVENTS_PER_COEFFICIENT} each, hazard ratios and C tend to be exaggerated."
        )
    return notes


def ratio_text(table: pd.DataFrame) -> list[str]:
    """Each row of a hazard-ratio table as "1.23 (0.98 to 1.54)", with enough digits to tell its limits apart."""
    texts = []
    for ratio, lower, upper in table[["hazard_ratio", "lower", "upper"]].to_numpy():
        if np.isnan(ratio):
            texts.append("not estimable")
        elif 0.01 < lower < upper < 1e4:
            decimals = max(2, 1 - int(np.floor(np.log10(upper - lower))))
            texts.append(f"{ratio:.{decimals}f} ({lower:.{decimals}f} to {upper:.{decimals}f})")
        else:
            texts.append(f"{ratio:.3g} ({lower:.3g} to {upper:.3g})")
    return texts
