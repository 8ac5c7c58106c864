"""Groups compared: their Kaplan-Meier curves, log-rank or Gray's tests, and hazard ratios."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, repeat
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort import Cohort
from survcore.cohort.levels import SMALLEST_SHARED, as_text
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import p_clause
from survcore.describe.grouping import group_labels, natural_ranks, usual_grouping
from survcore.regression.estimates import Sample
from survcore.regression.hazard_ratios import HazardRatios
from survcore.runtime import InputError
from survcore.runtime.display import Plotted
from survcore.stats.cox import robust_score_test
from survcore.stats.ipcw import quantile_groups
from survcore.stats.kaplan_meier import Z_95, Band, Curve, cumulative_incidence, outcome_band
from survcore.stats.logrank import ChiSquared, gray, log_rank, score_test
from survcore.stats.outcome import Outcome, OutcomeLike
from survcore.stats.risk_sets import ENOUGH_AT_START, Exposure, curve_start, risk_sets, since, time_order

EVERYONE = "All patients"
MOST_GIVEN = 100
SMALL_SHARE = 0.2  # of the largest group

Members = dict[str, np.ndarray]  # each group's rows


class Arm(NamedTuple):
    """One group's patients. Its `band` is one minus the absolute risk of the event."""

    name: str
    rows: np.ndarray
    outcome: Outcome
    band: Band
    small: bool = False  # beside the other groups, so that it has no say in when they start or are compared
    is_reference: bool = False

    def swapped(self) -> "Arm":
        """The same patients, with the competing event as the event."""
        outcome = self.outcome.swapped()
        return self._replace(outcome=outcome, band=outcome_band(outcome, self.band.start))

    def estimates(self, times: ArrayLike) -> np.ndarray:
        """The survival, or with competing events the absolute risk, and its lower and upper limits, by times."""
        values = self.band.at(times)
        return values if self.outcome.competing is None else 1 - values[[0, 2, 1]]

    def counts(self, times: np.ndarray) -> dict[str, np.ndarray]:
        """How many are at risk at each time, and how many left in each way before it."""
        outcome = self.outcome
        ways = {"Censored": ~outcome.ended, "Events": outcome.event, "Competing": outcome.competing}
        left = {way: np.searchsorted(np.sort(outcome.time[who]), times) for way, who in ways.items() if who is not None}
        return {"At risk": Exposure.of(outcome, times).at_risk()} | left


def make_arms(outcome: Outcome, members: Members, start: float | None = None) -> list[Arm]:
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


def members_of(labels: pd.Categorical) -> Members:
    return {as_text(name): np.flatnonzero(labels.codes == code) for code, name in enumerate(labels.categories)}


def given_labels(groups: ArrayLike | None, n_rows: int) -> pd.Categorical:
    """A caller's groups, checked. None puts everyone in one group."""
    labels = pd.Categorical([EVERYONE] * n_rows if groups is None else groups).remove_unused_categories()
    if len(labels) != n_rows or not len(labels.categories):
        raise InputError(f"There are {n_rows:,} patients. Give a group for each of them.")
    if len(labels.categories) > MOST_GIVEN:
        raise InputError(f"There are over {MOST_GIVEN} groups. Cut a measurement into ranges, as pandas.cut does.")
    return labels


class Comparison(NamedTuple):
    """Groups and their tests. With competing events `test` and `trend` are Gray's, as the curves are absolute risks."""

    predictor: str
    arms: list[Arm]
    test: ChiSquared | None = None
    n_missing: int = 0
    trend: ChiSquared | None = None
    cause_specific: ChiSquared | None = None  # with competing events, the log-rank test
    gray_competing: ChiSquared | None = None
    ratios: HazardRatios | None = None
    fine_gray: HazardRatios | None = None  # this and Gray's test leave out a group whose curve starts late
    n_hidden: int = 0  # groups that are in the tests, but that a shared report does not show

    @property
    def members(self) -> Members:
        return {arm.name: arm.rows for arm in self.arms}

    @property
    def reference(self) -> int:
        """The place of the group that the others are compared with."""
        return int(np.argmax([arm.is_reference for arm in self.arms]))

    @property
    def ratio(self) -> pd.DataFrame | None:
        """For two groups, the one row of the ratio that goes with their curves, if it is estimable."""
        if len(self.arms) != 2 or self.n_hidden:
            return None
        model = self.ratios if self.arms[0].outcome.competing is None else self.fine_gray
        return None if model is None or model.table["reason"].iloc[0] else model.table


