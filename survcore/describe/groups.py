"""Groups compared: their curves, tests and hazard ratios."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort import Cohort
from survcore.describe.arms import Arm, make_arms, members_of
from survcore.describe.grouping import group_labels, natural_ranks, usual_grouping
from survcore.regression.ratios import HazardRatios
from survcore.regression.sample import Sample
from survcore.runtime import InputError
from survcore.stats.rank_tests import ChiSquared, gray, log_rank
from survcore.stats.risk_sets import since
from survcore.validation.calibration import quantile_groups


class Comparison(NamedTuple):
    """With competing events `test` is for the cause-specific hazard, and `gray` and `trend` for the absolute risk."""

    predictor: str
    arms: list[Arm]
    test: ChiSquared | None = None  # log-rank
    n_missing: int = 0
    n_too_rare: int = 0  # left out, since their groups are too small to show
    trend: ChiSquared | None = None
    gray: ChiSquared | None = None
    gray_competing: ChiSquared | None = None
    ratios: HazardRatios | None = None
    fine_gray: HazardRatios | None = None

    @property
    def reference(self) -> int:
        """The place of the group that the others are compared with."""
        names = [arm.name for arm in self.arms]
        return 0 if self.ratios is None else names.index(self.ratios.table["reference"].iloc[0])


def compare_by(
    cohort: Cohort, predictor: str | None = None, cut_points: tuple[float, ...] = (), least: int = 0
) -> Comparison:
    """No group has under `least` patients."""
    predictor = usual_grouping(cohort.X) if predictor is None else predictor
    if predictor not in cohort.X:
        raise InputError(f"There is no predictor called {predictor!r} to group by. Choose another.")
    column = cohort.X[predictor]
    labels, n_missing = group_labels(column, cut_points, least), int(column.isna().sum())
    arms = make_arms(cohort.outcome, members_of(labels))
    if not arms:
        who = "No patient has" if n_missing == len(column) else f"Under {least} patients have"
        raise InputError(f"{who} a value for {predictor!r}. Choose another predictor.")
    found = Comparison(predictor, arms, None, n_missing, int(labels.isna().sum()) - n_missing)
    return _with_ratios(_with_tests(found), cohort, labels) if len(arms) > 1 else found


def compare_risk_groups(cohort: Cohort, risk: np.ndarray) -> Comparison:
    """Thirds by risk."""
    labels = pd.Categorical.from_codes(quantile_groups(risk, 3), ["Low risk", "Middle risk", "High risk"])
    # No test: groups drawn from these very outcomes, even out of bag, do not meet its assumptions.
    return Comparison("Risk group", make_arms(cohort.outcome, members_of(labels.remove_unused_categories())))


def _with_tests(found: Comparison) -> Comparison:
    outcomes = [arm.outcome for arm in found.arms]
    excess = log_rank(outcomes)
    found = found._replace(test=excess.test())
    if outcomes[0].competing is not None:
        outcomes = [since(arm.outcome, arm.band.start) for arm in found.arms]  # Gray's test rests on the curves
        excess = gray(outcomes)
        found = found._replace(gray=excess.test(), gray_competing=gray([each.swapped() for each in outcomes]).test())
    ranks = natural_ranks([arm.name for arm in found.arms]) if len(outcomes) > 2 else None
    return found if ranks is None else found._replace(trend=excess.trend(ranks))


def _with_ratios(found: Comparison, cohort: Cohort, labels: pd.Categorical) -> Comparison:
    frame = pd.DataFrame({found.predictor: labels.rename_categories([arm.name for arm in found.arms])})
    try:
        sample = Sample.of(frame, cohort.outcome, complete_cases=True)
    except InputError:  # fewer events than groups
        return found
    fine_gray = None if cohort.outcome.competing is None else HazardRatios.of(sample, subdistribution=True)
    return found._replace(ratios=HazardRatios.of(sample), fine_gray=fine_gray)
