"""Validation of predicted risks at one time: calibration, discrimination and net benefit."""

from contextlib import suppress
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort.time_scale import round_times
from survcore.runtime import InputError, one_blas_thread
from survcore.runtime.display import Plotted
from survcore.stats.cox import Likelihood
from survcore.stats.influence import Estimate, Limits, Statistic
from survcore.stats.ipcw import LEAST_AT_RISK, CensoringWeights, Status
from survcore.stats.outcome import Outcome, OutcomeLike
from survcore.validation.calibration import (
    LEAST_IN_GROUP,
    calibration,
    calibration_groups,
    from_log_log,
    hazard_fit,
    log_log,
    standardised,
)

Value = TypeVar("Value")

NO_EVENT = "No event had happened by that time, so there is nothing to score. Choose a later one."
THRESHOLDS = 40
BINS = 20
ROC_POINTS = 200
SHRINKAGE = 0.9  # the least that Riley et al. accept
MARGIN = 0.05  # the most that they accept, of optimism in Nagelkerke's R² and of error in the overall risk


class Measured(Plotted):
    """A result that is a few measures, each with its 95% limits."""

    estimates: dict[str, Estimate]

    def estimate(self, measure: str) -> Estimate:
        """One of the measures in `table`, with its 95% limits."""
        return named(self.estimates, measure, "measure")

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.estimates.values(), self.estimates).reset_index(names="measure")


