import numpy as np
import pytest
from sksurv import metrics
from sksurv.linear_model import CoxPHSurvivalAnalysis

from survcore import load_sample
from survcore.stats.concordance import concordance
from survcore.stats.ipcw import CensoringWeights, Status
from survcore.stats.outcome import Outcome, outcome
from tests.cohorts import tied_outcome
from tests.validation import naive


def uno(weights, risk, horizon):
    return weights.uno_c(horizon, risk).value


def brier(weights, times, survival):
    return [Status(weights, time).brier(1 - column).value for time, column in zip(times, survival.T, strict=True)]


def test_equals_r_where_events_tie_with_censorings():
    lung = load_sample("lung")
    y, age = outcome(np.ceil(lung.y["time"] / 30), lung.y["event"]), lung.X[["Age (years)"]].to_numpy()
    weights, times = CensoringWeights(Outcome.of(y)), np.array([6.9, 12.9, 20.9])
    # d$months <- ceiling(d$time / 30)
    # concordance(Surv(months, event) ~ age, d, reverse = TRUE, timewt = "n/G2", ymax = 20)
    assert uno(weights, age[:, 0], 20) == pytest.approx(0.5529669039, abs=1e-9)
    # brier(coxph(Surv(months, event) ~ age, d, ties = "breslow"), times = c(6.9, 12.9, 20.9))$brier
    curves = np.array([curve(times) for curve in CoxPHSurvivalAnalysis().fit(age, y).predict_survival_function(age)])
    np.testing.assert_allclose(brier(weights, times, curves), [0.1981801759, 0.2471620069, 0.1704168811], 1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_equals_scikit_survival_on_tied_times_and_risks(seed):
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=150).round(1)
    y = tied_outcome(rng, 150, risk)
    y["time"] += 0.5 * ~y["event"]  # scikit-survival weighs an event by the censoring at its own time too; R does not
    weights, times = CensoringWeights(Outcome.of(y)), np.array([2.0, 3, 5])
    curves = np.exp(-np.outer(np.exp(risk), times / 4))
    np.testing.assert_allclose(brier(weights, times, curves), metrics.brier_score(y, y, curves, times)[1])
    aucs = [Status(weights, time).auc(risk).value for time in times]
    np.testing.assert_allclose(aucs, metrics.cumulative_dynamic_auc(y, y, risk, times)[0])
    assert uno(weights, risk, 5) == pytest.approx(metrics.concordance_index_ipcw(y, y, risk, tau=5.1)[0])


@pytest.mark.parametrize("seed", range(12))
def test_weights_give_back_the_aalen_johansen_risk(seed):
    y, _ = naive.tied_cohort(seed, 150)
    weights = CensoringWeights(y)
    times = np.unique(y.time[(y.time > weights.start) & (y.time <= weights.limit)])
    alive, each = weights.at(times)
    np.testing.assert_allclose(each.mean(axis=0), 1)
    np.testing.assert_allclose(np.mean(each * ~alive, axis=0), [naive.risk(weights.outcome, time) for time in times])


def test_weighted_scores_are_those_of_the_cohort_with_nobody_hidden():
    whole, seen, rows, rate = naive.hidden_cohort(np.random.default_rng(0), 60_000)
    full, weights, times = CensoringWeights(whole), CensoringWeights(seen), np.array([0.8])
    survival = 1 - naive.true_risk(rate, 0.8)[:, None]
    assert brier(weights, times, survival[rows]) == pytest.approx(brier(full, times, survival), abs=0.003)
    assert Status(weights, 0.8).auc(rate[rows]).value == pytest.approx(Status(full, 0.8).auc(rate).value, abs=0.006)
    assert uno(weights, rate[rows], 0.8) == pytest.approx(uno(full, rate, 0.8), abs=0.006)
    assert uno(full, rate, np.inf) == pytest.approx(concordance(whole, rate))


def test_a_trials_last_day_can_be_scored():
    time, event = np.r_[np.arange(1.0, 29), np.full(30, 28.0)], np.arange(58) < 28
    weights = CensoringWeights(Outcome(time, event))
    assert weights.limit == 28
    np.testing.assert_allclose(weights.at(np.array([28.0]))[1], 1)


def test_an_event_in_a_tiny_early_risk_set_is_left_out():
    entry, time = np.r_[1, np.linspace(3, 4, 40)], np.r_[2, np.linspace(5, 9, 40)]
    weights = CensoringWeights(Outcome(time, np.ones(41, bool), None, entry))
    assert 3 < weights.start < 4
    np.testing.assert_allclose(weights.event * weights.of_ended, np.r_[0, np.full(40, 41 / 40)])
