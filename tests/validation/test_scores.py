from functools import partial

import numpy as np
import pandas as pd
import pytest
from sksurv.metrics import concordance_index_censored

from survcore import CoxModel, InputError, evaluate, explained_variation, outcome
from survcore.stats.ipcw import quantile_groups
from survcore.stats.outcome import Outcome
from survcore.validation import cross_validation as held_out
from survcore.validation.cross_validation import (
    ADDITIVE_COX,
    COX,
    FOREST,
    KAPLAN_MEIER,
    Prediction,
    Split,
    aligned,
    cross_validate,
    cross_validation,
    external_validation,
    random_forest,
    refitted,
)
from survcore.validation.scores import Evaluation
from tests.cohorts import clinical, tied_outcome
from tests.validation import naive


def score_truth(y, rate, horizon=None, competing=0):
    y = Outcome.of(y)
    truth = Prediction(rate, lambda times: 1 - naive.true_risk(rate[:, None], times, competing))
    return Evaluation(external_validation(y, y), {FOREST: truth}, horizon)


def test_every_model_is_scored_alike_for_any_number_of_jobs():
    X, y = clinical()
    found = evaluate(X, y)
    assert list(found.models) == [FOREST, COX, ADDITIVE_COX, KAPLAN_MEIER]
    assert found.estimate("harrell_c", KAPLAN_MEIER) == pytest.approx((0.5, 0.5, 0.5))
    assert (found.over_time[KAPLAN_MEIER]["auc"].round(9) == 0.5).all()
    assert min(found.estimate("ipa", name).lower for name in (FOREST, COX, ADDITIVE_COX)) > 0.1
    assert found.table.equals(evaluate(X, y, n_jobs=1).table)


