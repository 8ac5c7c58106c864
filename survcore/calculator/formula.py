"""A saved model's hazards, on plain arrays that hold no patient.

These classes are the file: docs/reference/model-file.md lists their fields, and changing one makes a new format.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from survcore.forest.default.grove import Grove
from survcore.forest.default.growth import MAX_INTERVALS
from survcore.forest.default.model import HazardModel
from survcore.forest.default.uncertainty import WIDEST, Uncertainty, steepness
from survcore.forest.support import ALL_BUT_OVER, LEAVES_FOLLOWED, FollowUp
from survcore.forest.trees import Patients, Trees
from survcore.regression.features import without_gaps
from survcore.stats.absolute_risk import Hazards
from survcore.stats.cox import Baseline
from survcore.stats.kaplan_meier import Z_95
from survcore.stats.smooth_baseline import SmoothBaseline

FEWEST_SPARE = 8  # a penalty keeps a model of more terms than events from being any less sure than this
NEVER = 1e30  # a time that JSON can hold, for follow-up that ends only with the whole cohort's


class CoxPart(NamedTuple):
    """A log hazard ratio that is linear in its columns: the features, then spline terms, then products of those."""

    curved: np.ndarray = np.zeros(0, int)  # by spline term: its feature
    grids: np.ndarray = np.zeros((0, 2))  # spline terms by points: values of that feature
    shapes: np.ndarray = np.zeros((0, 2))  # and the term's values there
    pairs: np.ndarray = np.zeros((0, 2), int)  # products by their two columns
    centre: np.ndarray = np.zeros(1)  # by column, from here on
    coefficients: np.ndarray = np.zeros(1)
    root: np.ndarray = np.zeros((1, 0))  # a square root of the coefficients' covariance
    errors: np.ndarray = np.zeros(1)  # independent errors instead, where too few patients stand behind a covariance
    variance: float = 0.0  # what those leave out

    @classmethod
    def of_shared_splines(
        cls, features: np.ndarray, grid: np.ndarray, shapes: np.ndarray, means: np.ndarray, pairs: np.ndarray
    ) -> "CoxPart":
        """The columns of a model in which each of `features` has the same spline terms, less its row of `means`."""
        own = np.tile(shapes, (len(features), 1)) - means.reshape(-1, 1)
        return cls(features.repeat(len(shapes)), np.broadcast_to(grid, own.shape), own, pairs)

    def columns(self, values: np.ndarray) -> np.ndarray:
        """Patients by columns, centred. Before that, a gap is zero in each."""
        splines = map(np.interp, values.T[self.curved], self.grids, self.shapes)
        single = np.column_stack([values, *splines])
        return without_gaps(np.hstack([single, single[:, self.pairs].prod(axis=2)])) - self.centre

    def log_ratios(self, values: np.ndarray) -> np.ndarray:
        # Not a matrix product, which can round equal rows differently and so break their ties.
        return np.einsum("ij,j->i", self.columns(values), self.coefficients)

    def variances(self, values: np.ndarray) -> np.ndarray:
        """Of each patient's log hazard ratio."""
        columns = self.columns(values)
        return ((columns @ self.root) ** 2).sum(axis=1) + columns**2 @ self.errors**2 + self.variance

    def effects(self, values: np.ndarray) -> np.ndarray:
        """Patients by features: each one's part in the log hazard ratio, products aside."""
        parts = self.columns(values) * self.coefficients
        effects, splines = np.hsplit(parts, [values.shape[1]])
        np.add.at(effects.T, self.curved, splines.T[: len(self.curved)])
        return effects

    def steepness(self, values: np.ndarray) -> np.ndarray:
        features = np.unique(self.curved)
        weights = (features[:, None] == self.curved) * self.coefficients[values.shape[1] :][: len(self.curved)]
        return steepness(values[:, features], weights @ self.shapes)


