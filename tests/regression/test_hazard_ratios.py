import numpy as np
import pandas as pd
import pytest

import survcore
from survcore.importer.samples import SAMPLES
from survcore.regression.before_and_after import ExclusionComparison
from survcore.regression.hazard_ratios import hazard_ratios, ratio_text
from survcore.stats.outcome import outcome
from tests.cohorts import tied_outcome
from tests.outliers.naive import make_cohort

NUMBERS = ["hazard_ratio", "lower", "upper", "p", "ph_p"]

# R 4 with survival 3.8, for each sample:
#   d <- read.csv("sample_data/gbsg2.csv")
#   fit <- coxph(Surv(d[[2]], d[[3]] %in% c("Yes", "Dead")) ~ ., d[-(1:3)])
#   summary(fit); cox.zph(fit)
FROM_R = {  # the global p, C, and rows by position
    "gbsg2": (0.003682942, 0.691851028, {
        0: (0.990585359, 0.972691732, 1.008808157, 0.3091261, 0.001234583),
        5: (2.180718136, 1.288453708, 3.690882769, 0.003684812, 0.004719491),
        6: (1.049998358, 1.034783859, 1.065436557, 5.701358e-11, 0.368796145),
    }),
    "lung": (0.060837099, 0.651154098, {
        1: (1.734730631, 1.170260891, 2.571469648, 0.006091093543, 0.267148537),
        5: (1.000033291, 0.999524857, 1.000541983, 0.897909584, 0.012212618),
    }),
    "melanoma": (0.076121891, 0.757215424, {
        3: (3.302086952, 1.801155267, 6.053769177, 0.0001121409, 0.071149611),
        4: (0.902518300, 0.800805244, 1.017150283, 0.09271889, 0.262185262),
    }),
    "whas500": (0.015242719, 0.784215359, {
        0: (1.048514470, 1.034381100, 1.062840953, 7.815020e-12, 0.263616748),
        8: (3.453846756, 1.959027813, 6.089274146, 1.833410e-05, 0.004756161),
    }),
}  # fmt: skip


@pytest.mark.parametrize("sample", FROM_R)
def test_the_samples_equal_r(sample):
    table, (ph_p, concordance, rows) = pd.read_csv(SAMPLES[sample].path), FROM_R[sample]
    y = outcome(table.iloc[:, 1], table.iloc[:, 2].isin(["Yes", "Dead"]))
    found = hazard_ratios(table.iloc[:, 3:], y, complete_cases=True)
    np.testing.assert_allclose([found.ph_p, found.concordance], [ph_p, concordance], rtol=1e-6)
    np.testing.assert_allclose(found.table.loc[list(rows), NUMBERS], list(rows.values()), rtol=1e-6)


def test_large_values_are_fitted_as_if_centred_and_reported_in_their_units():
    X, y = make_cohort(200)
    plain = hazard_ratios(X, y).table
    moved = hazard_ratios(X.assign(x0=X["x0"] + 20_200, x1=850_000 + 100_000 * X["x1"]), y).table
    np.testing.assert_allclose(moved["hazard_ratio"] ** [1, 100_000, 1], plain["hazard_ratio"], rtol=1e-7)
    np.testing.assert_allclose(moved[["p", "ph_p"]], plain[["p", "ph_p"]], rtol=1e-6)


