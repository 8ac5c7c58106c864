import numpy as np
import pytest
from sksurv import metrics
from sksurv.linear_model import CoxPHSurvivalAnalysis

from survcore import load_sample
from survcore.stats.censoring_weights import CensoringWeights
from survcore.stats.concordance import resampled_concordance
from survcore.stats.outcome import outcome
from survcore.validation.calibration import calibration
from tests.cohorts import tied_outcome


def uno(weights, risk, horizon):
    return resampled_concordance(weights.uno_pairs(horizon), risk, np.ones((1, len(risk))))[0]


def test_equals_r_where_events_tie_with_censorings():
    lung = load_sample("lung")
    y, age = outcome(np.ceil(lung.y["time"] / 30), lung.y["event"]), lung.X[["Age (years)"]].to_numpy()
    weights, times = CensoringWeights(y["time"], y["event"]), np.array([6.9, 12.9, 20.9])
    # d$months <- ceiling(d$time / 30)
    # concordance(Surv(months, event) ~ age, d, reverse = TRUE, timewt = "n/G2", ymax = 20)
    assert uno(weights, age[:, 0], 20) == pytest.approx(0.5529669039, abs=1e-9)
    # brier(coxph(Surv(months, event) ~ age, d, ties = "breslow"), times = c(6.9, 12.9, 20.9))$brier
    curves = np.array([curve(times) for curve in CoxPHSurvivalAnalysis().fit(age, y).predict_survival_function(age)])
    np.testing.assert_allclose(
        weights.brier(times, curves).mean(axis=0), [0.1981801759, 0.2471620069, 0.1704168811], 1e-6
    )


@pytest.mark.parametrize("seed", range(5))
def test_equals_scikit_survival_on_tied_times_and_risks(seed):
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=150).round(1)
    y = tied_outcome(rng, 150, risk)
    y["time"] += 0.5 * ~y["event"]  # scikit-survival weighs an event by the censoring at its own time too; R does not
    weights, times = CensoringWeights(y["time"], y["event"]), np.array([2.0, 3, 5])
    curves = np.exp(-np.outer(np.exp(risk), times / 4))
    np.testing.assert_allclose(weights.brier(times, curves).mean(axis=0), metrics.brier_score(y, y, curves, times)[1])
    aucs = [weights.auc(time, risk)[0] for time in times]
    np.testing.assert_allclose(aucs, metrics.cumulative_dynamic_auc(y, y, risk, times)[0])
    assert uno(weights, risk, 5) == pytest.approx(metrics.concordance_index_ipcw(y, y, risk, tau=5.1)[0])


def test_auc_derivative_predicts_the_effect_of_a_second_copy():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=400)
    time, event = rng.exponential(np.exp(-risk)), np.ones(400, bool)
    auc, shifts = CensoringWeights(time, event).auc(0.7, risk)
    for row in range(5):
        rows = np.r_[np.arange(400), row]
        assert CensoringWeights(time[rows], event[rows]).auc(0.7, risk[rows])[0] - auc == pytest.approx(
            shifts[row], 0.01
        )


def test_true_risks_are_well_calibrated():
    rng = np.random.default_rng(0)
    hazard = np.exp(rng.normal(size=20_000))
    failure, lost = rng.exponential(1 / hazard), rng.exponential(2, 20_000)
    table = calibration(outcome(np.minimum(failure, lost), failure <= lost), 0.5, np.exp(-hazard * 0.5))
    assert list(table["patients"]) == [2000] * 10
    np.testing.assert_allclose(table["observed"], table["predicted"], atol=0.03)
    assert ((table["lower"] < table["observed"]) & (table["observed"] < table["upper"])).all()
