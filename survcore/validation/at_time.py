"""Validation of predicted risks at one time."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.runtime import InputError, one_blas_thread
from survcore.runtime.display import Plotted
from survcore.stats.influence import Estimate, Statistic, reach_of
from survcore.stats.ipcw import LEAST_AT_RISK, CensoringWeights, Status, weights_by_risk
from survcore.stats.outcome import Outcome, OutcomeLike
from survcore.validation.calibration import calibration_groups, hazard_model_suits, slope, smooth_calibration


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Plotted):
    """One model's risks against what happened by `time`.

    Attributes
    ----------
    n_patients, n_events : how many were scored, and had the event by `time`.
    start : zero; with late entry, the time at which the patients described were still event-free.
    curve : the smooth calibration curve: predicted, observed, lower and upper.
    groups : the same for groups of like predictions, with their numbers of patients.
    """

    time: float
    start: float
    n_patients: int
    n_events: int
    curve: pd.DataFrame
    groups: pd.DataFrame
    _estimates: dict[str, Estimate]
    _status: Status
    _risk: np.ndarray
    _reach: float

    drawn_by = "accuracy:validation_figure"

    @property
    def heading(self) -> str:
        return f"Validation of {self.n_patients:,} patients, of whom {self.n_events:,} had the event by {self.time:g}."

    @property
    def n_strata(self) -> int:
        """The strata of predicted risk within which the censoring weights were estimated."""
        return len(self._status.weights.strata)

    def estimate(self, measure: str) -> Estimate:
        """One of "observed", "predicted", "oe", "slope", "ici", "auc", "brier" and "ipa", with 95% limits."""
        if measure not in self._estimates:
            raise InputError(f"The measure must be one of {', '.join(self._estimates)}.")
        return self._estimates[measure]

    @property
    def table(self) -> pd.DataFrame:
        rows = [(measure, *found) for measure, found in self._estimates.items()]
        return pd.DataFrame(rows, columns=["measure", *Estimate._fields])

    def net_benefit(self, thresholds: ArrayLike) -> np.ndarray:
        """Of treating those whose risk is above each threshold, in true positives a patient."""
        return self.decision_curve(thresholds)["net_benefit"].to_numpy()

    def decision_curve(self, thresholds: ArrayLike) -> pd.DataFrame:
        """Net benefit at each threshold with 95% limits, and that of treating everyone."""
        thresholds, everyone, rows = np.atleast_1d(np.asarray(thresholds, float)), self._status.risk.value, []
        if not ((thresholds >= 0) & (thresholds < 1)).all():
            raise InputError("Each threshold must be a risk from 0 to below 1. Write 20% as 0.2.")
        for threshold in thresholds:
            odds = threshold / (1 - threshold)
            benefit = self._benefit(self._risk > threshold, odds)
            # One more true and one more false positive, or a threshold that few pass would have limits of no width.
            error = np.hypot(benefit.error, np.hypot(1, odds) / self.n_patients)
            lower, upper = benefit.value - self._reach * error, benefit.value + self._reach * error
            rows.append((threshold, benefit.value, lower, upper, everyone - (1 - everyone) * odds))
        return pd.DataFrame(rows, columns=["threshold", "net_benefit", "lower", "upper", "treat_all"])

    def _benefit(self, treated: np.ndarray, odds: float) -> Statistic:
        if not self._status.mix[treated].any():
            return Statistic(0.0, np.zeros(len(treated)))
        share, observed = self._status.risk_among(treated)
        return share * (observed - observed.complement.times(odds))


@one_blas_thread
def validate(y: OutcomeLike, risk: ArrayLike, time: float) -> Validation:
    """Calibration, discrimination and net benefit of any model's predicted risks at one time.

    Parameters
    ----------
    y : the outcomes, of patients that the model was not fitted to. See `survcore.outcome`.
    risk : for each patient, the predicted absolute risk of the event by `time`, from 0 to 1.
    time : in the unit of `y`.

    References
    ----------
    McLernon et al. (2023), Annals of Internal Medicine 176, 105-114. van Geloven et al. (2022), BMJ 377, e069249.
    """
    outcome = Outcome.of(y)
    try:
        risks = np.asarray(risk, float)
    except (TypeError, ValueError):
        raise InputError("The risks must be numbers from 0 to 1.") from None
    if risks.shape not in ((len(outcome),), (len(outcome), 1)):
        raise InputError(f"There are {len(outcome):,} outcomes but {risks.size:,} risks. Give one risk a patient.")
    if np.isnan(risks).any():
        raise InputError("Some risks are missing. Give one for each patient, or leave those patients out.")
    if risks.min() < -1e-9 or risks.max() > 1 + 1e-9:
        raise InputError("The risks must be probabilities from 0 to 1. Divide percentages by 100.")
    if not (isinstance(time, Real) and 0 < float(time) < np.inf):
        raise InputError("The time must be one positive number, in the unit of the outcomes.")
    return validation_of(outcome, risks.ravel().clip(0, 1), float(time))


def validation_of(
    outcome: Outcome,
    risk: np.ndarray,
    time: float,
    ranked: np.ndarray | None = None,
    widening: float = 1.0,
    stratify_by: np.ndarray | None = None,
) -> Validation:
    """`ranked` takes the place of cross-validated risks wherever patients are compared with each other.

    Models that are compared must share their censoring weights, and so the risks that they `stratify_by`.
    """
    ranked = risk if ranked is None else ranked
    stratify_by = ranked if stratify_by is None else stratify_by
    order = np.argsort(outcome.time, kind="stable")  # searches are several times as fast in order
    outcome, risk, ranked = outcome[order], risk[order], ranked[order]
    status = Status(weights_by_risk(CensoringWeights(outcome), stratify_by[order], time), time)
    if not status.n_events:
        raise InputError("No event had happened by that time, so there is nothing to score. Choose a later one.")
    if np.count_nonzero(status.weight[(outcome.time >= time) & ~status.had_event]) < LEAST_AT_RISK:
        raise InputError(
            f"Fewer than {LEAST_AT_RISK} patients were followed that long. Check the time and its unit, or choose an "
            "earlier one."
        )
    events, observed, predicted = status.n_events, status.risk, status.mean_predicted(risk)
    plain, reach, brier = reach_of(len(risk)), reach_of(events, widening), status.brier(risk)
    by_hazard = hazard_model_suits(status, ranked)
    smooth = smooth_calibration(status, ranked, reach, by_hazard)
    estimates = {
        "observed": observed.as_share(plain, len(risk)),
        "predicted": predicted.as_share(plain, len(risk)),
        "oe": (observed / predicted).as_ratio(reach_of(events)),
        "slope": slope(status, ranked, reach, by_hazard),
        "ici": smooth.ici,
        "auc": status.auc(ranked).as_share(reach, events),
        "brier": brier.as_share(reach, len(risk)),
        "ipa": (brier / status.brier(observed.value)).complement.estimate(reach),
    }
    groups = calibration_groups(status, ranked, plain)
    return Validation(
        time, status.weights.start, len(risk), events, smooth.curve, groups, estimates, status, risk, reach
    )
