"""Step curves, the Kaplan-Meier estimate and cumulative incidence."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure, curve_start, since

# Products of fractions land beside one half, not on it.
MEDIAN_LEVEL = 0.5 + 1e-9
Z_95 = 1.959963984540054
FEW_AT_RISK = 10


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

        As in R, a curve that rests at exactly one half and then falls has the middle of that stretch.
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
    def around(cls, curve: Curve, variance: np.ndarray, end: float) -> "Band":
        """Log-log limits, from the variance of the curve's logarithm. They are NaN where the curve is 0."""
        survival = curve.survival
        with np.errstate(all="ignore"):
            power = np.where(variance == 0, 1, np.exp(Z_95 * np.sqrt(variance) / -np.log(survival)))
            lower, upper = np.where(survival > 0, [survival**power, survival ** (1 / power)], np.nan)
        return cls(curve, Curve(curve.times, lower), Curve(curve.times, upper), end)

    def at(self, times: ArrayLike) -> np.ndarray:
        """The curve, lower and upper limits, by times; NaN outside its span, unless the curve has reached 0."""
        values = np.array([part.at(times) for part in (self.curve, self.lower, self.upper)])
        known = (np.asarray(times) >= self.start) & ((np.asarray(times) <= self.end) | (values[0] == 0))
        return np.where(known, values, np.nan)


class RiskTable(NamedTuple):
    """Counts at each distinct event time."""

    times: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray

    @classmethod
    def of(cls, outcome: Outcome) -> "RiskTable":
        times, events = np.unique(outcome.time[outcome.event], return_counts=True)
        return cls(times, Exposure.of(outcome, times).at_risk(), events.astype(float))

    @property
    def curve(self) -> Curve:
        return Curve(self.times, np.cumprod(1 - self.events / self.at_risk))

    @property
    def greenwood_terms(self) -> np.ndarray:
        return self.events / self.at_risk / np.maximum(self.at_risk - self.events, 1)


def kaplan_meier(outcome: Outcome) -> Curve:
    """The Kaplan-Meier curve, with a step at each distinct event time."""
    return RiskTable.of(outcome).curve


def outcome_band(outcome: Outcome, start: float | None = None) -> Band:
    """One minus the absolute risk of the event: Kaplan-Meier's curve with Greenwood's variance, or Aalen-Johansen's.

    With late entry it begins at `start`: by default, when enough patients are at risk.
    """
    start = curve_start(outcome) if start is None else start
    outcome, end = since(outcome, start), float(outcome.time.max())
    table = RiskTable.of(outcome.counting(outcome.ended))
    if outcome.competing is None:
        band = Band.around(table.curve, table.greenwood_terms.cumsum(), end)
    else:
        curve, error = cumulative_incidence(outcome)
        steps = np.diff(curve.survival, prepend=1) < 0
        times, risk, error = curve.times[steps], (1 - curve.survival[steps]).clip(max=1), error[steps]
        # As in R, the log-log limits are those of the risk, not of one minus it.
        risks = Band.around(Curve(times, risk), (error / risk) ** 2 * (risk < 1), end)
        middle, lower, upper = (Curve(times, 1 - part.survival) for part in (risks.curve, risks.upper, risks.lower))
        band = Band(middle, lower, upper, end)
    return _widened(band._replace(start=start), outcome, table.curve)


def _widened(band: Band, outcome: Outcome, free: Curve) -> Band:
    """Limits that hold before any event, and where few are at risk. `free` is the share free of any event.

    Greenwood's variance is zero before the first event, and stands still after the last. Yet n patients with no event
    exclude only a risk above 1 − 0.025^(1/n), which is Clopper and Pearson's limit, so that much may go unseen.
    """
    exits = np.unique(outcome.time[outcome.time > band.start] if band.start else outcome.time)
    if not len(exits):
        return band
    at_risk = Exposure.of(outcome, exits).at_risk().clip(1)
    times, unseen = np.r_[band.start, exits], 1 - 0.025 ** (1 / np.r_[at_risk[0], at_risk])
    survival, upper = band.curve.at(times), band.upper.at(times)
    thin = (survival == 1) | (np.r_[0, at_risk] < FEW_AT_RISK)
    lower = np.fmin(band.lower.at(times), np.minimum.accumulate(survival - thin * free.at(times) * unseen))
    if survival[-1] < 1e-12:  # all who were left had the event, and as much may be unseen the other way
        last = np.argmax(survival < 1e-12)
        upper[last:] = np.r_[1, upper][last] * unseen[last]
    return band._replace(lower=Curve(times, lower.clip(0)), upper=Curve(times, upper))


def cumulative_incidence(outcome: Outcome, area_until: float | None = None) -> tuple[Curve, np.ndarray]:
    """One minus the Aalen-Johansen incidence of the event, and its standard error by the delta method.

    With `area_until`, each event counts for the time from it until then, so that the last incidence is the time lost.
    """
    table = RiskTable.of(outcome.counting(outcome.ended))
    events = np.bincount(np.searchsorted(table.times, np.sort(outcome.time[outcome.event])), minlength=len(table.times))
    share = table.curve.at(table.times, "left") / table.at_risk
    if area_until is not None:
        share *= area_until - table.times
    incidence = np.cumsum(share * events)
    terms, cross = table.greenwood_terms, share * events / table.at_risk
    variance = (
        incidence**2 * terms.cumsum()
        - 2 * incidence * np.cumsum(incidence * terms + cross)
        + np.cumsum(incidence**2 * terms + 2 * incidence * cross + share * cross * (table.at_risk - events))
    )
    return Curve(table.times, 1 - incidence), np.sqrt(variance.clip(0))
