"""One comparison of two groups, repeated within the levels of other predictors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from survcore.cohort import Cohort
from survcore.cohort.levels import level_counts
from survcore.describe.grouping import group_labels
from survcore.describe.groups import Arm, Comparison, members_of
from survcore.regression.estimates import Estimates, Ratio, drop_statistic
from survcore.runtime import InputError, Progress, one_blas_thread, span
from survcore.stats.cox import fit_cox, independent_columns
from survcore.stats.risk_sets import RiskSets, time_order

USUAL_PREDICTORS = 12
FEW_EVENTS = 10
SMALLEST_TESTED = 5  # patients in a level, or the test of interaction is too eager
EVERYONE = "All patients"


class Subgroups(NamedTuple):
    predictor: str
    treated: str
    reference: str
    table: pd.DataFrame  # predictor, level, patients, events, hazard_ratio, lower, upper and p; everyone comes first
    interactions: pd.Series  # each predictor's likelihood-ratio p
    n_unlisted: int  # predictors beyond the usual number
    counts: np.ndarray  # for each row, the patients of each group, the events of each, and those with no event


@one_blas_thread
def subgroup_effects(
    cohort: Cohort,
    compared: Comparison,
    treated: str | None = None,
    predictors: Sequence[str] = (),
    progress: Progress | None = None,
) -> Subgroups:
    """Unadjusted ratios of the group called `treated`, or else of the last that is not tiny, against the reference."""
    base, chosen = two_arms(compared, treated)
    others = [name for name in predictors or cohort.X if name != compared.predictor]
    if unknown := [name for name in others if name not in cohort.X]:
        raise InputError(f"There is no predictor called {unknown[0]!r} to make subgroups of. Choose another.")
    names = others if predictors else others[:USUAL_PREDICTORS]
    rows = np.r_[base.rows, chosen.rows]
    order = time_order(cohort.outcome[rows])
    rows, arm = rows[order], np.where(order >= len(base.rows), 1.0, -1.0)
    sets = RiskSets.of(cohort.outcome[rows])
    levels, interactions = [("", EVERYONE, np.arange(len(rows)))], {}
    for done, name in enumerate(names):
        span(progress, 0, 0.5)(done / len(names))
        labels = group_labels(cohort.X[name].iloc[rows])
        sizes = level_counts(labels.codes, len(labels.categories))
        tested = labels.remove_categories(labels.categories[sizes < SMALLEST_TESTED]).codes
        if tested.max() > 0:
            levels += [(name, level, at) for level, at in members_of(labels).items()]
            interactions[name] = _interaction(arm[tested >= 0], tested[tested >= 0], sets.subset(tested >= 0))
    table, marks = [], np.c_[arm < 0, arm > 0, sets.event & (arm < 0), sets.event & (arm > 0), ~sets.event]
    for done, (name, level, at) in enumerate(levels):
        span(progress, 0.5, 1)(done / len(levels))
        table.append((name, level, *_effect(arm[at], sets.subset(at))))
    frame = pd.DataFrame(table, columns=["predictor", "level", "patients", "events", *Ratio._fields])
    tests, counts = pd.Series(interactions, dtype=float), np.array([marks[at].sum(axis=0) for *_, at in levels])
    return Subgroups(compared.predictor, chosen.name, base.name, frame, tests, len(others) - len(names), counts)


def two_arms(compared: Comparison, treated: str | None) -> tuple[Arm, Arm]:
    if compared.ratios is None:
        raise InputError(f"Subgroups need two groups by {compared.predictor}, with events. Compare by another.")
    base = compared.arms[compared.reference]
    others = {arm.name: arm for arm in compared.arms if arm is not base}
    usual = max(reversed(others.values()), key=lambda arm: len(arm.outcome) >= SMALLEST_TESTED)
    return base, others.get(treated or "", usual)


def _effect(arm: np.ndarray, sets: RiskSets) -> tuple:
    events = int(sets.event.sum())
    ratio = Estimates.fit([arm[:, None]], sets).ratio(np.array([0]), np.array([2.0])) if events else Ratio()
    return len(arm), events, *ratio


def _interaction(arm: np.ndarray, codes: np.ndarray, sets: RiskSets) -> float:
    if not sets.event.any():
        return np.nan
    levels = (codes == np.arange(1, codes.max() + 1)[:, None]) * 1.0
    x = np.vstack([arm, levels, levels * arm]).T
    x -= x.mean(axis=0)
    kept = independent_columns(x, sets)
    products = (np.arange(len(kept)) > len(levels))[kept]
    if not products.any():
        return np.nan
    fit = fit_cox(x[:, kept], sets)
    # With few events in an arm the likelihood ratio runs high, by about one part in their number.
    fewest = np.bincount(arm > 0, sets.event).min()
    allowance = fewest / (fewest + 1.5) if fewest < FEW_EVENTS else 1
    return float(chdtrc(products.sum(), allowance * drop_statistic(fit, products))) if fit.converged else np.nan
