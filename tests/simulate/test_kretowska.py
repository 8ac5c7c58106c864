import numpy as np
import pytest

from survcore import InputError, outcome
from survcore.simulate import kretowska
from tests.cohorts import clinical


@pytest.mark.parametrize("model", kretowska.MODELS)
def test_times_follow_the_true_curves_and_the_share_censored(model):
    whole = kretowska.simulate(model, n=20_000)
    assert np.mean(whole.y["time"] > 0.5) == pytest.approx(whole.true_survival(np.array([0.5])).mean(), abs=0.01)
    assert np.mean(~kretowska.simulate(model, 0.4, n=20_000).y["event"]) == pytest.approx(0.4, abs=0.01)


def test_noise_free_sweep_comes_near_the_paper():
    explained = kretowska.sweep_model("c", True).set_index(["estimator", "censoring", "source"])["explained"]["direct"]
    assert explained[0.0, kretowska.PUBLISHED] == pytest.approx(explained[0.0, kretowska.REPORTED], abs=0.03)
    assert explained[0.0, kretowska.TRUE] == pytest.approx(1)
    assert explained[0.7, kretowska.PUBLISHED] < explained[0.0, kretowska.PUBLISHED]


def test_a_cohort_is_censored_from_its_own_share_upwards():
    X, y = clinical()
    shares = kretowska.sweep_cohort(X, y)["censoring"]
    assert shares.min() == pytest.approx(np.mean(~y["event"]))
    assert shares.max() >= 0.7


def test_added_censoring_keeps_entry_and_competing_events():
    rng = np.random.default_rng(0)
    entry, cause = rng.random(5000), rng.integers(1, 3, 5000)
    y = outcome(entry + rng.exponential(size=5000), cause == 1, cause == 2, entry)
    censored = kretowska.add_censoring(y, 0.4, rng)
    assert np.mean(censored["event"] | censored["competing"]) == pytest.approx(0.6, abs=0.02)
    assert (censored["time"] > censored["entry"]).all()
    assert not (censored["competing"] & ~y["competing"]).any()


@pytest.mark.parametrize(
    ("model", "share", "cause"), [("e", 0, "no model"), ("a", 30, "give 0.3"), ("a", -1, "least 0")]
)
def test_an_unknown_model_or_an_impossible_share_is_refused(model, share, cause):
    with pytest.raises(InputError, match=cause):
        kretowska.simulate(model, share)