class Curves(Plotted, Comparison):
    """The result of `kaplan_meier`.

    Attributes
    ----------
    table : a row for each group and event time, with the number at risk, the survival (with competing events, the
        absolute risk) and its 95% limits.
    test : the log-rank test (with competing events, Gray's), with `chi_squared`, `degrees` and `p`.
        It is None for one group.
    ratios : the unadjusted hazard ratios against the first group, as `hazard_ratios` gives them.
    """

    drawn_by = "curves:curves_figure"

    @property
    def heading(self) -> str:
        curves, test = ("Kaplan-Meier curves", "log-rank") if self.cause_specific is None else ("Risks", "Gray's")
        given = TimeScale().condition(first_start(self.arms))
        return f"{curves}{given}; {test} {p_clause(self.test.p)}." if self.test else f"Curves{given}."

    @property
    def table(self) -> pd.DataFrame:
        rows: list[tuple] = []
        for arm in self.arms:
            times = arm.band.curve.times
            rows += zip(repeat(arm.name), times, arm.counts(times)["At risk"], *arm.estimates(times))
        estimate = "survival" if self.arms[0].outcome.competing is None else "risk"
        return pd.DataFrame(rows, columns=["group", "time", "at_risk", estimate, "lower", "upper"])


def kaplan_meier(
    y: OutcomeLike,
    groups: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    *,
    cluster: ArrayLike | None = None,
    start: float | None = None,
) -> Curves:
    """Kaplan-Meier curves by group, with the log-rank test; with competing events, absolute risks and Gray's test.

    Parameters
    ----------
    y : the outcomes, such as a DataFrame of time and event.
    groups : each patient's group. Those with none are left out.
    weights, cluster : sampling weights and clusters, which make the limits and the test robust.
    start : the curves are for those event-free at this time. By default zero, or with late entry once enough are in.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> round(survcore.kaplan_meier(cohort.y, cohort.X["Hormone therapy"]).test.p, 4)
    0.0034

    References
    ----------
    Kaplan and Meier (1958), J Am Stat Assoc 53:457. Gray (1988), Ann Stat 16:1141.
    """
    outcome = Outcome.of(y).sampled(weights, cluster)
    members = members_of(given_labels(groups, len(outcome)))
    return Curves(*compare(str(getattr(groups, "name", "Group")), outcome, members, start))


def compare_by(
    cohort: Cohort, predictor: str | None = None, cut_points: tuple[float, ...] = (), start: float | None = None
) -> Comparison:
    """The groups that one of the cohort's predictors makes, or something that happens during follow-up."""
    predictor = usual_grouping(cohort.X) if predictor is None else predictor
    if predictor in cohort.during:
        return simon_makuch(cohort, predictor, start)
    labels = labels_by(cohort, predictor, cut_points)
    return compare(predictor, cohort.outcome, members_of(labels), start)._replace(n_missing=int(labels.isna().sum()))


def labels_by(cohort: Cohort, predictor: str, cut_points: tuple[float, ...]) -> pd.Categorical:
    if predictor not in cohort.X or cohort.X[predictor].isna().all():
        raise InputError(f"There is no predictor called {predictor!r} with values to group by. Choose another.")
    return group_labels(cohort.X[predictor], cut_points)


def compare(predictor: str, outcome: Outcome, members: Members, start: float | None = None) -> Comparison:
    """Curves, tests and ratios of these groups. A chosen `start` holds for all three."""
    arms = make_arms(outcome, members, start)
    if len(arms) == 1:
        return Comparison(predictor, arms)
    outcome = since(outcome, start or 0)
    ratios = _ratios(predictor, outcome, arms, False)
    if ratios:  # Cox's model may pass over a first group that is tiny, or has no events
        arms = [arm._replace(is_reference=arm.name == ratios.rows[0].reference) for arm in arms]
    found = Comparison(predictor, arms, ratios=ratios)
    competes = outcome.competing is not None
    if competes:  # Gray's test and Fine and Gray's model rest on the curves
        found = found._replace(cause_specific=group_test(outcome, arms, False))
        outcome = since(outcome, first_start(arms))
        arms = sorted(
            (arm for arm in arms if arm.band.start == first_start(arms)), key=lambda arm: not arm.is_reference
        )
        if len(arms) == 1:
            return found
        found = found._replace(
            gray_competing=group_test(outcome.swapped(), arms, True), fine_gray=_ratios(predictor, outcome, arms, True)
        )
    ranks = natural_ranks([arm.name for arm in arms]) if len(arms) > 2 else None
    trend = None if ranks is None else group_test(outcome, arms, competes, ranks[:, None])
    return found._replace(test=group_test(outcome, arms, competes), trend=trend)