class Validation(Measured):
    """One model's risks against what happened by `time`. `validate` checks its input, and gives this.

    `ranked` takes the place of cross-validated risks wherever patients are compared with each other, and `widening`
    widens the limits. Models that are compared must share their censoring weights, and so the risks that they
    `stratify_by`.

    Attributes
    ----------
    estimates : "observed", "predicted", "oe", "slope", "ici", "auc", "brier" and "ipa".
    n_patients, n_events : how many were scored, and had the event by `time`.
    start : zero; with late entry, the time at which the patients described were still event-free.
    curve : the smooth calibration curve: predicted, observed, lower and upper.
    groups : the same for groups of like predictions, with their numbers of patients.
    n_strata : the strata of predicted risk within which the censoring weights were estimated.
    """

    drawn_by = "accuracy:validation_figure"

    def __init__(
        self,
        outcome: Outcome,
        risk: np.ndarray,
        time: float,
        ranked: np.ndarray | None = None,
        widening: float = 1.0,
        stratify_by: np.ndarray | None = None,
    ) -> None:
        self._order = np.argsort(outcome.time, kind="stable")  # searches are several times as fast in order
        self.risk = risk[self._order]
        self._ranked = self.risk if ranked is None else ranked[self._order]
        self._widening = widening
        strata_from = self._ranked if stratify_by is None else stratify_by[self._order]
        if not (isinstance(time, int | float | np.number) and 0 < time < np.inf):
            raise InputError("The time must be one positive number, in the unit of the outcomes.")
        self.status = status = Status(CensoringWeights(outcome[self._order]).by_risk(strata_from, time), time)
        if not status.n_events:
            raise InputError(NO_EVENT)
        if np.count_nonzero(status.weight[(status.outcome.time >= time) & ~status.had_event]) < LEAST_AT_RISK:
            raise InputError(
                f"Fewer than {LEAST_AT_RISK} patients were followed that long. Check the time and its unit, or choose "
                "an earlier one."
            )
        self.time = time
        self.start = status.weights.start
        self.n_patients = len(risk)
        self.n_events = status.n_events
        self.n_strata = len(status.weights.strata)

        self._limits = limits = Limits(status.outcome, self.n_events, widening)
        of_everyone = Limits(status.outcome, self.n_patients)
        predicted = Statistic.mean(self.risk, status.mix) if outcome.entry is None else status.mean(self.risk)
        brier = status.brier(self.risk)
        self.statistics = {
            "auc": status.auc(self._ranked),
            "ipa": (brier / status.brier(status.risk.value)).complement,
        }
        slope, ici, self.curve = calibration(status, self._ranked, limits)
        self.groups = calibration_groups(status, self._ranked, of_everyone)
        self.estimates = {
            "observed": of_everyone.share(status.risk),
            "predicted": of_everyone.share(predicted),
            "oe": Limits(status.outcome, self.n_events).ratio(status.risk / predicted),
            "slope": slope,
            "ici": ici,
            "auc": limits.share(self.statistics["auc"]),
            "brier": limits.share(brier, self.n_patients),
            "ipa": limits.plain(self.statistics["ipa"]),
        }

    @property
    def heading(self) -> str:
        return f"Validation of {self.n_patients:,} patients, of whom {self.n_events:,} had the event by {self.time:g}."

    def net_benefit(self, thresholds: ArrayLike) -> np.ndarray:
        """The net benefit of treating those whose risk is above each threshold, in true positives a patient."""
        return self.decision_curve(thresholds)["net_benefit"].to_numpy()

    def decision_curve(self, thresholds: ArrayLike) -> pd.DataFrame:
        """At each threshold: net benefit with 95% limits, that of treating everyone, and whom the threshold selects."""
        status = self.status
        rows = []
        for threshold in np.array(thresholds, float, ndmin=1):
            treated = self.risk > threshold
            benefit = self._limits.plain(status.net_benefit(treated, threshold), self.unseen_error(threshold))
            treat_all = (status.risk.value - threshold) / (1 - threshold)
            sensitivity, false_positives = status.cases_and_controls @ treated
            rows.append(
                (threshold, *benefit, treat_all, np.mean(status.mix * treated), sensitivity, 1 - false_positives)
            )
        names = ["threshold", "net_benefit", "lower", "upper", "treat_all", "treated", "sensitivity", "specificity"]
        return pd.DataFrame(rows, columns=names)

    def unseen_error(self, threshold: float) -> float:
        """One more true and one more false positive, or a threshold that few pass would have limits of no width."""
        return np.hypot(1, threshold / (1 - threshold)) / self.n_patients

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """The decision curve at round thresholds. Those far above the observed risk would select nobody."""
        highest = float(np.clip(3 * self.status.risk.value, 0.01, 0.9))
        return self.decision_curve(round_times(highest, THRESHOLDS, (1, 2, 2.5, 5)))

    @property
    def roc(self) -> pd.DataFrame:
        """The cumulative/dynamic ROC curve (Heagerty, Lumley and Pepe 2000), at up to 200 quantiles of risk."""
        cuts = np.unique(np.quantile(self._ranked, np.linspace(0, 1, ROC_POINTS), method="lower"))
        places = np.searchsorted(cuts, self._ranked)
        cases, controls = (
            np.r_[0, np.bincount(places, each)[::-1].cumsum()] for each in self.status.cases_and_controls
        )
        return pd.DataFrame({"false_positives": controls, "sensitivity": cases})

    @property
    def spread(self) -> pd.DataFrame:
        """A histogram of the predicted risks. Counts are rounded to five, so that it shows no single patient."""
        edges = np.linspace(0, max(np.quantile(self.risk, 0.99), 0.001), BINS + 1)
        counts, _ = np.histogram(self.risk, edges, weights=self.status.mix)
        rounded = (counts / LEAST_IN_GROUP).round() * LEAST_IN_GROUP
        return pd.DataFrame({"predicted": edges[1:] - edges[1] / 2, "patients": rounded})

    def by(self, groups: ArrayLike) -> dict[str, "Validation"]:
        """The validation within each of these groups, which hold a label for each patient.

        A group is left out if under five of it had the event, or were followed so long. So is one that entered too
        late to be described from `start`.
        """
        labels = pd.Categorical(groups)
        if len(labels) != self.n_patients:
            raise InputError(f"There are {self.n_patients:,} patients but {len(labels):,} labels. Give one a patient.")
        outcome = self.status.outcome
        found = {}
        for code, name in enumerate(labels.categories):
            rows = labels.codes[self._order] == code
            with suppress(InputError):
                if self.status.had_event[rows].sum() >= LEAST_IN_GROUP:
                    part = Validation(outcome[rows], self.risk[rows], self.time, self._ranked[rows], self._widening)
                    if np.mean(outcome.ended & (outcome.time < part.start)) <= 0.01:
                        found[str(name)] = part
        return found

    @property
    def recalibration(self) -> float:
        """The factor on the hazard that makes the mean risk the observed one: a risk r becomes 1 − (1 − r)^factor."""
        from scipy.optimize import brentq

        score = log_log(self.risk)

        def excess(shift: float) -> float:
            return np.mean(self.status.mix * from_log_log(score + shift)) - self.status.risk.value

        return float(np.exp(brentq(excess, -50, 50 - score.min())))

    def sample_size(self, n_parameters: int) -> pd.Series:
        """The patients that it takes to develop a model of so many candidate parameters, by each of three criteria.

        They are those of Riley et al. (2019), Stat Med 38, 1276-1296. Cox and Snell's R² is that of these risks, so it
        is free of optimism if they were held out. If they predict nothing, no size is enough.
        """
        outcome = self.status.outcome
        fit = hazard_fit(outcome, standardised(log_log(self._ranked))[0])
        if outcome.is_sampled or fit is None:
            raise InputError(
                "Riley's criteria need patients with no sampling weights or clusters, and risks that do not give away "
                "the outcome."
            )
        gain = fit.likelihood.value - Likelihood(fit.sets).value
        r_squared = -np.expm1(-2 * gain * (fit.beta[0] > 0) / self.n_patients)
        precise = self.n_patients * (np.ptp(self.estimate("observed")) / 2 / MARGIN) ** 2
        sizes = *riley_sizes(n_parameters, r_squared, outcome.event.mean()), precise
        return pd.Series(np.ceil(sizes), ["shrinkage", "optimism", "overall risk"])


