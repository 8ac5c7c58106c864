import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.entry_errors import KINDS, plant_errors
from survcore import InputError
from survcore.regression.hazard_ratios import hazard_ratios
from survcore.simulate.pinto import SCENARIOS, detection, run_scenario, simulate_scenario
from tests.outliers.naive import make_cohort


@pytest.mark.parametrize("scenario", SCENARIOS.values())
def test_coefficients_have_the_stated_angle_and_size(scenario):
    length = np.linalg.norm(scenario.beta) / np.sqrt(3)
    assert length == pytest.approx(scenario.size, rel=0.1)
    assert np.mean(scenario.beta) / length == pytest.approx(np.cos(np.radians(scenario.angle)), abs=0.08)


@pytest.mark.parametrize("independent", [False, True])
def test_each_group_follows_its_own_coefficients(independent):
    X, y, planted = simulate_scenario(1, 0, n=4000, outliers=2000, censoring=0.3, independent=independent)
    assert y["event"].mean() == pytest.approx(0.7, abs=0.02)
    for group, beta in (planted, -1), (~planted, 1):
        np.testing.assert_allclose(np.log(hazard_ratios(X[group], y[group]).table["hazard_ratio"]), beta, atol=0.12)


def test_detection_counts_the_top_patients():
    planted, score = np.array([True, False, True, False, False]), [9, 8, 3, 3, 1]
    found = detection(pd.DataFrame({"score": score, "order": [-2, np.nan, -1, np.nan, np.nan]}), planted)
    np.testing.assert_allclose(found, [[0.5, roc_auc_score(planted, score)], [1, np.nan]])


def test_a_run_shows_dbhts_blind_spot_beside_the_published_values():
    table = run_scenario(11, runs=8)
    assert table.loc["dbht", ["published_tpr", "published_auc"]].tolist() == [0.12, 0.61]
    assert table["tpr"]["dbht"] < 0.25 < table["tpr"]["deviance"] < table["tpr"]["combined"]


def test_an_unknown_scenario_is_refused():
    with pytest.raises(InputError, match="from 1 to 12"):
        run_scenario(13)


@pytest.mark.parametrize("kind", KINDS)
def test_planted_errors_change_just_the_marked_rows_of_a_copy(kind):
    X, y = make_cohort(200)
    spoiled = plant_errors(X, y, (kind,), 0.05, 0)
    assert spoiled.planted.sum() == 10
    np.testing.assert_array_equal((spoiled.X != X).any(axis=1) | (spoiled.y != y), spoiled.planted)
