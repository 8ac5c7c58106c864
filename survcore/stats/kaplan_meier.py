"""The Kaplan-Meier curve and Aalen and Johansen's cumulative incidence, with their limits.

At time u, Y(u) are at risk, d(u) have either event and d₁(u) have the event of interest. With sampling weights these
are sums of weights. With weights or clusters, variances are the infinitesimal jackknife's, as in R's `survfit`.
"""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure, RiskTable, curve_start, effective_at_risk, since

# Products of fractions land beside one half, not on it.
MEDIAN_LEVEL = 0.5 + 1e-9
Z_95 = 1.959963984540054
FEW_AT_RISK = 10
FEW_CLUSTERS = 50
NO_CLUSTERS = pd.Series(dtype=float)


class Curve(NamedTuple):
    """A right-continuous step curve that is 1 before its first time."""

    times: np.ndarray
    survival: np.ndarray

    def at(self, times: ArrayLike, side: Literal["left", "right"] = "right") -> np.ndarray:
        """The curve at `times`; with side="left", just before them."""
        return np.r_[1.0, self.survival][np.searchsorted(self.times, np.asarray(times), side)]

    @property
    def median(self) -> float:
        """When the curve falls to one half; infinite if it does not.

        As in R, a curve that rests at exactly one half and then falls has the middle of that interval.
        """
        reached, passed = self.at_half
        return (reached + passed) / 2 if np.isfinite(passed) else reached

    @property
    def at_half(self) -> tuple[float, float]:
        """When the curve reaches one half, and when it falls below. Each is infinite if that never happens."""
        reached, passed = self.times[self.survival <= MEDIAN_LEVEL], self.times[self.survival < 1 - MEDIAN_LEVEL]
        return float(reached.min(initial=np.inf)), float(passed.min(initial=np.inf))

    def area(self, end: float) -> float:
        """The restricted mean: the area under the curve up to `end`."""
        return float(np.diff(np.r_[0, self.times.clip(max=end), end]) @ np.r_[1.0, self.survival])


class Band(NamedTuple):
    """A curve with pointwise 95% limits. It is for those free of any event at `start`, and says nothing after `end`."""

    curve: Curve
    lower: Curve
    upper: Curve
    end: float
    start: float = 0.0

    @classmethod
    def around(cls, curve: Curve, error: np.ndarray, end: float) -> "Band":
        """Log-log limits, from the curve's standard error. They are NaN where the curve is 0."""
        survival = curve.survival
        with np.errstate(all="ignore"):
            power = np.where(survival == 1, 1, np.exp(Z_95 * error / survival / -np.log(survival)))
            lower, upper = np.where(survival > 0, [survival**power, survival ** (1 / power)], np.nan)
        return cls(curve, Curve(curve.times, lower), Curve(curve.times, upper), end)

    def at(self, times: ArrayLike) -> np.ndarray:
        """The curve, lower and upper limits, by times; NaN outside its span, unless the curve has reached 0."""
        values = np.array([part.at(times) for part in (self.curve, self.lower, self.upper)])
        known = (np.asarray(times) >= self.start) & ((np.asarray(times) <= self.end) | (values[0] == 0))
        return np.where(known, values, np.nan)


def kaplan_meier(outcome: Outcome) -> Curve:
    """The Kaplan-Meier curve, with a step at each distinct event time."""
    table = RiskTable.of(outcome)
    return Curve(table.times, table.survival)


def outcome_band(outcome: Outcome, start: float | None = None) -> Band:
    """One minus the absolute risk of the event: Kaplan-Meier's curve with Greenwood's variance, or Aalen-Johansen's.

    With late entry it begins at `start`: by default, when enough patients are at risk.
    """
    start = curve_start(outcome) if start is None else start
    end = float(outcome.time.max())
    outcome = since(outcome, start)
    table = RiskTable.of(outcome.counting(outcome.ended))
    free = Curve(table.times, table.survival)
    if outcome.competing is None:
        greenwood = free.survival * np.sqrt(table.greenwood_terms.cumsum())
        error = cumulative_incidence(outcome).error if outcome.is_sampled else greenwood
        band = Band.around(free, error, end)
    else:
        curve, error, _ = cumulative_incidence(outcome)
        steps = np.diff(curve.survival, prepend=1) < 0
        risk = Curve(curve.times[steps], (1 - curve.survival[steps]).clip(max=1))
        # As in R, the log-log limits are those of the risk, not of one minus it.
        risks = Band.around(risk, error[steps], end)
        middle, upper, lower = (Curve(risk.times, 1 - part.survival) for part in risks[:3])
        band = Band(middle, lower, upper, end)
    return _widened(band._replace(start=start), outcome, free)


def _widened(band: Band, outcome: Outcome, free: Curve) -> Band:
    """Limits that hold before any event, and where few are at risk. `free` is the share free of any event.

    Greenwood's variance is zero before the first event, and stands still after the last. Yet n patients with no event
    exclude only a risk above 1 − 0.025^(1/n), which is Clopper and Pearson's limit, so that much may go unseen.
    """
    exits = np.unique(outcome.time[outcome.time > band.start] if band.start else outcome.time)
    if not len(exits):
        return band
    at_risk = effective_at_risk(outcome, exits).clip(1)
    times, unseen = np.r_[band.start, exits], 1 - 0.025 ** (1 / np.r_[at_risk[0], at_risk])
    survival, upper = band.curve.at(times), band.upper.at(times)
    thin = (survival == 1) | (np.r_[0, at_risk] < FEW_AT_RISK)
    lower = np.fmin(band.lower.at(times), np.minimum.accumulate(survival - thin * free.at(times) * unseen))
    if survival[-1] < 1e-12:  # all who were left had the event, and as much may be unseen the other way
        last = np.argmax(survival < 1e-12)
        upper[last:] = np.r_[1, upper][last] * unseen[last]
    return band._replace(lower=Curve(times, lower.clip(0)), upper=Curve(times, upper))


