import numpy as np
import pytest
from lifelines import KaplanMeierFitter

from survcore import InputError, explained_variation
from survcore.stats.kaplan_meier import Curve
from survcore.stats.outcome import Outcome, outcome
from survcore.validation.explained_variation import Weighting
from tests.cohorts import tied_outcome


def literal(y, curves):
    """Direct and indirect errors at each event time, patient by patient, and those times' weights."""
    cohort = KaplanMeierFitter().fit(y["time"], y["event"]).predict
    followed = KaplanMeierFitter().fit(y["time"], ~y["event"]).predict
    errors, weights = [], []
    for tau, count in zip(*np.unique(y["time"][y["event"]], return_counts=True), strict=True):
        pairs = []
        for (event, time), curve in zip(y.tolist(), curves, strict=True):
            s = curve(tau)
            r = 1 if time > tau else 0 if event else s / curve(time) if curve(time) else cohort(tau) / cohort(time)
            pairs.append([(1 - s) * r + s * (1 - r), 2 * s * (1 - s)])
        errors.append(np.mean(pairs, axis=0))
        weights.append(count / followed(tau))
    return np.array(errors), weights


@pytest.mark.parametrize("seed", range(10))
def test_equals_the_definition_on_any_grid(seed):
    rng = np.random.default_rng(seed)
    y = tied_outcome(rng, 25)
    times = np.unique(rng.integers(0, 24, 1 + seed) / 2)
    survival = np.cumprod(rng.random((25, len(times))) * (rng.random((25, len(times))) > 0.1), axis=1)
    curves = [Curve(times, row).at for row in survival]
    found, (errors, weights) = explained_variation(y, times, survival), literal(y, curves)
    np.testing.assert_allclose([found.direct.model_error, found.indirect.model_error], np.average(errors, 0, weights))
    null = np.average(literal(y, [KaplanMeierFitter().fit(y["time"], y["event"]).predict] * 25)[0], 0, weights)
    np.testing.assert_allclose([found.direct.null_error, found.indirect.null_error], null)
    assert null[0] == pytest.approx(null[1])

    np.testing.assert_allclose(found.over_time["Model"][["direct_error", "indirect_error"]], errors)


def test_perfect_curves_on_paper():
    # The cohort's curve is 1/2 and then 0, so D = (1/2 + 0) / 2.
    found = explained_variation(outcome([2, 1], [1, 1]), [1, 2], [[1, 0], [0, 0]]).direct
    assert (found.null_error, found.model_error, found.explained) == (0.25, 0, 1)


@pytest.mark.parametrize("loss", [0.1, 1, 20])
def test_the_coarse_grid_keeps_v_within_a_thousandth(loss, monkeypatch):
    rng = np.random.default_rng(0)
    hazard = np.exp(1.3 * rng.normal(size=5000 if loss < 1 else 2500))
    failure, lost = rng.exponential(1 / hazard), rng.exponential(loss, len(hazard))
    y = Outcome.of(outcome(np.minimum(failure, lost), failure <= lost))
    found = []
    for cells in 2e6, np.inf:
        monkeypatch.setattr("survcore.validation.explained_variation.EXACT_CELLS", cells)
        weighting = Weighting(y)
        found.append(weighting.variation(weighting.steps, np.exp(-np.outer(hazard, weighting.read_at))))
    coarse, exact = found
    assert len(coarse.over_time["Model"]) <= 100 < len(exact.over_time["Model"])
    np.testing.assert_allclose(coarse.table["explained"], exact.table["explained"], atol=1e-3)


@pytest.mark.parametrize(
    ("times", "survival", "message"),
    [([1, 2], [[1, 0]], "2 patients by 2 times"), ([2, 1], np.eye(2), "increase"), ([1], [[np.nan], [1]], "gaps")],
)
def test_bad_curves_are_refused(times, survival, message):
    with pytest.raises(InputError, match=message):
        explained_variation(outcome([2, 1], [1, 1]), times, survival)
