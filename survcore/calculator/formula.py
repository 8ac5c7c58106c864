"""From features to hazards, on plain arrays that hold no patient, as docs/reference/model-file.md has it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from survcore.forest.default.grove import add_leaves, pool_log_ratios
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


class CoxPart(NamedTuple):
    """The Cox part of a log hazard ratio. Its columns are the features, then their bends, then products."""

    bent: np.ndarray  # features
    grid: np.ndarray
    shapes: np.ndarray  # bends by points of the grid
    bend_means: np.ndarray  # bent features by bends
    pairs: np.ndarray  # products by 2
    centre: np.ndarray  # by column
    coefficients: np.ndarray

    @classmethod
    def straight(cls, centre: np.ndarray, slopes: np.ndarray) -> "CoxPart":
        nothing = np.zeros(0, int)
        return cls(
            nothing, np.array([0.0, 1]), np.zeros((0, 2)), np.zeros((0, 0)), nothing.reshape(0, 2), centre, slopes
        )

    def columns(self, values: np.ndarray) -> np.ndarray:
        """Patients by columns, centred. Before that, a gap is zero in each."""
        bends = np.empty((len(values), *self.bend_means.shape), np.float32)
        for place, shape in enumerate(self.shapes):
            bends[:, :, place] = np.interp(values[:, self.bent], self.grid, shape) - self.bend_means[:, place]
        columns = np.hstack([values, bends.reshape(len(values), -1), values[:, self.pairs].prod(axis=2)])
        return without_gaps(columns) - self.centre

    def log_ratios(self, columns: np.ndarray) -> np.ndarray:
        return np.einsum("ij,j->i", columns, self.coefficients)

    def steepness(self, values: np.ndarray) -> np.ndarray:
        bends = self.coefficients[values.shape[1] :][: self.bend_means.size].reshape(self.bend_means.shape)
        return steepness(values[:, self.bent], bends @ self.shapes)

    def effects(self, values: np.ndarray) -> np.ndarray:
        """Patients by features, products aside."""
        parts, width = self.columns(values) * self.coefficients, values.shape[1]
        bends = parts[:, width : width + self.bend_means.size].reshape(len(values), *self.bend_means.shape)
        parts[:, self.bent] += bends.sum(axis=2)
        return parts[:, :width]


class RatioVariance(NamedTuple):
    """How far a patient's log hazard ratio may be wrong, from their centred columns."""

    root: np.ndarray  # columns by directions: a square root of the coefficients' covariance
    errors: np.ndarray  # by column: independent errors, where too few patients stand behind a whole covariance
    constant: float
    correction: float = 0.0  # of a forest in format 1: the mean square by which its trees move a curve, as an angle

    def variance(self, apart: np.ndarray) -> np.ndarray:
        return ((apart @ self.root) ** 2).sum(axis=1) + apart**2 @ self.errors**2 + self.constant


class BareGrove(NamedTuple):
    """Trees without their patients. A leaf holds its observed and expected events a patient, by stretch."""

    trees: Trees
    rates: np.ndarray  # nodes by (observed, expected) by stretches, padded as the forest's are
    smoother: np.ndarray  # stretches by stretches
    prior_share: float
    overall: float  # the weight of the pool's log ratio
    over_time: float  # and of each stretch's departure from it

    def log_ratios(self, filled: np.ndarray) -> np.ndarray:
        pools = np.zeros((len(filled), self.rates[0].size), np.float32)
        add_leaves(self.trees.leaves(Patients(filled)), self.rates.reshape(len(self.rates), -1), pools)
        overall, by_stretch = pool_log_ratios(pools, self.smoother, self.prior_share)
        return (self.overall * overall + self.over_time * by_stretch).T

    def last_stretches(self, filled: np.ndarray) -> np.ndarray:
        """The last stretch in which a quarter of each patient's leaves still had somebody at risk."""
        followed = self.rates[:, 1, : len(self.smoother)] > 0
        by_node = (followed * np.arange(followed.shape[1], dtype=np.int8)).max(axis=1)
        return np.quantile(by_node[self.trees.leaves(Patients(filled))], 1 - LEAVES_FOLLOWED, axis=0, method="higher")