class Incidence(NamedTuple):
    """One minus a cumulative incidence, with its standard error at each of its times."""

    curve: Curve
    error: np.ndarray
    influence: pd.Series  # of each cluster on the last value; empty without clusters


def cumulative_incidence(outcome: Outcome, area_until: float | None = None, repeated: bool = False) -> Incidence:
    """Aalen and Johansen's (1978) F(t) = Σ S(u−) d₁(u) / Y(u) over u ≤ t, where S is the share free of both events.

    With `area_until`, each event counts for the time from it until then, so that the last value is the time lost.
    If the event is `repeated`, it does not lower S, and F is the mean number of events (Ghosh and Lin 2000).
    """
    table = RiskTable.of(outcome.counting(outcome.ended))
    places = np.searchsorted(table.times, outcome.time[outcome.event])
    events = np.bincount(places, outcome.weight[outcome.event], len(table.times))
    if repeated:
        table = table._replace(events=table.events - events)
    share = np.r_[1, table.survival][:-1] / table.at_risk  # what one event adds to F
    if area_until is not None:
        share *= area_until - table.times
    incidence = np.cumsum(share * events)
    if outcome.is_sampled:
        ending = outcome.ended & ~outcome.event if repeated else outcome.ended
        variance, influence = _jackknife(outcome, ending, table, share, events)
    else:  # the delta method, with the square of F(t) − F(u) multiplied out
        terms = table.greenwood_terms
        cross = share * events / table.at_risk
        influence = NO_CLUSTERS
        variance = (
            incidence**2 * terms.cumsum()
            - 2 * incidence * np.cumsum(incidence * terms + cross)
            + np.cumsum(incidence**2 * terms + 2 * incidence * cross + share * cross * (table.at_risk - events))
        )
    return Incidence(Curve(table.times, 1 - incidence), np.sqrt(variance.clip(0)), influence)


def _jackknife(
    outcome: Outcome, ending: np.ndarray, table: RiskTable, share: np.ndarray, events: np.ndarray
) -> tuple[np.ndarray, pd.Series]:
    """The sum over clusters of their squared influence on F(t), at every t in one sweep; and their last influence.

    Row i's influence is w (a(t) − F(t) b(t)), where a = Σ share dM₁ + F dM / (Y − d) and b = Σ dM / (Y − d) sum its
    observed less expected events, dM of those that end follow-up and dM₁ of the event. Let A(t) and B(t) be the
    expected parts of a and b for a row that is always at risk. Then any cluster's influence is α · (1, −F, FB − A),
    and α changes only where one of its rows enters or leaves. So it is enough to carry Σ ααᵀ along.
    """
    exposure = Exposure.of(outcome, table.times)
    incidence = np.cumsum(share * events)
    staying = table.at_risk - table.events
    per_ending = 1 / np.where(staying > 1e-9 * table.at_risk, staying, np.inf)

    # These have a first row for before any event, and columns for a, b and being at risk.
    of_event = np.pad(share[:, None], ((1, 0), (0, 2)))
    of_ending = np.pad(np.c_[incidence * per_ending, per_ending], ((1, 0), (0, 1)))
    steps = (
        of_event * np.c_[np.r_[0, events / table.at_risk]] + of_ending * np.c_[np.r_[0, table.events / table.at_risk]]
    )
    expected = steps.cumsum(axis=0) + np.array([0, 0, 1])
    incidence = np.r_[0, incidence]
    basis = np.c_[expected[:, 2], -incidence, incidence * expected[:, 1] - expected[:, 0]]

    seen = exposure.seen
    entered = 0 * seen if exposure.entered is None else exposure.entered
    observed = of_event[seen] * outcome.event[:, None] + of_ending[seen] * ending[:, None]
    places = np.r_[entered, seen]
    order = np.argsort(places)
    rows = order % len(outcome)
    jumps = np.r_[expected[entered], observed - expected[seen]][order] * outcome.weight[rows, None]
    # The curve of a single cluster, such as one centre, is about that centre alone.
    cluster = rows if outcome.cluster is None or not np.ptp(outcome.cluster) else outcome.cluster[rows]
    after = pd.DataFrame(jumps).groupby(cluster).cumsum().to_numpy()
    # Of ααᵀ's change only the symmetric part counts, so this one product serves.
    squares = np.cumsum(jumps[:, :, None] * (2 * after - jumps)[:, None], axis=0)
    variance = np.einsum("ti,tij,tj->t", basis, squares[np.bincount(places).cumsum() - 1], basis)[1:]
    if outcome.cluster is None:
        return variance, NO_CLUSTERS
    if len(np.unique(outcome.cluster)) < FEW_CLUSTERS:
        from survcore.stats.influence import Limits  # it imports SciPy

        variance *= (Limits(outcome, 1e12).reach / Z_95) ** 2
    return variance, pd.Series(jumps @ basis[-1]).groupby(outcome.cluster[rows]).sum()
