"""The R beside each number starts from:

i = 1:240; risk = 0.05 + 0.7 * ((i * 37) %% 101) / 101; cll = log(-log(1 - risk))
fail = -log(((i * 53) %% 241 + 0.5) / 241.5) / (-log(1 - risk) / 4); loss = 0.5 + 12 * ((i * 71) %% 239) / 239
other = 0.3 + 25 * ((i * 29) %% 233) / 233; entry = pmin(fail, loss) * ((i * 17) %% 7) / 9 * (i %% 3 > 0)

d holds time and cause, e is d cut at 5, and kn = quantile(cll, c(.1, .5, .9)).
"""

import numpy as np
import pytest

from survcore import InputError, outcome
from survcore.stats.concordance import concordance
from survcore.stats.ipcw import CensoringWeights, Status
from survcore.stats.outcome import Outcome
from survcore.validation.at_time import validate
from tests.validation import naive

ROW = np.arange(1, 241)
RISK = 0.05 + 0.7 * (ROW * 37 % 101) / 101
FAIL, LOSS = np.log((ROW * 53 % 241 + 0.5) / 241.5) / np.log1p(-RISK) * 4, 0.5 + 12 * (ROW * 71 % 239) / 239
PLAIN = outcome(np.minimum(FAIL, LOSS), FAIL < LOSS)


def values(found, *measures):
    return [found.estimate(measure).value for measure in measures]


def errors(y):
    status = Status(CensoringWeights(Outcome.of(y)), 5)
    return [np.linalg.norm(each.influence) for each in (status.auc(RISK), status.brier(RISK), status.risk)]


def test_equals_r():
    found = validate(PLAIN, RISK, 5)
    # Score(list(risk), Surv(time, cause) ~ 1, d, times = 5, summary = "ipa"); survfit(Surv(time, cause) ~ 1, d)
    expected = [0.75623634, 0.20456296, 0.17951925, 0.47393942, 1.189571995]
    np.testing.assert_allclose(values(found, "auc", "brier", "ipa", "observed", "oe"), expected, 1e-7)
    np.testing.assert_allclose(errors(PLAIN), [0.037544666, 0.013416832, 0.036067605], 0.005)
    # coxph(Surv(time, cause) ~ cll, e)
    slope = found.estimate("slope")
    assert (slope.value, (slope.upper - slope.value) / 1.985) == pytest.approx((1.0778599, 0.17018917), 1e-3)
    # survfit(coxph(Surv(time, cause) ~ rcs(cll, kn), e), newdata, conf.type = "log-log"), at 5
    assert found.estimate("ici").value == pytest.approx(0.072006477, 1e-5)
    first = found.curve.iloc[0]
    np.testing.assert_allclose([first.observed, first.lower, first.upper], [0.03174139, 0.00587015, 0.16198915], 0.03)
    # With h the risk at 5 by survfit of d[risk > 0.4, ]: mean(risk > 0.4) * (h - (1 - h) * 0.4 / 0.6)
    assert found.net_benefit([0.4]) == pytest.approx([0.2255332], 1e-6)


def test_equals_r_with_competing_events():
    other = 0.3 + 25 * (ROW * 29 % 233) / 233
    time = np.minimum(PLAIN["time"], other)
    y = outcome(time, time == FAIL, time == other)
    found = validate(y, RISK, 5)
    # Score(list(risk), Hist(time, cause) ~ 1, d, times = 5, cause = 1, summary = "ipa")
    expected = [0.72974216, 0.20913643, 0.15222463, 0.442454347, 1.110545521]
    np.testing.assert_allclose(values(found, "auc", "brier", "ipa", "observed", "oe"), expected, 1e-7)
    np.testing.assert_allclose(errors(y), [0.037602908, 0.0133143642, 0.035594526], 0.005)
    # glm(pseudo(survfit(Surv(time, factor(cause)) ~ 1, d), times = 5)[, 2] ~ cll, quasi("cloglog"))
    # coxph(Surv(fgstart, fgstop, fgstatus) ~ rcs(cll, kn), finegray(Surv(time, factor(cause)) ~ ., e), fgwt)
    np.testing.assert_allclose(values(found, "slope", "ici"), [0.97285995, 0.040547903], 1e-4)
    assert found.net_benefit([0.4]) == pytest.approx([0.18301329], 1e-6)