@dataclass(frozen=True, eq=False)
class SavedGrove:
    """Trees without their patients, and how much they count. The arrays are those of `Trees` and `Grove`."""

    roots: np.ndarray
    child: np.ndarray  # by node
    features: np.ndarray  # by split
    weights: np.ndarray
    thresholds: np.ndarray
    rates: np.ndarray  # leaves by (observed, expected) by intervals
    overall: float  # the weight of the pool's log ratio
    over_time: float  # and of each interval's departure from it

    @cached_property
    def grove(self) -> Grove:
        """As the forest's kernels take it: with a row for every node, and room for the most intervals."""
        splits = self.child > 0
        trees = Trees.empty(np.zeros((len(self.roots), 0), np.uint8), 0, 0, 0)._replace(
            root=self.roots,
            child=self.child,
            threshold=_by_node(self.thresholds, splits, float),
            features=_by_node(self.features, splits, np.uint32),
            weights=_by_node(self.weights, splits, np.float32),
        )
        rates = np.pad(self.rates, [(0, 0), (0, 0), (0, MAX_INTERVALS - self.rates.shape[2])])
        return Grove(trees, _by_node(rates, ~splits, np.float32))

    def log_ratios(self, patients: Patients) -> np.ndarray:
        """Patients by intervals."""
        overall, by_interval = self.grove.log_ratios(patients, self.rates.shape[2])
        return (self.overall * overall + self.over_time * by_interval).T


def _by_node(rows: np.ndarray, nodes: np.ndarray, kind: type) -> np.ndarray:
    found: np.ndarray = np.zeros((len(nodes), *rows.shape[1:]), kind)
    found[nodes] = rows
    return found


class Strata(NamedTuple):
    """Who is in each stratum. By default there is one, of everybody."""

    features: np.ndarray = np.zeros((1, 0), int)  # strata by stratifying predictors: the feature of its level
    shares: np.ndarray = np.zeros((1, 0))  # of that level; added to the feature, they make it 1 or 0
    ends: np.ndarray = np.array([NEVER])  # of each stratum's follow-up

    def of(self, values: np.ndarray) -> np.ndarray:
        """Patients by strata: 1 in their own. A gap is spread over the levels, and an unknown stratum is in none."""
        return (values[:, self.features] + self.shares).clip(0).prod(axis=2).round(5)

    def membership(self, values: np.ndarray) -> np.ndarray:
        """The same, with an unknown stratum spread evenly over them all."""
        weights = self.of(values) + 1e-100
        return weights / weights.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class SavedCause:
    """One cause's hazard. Its log ratio is `levels`, plus `weight` times the Cox part, plus each grove's part."""

    baselines: tuple[SmoothBaseline, ...]  # by stratum
    cox: CoxPart
    strata: Strata = field(default_factory=Strata)
    ends: np.ndarray = field(default_factory=lambda: np.array([NEVER]))  # of the intervals of follow-up
    levels: np.ndarray = field(default_factory=lambda: np.zeros(1))  # by interval
    weight: float = 1.0
    groves: tuple[SavedGrove, ...] = ()
    uncertainty: Uncertainty | None = None  # of a forest
    correction: float = 0.0  # in its place in format 1: the mean square by which the trees move a curve, as an angle

    @cached_property
    def steps(self) -> list[Baseline]:
        """Each stratum's baseline as a step function."""
        return [baseline.steps() for baseline in self.baselines]

    @cached_property
    def baseline(self) -> Baseline:
        """The mean of those, which sets the times at which curves step."""
        times = np.unique(np.concatenate([each.times for each in self.steps]))
        return Baseline(times, np.mean([each.at(times) for each in self.steps], axis=0))

    def log_ratios(self, values: np.ndarray) -> np.ndarray:
        """Patients by intervals."""
        filled = Patients(without_gaps(values))
        of_cox = self.weight * self.cox.log_ratios(values)
        return sum((grove.log_ratios(filled) for grove in self.groves), of_cox[:, None] + self.levels)

    def hazards(self, patients: Patients) -> Hazards:
        log_ratios = self.log_ratios(patients.values)
        if len(self.steps) == 1:
            return Hazards(self.baseline, self.ends, log_ratios)
        return Hazards.stratified(self.baseline, self.steps, self.strata.membership(patients.values), log_ratios[:, 0])

    def margins(self, patients: Patients, hazards: Hazards, times: np.ndarray, given: float | None) -> np.ndarray:
        """Down and up, by patients, by times: 95% margins for the logarithm of the cumulative hazard since `given`."""
        values = patients.values
        cox, variance = self.cox.log_ratios(values), self.cox.variances(values)
        if self.uncertainty is not None:
            of_cox = cox, variance, self.cox.steepness(values)
            return self.uncertainty.margins(hazards, self.baselines[0], of_cox, times, given)
        so_far = [each.events_since(given, self.baseline.times, times) for each in self.baselines]
        error = np.sqrt(variance[:, None] + 1 / (self.strata.membership(values) @ so_far))
        if self.groves:
            return _format_1_margins(self, hazards.since(given), cox, Z_95 * error, times, given)
        # Student's quantile, since with few events for its terms a model's error is itself unsure.
        spare_events = sum(each.events[-1] for each in self.baselines) - len(self.cox.centre)
        return np.array([stdtrit(max(spare_events, FEWEST_SPARE), 0.975) * error] * 2).clip(max=WIDEST)


