from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config

import survcore
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.outliers import ranked_table
from survcore.outliers.ranking import outcome_sentences
from survcore.outliers.similar import Similar
from survcore.stats.outcome import outcome
from tests.outliers.naive import make_cohort
from tests.outliers.records import clinic


def find(X, y):
    return survcore.find_outliers(X, y, n_bootstrap=10, n_jobs=1)


def words(X, y, row):
    found = survcore.rank_patients(X, y)
    return ranked_table(found, Cohort(X, y, np.arange(len(y)).astype(str)), TimeScale("days")).loc[row]


@pytest.mark.parametrize("age", [650, 6.5, 99_999])
def test_a_slipped_decimal_point_comes_first_and_is_named(age):
    X, y = clinic()
    X.loc[7, "Age"] = age
    patient = words(X, y, 7)
    assert (patient["Rank"], patient["Flag"]) == (1, "Value looks wrong")
    assert patient["Why"].startswith(f"Age is {age}; most are 4")


def test_an_enormous_value_leaves_the_others_risks_alone():
    X, y = clinic()
    before = find(X, y).table["risk"].drop(7)
    X.loc[7, "Age"] = 99_999
    assert (find(X, y).table["risk"].drop(7) - before).std() < 0.05


def test_a_value_near_zero_is_ordinary_where_both_signs_are():
    X, y = clinic()
    X.loc[7, "Marker"] = 1e-12
    patient = find(X, y).table.loc[7]
    assert patient["combined"] < -1
    assert not patient["flagged"]


def test_a_time_in_the_wrong_unit_comes_first_and_is_named():
    X, y = clinic()
    row = np.flatnonzero(y["event"] & (y["time"] > 400))[0]
    y["time"][row] *= 365
    patient = words(X, y, row)
    assert (patient["Rank"], patient["Flag"]) == (1, "Surprising outcome")
    assert patient["Why"].endswith("Check the time and its unit.")


def test_an_early_event_at_low_risk_is_put_in_words():
    X, y = clinic()
    X.loc[7], y[7] = [48, -1.5, 22], (True, 1)
    size = len(survcore.rank_patients(X, y).similar.rows(7))
    assert words(X, y, 7)["Why"].startswith(
        f"Had the event at 1 day. Of only {size} similar patients, none had the event by then and {size} lasted longer."
    )


def test_similar_patients_are_the_nearest_in_risk_and_are_counted_truly():
    X, y = clinic()
    found = survcore.rank_patients(X, y)
    risk, fates = found.table["risk"].to_numpy(), found.similar.fates(np.arange(300))
    for row in range(300):
        apart = np.where(np.arange(300) == row, np.inf, np.abs(risk - risk[row]))
        nearest = [other for other in np.argsort(apart)[:50] if apart[other] <= 0.5]
        assert sorted(found.similar.rows(row)) == sorted(nearest)
        time, event, own = y["time"][nearest], y["event"][nearest], y["time"][row]
        expected = len(nearest), sum(event & (time <= own)), sum((time > own) | ((time == own) & ~event))
        assert tuple(count[row] for count in fates) == expected


def test_nothing_is_claimed_of_a_patient_who_has_no_similar_ones():
    X, y = clinic()
    found, cohort = survcore.rank_patients(X, y), Cohort(X, y, np.arange(300).astype(str))
    found = replace(found, similar=Similar(np.r_[9, 20, 20.1, np.zeros(297)], cohort.outcome))
    alone, pair = outcome_sentences(found, TimeScale(), np.arange(2))
    assert alone.endswith("No other patient has a similar risk, so there is nobody to compare with.")
    assert "Only 1 patient has a similar risk" in pair


def test_equal_patients_are_not_matched_by_their_outcomes_in_a_file_sorted_by_time():
    time = np.sort(np.random.default_rng(0).exponential(size=600))
    found = survcore.rank_patients(np.resize([0, 1], (600, 1)), outcome(time, np.ones(600)))
    assert time[found.similar.rows(0)].mean() > 0.6


def test_a_competing_death_is_not_a_suspicious_censoring():
    X, y = clinic()
    y = outcome(np.minimum(y["time"], 900), y["time"] < 900)
    rows = np.flatnonzero((y["time"] > 50) & (y["time"] < 200))[:4]
    y["event"][rows] = False
    assert (survcore.rank_patients(X, y).table["cause"][rows] == "status").all()
    y = outcome(y["time"], y["event"], np.isin(np.arange(300), rows))
    table = survcore.rank_patients(X, y).table
    assert "status" not in table["cause"][rows].tolist()
    assert table["combined"][rows].max() < -1
    assert words(X, y, rows[0])["Why"].startswith("Had a competing event at")


def test_time_before_entry_is_not_held_against_a_patient():
    X, y = make_cohort(400)
    late = np.argsort(X.sum(axis=1).to_numpy())[-30::6]
    entry = np.where(np.isin(np.arange(400), late), 5.0, 0)
    y["time"] += entry
    assert find(X, y).table["flagged"][late].sum() >= 4
    y = outcome(y["time"], y["event"], entry=entry)
    assert not find(X, y).table["flagged"].any()
    assert "after entry." in words(X, y, late[0])["Why"]


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["log scale", "log-normal", "cure", "operation"])
def test_nobody_is_accused_for_the_faults_of_the_model(fault):
    alarms = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x, end, few = rng.normal(size=(1500, 3)), rng.uniform(0.5, 5, 1500), rng.random(1500)
        time = np.exp(-x.sum(axis=1)) * (rng.lognormal if fault == "log-normal" else rng.exponential)(size=1500)
        time[(fault == "cure") & (few < 0.2)] = np.inf
        time = np.where((fault == "operation") & (few < 0.04), few / 10, time)
        x[:, 0] = np.exp(1.5 * x[:, 0]) if fault == "log scale" else x[:, 0]
        alarms += survcore.rank_patients(x, outcome(np.minimum(time, end), time < end)).table["flagged"].any()
    assert alarms <= 1


def test_a_wrong_status_is_seen_where_nobody_else_is_censored_early():
    X, y = clinic()
    y = outcome(np.minimum(y["time"], 900), y["time"] < 900)
    row = np.flatnonzero((y["time"] > 50) & (y["time"] < 200))[0]
    y["event"][row] = False
    assert words(X, y, row)["Rank"] <= 3


def test_long_survivors_do_not_mask_one_another():
    X, y = make_cohort(300)
    rows = np.argsort(X.sum(axis=1).to_numpy())[-8:]
    y[rows] = False, 3.0
    assert set(np.flatnonzero(find(X, y).table["flagged"])) >= set(rows)


def test_clean_cohorts_seldom_show_a_flag():
    results = [survcore.rank_patients(*make_cohort(100, seed=seed, ties=seed % 3 == 0)) for seed in range(40)]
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


@pytest.mark.slow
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