def test_equals_r_with_late_entry():
    y = outcome(PLAIN["time"], PLAIN["event"], entry=PLAIN["time"] * (ROW * 17 % 7) / 9 * (ROW % 3 > 0))
    # survfit(Surv(entry, time, cause) ~ 1); coxph(Surv(entry, time, cause) ~ cll, e); concordance(... ~ risk)
    np.testing.assert_allclose(values(validate(y, RISK, 5), "observed", "slope"), [0.59238561, 1.0145747], 1e-6)
    assert concordance(Outcome.of(y), RISK) == pytest.approx(0.6874156, 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_influence_predicts_the_effect_of_a_second_copy(seed):
    y, risk = naive.tied_cohort(seed, 3000)

    def scores(rows):
        status = Status(CensoringWeights(y[rows]), np.median(y.time))
        return (
            status.auc(risk[rows]),
            status.brier(risk[rows] / 100),
            status.risk_among(risk[rows] > np.median(risk))[1],
        )

    whole = scores(np.arange(len(y)))
    for row in range(12):
        changes = [more.value - each.value for more, each in zip(scores(np.r_[: len(y), row]), whole, strict=True)]
        np.testing.assert_allclose(changes, [each.influence[row] for each in whole], 0.03, 1e-6)


@pytest.mark.parametrize("competing", [0, 0.5])
@pytest.mark.parametrize("late", [False, True])
def test_true_risks_are_well_calibrated(competing, late):
    _, y, rows, rate = naive.hidden_cohort(np.random.default_rng(0), 30_000, competing, late)
    found = validate(y, naive.true_risk(rate[rows], 0.8, competing), 0.8)
    np.testing.assert_allclose(values(found, "oe", "slope"), 1, atol=0.05)
    assert found.estimate("ici").upper < 0.025
    np.testing.assert_allclose(found.groups["observed"], found.groups["predicted"], atol=0.035)
    treated = (risk := naive.true_risk(rate, 0.8, competing)) > 0.4
    assert found.net_benefit([0.4])[0] == pytest.approx(np.mean(treated * (risk - (1 - risk) * 2 / 3)), abs=0.01)


def test_risks_that_are_too_extreme_are_found_out():
    found = validate(PLAIN, -np.expm1(-((-np.log1p(-RISK)) ** 3)), 5)
    assert found.estimate("slope").upper < 0.6
    assert found.estimate("ici").lower > 0.1


@pytest.mark.parametrize("risk", [np.full(240, 0.3), 1.0 * (RISK > 0.4), RISK.round(1), 1.0 * (FAIL < 5)])
def test_coarse_or_certain_risks_give_numbers_or_none(risk):
    found = validate(PLAIN, risk, 5)
    assert np.isfinite(values(found, "oe", "auc", "brier", "ipa")).all()
    assert np.isnan(found.estimate("slope").value) == (np.ptp(risk) == 0 or (risk == (FAIL < 5)).all())
    assert found.net_benefit([0, 0.999]).shape == (2,)


@pytest.mark.parametrize(
    ("risk", "time", "message"),
    [
        (100 * RISK, 5, "Divide percentages"),
        (RISK[1:], 5, "239 risks"),
        (np.r_[np.nan, RISK[1:]], 5, "missing"),
        (["high"] * 240, 5, "must be numbers"),
        (RISK, 1826, "its unit"),
        (RISK, 1e-9, "No event"),
        (RISK, [1, 2], "one positive number"),
    ],
)
def test_bad_input_is_named(risk, time, message):
    with pytest.raises(InputError, match=message):
        validate(PLAIN, risk, time)


def unevenly_observed(rng, n, kind, competing):
    """Those at high risk enter later, or are lost sooner. Also everyone followed to the end, and their true risks."""
    whole, _, _, rate = naive.hidden_cohort(rng, n, competing, False)
    high = rate > 0.6
    entry = rng.uniform(0, 0.7, n) * (rng.random(n) < np.where(high, 0.8, 0.1)) * (kind == "entry")
    end = entry + rng.exponential(np.where(high & (kind == "censoring"), 0.6, 5))
    ended, rows = whole.time <= end, whole.time > entry
    other = whole.competing & ended if competing else None
    y = outcome(np.minimum(whole.time, end), whole.event & ended, other, entry if kind == "entry" else None)
    return y[rows], rows, whole, naive.true_risk(rate, 0.8, competing)


@pytest.mark.parametrize("competing", [0, 0.5])
@pytest.mark.parametrize("kind", ["entry", "censoring"])
def test_scores_are_the_whole_cohorts_when_observation_depends_on_risk(kind, competing):
    y, rows, whole, risk = unevenly_observed(np.random.default_rng(0), 30_000, kind, competing)
    found, measures = validate(y, risk[rows], 0.8), ("observed", "predicted", "auc", "brier", "ipa")
    np.testing.assert_allclose(values(found, *measures), values(validate(whole, risk, 0.8), *measures), atol=0.013)
    np.testing.assert_allclose(values(found, "oe", "slope"), 1, atol=0.05)
    assert found.estimate("ici").value < 0.012
    weights = CensoringWeights(Outcome.of(y)).by_risk(risk[rows], 0.8)
    true_c = CensoringWeights(whole).uno_c(0.8, risk).value
    assert weights.uno_c(0.8, risk[rows]).value == pytest.approx(true_c, abs=0.008)


@pytest.mark.parametrize("late", [False, True])
def test_influence_within_strata_predicts_the_effect_of_a_second_copy(late):
    y, rows, _, risk = unevenly_observed(np.random.default_rng(0), 4000, "entry" if late else "censoring", 0.5)
    y, risk = Outcome.of(y), 100 * risk[rows]
    strata = (risk > np.median(risk)) * 1

    def scores(rows):
        status = Status(CensoringWeights(y[rows], strata[rows]), np.median(y.time))
        return status.risk, status.auc(risk[rows]), status.brier(risk[rows] / 100)

    whole = scores(np.arange(len(y)))
    for row in range(12):
        changes = [more.value - each.value for more, each in zip(scores(np.r_[: len(y), row]), whole, strict=True)]
        np.testing.assert_allclose(changes, [each.influence[row] for each in whole], 0.03, 1e-6)


@pytest.mark.parametrize("competing", [0, 0.5])
def test_true_risks_are_well_calibrated_in_whole_years(competing):
    whole, _, _, rate = naive.hidden_cohort(np.random.default_rng(0), 30_000, competing, False)
    years, lost = np.ceil(whole.time), np.random.default_rng(1).integers(1, 5, 30_000)
    other = whole.competing & (years <= lost) if competing else None
    y = outcome(np.minimum(years, lost), whole.event & (years <= lost), other)
    found = validate(y, naive.true_risk(rate, 2, competing), 2)
    assert found.estimate("ici").value < 0.01
    assert found.estimate("slope").value == pytest.approx(1, abs=0.04)


def test_true_risks_are_well_calibrated_when_hazards_cross():
    rng = np.random.default_rng(0)
    shape, rate = rng.choice([0.5, 3], 5000), np.exp(0.3 * rng.normal(size=5000))
    failure, lost = (rng.exponential(1 / rate)) ** (1 / shape), rng.uniform(0.3, 3, 5000)
    found = validate(outcome(np.minimum(failure, lost), failure < lost), -np.expm1(-rate * 0.8**shape), 0.8)
    assert found.estimate("slope").lower < 1 < found.estimate("slope").upper


def test_net_benefit_has_limits_where_nobody_passes_the_threshold():
    (row,) = validate(PLAIN, RISK, 5).decision_curve([0.8]).itertuples()
    assert row.lower < row.net_benefit == 0 < 1 / len(RISK) < row.upper
