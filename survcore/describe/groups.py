"""Groups compared: their curves, tests and hazard ratios."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort import Cohort
from survcore.cohort.levels import as_text
from survcore.describe.grouping import group_labels, natural_ranks, usual_grouping
from survcore.regression.estimates import Sample
from survcore.regression.hazard_ratios import HazardRatios
from survcore.runtime import InputError
from survcore.stats.ipcw import quantile_groups
from survcore.stats.kaplan_meier import Band, outcome_band
from survcore.stats.logrank import ChiSquared, excess_events
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import ENOUGH_AT_START, Exposure, curve_start, since

SMALL_SHARE = 0.2  # of the largest group


class Arm(NamedTuple):
    """One group's patients. Its `band` is one minus the absolute risk of the event."""

    name: str
    rows: np.ndarray
    outcome: Outcome
    band: Band
    small: bool = False  # beside the other groups, so that it has no say in when they start or are compared

    @classmethod
    def of(cls, name: str, cohort: Cohort, rows: np.ndarray, start: float | None = None) -> "Arm":
        return make_arms(cohort.outcome, {name: rows}, start)[0]

    def since(self, start: float) -> "Arm":
        """The same patients, if they are free of any event at this later time."""
        return self if start <= self.band.start else self._replace(band=outcome_band(self.outcome, start))

    def swapped(self) -> "Arm":
        """The same patients, with the competing event as the event."""
        outcome = self.outcome.swapped()
        return self._replace(outcome=outcome, band=outcome_band(outcome, self.band.start))

    def counts(self, times: np.ndarray) -> dict[str, np.ndarray]:
        """How many are at risk at each time, and how many left in each way before it."""
        outcome = self.outcome
        ways = {"Censored": ~outcome.ended, "Events": outcome.event, "Competing": outcome.competing}
        left = {way: np.searchsorted(np.sort(outcome.time[who]), times) for way, who in ways.items() if who is not None}
        return {"At risk": Exposure.of(outcome, times).at_risk()} | left


def make_arms(outcome: Outcome, members: dict[str, np.ndarray], start: float | None = None) -> list[Arm]:
    """Curves start together, at `start` or once enough patients of each group have entered.

    A small group does not hold the others back: it starts when it can, as does one with nobody at risk at `start`.
    """
    # In time order, every later search is several times as fast.
    members = {name: rows[np.argsort(outcome.time[rows])] for name, rows in members.items()}
    parts = {name: outcome[rows] for name, rows in members.items()}
    largest = max(map(len, parts.values()), default=0)
    enough = max(SMALL_SHARE * largest, min(ENOUGH_AT_START, largest / 2))
    earliest = {name: curve_start(part) for name, part in parts.items()}
    if start is None:
        start = max((earliest[name] for name, part in parts.items() if len(part) >= enough), default=0.0)
    elif not 0 <= start < outcome.time.max():
        raise InputError("Curves must start at zero or later, and before follow-up ends. Choose another start.")
    else:
        earliest |= {name: start for name, part in parts.items() if at_risk_after(part, start)}
    return [
        Arm(name, members[name], part, outcome_band(part, max(start, earliest[name])), len(part) < enough)
        for name, part in parts.items()
    ]


def at_risk_after(outcome: Outcome, start: float) -> int:
    return int(Exposure.of(outcome, np.nextafter([start], np.inf)).at_risk()[0])


def first_start(arms: Sequence[Arm]) -> float:
    return min(arm.band.start for arm in arms)


def members_of(labels: pd.Categorical) -> dict[str, np.ndarray]:
    return {as_text(name): np.flatnonzero(labels.codes == code) for code, name in enumerate(labels.categories)}


class Comparison(NamedTuple):
    """With competing events `test` is for the cause-specific hazard, and `gray` and `trend` for the absolute risk."""

    predictor: str
    arms: list[Arm]
    test: ChiSquared | None = None  # log-rank
    n_missing: int = 0
    trend: ChiSquared | None = None
    gray: ChiSquared | None = None
    gray_competing: ChiSquared | None = None
    ratios: HazardRatios | None = None
    fine_gray: HazardRatios | None = None  # this and Gray's test leave out a group whose curve starts late
    disputed: bool = False  # whether the ratio or the trend says otherwise than the test
    n_hidden: int = 0  # groups that are in the tests, but that a shared report does not show

    @property
    def reference(self) -> int:
        """The place of the group that the others are compared with."""
        names = [arm.name for arm in self.arms]
        return names.index(self.ratios.rows[0].reference) if self.ratios and self.ratios.rows else 0


def compare_by(
    cohort: Cohort, predictor: str | None = None, cut_points: tuple[float, ...] = (), start: float | None = None
) -> Comparison:
    """A chosen `start` holds for the curves, the tests and the ratios."""
    predictor = usual_grouping(cohort.X) if predictor is None else predictor
    if predictor not in cohort.X:
        raise InputError(f"There is no predictor called {predictor!r} to group by. Choose another.")
    labels = group_labels(cohort.X[predictor], cut_points)
    arms = make_arms(cohort.outcome, members_of(labels), start)
    if not arms:
        raise InputError(f"No patient has a value for {predictor!r}. Choose another predictor.")
    found = Comparison(predictor, arms, None, int(labels.isna().sum()))
    if len(arms) == 1:
        return found
    outcome, labels = since(cohort.outcome, start or 0), labels.rename_categories([arm.name for arm in arms])
    excess = excess_events(outcome, [arm.rows for arm in arms])
    found = found._replace(test=excess.test(), ratios=_ratios(predictor, labels, outcome, False))
    if outcome.competing is not None:  # Gray's test and Fine and Gray's model rest on the curves
        outcome = since(outcome, first_start(arms))
        arms = [arm for arm in arms if arm.band.start == first_start(arms)]
        if len(arms) == 1:
            return found
        order = [arm.name for arm in sorted(arms, key=lambda arm: arm is not found.arms[found.reference])]
        excess = excess_events(outcome, [arm.rows for arm in arms], True)
        found = found._replace(
            gray=excess.test(),
            gray_competing=excess_events(outcome.swapped(), [arm.rows for arm in arms], True).test(),
            fine_gray=_ratios(predictor, labels.set_categories(order), outcome, True),
        )
    ranks = natural_ranks([arm.name for arm in arms]) if len(arms) > 2 else None
    found = found._replace(trend=None if ranks is None else excess.trend(ranks))
    return found._replace(disputed=_disputed(found))


def _disputed(found: Comparison) -> bool:
    test, model = (found.gray, found.fine_gray) if found.gray else (found.test, found.ratios)
    if test is None:
        return False
    if len(found.arms) == 2 and model is not None and not model.table["reason"].iloc[0]:
        return (test.p < 0.05) != (model.table["p"].iloc[0] < 0.05)
    return found.trend is not None and found.trend.p < 0.05 <= test.p


def compare_risk_groups(cohort: Cohort, risk: np.ndarray) -> Comparison:
    """Thirds by risk."""
    labels = pd.Categorical.from_codes(quantile_groups(risk, 3), ["Low risk", "Middle risk", "High risk"])
    # No test: groups drawn from these very outcomes, even out of bag, do not meet its assumptions.
    return Comparison("Risk group", make_arms(cohort.outcome, members_of(labels.remove_unused_categories())))


def _ratios(predictor: str, labels: pd.Categorical, outcome: Outcome, subdistribution: bool) -> HazardRatios | None:
    try:
        sample = Sample.of(pd.DataFrame({predictor: labels}), outcome, complete_cases=True)
        return HazardRatios.of(sample, subdistribution)
    except InputError:  # fewer events than groups
        return None
