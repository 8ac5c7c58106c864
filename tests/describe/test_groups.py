import numpy as np
import pandas as pd
import pytest
from lifelines.statistics import multivariate_logrank_test

from survcore import InputError, load_sample, restricted_mean
from survcore.describe.censoring import censoring_dependence, follow_up, tabulated_times
from survcore.describe.grouping import group_labels, natural_ranks
from survcore.describe.groups import compare_by
from survcore.describe.rmst import compare_at
from survcore.describe.subgroups import subgroup_effects
from survcore.describe.table_one import table_one
from survcore.stats.outcome import outcome
from tests.cohorts import tied_outcome
from tests.describe.samples import breast, cohort_of, liver

LIMITS = ["hazard_ratio", "lower", "upper"]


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
    np.testing.assert_allclose(found.cause_specific or found.test, expected, 1e-7)
    assert found.n_missing == n_missing


@pytest.mark.parametrize("seed", range(5))
def test_log_rank_equals_lifelines_on_ties(seed):
    rng = np.random.default_rng(seed)
    y, arm = tied_outcome(rng, 60), rng.choice(list("abcd"), 60)
    expected = multivariate_logrank_test(y["time"], arm, y["event"])
    assert compare_by(cohort_of(y, arm=arm)).test.p == pytest.approx(expected.p_value)


# survfit(Surv(time, !event & !competing) ~ 1, d)
@pytest.mark.parametrize(
    ("sample", "median"), {"gbsg2": 1645, "lung": 588, "whas500": 1302, "pbc": 2555, "melanoma": 2426}.items()
)
def test_median_follow_up_equals_r(sample, median):
    assert follow_up(load_sample(sample)).median_follow_up() == median


def test_only_what_cannot_be_estimated_is_missing():
    time, arm = [1, 2, 3, 4], ["a", "b", "a", "b"]
    assert compare_by(cohort_of(outcome(time, [0, 0, 0, 0]), arm=arm)).test is None
    assert compare_by(cohort_of(outcome(time, [1, 1, 0, 1]), arm=["a"] * 4)).test is None
    found = compare_by(cohort_of(outcome(time, [1, 0, 1, 0]), arm=arm))
    assert found.test.degrees == 1
    counts = found.arms[0].counts(np.array([0, 1, 2, 9]))
    np.testing.assert_array_equal(list(counts.values()), [[2, 2, 1, 0], [0] * 4, [0, 0, 1, 2]])


def test_groupings():
    numbers = pd.Series([1, 2, 3, 4, 5, 6, np.nan])
    assert list(group_labels(numbers).value_counts().items()) == [("Up to 3.5", 3), ("Over 3.5", 3)]
    assert list(group_labels(numbers, (5, 1)).categories) == ["Up to 1", "Over 1 to 5", "Over 5"]
    assert list(group_labels(pd.Series([0.0, 2, 2])).categories) == ["0", "2"]
    many = group_labels(pd.Series([*"abcdefghij", *"defghij", None], dtype="category"))
    assert list(many.categories) == [*"defghij", "3 rarer levels"]
    assert many.isna().sum() == 1


def test_a_cut_has_its_own_hazard_ratio():
    # coxph(Surv(time, event) ~ I(nodes > 3), g)
    found = compare_by(breast(), "nodes", (3,))
    np.testing.assert_allclose(found.ratios.table[LIMITS], [[2.573383096, 2.038543475, 3.24854517]], 1e-6)


def test_trend_follows_the_levels_own_order_whatever_the_reference():
    # s <- survdiff(Surv(time, event) ~ grade, g); sum(1:3 * (s$obs - s$exp))^2 / (1:3 %*% s$var %*% 1:3)
    cohort = breast()
    cohort.X["grade"] = cohort.X["grade"].cat.reorder_categories(["II", "I", "III"])
    assert compare_by(cohort, "grade").trend[:2] == (pytest.approx(19.96085621), 1)


