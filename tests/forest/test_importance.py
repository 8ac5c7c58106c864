import numpy as np
import pandas as pd
import pytest
from lifelines import NelsonAalenFitter

from survcore import DipolarForest, outcome
from survcore.forest.importance import PRIOR_SHARE, Intervals, permutation_importance
from survcore.stats.outcome import Outcome


def named(X, y, recipe="default"):
    table = permutation_importance(DipolarForest(40, recipe=recipe).fit(X, y)).table
    return set(table["predictor"][table["lower"] > 0])


def test_the_loss_is_a_poisson_likelihood_at_the_cohorts_hazard():
    # Two intervals, ending at 1 and 3. The cohort's hazard is 1/4 and then 1/2.
    y = outcome([1, 2, 3, 4], [1, 0, 1, 0])
    intervals = Intervals.of(Outcome.of(y))
    hazard = NelsonAalenFitter().fit(y["time"], y["event"]).cumulative_hazard_at_times(y["time"])
    np.testing.assert_allclose(intervals.expected.sum(axis=1), hazard)
    np.testing.assert_allclose(intervals.losses(np.tile([0.2, 0.5], (4, 1)), 0), hazard)
    # The first patient has four times the mean hazard while at risk, and the others none.
    ratio = PRIOR_SHARE + (1 - PRIOR_SHARE) * 4
    losses = intervals.losses(np.array([[0.2, 0.5], [0, 0.5], [0, 0.5], [0, 0.5]]), 0)
    assert losses[:2] == pytest.approx([ratio / 4 - np.log(ratio), PRIOR_SHARE / 4])


def test_a_predictor_of_censoring_alone_is_not_named():
    found = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"marker": rng.normal(size=2000), "year": rng.uniform(2005, 2020, 2000)})
        failure, closing = rng.exponential(8 / np.exp(0.5 * X["marker"])), 2020 - X["year"]
        found.append(named(X, outcome(np.minimum(failure, closing), failure <= closing)))
    assert found == [{"marker"}] * 12


@pytest.mark.parametrize("recipe", ["default", "published"])
def test_a_value_gets_no_credit_for_what_its_gaps_foretell(recipe):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"albumin": rng.normal(size=900), "ward": rng.choice(list("ABC"), 900), "x": rng.random(900)})
    gap = rng.random(900) < 0.3
    X.loc[gap, ["albumin", "ward"]] = np.nan
    failure = rng.exponential(np.exp(-1.5 * gap))
    assert not named(X, outcome(failure.clip(max=1.5), failure < 1.5), recipe) & {"albumin", "ward"}
