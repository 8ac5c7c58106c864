"""One comparison of two groups, repeated within the levels of other predictors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from survcore.describe.grouping import group_labels
from survcore.describe.groups import Members, members_of
from survcore.regression.estimates import Estimates, Ratio, drop_statistic
from survcore.runtime import InputError, in_steps, one_blas_thread
from survcore.stats.cox import fit_cox, independent_columns
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets, time_order

USUAL_PREDICTORS = 12
FEW_EVENTS = 10
SMALLEST_TESTED = 5  # patients in a level, or the test of interaction is too eager


class Subgroups(NamedTuple):
    """The hazard ratio of the treated against the reference, in everyone and then within each level."""

    reference: str
    treated: str
    table: pd.DataFrame  # predictor, level, patients, events, hazard_ratio, lower, upper and p
    interactions: pd.Series  # each predictor's p
    counts: np.ndarray  # for each row, the patients of each group, the events of each, and those with no event


@one_blas_thread
def subgroup_effects(
    X: pd.DataFrame,
    outcome: Outcome,
    members: Members,
    predictors: Sequence[str] = (),
    cuts: Mapping[str, float] = {},
    rebalanced: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Subgroups:
    """Two groups compared within the levels of `predictors`, or else of the first columns of `X`.

    A number is cut where `cuts` says, or else at its median. `rebalanced` gives each level's rows their own weights.
    """
    if unknown := [name for name in predictors if name not in X]:
        raise InputError(f"There is no predictor called {unknown[0]!r} to make subgroups of. Choose another.")
    names = predictors or X.columns[:USUAL_PREDICTORS]
    reference, treated = members
    rows = np.r_[members[reference], members[treated]]
    rows = rows[time_order(outcome[rows])]
    outcome = outcome[rows]
    arm = np.isin(rows, members[treated])
    marks = np.c_[~arm, arm, outcome.event & ~arm, outcome.event & arm, ~outcome.event]
    table = [("", "Both groups", *_effect(arm, outcome))]
    counts = [marks.sum(axis=0)]
    interactions = {}
    for name in in_steps(names):
        labels = group_labels(X[name].iloc[rows], (cuts[name],) if name in cuts else ())
        tested = labels.remove_categories(labels.categories[labels.value_counts() < SMALLEST_TESTED]).codes
        if tested.max() < 1:
            continue
        weights = outcome.weight.copy()
        own = replace(outcome, weights=weights) if rebalanced else outcome
        for level, at in members_of(labels).items():
            if rebalanced:
                weights[at] = rebalanced(rows[at])
            table.append((name, level, *_effect(arm[at], own[at])))
            counts.append(marks[at].sum(axis=0))
        interactions[name] = _interaction(arm[tested >= 0], tested[tested >= 0], RiskSets.of(own[tested >= 0]))
    frame = pd.DataFrame(table, columns=["predictor", "level", "patients", "events", *Ratio._fields])
    return Subgroups(reference, treated, frame, pd.Series(interactions, dtype=float), np.array(counts))


def _effect(arm: np.ndarray, outcome: Outcome) -> tuple:
    if not outcome.event.any():
        return len(arm), 0, *Ratio()
    found = Estimates.fit([2.0 * arm[:, None] - 1], RiskSets.of(outcome))
    return len(arm), outcome.event.sum(), *found.ratio(np.array([0]), np.array([2.0]))


def _interaction(arm: np.ndarray, codes: np.ndarray, sets: RiskSets) -> float:
    """The p that the ratio is the same in every level: by likelihood ratio or, with weights or clusters, by Wald."""
    if not sets.event.any():
        return np.nan
    levels = np.eye(codes.max() + 1)[1:, codes]
    x = np.vstack([arm, levels, levels * arm]).T
    x -= x.mean(axis=0)
    kept = independent_columns(x, sets)
    products = (np.arange(len(kept)) > len(levels))[kept]
    if not products.any():
        return np.nan
    if sets.outcome.is_sampled:
        return Estimates.fit([x[:, kept]], sets).wald(np.flatnonzero(products))
    fit = fit_cox(x[:, kept], sets)
    # With few events in an arm the likelihood ratio runs high, by about one part in their number.
    fewest = np.bincount(arm, sets.event).min()
    allowance = fewest / (fewest + 1.5) if fewest < FEW_EVENTS else 1
    return float(chdtrc(products.sum(), allowance * drop_statistic(fit, products))) if fit.converged else np.nan