@pytest.mark.parametrize(
    ("names", "ranks"),
    [
        (["Stage III", "Stage I", "Stage IV"], [1, 0, 2]),
        (["Up to 1", "Over 1 to 5", "Over 5"], [0, 1, 2]),
        (["50-64", "<50", "65+"], [1, 0, 2]),
        (["high", "low", "medium"], [2, 0, 1]),
        (["Obs", "Lev", "Lev+5FU"], None),
        (["Centre 1", "Centre 2", "Centre 3"], None),
        (["T1", "T2", "3 rarer levels"], None),
    ],
)
def test_only_ordered_names_have_a_trend(names, ranks):
    found = natural_ranks(names)
    assert ranks == (None if found is None else found.tolist())


# cmprsk::cuminc(p$time, p$cause, p$sex)$Tests; cuminc(ceiling(p$time / 365), p$cause, p$oedema)$Tests
@pytest.mark.parametrize(
    ("yearly", "predictor", "expected"),
    [(False, "sex", (2.5334224343, 0.0196838524)), (True, "oedema", (174.767648617, 1.376662608))],
)
def test_grays_test_equals_r(yearly, predictor, expected):
    found = compare_by(liver(yearly=yearly), predictor)
    np.testing.assert_allclose([found.test.chi_squared, found.gray_competing.chi_squared], expected, 1e-8)


def test_absolute_risk_and_time_lost_equal_r():
    # summary(survfit(Surv(time, factor(cause)) ~ 1, p, conf.type = "log-log"), times = c(1000, 3000), rmean = 3000)
    risks = 1 - follow_up(liver()).everyone.band.at([1000, 3000])
    expected = [[0.1823970710, 0.4152135467], [0.2209308604, 0.4712497255], [0.1469647694, 0.3581301728]]
    np.testing.assert_allclose(risks, expected, 1e-8)
    means = restricted_mean(liver().y, 3000).table
    np.testing.assert_allclose(means[["mean", "se"]], [[3000 - 703.3213828, 50.21257729]], 1e-5)
    # survfit(Surv(entry, time, factor(cause)) ~ 1, p, id = id)
    late = follow_up(liver(late=True)).everyone.band
    np.testing.assert_allclose(1 - late.curve.at([1000, 3000]), [0.3523368864, 0.5494334131])


def test_late_entry_equals_r():
    # summary(survfit(Surv(entry, time, event) ~ 1, g, conf.type = "log-log"), times = c(730, 1826))
    cohort = breast(late=True)
    everyone, times = follow_up(cohort).everyone, np.array([730, 1826])
    assert [part.median for part in everyone.band[:3]] == [1157, 893, 1366]
    np.testing.assert_allclose(everyone.band.at(1826), [0.3894444954, 0.3451696548, 0.4334230137])
    assert everyone.counts(times)["At risk"].tolist() == [
        ((cohort.y["entry"] < t) & (t <= cohort.y["time"])).sum() for t in times
    ]
    # coxph(Surv(entry, time, event) ~ grade, g, ties = "exact", iter.max = 0)$score
    assert compare_by(cohort, "grade").test.chi_squared == pytest.approx(15.57281907)


def test_two_early_deaths_do_not_end_a_curve_on_the_scale_of_age():
    rng = np.random.default_rng(0)
    entry = np.r_[61, 62, rng.uniform(66, 80, 198)]
    time = np.r_[63, 64, entry[2:] + rng.uniform(1, 15, 198)]
    cohort = cohort_of(outcome(time, np.r_[1, 1, rng.random(198) < 0.5], entry=entry), sex=["M", "M", "F", "F"] * 50)
    men, women = (arm.band for arm in compare_by(cohort).arms)
    assert 66 < men.start == women.start < 70
    assert min(men.at(75)[0], women.at(75)[0]) > 0.4
    assert np.isnan(men.at(65)).all()
    assert tabulated_times(cohort).min() > 66
    assert follow_up(cohort).median_follow_up() < 15


def test_restricted_means_and_survival_differences_equal_r():
    # summary(survfit(Surv(time, event) ~ hormone, g), rmean = 1826, times = 1826)
    cohort = breast()
    found = restricted_mean(cohort.y, 1826, cohort.X["hormone"])
    expected = [[1264.554906, 30.69585476], [1414.003296, 37.93637058]]
    np.testing.assert_allclose(found.table.loc[["No", "Yes"], ["mean", "se"]], expected)
    np.testing.assert_allclose(found.differences.iloc[0, :2], [149.44839, np.hypot(30.69585476, 37.93637058)])
    apart = compare_at(compare_by(cohort, "hormone").arms, 1826, by_area=False).differences
    np.testing.assert_allclose(apart.iloc[0, :2], [0.5812100669 - 0.4368057718, np.hypot(0.0297421355, 0.0362287269)])


