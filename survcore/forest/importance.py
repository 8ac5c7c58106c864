"""Out-of-bag permutation importance, by the file's own columns.

Fit is Cox's partial log-likelihood, with the predicted hazards constant in each of a few intervals of follow-up. With
d the patient's events in an interval, E those expected of them at the cohort's hazard, and r their predicted hazard
over the interval's mean, a patient's loss is the sum over intervals of E·r − d·log r. It compares only patients who
are at risk together, so censoring and entry may depend on the predictors. A Brier score would credit any predictor of
censoring, since its weights assume that there is none.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from survcore.cohort.wording import listing
from survcore.forest.forest import Forest
from survcore.forest.trees import Patients
from survcore.regression.additive import TimeIntervals
from survcore.runtime import InputError, Progress, computation, run_tasks
from survcore.runtime.display import Plotted
from survcore.stats.arrays import evenly_spaced
from survcore.stats.grouped_times import grouped_sets
from survcore.stats.kaplan_meier import outcome_band
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskTable

MAX_PREDICTORS = 60
MAX_SCORED, N_INTERVALS = 3000, 5
SHUFFLED_ROWS = 2000  # a small cohort is shuffled again until about this many rows have been
MAX_WORK = 60_000_000  # unless its many predictors make that slow
PRIOR_SHARE = 0.1  # of the mean hazard is mixed in, as a published forest can predict a hazard of zero
# The errors of two patients are linked, as each helps to predict the other. Set by simulating noise.
LINKED = 1.25


class Intervals(NamedTuple):
    """One cause's events, in intervals that hold about equally many."""

    ends: np.ndarray
    observed: np.ndarray  # patients by intervals
    expected: np.ndarray  # the same, at the cohort's hazard

    @classmethod
    def of(cls, outcome: Outcome) -> "Intervals":
        order, sets = grouped_sets(outcome, None)
        intervals, back = TimeIntervals.of(sets, N_INTERVALS), np.argsort(order)
        return cls(intervals.ends, intervals.observed[back], intervals.at_baseline(np.zeros(len(order)))[back])

    def losses(self, risk: np.ndarray, rival_risk: np.ndarray) -> np.ndarray:
        """Each patient's loss, from their predicted absolute risks of this cause and of the other, at `ends`."""
        free = np.c_[np.ones(len(risk)), 1 - risk - rival_risk]
        hazard = np.diff(risk, prepend=0).clip(0) / (free[:, :-1] + free[:, 1:]).clip(1e-6)
        mean = np.average(hazard, axis=0, weights=self.expected).clip(1e-12)
        ratio = PRIOR_SHARE + (1 - PRIOR_SHARE) * hazard / mean
        return (self.expected * ratio - self.observed * np.log(ratio)).sum(axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Plotted):
    """What `survcore.permutation_importance` gives. `table` has a row for each predictor, with limits."""

    table: pd.DataFrame

    drawn_by = "effects:importance_figure"

    @property
    def clear(self) -> list[str]:
        """The predictors that are unlikely to be noise, from the most important."""
        return self.table["predictor"][self.table["lower"] > 0].tolist()

    @property
    def heading(self) -> str:
        return (
            f"The forest relies most on {listing(self.clear[:3])}."
            if self.clear
            else "No one predictor clearly matters."
        )


@computation
def permutation_importance(forest: Forest, seed: int = 0, progress: Progress | None = None) -> Importance:
    """How much the log-likelihood per event falls when a predictor is shuffled, from the largest fall.

    Values are shuffled among the patients who have one, so a predictor gets no credit for what its gaps foretell. The
    95% limits hold for all predictors at once, so one whose lower limit is above zero is unlikely to be noise. Of more
    than MAX_PREDICTORS, only those that weigh most in the forest are tried.

    Parameters
    ----------
    forest : a fitted `DipolarForest`. Its own training patients are shuffled and scored, out of bag.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> survcore.permutation_importance(survcore.DipolarForest().fit(cohort.X, cohort.y)).clear[0]
    'Positive nodes'

    References
    ----------
    Breiman (2001), Random forests.
    """
    model, owners = forest.model_, forest.features_.owners
    rows = evenly_spaced(np.lexsort((model.outcome.time, model.outcome.event)), MAX_SCORED)
    outcome = model.outcome[rows]
    table = RiskTable.of(outcome)
    if (table.at_risk == table.events).all():
        raise InputError("Importance cannot be measured, as the patients' outcomes hardly differ.")
    causes = [(Intervals.of(outcome), 1.0)]
    if (rival := outcome.swapped()).event.any():
        # The competing hazard moves the absolute risk of the event only as far as both events are common.
        risks = [1 - outcome_band(each, 0).curve.survival[-1] for each in (outcome, rival)]
        causes.append((Intervals.of(rival), risks[0] * risks[1]))

    varying = np.unique(owners)
    tried = varying[np.argsort(-np.bincount(owners, model.use())[varying], kind="stable")[:MAX_PREDICTORS]].tolist()
    work = len(tried) * (forest.n_estimators_ + len(owners)) * len(rows)
    repeats = int(np.clip(min(SHUFFLED_ROWS // len(rows), MAX_WORK // work), 1, 10))
    times = np.unique(np.concatenate([intervals.ends for intervals, _ in causes]))

    def losses(patients: Patients) -> np.ndarray:
        found = model.prognosis(patients)
        risk = found.incidence(times)
        risks = risk, found.incidence(times, True) if len(causes) > 1 else 0 * risk
        total = np.zeros(len(rows))
        for (intervals, weight), own, other in zip(causes, risks, risks[::-1], strict=False):
            at = np.searchsorted(times, intervals.ends)
            total += weight * intervals.losses(own[:, at], other[:, at])
        return total

    def shuffled(predictor: int) -> np.ndarray:
        """Each patient keeps the part of the forest that left them out, so the shift from leaving them out cancels."""
        rng = np.random.default_rng(seed)
        patients = model.training.part(rows)
        features = np.flatnonzero(owners == predictor)
        measured = np.flatnonzero(forest.X_.iloc[rows, predictor].notna())
        total = np.zeros(len(rows))
        for _ in range(repeats):
            patients.values[np.ix_(measured, features)] = patients.values[np.ix_(rng.permutation(measured), features)]
            total += losses(patients)
        return total / repeats

    intact = losses(model.training.part(rows))
    rises = (np.array(list(run_tasks(shuffled, tried, forest.n_jobs))) - intact) / outcome.event.mean()
    importance = rises.mean(axis=1)
    error = np.sqrt(LINKED) * np.linalg.norm(outcome.by_cluster(rises.T - importance), axis=0) / len(rows)
    margin = -ndtri(0.025 / len(varying)) * error
    found = {"importance": importance, "lower": importance - margin, "upper": importance + margin}
    table = pd.DataFrame({"predictor": forest.X_.columns[tried]} | found)
    return Importance(table.sort_values("importance", ascending=False, ignore_index=True))
