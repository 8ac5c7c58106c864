import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import norm, weibull_min

from survcore.outliers import mixture
from survcore.outliers.mixture import WAYS, fit_mixture
from survcore.outliers.royston_parmar import Observed, SmoothHazard, Terms
from survcore.stats.outcome import Outcome


def fitted(data, penalty, steps=10):
    model = SmoothHazard.guess(data.log_time, data.happened, np.zeros(data.x.shape[1]))
    for _ in range(steps):
        model = model.improve(data, penalty)
    return model


def exponential(rate, slope):
    return SmoothHazard(np.array([-np.inf, 0, np.inf]), 0.0, np.log(rate), np.ones(2), np.array([slope]))


def mixture_of(x, time, event):
    terms = Terms.learn(pd.DataFrame(x).add_prefix("x"), Outcome(time, event))
    return mixture.Mixture(*(part[np.argsort(terms.order)] for part in fit_mixture(terms)))


def test_the_smooth_hazard_recovers_a_weibull_model():
    rng = np.random.default_rng(0)
    x, event = rng.normal(size=(4000, 1)), np.ones(4000, bool)
    log_time = np.log(5 * rng.weibull(2, 4000)) - 0.7 * x[:, 0] / 2
    model = fitted(Observed(log_time, event, x, np.ones(4000)), np.zeros(1))
    times, truth = np.array([2.0, 4, 8]), weibull_min(2, scale=5)
    cumulative, rate = np.exp(model.baseline(np.log(times)))
    np.testing.assert_allclose([*model.beta, *cumulative], [0.7, *-truth.logsf(times)], rtol=0.08)
    np.testing.assert_allclose(rate / times, truth.pdf(times) / truth.sf(times), rtol=0.12)


def test_leaving_out_is_close_to_a_refit_without_the_patient():
    rng = np.random.default_rng(0)
    x, penalty = rng.normal(size=(120, 8)), np.full(8, 0.5)
    data = Observed(np.log(rng.exponential(np.exp(-0.4 * x[:, 0]))), rng.random(120) < 0.8, x, np.ones(120))
    model = fitted(data, penalty)
    refits = [fitted(data._replace(weight=1.0 * (np.arange(120) != row)), penalty).beta for row in range(25)]
    expected = np.einsum("ij,ij->i", x[:25] - x.mean(axis=0), model.beta - refits)
    found = model.leave_out(data, penalty)[0][:25]
    assert np.abs(found - expected).mean() < 0.25 * np.abs(expected).mean()


def test_each_likelihood_is_that_of_the_exponential_model_on_paper():
    sound = mixture._Sound(exponential(0.5, 1.0), (exponential(0.2, 0.0), exponential(0.1, 0.3)))
    time, risk, ending = np.array([0.4, 2.0, 1.0]), np.array([0.3, -1.0, 1.0]), np.arange(3)

    def density(row, own):  # per unit of log time
        rates = np.array([0.5 * np.exp(own), 0.2, 0.1 * np.exp(0.3 * own)])
        floor = 0.5 * mixture.DROPOUT * np.array([0, 1, np.exp(0.3 * own)])
        return time[row] * (rates + floor)[row] * np.exp(-time[row] * rates.sum())

    def averaged(row, middle, spread):
        return quad(lambda own: density(row, own) * norm.pdf(own, middle, spread), -20, 20, points=[middle])[0]

    patients, rows = (np.log(time), ending, risk), range(3)
    np.testing.assert_allclose(np.exp(sound.log_likelihood(*patients)), [density(row, risk[row]) for row in rows])
    found = np.exp(mixture._as_entered(sound, *patients, np.full(3, 0.09)))
    np.testing.assert_allclose(found, [averaged(row, risk[row], 0.3) for row in rows], rtol=1e-3)
    reversed_risk = np.exp(mixture._other_risks(sound, *patients, 1.0)[1])
    np.testing.assert_allclose(reversed_risk, [averaged(row, -risk[row], 0.65) for row in rows], rtol=0.02)
    assert np.isneginf(mixture._wrong_status(sound, *patients)).tolist() == [False, False, True]


def test_outliers_do_not_bend_the_fit_and_their_odds_are_about_right():
    rng = np.random.default_rng(0)
    x, planted = rng.normal(size=(3000, 2)), np.arange(3000) < 150
    truth = x.sum(axis=1)
    found = mixture_of(x, rng.exponential(np.exp(np.where(planted, 3, -1) * truth)), np.ones(3000, bool))
    assert np.polyfit(truth, found.risk, 1)[0] == pytest.approx(1, abs=0.08)
    assert planted[found.log_odds > 2].mean() > 0.9
    assert planted[found.log_odds < -3].mean() < 0.03
    assert (found.log_odds[planted] > 0).mean() > 0.55


def test_the_way_in_which_a_record_was_spoiled_is_named():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(600, 2))
    time = rng.weibull(3, 600) * np.exp(-0.1 * x[:, 0])
    time, event = time.clip(max=1.2), time < 1.2
    first, *others = np.flatnonzero(event & (time > 0.2) & (time < 0.6))[:7]
    time[first], event[others] = 365 * time[first], False
    found = mixture_of(x, time, event)
    assert [WAYS[way] for way in found.way[[first, *others]]] == ["time"] + 6 * ["status"]
    assert found.log_odds.argmax() == first


def test_splines_and_interactions_are_learned():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 3))
    truth = 0.6 * x[:, 0] ** 2 + 0.8 * x[:, 1] * x[:, 2]
    found = mixture_of(x, rng.exponential(np.exp(-truth)), np.ones(1500, bool))
    assert np.corrcoef(truth, found.held_out_risk)[0, 1] > 0.96