@pytest.mark.parametrize("levels", [(2,), (2, 2, 3)])
def test_coarse_predictors_score_what_their_own_order_scores(levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(levels, size=(500, len(levels)))
    risk = codes @ [0.7, 0.5, 0.4][: len(levels)]
    y = tied_outcome(rng, 500, risk, 1000)
    found = evaluate(pd.DataFrame(codes).astype(str), y)
    truth, close = score_truth(y, np.exp(risk) / 333), 1e-9 if len(levels) == 1 else 0.025
    for name in FOREST, COX, ADDITIVE_COX:
        harrell = concordance_index_censored(y["event"], y["time"], risk)[0]
        assert found.estimate("harrell_c", name).value == pytest.approx(harrell, abs=close)
        auc, true_auc = (table["auc"].iloc[12] for table in (found.over_time[name], truth.over_time[FOREST]))
        assert auc == pytest.approx(true_auc, abs=close)


@pytest.mark.slow
def test_on_noise_c_is_a_half_and_its_limits_cover():
    rng = np.random.default_rng(0)
    runs = []
    for _ in range(120):
        X, y = pd.DataFrame(rng.normal(size=(150, 4))), Outcome.of(tied_outcome(rng, 150, distinct=1000))
        scored = cross_validation(y, 0)
        runs.append(scored.concordance(cross_validate(partial(refitted, CoxModel), X, y, scored, 1)))
    value, lower, upper = np.transpose(runs)
    assert value.mean() == pytest.approx(0.5, abs=0.01)
    assert np.mean((lower > 0.5) | (upper < 0.5)) < 0.09


@pytest.mark.slow
def test_the_forest_has_no_lead_on_noise():
    rng = np.random.default_rng(0)
    runs = [evaluate(rng.integers(2, size=(150, 2)), tied_outcome(rng, 150, distinct=1000)) for _ in range(12)]
    assert np.mean([run.estimate("harrell_c").value for run in runs]) == pytest.approx(0.5, abs=0.025)
    assert sum(not run.lead("harrell_c").lower <= 0 <= run.lead("harrell_c").upper for run in runs) <= 2


def test_folds_are_aligned_by_rank():
    # Both folds have one low and two high risks, though all of the second's are higher than the first's.
    found = aligned(np.array([0.1, 0.3, 0.3, 0.7, 0.5, 0.7]), [np.arange(3), np.arange(3, 6)])
    np.testing.assert_allclose(found, [0.3, 0.5, 0.5, 0.5, 0.3, 0.5])


@pytest.mark.parametrize("high", [5, 30, 50, 70, 95])
def test_two_risks_make_the_lowest_and_the_highest_group(high):
    risk = 1.0 * (np.arange(100) < high)
    np.testing.assert_array_equal(quantile_groups(risk, 3), 2 * risk)


@pytest.mark.parametrize("enough", [10_000, 70, 30])
def test_no_patient_is_predicted_by_a_model_that_saw_them(enough, monkeypatch):
    monkeypatch.setattr(held_out, "ENOUGH_PATIENTS", enough)
    monkeypatch.setattr(held_out, "ENOUGH_EVENTS", 1)
    X, y = clinical()

    def remembering(split):
        new = split.ranked[: split.n_new]
        assert split.X.index.intersection(new.index).empty
        assert len(split.X) + len(new) == len(X)
        return Prediction(np.zeros(len(split.ranked)), lambda times: new.index.to_numpy()[:, None] + times)

    scored = cross_validation(Outcome.of(y), 0)
    assert len(scored.rows) == {10_000: 200, 70: 80, 30: 40}[enough]
    found = cross_validate(remembering, X, Outcome.of(y), scored, 1)
    np.testing.assert_array_equal(found.survival(np.zeros(1))[:, 0], scored.rows)


@pytest.mark.slow
@pytest.mark.parametrize("competing", [0, 0.5])
def test_limits_match_the_spread_over_fresh_cohorts(competing):
    rng, estimates = np.random.default_rng(0), []
    for _ in range(50):
        _, y, rows, rate = naive.hidden_cohort(rng, 400, competing, late=bool(competing))
        found = score_truth(y, rate[rows], 1, competing)
        estimates.append([found.estimate(measure) for measure in ("ipa", "brier", "harrell_c", "uno_c", "direct")])
    values, lower, upper = np.array(estimates).T
    np.testing.assert_allclose((upper - lower).mean(axis=1) / 3.92, values.std(axis=1), 0.3)


def test_a_trials_last_day_is_scored_and_does_not_rule_explained_variation():
    rng = np.random.default_rng(0)
    rate = 0.015 * np.exp(rng.normal(size=600))
    day = np.ceil(rng.exponential(1 / rate))
    found = [
        score_truth(outcome(np.minimum(day, 28) + move * (day > 28), day <= 28), rate, 28) for move in (0, 1e-3, -1e-3)
    ]
    assert found[0].horizon == 28
    for measure in "direct", "indirect":
        assert np.ptp([each.estimate(measure).value for each in found]) < 0.005


def test_without_ties_or_a_thin_tail_explained_variation_is_the_authors():
    rng = np.random.default_rng(0)
    rate = np.exp(rng.normal(size=300))
    failure, lost = rng.exponential(1 / rate), np.minimum(rng.exponential(3, 300), 1)
    y = outcome(np.minimum(failure, lost), failure < lost)
    times = np.unique(y["time"][y["event"]])
    expected = explained_variation(y, times, np.exp(-np.outer(rate, times))).direct.explained
    assert score_truth(y, rate).estimate("direct").value == pytest.approx(expected)


@pytest.mark.slow
def test_competing_events_and_late_entry_score_as_the_whole_cohort_would():
    whole, y, rows, rate = naive.hidden_cohort(np.random.default_rng(0), 6000)
    found, truth = evaluate(np.log(rate[rows, None]), y.array, 1), score_truth(whole, rate, 1, 0.5)
    for name in FOREST, COX, ADDITIVE_COX:
        for measure in "ipa", "brier", "uno_c", "direct":
            assert found.estimate(measure, name).value == pytest.approx(truth.estimate(measure).value, abs=0.02)
    assert found.estimate("ipa", KAPLAN_MEIER).value == pytest.approx(0, abs=0.001)


def test_a_horizon_at_the_last_follow_up_is_capped():
    y = clinical()[1]
    found = score_truth(y, np.linspace(0.01, 0.02, len(y)), y["time"].max())
    assert found.horizon < y["time"].max()
    assert np.sum(y["time"] >= found.horizon) >= 5
    assert np.isfinite(found.table["value"]).all()


def test_scikit_survivals_forest_is_scored_too():
    (X, y), (new, new_y) = clinical(80), clinical(200, 1)
    model = random_forest(Split(X, Outcome.of(y), new, 200))
    found = Evaluation(external_validation(Outcome.of(y), Outcome.of(new_y)), {FOREST: model})
    assert found.estimate("harrell_c").lower > 0.6


def test_too_few_events_are_refused():
    X, y = clinical(30)
    with pytest.raises(InputError, match="fewer than 5 events"):
        evaluate(X, outcome(y["time"], np.arange(30) < 3))


def test_arms_that_happen_to_agree_do_not_rule_out_a_small_explained_variation():
    # In arms of this size a hazard ratio of 1.25, which explains about 0.6%, is often missed altogether.
    time = np.tile(np.random.default_rng(0).exponential(size=150), 2)
    found = evaluate(np.repeat([[0.0], [1.0]], 150, axis=0), outcome(time.clip(max=2), time < 2))
    for measure in "direct", "indirect":
        value, lower, upper = found.estimate(measure)
        assert lower <= 0
        assert value < 0.006 < upper
