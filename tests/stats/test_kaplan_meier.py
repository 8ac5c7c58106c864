import numpy as np
import pytest
from lifelines import KaplanMeierFitter

from survcore import load_sample
from survcore.stats.kaplan_meier import cumulative_incidence, kaplan_meier, outcome_band
from survcore.stats.outcome import Outcome
from tests.cohorts import tied_outcome


@pytest.mark.parametrize("seed", range(5))
def test_band_equals_lifelines(seed):
    y = tied_outcome(np.random.default_rng(seed), 40)
    fitted, band = KaplanMeierFitter().fit(y["time"], y["event"]), outcome_band(Outcome.of(y))
    expected = fitted.survival_function_.join(fitted.confidence_interval_).query("KM_estimate > 0")
    found, at_risk = band.at(expected.index).T, fitted.event_table["at_risk"][expected.index].to_numpy()
    np.testing.assert_allclose(found[:, [0, 2]], expected.iloc[:, [0, 2]])
    thin = (at_risk < 10) | (found[:, 0] == 1)
    unseen = np.minimum.accumulate(found[:, 0] * 0.025 ** (thin / at_risk))
    np.testing.assert_allclose(found[:, 1], np.minimum(expected.iloc[:, 1], unseen))


def test_a_curve_with_no_events_or_no_survivors_has_clopper_and_pearsons_limits():
    # binom.test(12, 12)
    spared, struck = (outcome_band(Outcome(np.full(12, 5.0), np.full(12, event))) for event in (False, True))
    np.testing.assert_allclose(spared.at(4), [1, 0.7353515, 1], 1e-6)
    np.testing.assert_allclose(struck.at(5), [0, 0, 1 - 0.7353515], 1e-6)


@pytest.mark.parametrize(
    ("event", "median"),
    [([1, 1, 1, 1], 2.5), ([1, 1, 0, 1], 3), ([1, 1, 0, 0], 2), ([1, 0, 0, 0], np.inf), ([0, 0, 0, 0], np.inf)],
)
def test_median_at_and_above_one_half(event, median):
    # survfit(Surv(1:4, event) ~ 1)
    assert kaplan_meier(Outcome(np.arange(1.0, 5), np.array(event, bool))).median == median


# s <- survfit(Surv(time, event) ~ 1, d, conf.type = "log-log"); s; summary(s, times = 730, rmean = 730)
@pytest.mark.parametrize(
    ("sample", "medians", "at_two_years", "mean"),
    [
        ("gbsg2", (1807, 1528, 2018), (0.7462306263, 0.7108742430, 0.7779559364), 656.8248757),
        ("lung", (310, 284, 361), (0.1156930983, 0.0676321515, 0.1778251997), 357.0732516),
        ("whas500", (1627, 1506, 2353), (0.6415796544, 0.5962046121, 0.6832629403), 539.7402527),
        ("pbc", (3395, 3086, 3839), (0.8802174891, 0.8450384869, 0.9078467905), 684.0057693),
        ("melanoma", (np.inf,) * 3, (0.9247011651, 0.8781997091, 0.9539106076), 707.7929747),
    ],
)
def test_samples_equal_r(sample, medians, at_two_years, mean):
    y = load_sample(sample).y
    band = outcome_band(Outcome(y["time"], y["event"]))
    assert (band.curve.median, band.upper.median) == medians[::2]
    # R's lower limit stands still after the last event, however few are left.
    assert band.lower.median == medians[1] or np.sum(y["time"] >= band.lower.median) < 10
    np.testing.assert_allclose([*band.at(730), band.curve.area(730)], [*at_two_years, mean], 1e-8)


def test_cumulative_incidence_equals_r():
    # summary(survfit(Surv(time, factor(Status, c("Alive", "Dead", "Transplant"))) ~ 1, d), times = c(1000, 3000))
    pbc = load_sample("pbc")
    dead, transplanted = pbc.y["event"], pbc.competing != ""
    for cause, incidence, error in (
        (dead, [0.1823970710, 0.4152135467], [0.01892349576, 0.02895831667]),
        (transplanted, [0.01681292506, 0.06989840245], [0.006301157363, 0.014533339588]),
    ):
        curve, errors, _ = cumulative_incidence(Outcome(pbc.y["time"], cause, (dead | transplanted) & ~cause))
        np.testing.assert_allclose(1 - curve.at([1000, 3000]), incidence, 1e-8)
        np.testing.assert_allclose(curve._replace(survival=errors).at([1000, 3000]), error, 1e-8)