class BareCause(NamedTuple):
    smooth: SmoothBaseline
    baseline: Baseline  # the steps of `smooth`
    ends: np.ndarray  # of the stretches of follow-up
    levels: np.ndarray  # by stretch: added to the log hazard
    cox_part: CoxPart
    spread: RatioVariance
    weight: float = 1.0  # of the Cox part
    groves: tuple[BareGrove, ...] = ()
    uncertainty: Uncertainty | None = None  # of a forest; format 1 has only `spread`
    follow_up: FollowUp | None = None  # of a forest's event; format 1 has only its leaves to tell this

    def hazards(self, patients: Patients) -> Hazards:
        values = patients.values
        of_cox, filled = self.weight * self.cox_part.log_ratios(self.cox_part.columns(values)), without_gaps(values)
        log_ratios = sum((grove.log_ratios(filled) for grove in self.groves), of_cox[:, None] + self.levels)
        return Hazards(self.baseline, self.ends, log_ratios)

    def margins(self, patients: Patients, hazards: Hazards, times: np.ndarray, given: float | None) -> np.ndarray:
        """Down and up, by patients, by times. With `given`, only the hazard and events after it count."""
        columns = self.cox_part.columns(patients.values)
        cox, variance = self.cox_part.log_ratios(columns), self.spread.variance(columns)
        if self.uncertainty is not None:
            of_cox = cox, variance, self.cox_part.steepness(patients.values)
            return self.uncertainty.margins(hazards, self.smooth, of_cox, times, given)
        events = self.smooth.events_since(given, self.baseline.times, np.r_[times, np.inf])
        hazards, so_far = hazards.since(given), events[:-1]
        error = np.sqrt(variance[:, None] + 1 / so_far)
        if not self.groves:  # Student's quantile, since with few events for its terms a model's error is itself unsure
            spare_events = max(self.smooth.events_by(np.inf) - columns.shape[1], FEWEST_SPARE)
            return np.array([stdtrit(spare_events, 0.975) * error] * 2).clip(max=WIDEST)
        sampling = (Z_95 * error).clip(max=WIDEST)
        by_cox = Hazards.proportional(hazards.baseline, cox).at(times)
        return _format_1_margins(hazards.at(times), by_cox, sampling, self.spread.correction, events[-1])


@dataclass(frozen=True, eq=False)
class Formula(HazardModel):
    @property
    def start(self) -> float:
        """No hazard accrues before this. With late entry it is a round time, just after enough had entered."""
        return float(min(cause.smooth.times[0] for cause in self.causes))

    def events_by(self, patients: Patients, times: np.ndarray) -> np.ndarray:
        return self.event.smooth.events_by(times)[None]

    def ends(self, patients: Patients) -> np.ndarray:
        """When each patient's similar patients were no longer followed; infinite if they were to the last."""
        values = patients.values
        if self.event.follow_up is not None:
            return self.event.follow_up.of(values)
        if not self.event.groves:
            return np.full(len(values), np.inf)
        ends, last = self.event.ends[:-1], self.event.groves[0].last_stretches(without_gaps(values))
        found = np.r_[ends, np.inf][last]
        if len(early := np.flatnonzero(last < len(ends))):
            either = sum(self.prognosis(patients.part(early)).incidence(ends, competing) for competing in (False, True))
            found[early[np.asarray(either)[np.arange(len(early)), last[early]] >= ALL_BUT_OVER]] = np.inf
        return found


def _format_1_margins(
    hazard: np.ndarray, by_cox: np.ndarray, sampling: np.ndarray, correction: float, events: float
) -> np.ndarray:
    """The sampling margins, with the allowance for trees that a forest had when it was saved in format 1."""

    def angle(cumulative: np.ndarray) -> np.ndarray:
        return np.arcsin(np.exp(-cumulative / 2))

    missed = 0.22 * (correction + (angle(hazard) - angle(by_cox)) ** 2) ** 0.42 / events**0.25
    hazard, sides = hazard.clip(1e-12, 50), np.array([-1, 1])[:, None, None]
    reach = np.sqrt((angle(hazard * np.exp(sides * sampling)) - angle(hazard)) ** 2 + Z_95**2 * missed)
    limits = -2 * np.log(np.sin((angle(hazard) - sides * reach).clip(1e-15, np.pi / 2)))
    return (sides * np.log(limits.clip(1e-300) / hazard)).clip(0, WIDEST)


def bare_trees(
    roots: np.ndarray, child: np.ndarray, threshold: np.ndarray, features: np.ndarray, weights: np.ndarray
) -> Trees:
    """Trees that can be descended, and know nothing of who grew them."""
    nobody = Trees.empty(np.zeros((len(roots), 0), np.uint8), 0, 0, 0)
    splits = {"root": roots, "child": child, "threshold": threshold, "features": features, "weights": weights}
    return nobody._replace(**{name: np.array(by, getattr(nobody, name).dtype) for name, by in splits.items()})