def test_a_restricted_mean_keeps_labels_and_is_not_extrapolated():
    y = outcome([1, 2, 3, 4, 9], [1, 0, 1, 0, 1])
    assert restricted_mean(y, 4, [0, 1, 0, 1, None]).table["mean"].to_dict() == {0: 2, 1: 4}
    with pytest.raises(InputError, match="at most 4"):
        restricted_mean(y, 5, [0, 1, 0, 1, None])


def test_subgroups_equal_r():
    # anova(coxph(Surv(time, event) ~ hormone * grade, g)); coxph(Surv(time, event) ~ hormone, g, grade == "II")
    cohort = breast()
    found = subgroup_effects(cohort.X, cohort.outcome, compare_by(cohort, "hormone").members, ["grade"])
    assert found.table["level"].tolist() == ["Both groups", "I", "II", "III"]
    np.testing.assert_allclose(found.table.loc[[2], LIMITS], [[0.6545254809, 0.4866516633, 0.8803085193]], 1e-6)
    assert found.interactions.to_dict() == {"grade": pytest.approx(0.6297777)}


def test_baseline_table_on_paper():
    cohort = cohort_of(
        outcome(range(1, 9), [1] * 8),
        arm=pd.Categorical(list("aaaabbbb")),
        age=[50, 60, 70, np.nan, 60, 70, 80, np.nan],
        smoker=[0.0, 0, 0, 1, 0, 1, 1, 1],
    )
    assert table_one(cohort.X, cohort.X["arm"]).table.to_numpy().tolist() == [
        ["age", "Median (quartiles)", "65 (60 to 70)", "60 (55 to 65)", "70 (65 to 75)", "1.00"],
        ["", "Missing", "2", "1", "1", ""],
        ["smoker", "0", "4 (50%)", "3 (75%)", "1 (25%)", f"{0.5 / (0.25 * 0.75) ** 0.5:.2f}"],
        ["", "1", "4 (50%)", "1 (25%)", "3 (75%)", ""],
    ]


def test_the_standardised_difference_of_several_levels_is_yang_and_daltons():
    cohort = breast()
    first, second = pd.crosstab(cohort.X["hormone"], cohort.X["grade"], normalize="index").to_numpy()[:, 1:]
    spread = sum(np.diag(p) - np.outer(p, p) for p in (first, second)) / 2
    expected = np.sqrt((first - second) @ np.linalg.solve(spread, first - second))
    table = table_one(cohort.X, cohort.X["hormone"]).table.set_index("Predictor")
    assert table.loc["grade", "Standardised difference"] == f"{expected:.2f}"


@pytest.mark.parametrize("effect", [0, 1])
@pytest.mark.parametrize("late", [False, True])
def test_dependent_censoring_is_found_and_named(effect, late):
    rng = np.random.default_rng(0)
    age, stage = rng.normal(size=(2, 1500))
    entry = rng.exponential(np.exp(stage - 1.5)) * late
    failure, other, lost = entry + rng.exponential(np.exp([-stage, 1 - stage, -effect * age]))
    time = np.minimum.reduce([failure, other, lost])
    y = outcome(time, time == failure, time == other, entry if late else None)
    assert censoring_dependence(cohort_of(y, age=age, stage=stage)).predictors == ["age"] * effect


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("size", [100, 101])
def test_a_default_cut_of_many_digits_is_rounded_without_moving_anyone(seed, size):
    values = pd.Series(np.log(np.random.default_rng(seed).lognormal(3 - 2 * seed, 1, size).round(5)))
    labels = group_labels(values)
    cut = labels.categories[0].removeprefix("Up to ")
    assert len(cut) <= 7
    assert list(labels.codes == 0) == list(values <= float(cut)) == list(values <= values.median())
