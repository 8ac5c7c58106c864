import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy.stats import weibull_min

import survcore
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.outliers import ranked_table
from survcore.outliers.flags import _HazardTable
from survcore.outliers.smooth_hazard import SmoothHazard
from survcore.stats.outcome import outcome
from tests.outliers.naive import make_cohort


def find(X, y):
    return survcore.find_outliers(X, y, n_bootstrap=10, n_jobs=1)


def clinic(n=300):
    X, y = make_cohort(n, seed=4)
    y["time"] = np.ceil(300 * y["time"])
    return pd.DataFrame({"Age": (60 + 8 * X["x0"]).round(), "Marker": X["x1"], "Size": (30 + 6 * X["x2"]).round()}), y


def words(X, y, row):
    found = find(X, y)
    return ranked_table(found, Cohort(X, y, np.arange(len(y)).astype(str)), TimeScale("days")).loc[row]


@pytest.mark.parametrize("age", [650, 6.5, 99_999])
def test_a_slipped_decimal_point_comes_first_and_is_named(age):
    X, y = clinic()
    X.loc[7, "Age"] = age
    patient = words(X, y, 7)
    assert (patient["rank"], patient["flagged"]) == (1, True)
    assert patient["reason"].endswith("Check the value of Age.")
    assert patient["unusual_values"].startswith(f"Age {age} (most are 4")


def test_an_enormous_value_leaves_the_others_risks_alone():
    X, y = clinic()
    before = find(X, y).table["risk"].drop(7)
    X.loc[7, "Age"] = 99_999
    assert (find(X, y).table["risk"].drop(7) - before).std() < 0.05


def test_a_value_near_zero_is_ordinary_where_both_signs_are():
    X, y = clinic()
    X.loc[7, "Marker"] = 1e-12
    patient = words(X, y, 7)
    assert patient["combined"] < -1
    assert not patient["flagged"]


def test_a_time_in_the_wrong_unit_comes_first_and_is_named():
    X, y = clinic()
    row = np.flatnonzero(y["event"] & (y["time"] > 400))[0]
    y["time"][row] *= 365
    patient = words(X, y, row)
    assert (patient["rank"], patient["flagged"]) == (1, True)
    assert patient["reason"].endswith("had it sooner. Check the time and its unit.")


def test_an_early_event_at_low_risk_is_put_in_words():
    X, y = clinic()
    X.loc[7], y[7] = [48, -1.5, 22], (True, 1)
    assert words(X, y, 7)["reason"].startswith("Had the event at 1 day; over 99.9% of similar patients lasted longer.")


def test_a_wrong_status_is_seen_where_nobody_else_is_censored_early():
    X, y = clinic()
    y = outcome(np.minimum(y["time"], 900), y["time"] < 900)
    row = np.flatnonzero((y["time"] > 50) & (y["time"] < 200))[0]
    y["event"][row] = False
    assert words(X, y, row)["rank"] <= 3


def test_long_survivors_do_not_mask_one_another():
    X, y = make_cohort(300)
    rows = np.argsort(X.sum(axis=1).to_numpy())[-8:]
    y[rows] = False, 3.0
    assert set(np.flatnonzero(find(X, y).table["flagged"])) >= set(rows)


def test_clean_cohorts_seldom_show_a_flag():
    results = [find(*make_cohort(100, seed=seed, ties=seed % 3 == 0)) for seed in range(40)]
    assert sum(not found.finding.startswith("Nobody stands out") for found in results) <= 4
    p_values = np.concatenate([found.table["p_value"] for found in results])
    assert (p_values < 0.01).mean() <= 0.01


def test_crossing_hazards_put_the_model_in_doubt():
    rng = np.random.default_rng(0)
    arm = np.resize([0, 1], 300)
    found = find(arm[:, None], outcome(rng.weibull(0.6 + 3 * arm), np.ones(300)))
    assert "the model, not the patients, may be at fault" in found.ph_warning
    assert find(*make_cohort(300)).ph_warning is None


def test_row_order_units_and_seed_change_neither_score_nor_flags():
    X, y = clinic()
    shuffled = np.random.default_rng(0).permutation(len(y))
    other_y = outcome(y["time"] / 365.25, y["event"])[shuffled]
    other = survcore.find_outliers(X.iloc[shuffled] * 1000, other_y, 10, random_state=5).table
    columns = ["combined", "p_value", "martingale", "dfbeta", "likelihood_displacement"]
    np.testing.assert_allclose(other[columns], find(X, y).table.iloc[shuffled][columns], rtol=1e-4, atol=1e-5)


def test_threads_and_processes_give_the_same_table():
    X, y = make_cohort(400)
    alone = survcore.find_outliers(X, y, 300, n_jobs=1).table
    assert survcore.find_outliers(X, y, 300, n_jobs=3).table.equals(alone)
    with parallel_config("loky"):
        assert survcore.find_outliers(X, y, 300, n_jobs=2).table.equals(alone)


def test_progress_rises_and_can_cancel():
    X, y = make_cohort(300)
    shares = []
    survcore.find_outliers(X, y, 200, progress=shares.append)
    assert np.diff([0, *shares, 1]).min() > -1e-9

    def cancel(share):
        if share > 0.2:
            raise survcore.Cancelled

    with pytest.raises(survcore.Cancelled):
        survcore.find_outliers(X, y, progress=cancel)


@pytest.mark.parametrize("seed", range(30))
def test_awkward_cohorts_give_finite_scores(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([6, 25, 90])
    time = rng.exponential(size=n)
    time = [time**8, np.floor(2 * time), np.minimum(time, 0.3), 1e9 * time][seed % 4]
    event = (rng.random(n) < rng.choice([0.1, 0.6, 1])) | (np.arange(n) < 3)
    event[-1], time[-1] = False, time.max()
    columns = {
        "leak": time,
        "status": event,
        "skewed": rng.lognormal(0, 4, n),
        "rare": np.arange(n) == 0,
        "site": rng.integers(n, size=n).astype(str),
        "gaps": np.where(rng.random(n) < 0.8, np.nan, rng.normal(size=n)),
    }
    X = pd.DataFrame(columns).sample(3, axis=1, random_state=seed)
    assert np.isfinite(find(X, outcome(time, event)).table.drop(columns=["cause", "osd_rank"])).all(axis=None)


def test_the_smooth_hazard_recovers_a_weibull_model():
    rng = np.random.default_rng(0)
    x, event = rng.normal(size=(4000, 1)), np.ones(4000, bool)
    log_time = np.log(5 * rng.weibull(2, 4000)) - 0.7 * x[:, 0] / 2
    model = SmoothHazard.guess(log_time, event, np.zeros(1))
    for _ in range(8):
        model = model.improve(log_time, event, x, np.zeros(1), np.ones(4000))
    times, truth = np.array([2.0, 4, 8]), weibull_min(2, scale=5)
    cumulative, rate = np.exp(model.baseline(np.log(times)))
    np.testing.assert_allclose([*model.beta, *cumulative], [0.7, *-truth.logsf(times)], rtol=0.08)
    np.testing.assert_allclose(rate / times, truth.pdf(times) / truth.sf(times), rtol=0.12)


def test_the_hazard_table_matches_direct_sums():
    rng = np.random.default_rng(0)
    at_risk, risk, events = np.linspace(500, 0.5, 200), 2 * rng.normal(size=50), rng.integers(201, size=50)
    expected = [np.log1p(np.exp(own) / at_risk[:count]).sum() for own, count in zip(risk, events, strict=True)]
    np.testing.assert_allclose(_HazardTable(at_risk, risk).after(events), expected, rtol=0.01, atol=1e-200)
