"""Strata, splines, Fine-Gray and periods against R. tests/describe/samples.py defines its `g` and `p`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from survcore import InputError, hazard_ratios, outcome
from tests.describe.samples import breast, liver

LIMITS = ["hazard_ratio", "lower", "upper"]


def fit(cohort, names, **options):
    return hazard_ratios(cohort.X[names.split()], cohort.y, **options)


def test_strata():
    # f <- coxph(Surv(time, event) ~ age + hormone + nodes + strata(grade, meno), g); cox.zph(f); concordance(f)
    found = fit(breast(), "age hormone nodes grade meno", strata=["grade", "meno"])
    assert found.table["predictor"].tolist() == ["age", "hormone", "nodes"]
    assert_allclose(found.table.loc[1, LIMITS].astype(float), [0.7003966797, 0.5432490614, 0.9030029571], 1e-6)
    assert_allclose(found.table["ph_p"], [0.1176353237, 0.8043180381, 0.3455749483], 1e-6)
    assert_allclose([found.ph_p, found.concordance], [0.3131777886, 0.6478848619], 1e-6)


def test_strata_with_late_entry():
    # coxph(Surv(entry, time, event) ~ age + hormone + nodes + strata(grade), g)
    found = fit(breast(late=True), "age hormone nodes grade", strata="grade")
    assert_allclose(found.table.loc[1, LIMITS].astype(float), [0.7493561016, 0.5805760924, 0.9672023605], 1e-6)
    assert_allclose([found.ph_p, found.concordance], [0.02829311856, 0.6062420162], 1e-6)


def test_what_follows_from_the_strata_is_not_estimable():
    cohort = breast()
    found = hazard_ratios(cohort.X[["age", "grade"]].assign(high=cohort.X["grade"] == "III"), cohort.y, ["grade"])
    assert found.table["reason"].tolist() == ["", "it follows from other predictors"]


def test_a_unit_rescales_only_the_ratio():
    plain, tens = (fit(breast(), "age nodes", per=per).table for per in ({}, {"age": 10}))
    assert_allclose(tens[LIMITS], plain[LIMITS] ** np.array([[10], [1]]))
    assert_allclose(tens["p"], plain["p"])


def test_a_spline():
    # k <- quantile(g$age, c(.05, .35, .65, .95)); b <- function(x) ns(x, knots = k[2:3], Boundary.knots = k[c(1, 4)])
    # f <- coxph(Surv(time, event) ~ b(age) + hormone, g), with the contrasts b(c(46, 61)) - b(53)
    found = fit(breast(), "age hormone", splines=["age"])
    assert found.table[["level", "reference"]].to_numpy().tolist() == [["46", "53"], ["61", "53"], ["Yes", "No"]]
    expected = [[0.77672369, 0.64669111, 0.93290241], [1.39283462, 1.18008919, 1.64393361]]
    assert_allclose(found.table.loc[:1, LIMITS], expected, 1e-6)
    # Wald's test of the two last terms of age + b(age)[, 1:2]
    assert found.bend_p("age") == pytest.approx(1.887032185e-06, 1e-5)
    curve = found.curve("age")
    assert np.interp(61, curve.index, curve["hazard_ratio"]) == pytest.approx(1.39283462, 1e-3)


def test_the_equation_gives_a_patients_survival():
    from scipy.interpolate import CubicSpline

    # summary(survfit(f, data.frame(age = c(53, 70), hormone = c("No", "Yes"))), times = 1826), with f as above
    found = fit(breast(), "age hormone", splines=["age"])
    terms, baseline = found.coefficients, found.baseline_survival([1826]).iloc[0, 0]
    knots = terms["level"][:4].str.removeprefix("at ").astype(float)
    age = CubicSpline(knots, terms["coefficient"][:4], bc_type="natural")
    assert baseline == pytest.approx(0.4703107771)
    assert baseline ** np.exp(age(knots[3]) + age(knots[3], 1) * (70 - knots[3]) + terms["coefficient"][4]) == (
        pytest.approx(0.6057622132)
    )


def test_each_stratum_has_its_baseline():
    # f <- coxph(Surv(time, event) ~ age + hormone + strata(meno), g)
    # summary(survfit(f, data.frame(age = 53, hormone = "No")), times = c(730, 1826))
    baseline = fit(breast(), "age hormone meno", strata=["meno"]).baseline_survival([730, 1826, 9999])
    assert baseline.index.tolist() == ["meno = Post", "meno = Pre"]
    assert_allclose(baseline, [[0.7008981413, 0.3656893183, np.nan], [0.7421180187, 0.5493596148, np.nan]], 1e-6)


def test_unadjusted_ratios_are_each_predictor_alone_without_strata():
    cohort = breast()
    X = cohort.X[["grade", "nodes", "meno"]].assign(nodes=cohort.X["nodes"].mask(np.arange(686) % 7 == 0))
    unadjusted = hazard_ratios(X, cohort.y, strata=["meno"]).unadjusted()
    alone = [hazard_ratios(X[[name]], cohort.y, complete_cases=True).table[LIMITS] for name in ("grade", "nodes")]
    assert_allclose(unadjusted[LIMITS], np.vstack(alone), 1e-6)


def test_periods():
    # d <- survSplit(Surv(time, event) ~ pgr + hormone, g, cut = c(426, 646, 1100), episode = "period")
    # coxph(Surv(tstart, time, event) ~ (pgr + I(1 * (hormone == "Yes"))):strata(period), d)
    periods = fit(breast(), "pgr hormone").over_time().query("predictor == 'hormone'")
    assert periods["start"].tolist() == [0, 426, 646, 1100]
    assert_allclose(periods["hazard_ratio"], [0.5970661221, 0.7575055496, 0.7473410130, 0.7405259510], 1e-6)
    assert_allclose(periods["upper"], [1.0035650214, 1.2393408807, 1.2161716628, 1.1856760867], 1e-6)


# summary(cmprsk::crr(p$time, p$cause, cbind(p$age, p$bili))), and the same with ceiling(p$time / 365)
@pytest.mark.parametrize(
    ("yearly", "expected"),
    [
        (False, [[1.04818783, 1.031629249, 1.065012191], [1.14837712, 1.114268436, 1.183529900]]),
        (True, [[1.045618211, 1.030189309, 1.061278188], [1.135959290, 1.105597801, 1.167154554]]),
    ],
)
def test_fine_gray_agrees_with_crr(yearly, expected):
    assert_allclose(fit(liver(yearly=yearly), "age bili", subdistribution=True).table[LIMITS], expected, 3e-4)


def test_fine_gray_with_strata_and_with_late_entry():
    # w <- finegray(Surv(time, factor(cause)) ~ age + bili + sex + id + strata(sex), p)
    # coxph(Surv(fgstart, fgstop, fgstatus) ~ age + bili + strata(sex), w,
    #       weights = fgwt, cluster = id, ties = "breslow")
    found = fit(liver(), "age bili sex", strata=["sex"], subdistribution=True).table[LIMITS]
    assert_allclose(found, [[1.046345540, 1.029757789, 1.063200493], [1.147571994, 1.113916124, 1.182244743]], 1e-6)
    # w <- finegray(Surv(entry, time, factor(cause)) ~ age + bili + id, p, id = id), and the same without strata
    found = fit(liver(late=True), "age bili", subdistribution=True).table[LIMITS]
    assert_allclose(found, [[1.045074143, 1.02941071, 1.060975909], [1.123448578, 1.08819304, 1.159846333]], 1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": ["centre"]}, "no predictor called 'centre'"),
        ({"strata": ["grade"], "terms": ["grade"]}, "not one of the strata"),
        ({"strata": ["age", "pgr"]}, "nobody to be compared with"),
        ({"splines": ["grade"]}, "not a number"),
        ({"splines": ["age"], "strata": ["age"]}, "cannot both"),
        ({"per": {"age": 0}}, "positive size"),
    ],
)
def test_a_model_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit(breast(), "age grade pgr", **options)


def test_late_entrants_whose_hazard_dwarfs_the_rest_do_not_break_the_fit():
    # The second half enter after the first have all gone but one, and all die before that one.
    time, entry = np.r_[1:10, 99, 11:21], np.repeat([0, 10], 10)
    found = hazard_ratios(np.c_[entry / 10, np.arange(20) % 3], outcome(time, np.ones(20), entry=entry))
    assert "infinite" in found.table["reason"][0]
    assert np.isfinite(found.table["hazard_ratio"][1])