@dataclass(frozen=True, eq=False)
class Formula(HazardModel):
    """The hazard of each cause, and how far follow-up bears them out."""

    event: SavedCause
    competing: SavedCause | None = None
    follow_up: FollowUp | None = None  # of a forest; format 1 has only its leaves to tell this

    @property
    def start(self) -> float:
        """No hazard accrues before this. With late entry it is a round time, just after enough had entered."""
        return float(min(baseline.times[0] for cause in self.causes for baseline in cause.baselines))

    def events_by(self, patients: Patients, times: np.ndarray) -> np.ndarray:
        """Patients by times: how many training patients of their stratum had had the event."""
        return self.event.strata.of(patients.values) @ [each.events_by(times) for each in self.event.baselines]

    def ends(self, patients: Patients) -> np.ndarray:
        """When each patient's similar patients were no longer followed. It may be after the whole cohort's end."""
        if self.follow_up is not None:
            return self.follow_up.of(patients.values)
        if self.event.groves:
            return _format_1_ends(self, patients)
        return self.event.strata.membership(patients.values) @ self.event.strata.ends


def _format_1_margins(
    cause: SavedCause, hazards: Hazards, cox: np.ndarray, sampling: np.ndarray, times: np.ndarray, given: float | None
) -> np.ndarray:
    """The sampling margins, with the allowance for trees that a forest had when it was saved in format 1."""

    def angle(cumulative: np.ndarray) -> np.ndarray:
        return np.arcsin(np.exp(-cumulative / 2))

    events = cause.baselines[0].events_since(given, cause.baseline.times, np.array(np.inf))
    hazard = hazards.at(times).clip(1e-12, 50)
    moved = angle(hazards.at(times)) - angle(Hazards.proportional(hazards.baseline, cox).at(times))
    missed = 0.22 * (cause.correction + moved**2) ** 0.42 / events**0.25
    sides = np.array([-1, 1])[:, None, None]
    sampled = angle(hazard * np.exp(sides * sampling.clip(max=WIDEST))) - angle(hazard)
    limits = (angle(hazard) - sides * np.sqrt(sampled**2 + Z_95**2 * missed)).clip(1e-15, np.pi / 2)
    return (sides * np.log((-2 * np.log(np.sin(limits))).clip(1e-300) / hazard)).clip(0, WIDEST)


def _format_1_ends(formula: Formula, patients: Patients) -> np.ndarray:
    """The end of the last interval in which a quarter of the patient's leaves still had somebody at risk."""
    trees, rates = formula.event.groves[0].grove
    by_node = ((rates[:, 1] > 0) * np.arange(MAX_INTERVALS, dtype=np.int8)).max(axis=1)
    leaves = trees.leaves(Patients(without_gaps(patients.values)))
    last = np.quantile(by_node[leaves], 1 - LEAVES_FOLLOWED, axis=0, method="higher")
    ends = np.r_[formula.event.ends[:-1], NEVER]
    found = formula.prognosis(patients)
    either = (found.incidence(ends) + found.incidence(ends, True))[np.arange(len(last)), last]
    return np.where(either >= ALL_BUT_OVER, NEVER, ends[last])