def test_constant_and_collinear_columns_have_a_reason_and_change_nothing():
    X, y = make_cohort(200)
    found = hazard_ratios(X.assign(**{">=60": 2 * X["x0"], "cost $": 5}), y)
    assert found.table["reason"].tolist()[3:] == ["it follows from other predictors", "it does not vary"]
    assert found.table.loc[3:, NUMBERS].isna().all(axis=None)
    np.testing.assert_allclose(found.table.loc[:2, NUMBERS], hazard_ratios(X, y).table[NUMBERS])
    assert "cost $" in found.notes[0]
    assert ">=60" in found.notes[1]


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("eventless_level", "AC")
def test_a_level_without_events_spoils_only_its_own_row(eventless_level, as_text):
    X, y = make_cohort(200)
    eventless = np.isin(np.arange(200), np.flatnonzero(~y["event"])[:5])
    site = np.where(eventless, eventless_level, np.resize(["B", "B", "BB"], 200))
    X["site"] = site if as_text else pd.Categorical(site)
    found, without = hazard_ratios(X, y), hazard_ratios(X[~eventless], y[~eventless])
    failed = found.table["level"] == eventless_level
    assert found.table["reference"].iloc[-1] == "B"
    assert "no events" in found.table.loc[failed, "reason"].item()
    np.testing.assert_allclose(found.table.loc[~failed, NUMBERS[:4]], without.table[NUMBERS[:4]], rtol=1e-4)


def test_a_chosen_reference_stays_unless_a_subgroup_lacks_it():
    X, y = make_cohort(200)
    X["site"] = pd.Categorical(np.resize(["A", "B", "C", "C"], 200), ["B", "A", "C"])
    assert set(hazard_ratios(X, y).table["reference"]) == {"", "B"}
    rest = (X["site"] != "B").to_numpy()
    assert hazard_ratios(X[rest], y[rest]).table.iloc[-1, :3].tolist() == ["site", "C", "A"]


def test_an_arm_without_events_is_still_found_to_matter():
    X, y = make_cohort(200)
    X["arm"] = np.resize(["new", "old"], 200)
    y["event"] &= X["arm"] == "old"
    found = hazard_ratios(X, y)
    assert "arm" in found.related
    assert np.isnan(found.table["hazard_ratio"].iloc[-1])
    assert found.table["p"].iloc[-1] < 1e-10


@pytest.mark.slow
def test_noise_is_rarely_named_among_many_predictors():
    rng = np.random.default_rng(0)
    found = [hazard_ratios(rng.normal(size=(150, 20)), tied_outcome(rng, 150)) for _ in range(30)]
    assert sum((each.table["p"] < 0.05).any() for each in found) > 15
    assert sum(bool(each.related) for each in found) <= 3
    assert sum(bool(each.changing) for each in found) <= 3


def test_one_enormous_value_does_not_upset_the_fit():
    X, y = make_cohort(200)
    row = np.flatnonzero(~y["event"])[0]
    X.loc[row, "x0"] = -999_999  # a hazard of nothing, so the patient drops out of the likelihood
    without = hazard_ratios(X.drop(row), np.delete(y, row))
    np.testing.assert_allclose(hazard_ratios(X, y).table[NUMBERS[:3]], without.table[NUMBERS[:3]], rtol=1e-5)


def test_a_predictor_that_orders_everyone_leaves_nothing_estimable():
    X, y = make_cohort(300)
    found = hazard_ratios(X.assign(leak=y["time"]), y)
    assert found.table[NUMBERS].isna().all(axis=None)
    assert "leak" in found.notes[0]


def test_more_coefficients_than_events_are_refused():
    with pytest.raises(survcore.InputError, match="fewer predictors"):
        hazard_ratios(*make_cohort(30, 40))


def test_ratios_show_enough_digits():
    rows = [[2.1807, 1.2885, 3.6909], [1.000197, 0.999315, 1.001081], [np.nan] * 3]
    texts = ratio_text(pd.DataFrame(rows, columns=NUMBERS[:3]))
    assert texts == ["2.18 (1.29 to 3.69)", "1.0002 (0.9993 to 1.0011)", "not estimable"]


def test_a_comparison_never_pairs_ratios_with_different_references():
    X, y = make_cohort(150)
    X["site"] = np.resize(["A", "B", "C"], 150)
    kept = (X["site"] != "A").to_numpy()
    table = ExclusionComparison(hazard_ratios(X, y), hazard_ratios(X[kept], y[kept])).table
    assert table["predictor"].tolist() == ["x0", "x1", "x2", "site: B vs A", "site: C vs A", "site: C vs B"]
    assert (table["after"] == "not in this model").tolist() == [False] * 3 + [True, True, False]