def riley_sizes(n_parameters: int, r_squared: float, event_share: float) -> np.ndarray:
    """n = p / ((S − 1) ln(1 − R² / S)), for a shrinkage S of 0.9, and for the S that keeps optimism within 0.05."""
    if not r_squared > 0:
        return np.full(2, np.inf)
    highest = -np.expm1(2 * event_share * (np.log(event_share) - 1))  # the greatest R² that such outcomes allow
    shrinkage = np.array([SHRINKAGE, r_squared / (r_squared + MARGIN * highest)])
    return n_parameters / ((shrinkage - 1) * np.log1p(-(r_squared / shrinkage).clip(max=0.99)))


def named(known: dict[str, Value], name: str, kind: str) -> Value:
    """The entry of this name, or an error that lists the names."""
    if name not in known:
        raise InputError(f"The {kind} must be one of: {', '.join(known)}.")
    return known[name]


@one_blas_thread
def validate(
    y: OutcomeLike, risk: ArrayLike, time: float, *, weights: ArrayLike | None = None, cluster: ArrayLike | None = None
) -> Validation:
    """Calibration, discrimination and net benefit of any model's predicted risks at one time.

    Parameters
    ----------
    y : the outcomes, of patients that the model was not fitted to. See `survcore.outcome`.
    risk : for each patient, the predicted absolute risk of the event by `time`, from 0 to 1.
    time : in the unit of `y`.
    weights : each patient's sampling weight.
    cluster : each patient's cluster, such as a centre. The limits then allow for it.

    Returns
    -------
    Validation, whose `plot` takes `kind`: "calibration", "decisions" or "roc".

    References
    ----------
    McLernon et al. (2023), Annals of Internal Medicine 176, 105-114. van Geloven et al. (2022), BMJ 377, e069249.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> model = survcore.CoxModel().fit(cohort.X[::2], cohort.y[::2])
    >>> found = survcore.validate(cohort.y[1::2], model.predict_incidence(cohort.X[1::2], [1826]), 1826)
    >>> found.estimate("auc").lower > 0.5
    True
    """
    outcome = Outcome.of(y).sampled(weights, cluster)
    try:
        risks = np.asarray(risk, float)
    except (TypeError, ValueError):
        raise InputError("The risks must be numbers from 0 to 1.") from None
    if risks.shape not in ((len(outcome),), (len(outcome), 1)):
        raise InputError(f"There are {len(outcome):,} outcomes but {risks.size:,} risks. Give one risk a patient.")
    if not (risks.min() >= -1e-9 and risks.max() <= 1 + 1e-9):
        raise InputError("The risks must be probabilities from 0 to 1, with none missing. Divide percentages by 100.")
    return Validation(outcome, risks.ravel().clip(0, 1), time)
