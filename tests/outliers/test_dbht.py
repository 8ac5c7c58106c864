import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr, ttest_ind_from_stats

import survcore
from survcore.outliers.published.refits import SampleFitter, draw_counts
from survcore.regression.cox_model import CoxModel
from survcore.stats.concordance import Pairs, concordances
from survcore.stats.cox_refit import Refitter
from survcore.stats.outcome import outcome
from tests.outliers import naive


@pytest.mark.parametrize("late", [False, True])
def test_each_sample_of_the_pool_is_a_literal_fit_to_repeated_rows(late):
    X, y = naive.make_cohort(60, ties=True, late=late)
    model = CoxModel().fit(X, y)
    counts = draw_counts(model.fit_, 10, 0, 1)
    pool = SampleFitter(model.fit_).resample(counts, 1)
    samples = [model.order_.repeat(count) for count in counts]
    assert {len(rows) for rows in samples} == {60}
    expected = [naive.fitted_concordance(X.to_numpy()[rows], y[rows]) for rows in samples]
    np.testing.assert_allclose(pool.concordance, expected, atol=0.003)
    assert np.median(np.abs(pool.concordance - expected)) < 1e-12


def test_the_pool_agrees_with_separate_samples_for_every_patient():
    n, size, rng = 40, 2000, np.random.default_rng(0)
    X, y = naive.make_cohort(n, 2, ties=True, strength=0.7)
    model, test = CoxModel().fit(X, y), survcore.dbht(X, y, size)
    fit, errors = model.fit_, []
    for place, row in enumerate(model.order_):
        sides = []
        for samples in naive.dbht_samples(n, place, size, rng):
            counts = np.array([np.bincount(rows, minlength=n) for rows in samples])
            sides.append(concordances(Pairs.of(fit.sets.outcome), Refitter(fit).refit(counts).beta @ fit.x.T, counts))
        antidote, poison = sides
        noise = np.hypot(np.sqrt((antidote.var() + poison.var()) / size), test.table["dbht_shift_error"][row])
        errors.append((test.table["dbht_shift"][row] - antidote.mean() + poison.mean()) / noise)
        assert test.poison(row).std() == pytest.approx(poison.std(), rel=0.12)
        assert test.antidote(row).mean() == pytest.approx(antidote.mean() - test.concordance, abs=0.006)
    assert np.sqrt(np.mean(np.square(errors))) < 1.35


def test_control_variates_leave_the_shift_that_plain_means_estimate():
    test = survcore.dbht(*naive.make_cohort(30, 2, strength=0.5), 20_000)
    sides = [(test.antidote(row), test.poison(row)) for row in range(30)]
    errors = [
        (shift - blue.mean() + red.mean()) / np.sqrt(blue.var() / len(blue) + 2 * red.var() / len(red))
        for shift, (blue, red) in zip(test.table["dbht_shift"], sides, strict=True)
    ]
    assert np.sqrt(np.mean(np.square(errors))) < 1.2


def test_p_values_follow_from_the_samples():
    test = survcore.dbht(*naive.make_cohort(80), 200)
    for row in range(0, 80, 9):
        antidote, poison, found = test.antidote(row), test.poison(row), test.table.iloc[row]
        welch = ttest_ind_from_stats(
            found["dbht_shift"], antidote.std(ddof=1), 200, 0, poison.std(ddof=1), 200, False, "greater"
        )
        assert found["dbht_p"] == pytest.approx(welch.pvalue)
        assert found["bht_p"] == pytest.approx((antidote <= 0).mean())


def test_two_seeds_agree_within_the_stated_error():
    cohort = survcore.load_sample("gbsg2")
    first, second = (survcore.dbht(cohort.X, cohort.y, random_state=seed).table for seed in (0, 1))
    assert spearmanr(first["dbht_rank"], second["dbht_rank"]).statistic >= 0.95
    errors = (first["dbht_shift"] - second["dbht_shift"]) / (np.sqrt(2) * first["dbht_shift_error"])
    assert 0.85 < errors.std() < 1.15
    assert second["dbht_rank"].between(first["dbht_rank_low"], first["dbht_rank_high"]).mean() > 0.9


def test_samples_without_a_comparable_pair_are_left_out_and_told():
    X, y = naive.make_cohort(30, 1)
    y["event"] = np.arange(30) < 3
    test = survcore.dbht(X, y, 200)
    assert "no comparable pair" in test.notes[-1]
    assert np.isfinite(test.table).all(axis=None)
    assert test.table["dbht_shift"][0] == pytest.approx(test.antidote(0).mean() - test.poison(0).mean())


def test_many_predictors_do_not_drive_c_to_one():
    test = survcore.dbht(*naive.make_cohort(80, 60), 50)
    assert "ridge" in test.notes[0]
    assert test.concordance < 0.92


@pytest.mark.parametrize(
    ("x", "time", "event", "cause"),
    [
        ([1, 2, 3, 4], [1, 2, 3, 4], [1, 1, 0, 0], "fewer than 3 events"),
        ([1, 2, 3, 4], [5, 5, 5, 5], [1, 1, 1, 1], "none can be compared"),
        ([7, 7, 7, 7], [1, 2, 3, 4], [1, 1, 1, 0], "no predictor varies"),
    ],
)
def test_cohorts_that_cannot_be_judged_are_refused(x, time, event, cause):
    with pytest.raises(survcore.InputError, match=cause):
        survcore.dbht(pd.DataFrame({"x": x}), outcome(time, event))


@pytest.mark.parametrize(("n_bootstrap", "cause"), [(0, "n_bootstrap"), (10**12, "memory")])
def test_impossible_sample_counts_are_refused(n_bootstrap, cause):
    with pytest.raises(survcore.InputError, match=cause):
        survcore.dbht(*naive.make_cohort(50), n_bootstrap)


def test_a_large_cohort_draws_fewer_samples_and_ranks_as_many_would(monkeypatch):
    X, y = naive.make_cohort(3000)
    many = survcore.dbht(X, y, 3000).table["dbht_statistic"]
    monkeypatch.setattr("survcore.outliers.published.dbht.LARGE", 600)
    first, second = (survcore.dbht(X, y, random_state=seed) for seed in (1, 2))
    assert first.n_bootstrap == 200
    assert len(first.antidote(0)) == pytest.approx(200, abs=40)
    assert spearmanr(first.table["dbht_statistic"], second.table["dbht_statistic"]).statistic > 0.995
    assert spearmanr(first.table["dbht_statistic"], many).statistic > 0.995
