"""Survival by group: curves, log-rank tests and cumulative incidence."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from survcore.cohort import Cohort
from survcore.runtime import InputError
from survcore.stats.kaplan_meier import Band, RiskTable, cumulative_incidence, kaplan_meier_band
from survcore.stats.outcome import Outcome
from survcore.validation.calibration import quantile_groups

MAX_GROUPS = 8
FEW_VALUES = 5  # a number with no more values than this is grouped by value


class Arm(NamedTuple):
    """One group's patients, and their curve."""

    name: str
    rows: np.ndarray
    time: np.ndarray
    event: np.ndarray
    band: Band

    @classmethod
    def of(cls, name: str, cohort: Cohort, rows: np.ndarray) -> "Arm":
        time, event = cohort.y["time"][rows], cohort.y["event"][rows]
        return cls(name, rows, time, event, kaplan_meier_band(Outcome(time, event)))

    def counts(self, times: np.ndarray) -> np.ndarray:
        """At risk at each time, and censored and events before it. The three add up to the group's size."""
        censored, events = (np.searchsorted(np.sort(self.time[part]), times) for part in (~self.event, self.event))
        return np.array([len(self.time) - censored - events, censored, events])


class LogRank(NamedTuple):
    chi_squared: float
    degrees: int
    p: float


class Comparison(NamedTuple):
    predictor: str
    arms: list[Arm]
    test: LogRank | None
    n_missing: int


class Incidence(NamedTuple):
    """`free` is one minus the cumulative incidence."""

    group: str
    cause: str
    is_endpoint: bool
    free: Band


def usual_grouping(X: pd.DataFrame) -> str:
    """The first category with a few levels, or else the first predictor."""
    if not X.shape[1]:
        raise InputError("There are no predictors to group by. Choose some on the Data page.")
    few = (name for name, dtype in X.dtypes.items() if 2 <= len(getattr(dtype, "categories", ())) <= FEW_VALUES)
    return next(few, X.columns[0])


def group_labels(column: pd.Series, cut_points: tuple[float, ...] = ()) -> pd.Categorical:
    """A category's levels, with the rarest joined; a number's few values, or its ranges, by default two."""
    if column.dtype.kind != "f":
        labels = pd.Categorical(column).remove_unused_categories()
        if len(labels.categories) <= MAX_GROUPS:
            return labels
        common = np.sort(
            np.argsort(-labels.value_counts().to_numpy()[: len(labels.categories)], kind="stable")[: MAX_GROUPS - 1]
        )
        rest = f"{len(labels.categories) - len(common)} rarer levels"
        joined = labels.set_categories([*labels.categories[common], rest])
        joined[joined.isna() & labels.notna()] = rest
        return joined
    values, known = column.to_numpy(), np.unique(column.dropna())
    if not cut_points and len(known) <= FEW_VALUES:
        return pd.Categorical(values).rename_categories(lambda value: f"{value:.15g}")
    cuts = sorted(set(cut_points)) or [min(np.nanmedian(values), known[-2])]
    if len(cuts) >= MAX_GROUPS:
        raise InputError(f"At most {MAX_GROUPS} groups can be compared. Give fewer cut points.")
    names = [
        f"Up to {cuts[0]:.10g}",
        *(f"Over {a:.10g} to {b:.10g}" for a, b in pairwise(cuts)),
        f"Over {cuts[-1]:.10g}",
    ]
    codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    return pd.Categorical.from_codes(codes, names).remove_unused_categories()


def compare_by(cohort: Cohort, predictor: str | None = None, cut_points: tuple[float, ...] = ()) -> Comparison:
    predictor = usual_grouping(cohort.X) if predictor is None else predictor
    if predictor not in cohort.X:
        raise InputError(f"There is no predictor called {predictor!r} to group by. Choose another.")
    return _compare(cohort, predictor, group_labels(cohort.X[predictor], cut_points))


def compare_risk_groups(cohort: Cohort, risk: np.ndarray) -> Comparison:
    """Thirds by risk."""
    labels = pd.Categorical.from_codes(quantile_groups(risk, 3), ["Low risk", "Middle risk", "High risk"])
    # No test: groups drawn from these very outcomes, even out of bag, do not meet its assumptions.
    return _compare(cohort, "Risk group", labels.remove_unused_categories(), tested=False)


def _compare(cohort: Cohort, predictor: str, labels: pd.Categorical, tested: bool = True) -> Comparison:
    arms = [
        Arm.of(str(name), cohort, np.flatnonzero(labels.codes == code)) for code, name in enumerate(labels.categories)
    ]
    if not arms:
        raise InputError(f"No patient has a value for {predictor!r}. Choose another predictor.")
    return Comparison(predictor, arms, log_rank(arms) if tested else None, int(labels.isna().sum()))


def log_rank(arms: list[Arm]) -> LogRank | None:
    """None if no two groups are at risk at an event."""
    table = RiskTable.of(
        Outcome(np.concatenate([arm.time for arm in arms]), np.concatenate([arm.event for arm in arms]))
    )
    shares = np.array([arm.counts(table.times)[0] for arm in arms]) / table.at_risk
    excess = np.array([arm.event.sum() for arm in arms]) - shares @ table.events
    spread = table.events * (table.at_risk - table.events) / np.maximum(table.at_risk - 1, 1)
    variance = np.diag(shares @ spread) - (shares * spread) @ shares.T
    values, axes = np.linalg.eigh(variance)
    kept = values > 1e-10 * max(1, values[-1])
    if not kept.any():
        return None
    chi_squared = float(np.sum((excess @ axes[:, kept]) ** 2 / values[kept]))
    return LogRank(chi_squared, int(kept.sum()), float(chdtrc(kept.sum(), chi_squared)))


def incidences(cohort: Cohort, arms: list[Arm]) -> list[Incidence]:
    """For each group, the cumulative incidence of the endpoint and of its competing events together."""
    if cohort.competing is None:
        return []
    competing = cohort.competing != ""
    causes = {True: cohort.endpoint, False: " or ".join(np.unique(cohort.competing[competing])) or "competing event"}
    found = []
    for arm in arms:
        for is_endpoint, happened in (True, arm.event), (False, competing[arm.rows]):
            curve, error = cumulative_incidence(
                Outcome(arm.time, happened, (arm.event | competing[arm.rows]) & ~happened)
            )
            variance = np.divide(error, curve.survival, out=np.zeros(len(error)), where=curve.survival > 0) ** 2
            found.append(
                Incidence(arm.name, causes[is_endpoint], is_endpoint, Band.around(curve, variance, arm.band.end))
            )
    return found
