import numpy as np
import pandas as pd
import pytest
from lifelines.statistics import multivariate_logrank_test

from survcore import Cohort, load_sample
from survcore.describe.baseline import baseline_table
from survcore.describe.censoring import censoring_dependence, follow_up
from survcore.describe.groups import compare_by, group_labels
from survcore.stats.outcome import outcome
from tests.cohorts import tied_outcome


def cohort_of(y, **columns):
    return Cohort(pd.DataFrame(columns), y, np.arange(len(y)).astype(str))


# survdiff(Surv(time, event) ~ predictor, d)
@pytest.mark.parametrize(
    ("sample", "predictor", "expected", "n_missing"),
    [
        ("lung", "ECOG score", (21.96213168, 3, 6.642535356e-05), 1),
        ("gbsg2", "Tumour grade", (21.09443459, 2, 2.626647114e-05), 0),
        ("pbc", "Treatment", (0.101705474, 1, 0.7497925189), 106),
    ],
)
def test_log_rank_equals_r(sample, predictor, expected, n_missing):
    found = compare_by(load_sample(sample), predictor)
    np.testing.assert_allclose(found.test, expected, 1e-7)
    assert found.n_missing == n_missing


@pytest.mark.parametrize("seed", range(5))
def test_log_rank_equals_lifelines_on_ties(seed):
    rng = np.random.default_rng(seed)
    y, arm = tied_outcome(rng, 60), rng.choice(list("abcd"), 60)
    expected = multivariate_logrank_test(y["time"], arm, y["event"])
    assert compare_by(cohort_of(y, arm=arm)).test.p == pytest.approx(expected.p_value)


# survfit(Surv(time, !event) ~ 1, d)
@pytest.mark.parametrize(
    ("sample", "median"), {"gbsg2": 1645, "lung": 588, "whas500": 1302, "pbc": 2365, "melanoma": 2426}.items()
)
def test_median_follow_up_equals_r(sample, median):
    assert follow_up(load_sample(sample)).median_follow_up == median


def test_only_what_cannot_be_estimated_is_missing():
    time, arm = [1, 2, 3, 4], ["a", "b", "a", "b"]
    assert compare_by(cohort_of(outcome(time, [0, 0, 0, 0]), arm=arm)).test is None
    assert compare_by(cohort_of(outcome(time, [1, 1, 0, 1]), arm=["a"] * 4)).test is None
    found = compare_by(cohort_of(outcome(time, [1, 0, 1, 0]), arm=arm))
    assert found.test.degrees == 1
    np.testing.assert_array_equal(found.arms[0].counts(np.array([0, 1, 2, 9])), [[2, 2, 1, 0], [0] * 4, [0, 0, 1, 2]])


def test_groupings():
    numbers = pd.Series([1, 2, 3, 4, 5, 6, np.nan])
    assert list(group_labels(numbers).value_counts().items()) == [("Up to 3.5", 3), ("Over 3.5", 3)]
    assert list(group_labels(numbers, (5, 1)).categories) == ["Up to 1", "Over 1 to 5", "Over 5"]
    assert list(group_labels(pd.Series([0.0, 2, 2])).categories) == ["0", "2"]
    many = group_labels(pd.Series([*"abcdefghij", *"defghij", None], dtype="category"))
    assert list(many.categories) == [*"defghij", "3 rarer levels"]
    assert many.isna().sum() == 1


def test_baseline_table_on_paper():
    cohort = cohort_of(outcome([1, 2, 3, 4], [1] * 4), arm=pd.Categorical(list("aaab")), age=[50, 60, np.nan, 80])
    assert baseline_table(cohort.X, compare_by(cohort).arms).to_numpy().tolist() == [
        ["arm", "a", "3 (100%)", "0 (0%)"],
        ["", "b", "0 (0%)", "1 (100%)"],
        ["age", "Median (quartiles)", "55 (52.5 to 57.5)", "80 (80 to 80)"],
        ["", "Missing", "1", "0"],
    ]


@pytest.mark.parametrize("effect", [0, 1])
def test_dependent_censoring_is_found_and_named(effect):
    rng = np.random.default_rng(0)
    age, stage = rng.normal(size=(2, 400))
    failure, lost = rng.exponential(np.exp(-stage)), rng.exponential(np.exp(-effect * age))
    found = censoring_dependence(cohort_of(outcome(np.minimum(failure, lost), failure <= lost), age=age, stage=stage))
    assert (found.found, found.predictors) == (bool(effect), ["age"] * effect)
