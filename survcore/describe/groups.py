"""Groups compared: their curves, tests and hazard ratios."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort import Cohort
from survcore.describe.arms import Arm, first_start, make_arms, members_of
from survcore.describe.grouping import group_labels, natural_ranks, usual_grouping
from survcore.regression.ratios import HazardRatios
from survcore.regression.sample import Sample
from survcore.runtime import InputError
from survcore.stats.outcome import Outcome
from survcore.stats.rank_tests import ChiSquared, gray, log_rank
from survcore.stats.risk_sets import since
from survcore.validation.calibration import quantile_groups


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
    excess = log_rank([outcome[arm.rows] for arm in arms])
    found = found._replace(test=excess.test(), ratios=_ratios(predictor, labels, outcome, False))
    if outcome.competing is not None:  # Gray's test and Fine and Gray's model rest on the curves
        outcome = since(outcome, first_start(arms))
        arms = [arm for arm in arms if arm.band.start == first_start(arms)]
        if len(arms) == 1:
            return found
        order = [arm.name for arm in sorted(arms, key=lambda arm: arm is not found.arms[found.reference])]
        excess = gray([outcome[arm.rows] for arm in arms])
        found = found._replace(
            gray=excess.test(),
            gray_competing=gray([outcome[arm.rows].swapped() for arm in arms]).test(),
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