def group_test(
    outcome: Outcome, arms: list[Arm], absolute_risk: bool, contrast: np.ndarray | None = None
) -> ChiSquared | None:
    """The log-rank test or Gray's, or with weights or clusters their robust forms; None if the events cannot tell.

    `contrast` is groups by columns, such as the ranks of a test for trend.
    """
    contrast = np.eye(len(arms)) if contrast is None else contrast
    if outcome.is_sampled:
        outcome, codes = _stacked(outcome, arms)
        test = robust_score_test(contrast[codes], risk_sets(outcome, None, absolute_risk, codes))
    else:
        score, variance = (gray if absolute_risk else log_rank)([outcome[arm.rows] for arm in arms])
        test = score_test(score @ contrast, contrast.T @ variance @ contrast)
    return test if test.degrees else None


def _stacked(outcome: Outcome, arms: list[Arm]) -> tuple[Outcome, np.ndarray]:
    """These groups' outcomes together, in time order, and the place of each one's group."""
    rows = np.concatenate([arm.rows for arm in arms])
    order = time_order(outcome[rows])
    return outcome[rows[order]], np.repeat(range(len(arms)), [len(arm.rows) for arm in arms])[order]


def _ratios(predictor: str, outcome: Outcome, arms: list[Arm], subdistribution: bool) -> HazardRatios | None:
    outcome, codes = _stacked(outcome, arms)
    X = pd.DataFrame({predictor: pd.Categorical.from_codes(codes, [arm.name for arm in arms])})
    try:
        return HazardRatios.of(Sample.of(X, outcome), subdistribution)
    except InputError:  # fewer events than groups
        return None


def pairwise_tests(outcome: Outcome, arms: list[Arm], start: float | None = None) -> pd.DataFrame:
    """The test of each pair of groups alone, with its p before and after Holm's (1979) correction."""
    rows = []
    competes = outcome.competing is not None
    for first, second in combinations(arms, 2):
        later = max(first.band.start, second.band.start) if competes else start or 0
        test = group_test(since(outcome, later), [first, second], competes)
        rows.append((second.name, first.name, test.p if test else np.nan))
    table = pd.DataFrame(rows, columns=["Group", "Against", "p"])
    ordered = table["p"].dropna().sort_values()
    table["Holm's p"] = (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)
    return table


def two_groups(members: Members, treated: str | None = None, reference: str | None = None) -> Members:
    """The reference and the treated group: those named, or else the first and the last that are not tiny."""
    if len(members) < 2:
        raise InputError("There are not two groups to compare. Choose another column.")
    tiny = {name: len(rows) < SMALLEST_SHARED for name, rows in members.items()}
    base = min(members, key=lambda name: (name == treated, name != reference, tiny[name]))
    other = min(reversed(members), key=lambda name: (name == base, name != treated, tiny[name]))
    return {base: members[base], other: members[other]}


def compare_risk_groups(cohort: Cohort, risk: np.ndarray) -> Comparison:
    """The cohort's thirds by predicted risk."""
    labels = pd.Categorical.from_codes(quantile_groups(risk, 3), ["Low risk", "Middle risk", "High risk"])
    # No test: groups drawn from these very outcomes, even out of bag, do not meet its assumptions.
    return Comparison("Risk group", make_arms(cohort.outcome, members_of(labels.remove_unused_categories())))


def simon_makuch(cohort: Cohort, name: str, start: float | None = None) -> Comparison:
    """Follow-up before and after something happened, as two groups (Simon and Makuch 1984)."""
    if cohort.n_competing:
        raise InputError(
            f"With competing events no curve of absolute risk can allow for when {name} happened. The Hazard ratios "
            "page gives its cause-specific ratio."
        )
    _, X, rows = replace(cohort, during=cohort.during[[name]]).in_intervals()
    return compare(name, rows, members_of(group_labels(X[name])), start)


def mean_events(cohort: Cohort, arm: Arm) -> Arm:
    """The group's start and stop rows. Its band is one minus the mean number of events, with log limits by patient."""
    patients, _, rows = cohort.in_intervals()
    rows = since(rows[np.isin(patients, arm.rows)], arm.band.start)
    curve, error, _ = cumulative_incidence(rows, repeated=True)
    mean = 1 - curve.survival
    factor = np.exp(Z_95 * error / mean.clip(1e-300))
    lower, upper = (Curve(curve.times, 1 - limit) for limit in (mean * factor, mean / factor))
    # A competing event, even if nobody had one, makes the curve a rising one.
    return arm._replace(
        outcome=rows.swapped().swapped(), band=Band(curve, lower, upper, rows.time.max(), arm.band.start)
    )
