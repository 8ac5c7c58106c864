import numpy as np
import pytest
from sksurv.metrics import concordance_index_censored

from survcore import DipolarForest, InputError, evaluate, explained_variation
from survcore.stats.outcome import outcome
from survcore.validation import held_out
from survcore.validation.held_out import COX, FOREST, KAPLAN_MEIER, HeldOut
from survcore.validation.scores import score_models
from tests.cohorts import clinical, tied_outcome


def test_scores_are_those_of_the_out_of_bag_curves():
    X, y = clinical()
    found, forest = evaluate(X, y), DipolarForest().fit(X, y)
    variation = explained_variation(y, forest.unique_times_, forest.oob_survival(forest.unique_times_))
    assert found.estimate("direct").value == pytest.approx(variation.direct.explained)
    assert found.estimate("indirect").value == pytest.approx(variation.indirect.explained)
    harrell = concordance_index_censored(y["event"], y["time"], forest.oob_risk(), tied_tol=0)[0]
    assert found.estimate("harrell_c").value == pytest.approx(harrell)
    assert found.models[FOREST].medians_not_reached == np.isinf(forest.curves(None, ()).median).mean()
    assert found.estimate("harrell_c", KAPLAN_MEIER) == (0.5, 0.5, 0.5)
    assert (found.models[KAPLAN_MEIER].over_time["auc"].round(9) == 0.5).all()
    assert found.estimate("ipa", COX).lower > 0.1
    assert found.table.equals(evaluate(X, y, n_jobs=1).table)


def test_noise_scores_about_zero():
    rng = np.random.default_rng(0)
    runs = [evaluate(rng.normal(size=(250, 8)), tied_outcome(rng, 250, distinct=1000)) for _ in range(6)]
    assert -0.03 < np.mean([run.estimate("ipa").value for run in runs]) < 0.005
    assert np.mean([run.estimate("harrell_c").value for run in runs]) == pytest.approx(0.5, abs=0.03)


def test_no_patient_is_predicted_by_a_model_that_saw_them():
    X, y = clinical()

    def remembering(split, progress):
        assert split.X.index.intersection(split.new.index).empty
        rows = split.new.index.to_numpy(float)
        return HeldOut("rows", rows, lambda times, _: rows[:, None] + times)

    found = held_out.cross_validate(remembering, X, y, 0, None)
    np.testing.assert_array_equal([found.risk, found.survival(np.zeros(1), None)[:, 0]], [np.arange(200)] * 2)


def test_intervals_match_the_spread_over_fresh_cohorts():
    rng, estimates = np.random.default_rng(0), []
    for _ in range(30):
        risk = rng.normal(size=200)
        truth = HeldOut(FOREST, risk, lambda times, _, risk=risk: np.exp(-np.outer(np.exp(risk), times / 1000)))
        found = score_models(tied_outcome(rng, 200, risk, 3000), [truth], horizon=1000)
        auc = found.models[FOREST].over_time[["auc", "auc_lower", "auc_upper"]].iloc[12]
        estimates.append([found.estimate("ipa"), found.estimate("uno_c"), auc])
    values, lower, upper = np.array(estimates).T
    np.testing.assert_allclose((upper - lower).mean(axis=1) / 3.92, values.std(axis=1), 0.35)


def test_a_horizon_at_the_last_follow_up_is_capped():
    X, y = clinical()
    found = evaluate(X, y, horizon=y["time"].max())
    assert found.horizon_was_capped
    assert np.sum(y["time"] > found.horizon) >= 5
    assert np.isfinite(found.table["value"]).all()


def test_scikit_survivals_forest_is_scored_too():
    X, y = clinical(80)
    model = held_out.random_forest(held_out.Split(X, y, clinical(200, 1)[0]), lambda _: None)
    assert score_models(clinical(200, 1)[1], [model]).estimate("harrell_c", model.name).lower > 0.6


def test_too_few_events_are_refused():
    X, y = clinical(30)
    with pytest.raises(InputError, match="fewer than 5 events"):
        evaluate(X, outcome(y["time"], np.arange(30) < 3))
