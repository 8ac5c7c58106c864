import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

from survcore.stats.cox import Likelihood, fit_cox
from survcore.stats.cox_refit import Refitter
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets, time_order
from tests.outliers import naive


def fitted(n, seed, ties, penalty=0.0):
    X, y = naive.make_cohort(n, seed=seed, ties=ties)
    order = time_order(Outcome.of(y))
    X, y = X.iloc[order].reset_index(drop=True), y[order]
    return X, y, fit_cox(X.to_numpy(), RiskSets.of(Outcome.of(y)), penalty)


def test_two_tied_events_by_hand():
    # Ratios 1, 2 and 3, and the first two fail together: 6 are at risk, then 6 - 3/2.
    likelihood = Likelihood(
        RiskSets.of(Outcome(np.array([1.0, 1, 2]), np.array([True, True, False]))), np.log([1.0, 2, 3])
    )
    assert likelihood.value == pytest.approx(np.log(1 * 2 / (6 * 4.5)))
    assert likelihood.expected == pytest.approx([1 / 6 + 0.5 / 4.5, 2 / 6 + 1 / 4.5, 3 / 6 + 3 / 4.5])


@pytest.mark.parametrize("ties", [False, True])
def test_fit_and_refit_equal_lifelines_on_repeated_rows(ties):
    X, y, fit = fitted(80, 1, ties)
    counts = np.vstack([np.ones(80, int), np.random.default_rng(0).poisson(1, (2, 80))])
    refits = Refitter(fit).refit(counts, tolerance=1e-12)
    table = X.assign(time=y["time"], event=y["event"])
    peers = [CoxPHFitter().fit(table.loc[table.index.repeat(count)], "time", "event") for count in counts]
    np.testing.assert_allclose(fit.beta, peers[0].params_, atol=1e-4)
    np.testing.assert_allclose(fit.covariance, peers[0].variance_matrix_, atol=1e-4)
    np.testing.assert_allclose(refits.beta, [peer.params_ for peer in peers], atol=1e-4)
    np.testing.assert_allclose(refits.objective, [peer.log_likelihood_ for peer in peers], atol=1e-6)


@pytest.mark.parametrize("penalty", [0.0, 5.0])
def test_default_refits_are_within_a_fiftieth_of_a_standard_error(penalty):
    _, _, fit = fitted(60, 2, True, penalty)
    counts = np.random.default_rng(0).poisson(1, (40, 60))
    for count, beta in zip(counts, Refitter(fit).refit(counts).beta, strict=True):
        rows = np.arange(60).repeat(count)
        exact = fit_cox(fit.x[rows], RiskSets.of(fit.sets.outcome[rows]), penalty)
        assert (np.abs(beta - exact.beta) < 0.02 * np.sqrt(np.diag(exact.covariance))).all()


def test_a_refit_without_an_enormous_value_recovers_its_predictor():
    X, y, _ = fitted(80, 4, False)
    X.loc[70, "x0"] = 1e6
    fit = fit_cox(X.to_numpy(), RiskSets.of(Outcome.of(y)))
    kept = np.arange(80) != 70
    assert abs(fit.beta[0]) < 1e-4
    np.testing.assert_allclose(
        Refitter(fit).refit(kept[None]).beta[0], naive.cox(X.to_numpy()[kept], y[kept])[0], atol=0.01
    )


def test_refits_survive_separation_a_vanished_level_and_no_events():
    X, y, _ = fitted(60, 3, False)
    events, censored = np.flatnonzero(y["event"]), np.flatnonzero(~y["event"])
    level = np.isin(np.arange(60), [events[20], *censored[-3:]])
    fit = fit_cox(np.column_stack([X, level - level.mean()]), RiskSets.of(Outcome.of(y)))
    refits = Refitter(fit).refit(np.array([np.arange(60) != events[20], ~level, ~y["event"]]))
    assert np.isfinite(refits.beta).all()
    assert refits.beta[0, 3] < -6
    # A level without events leaves the risk sets, so either way the other coefficients are those without it.
    np.testing.assert_allclose(refits.beta[:2, :3], [naive.cox(X.to_numpy()[~level], y[~level])[0]] * 2, atol=0.01)


def test_late_entry_agrees_with_lifelines():
    rng = np.random.default_rng(0)
    x, entry = rng.normal(size=(150, 2)), rng.integers(0, 4, 150) * 1.0
    late = Outcome(entry + np.ceil(rng.exponential(4 * np.exp(-x[:, 0]))), rng.random(150) < 0.7, entry=entry)
    order = time_order(late)
    fit = fit_cox(x[order], RiskSets.of(late[order]))
    table = pd.DataFrame(x).assign(time=late.time, event=late.event, entry=entry).rename(columns=str)
    expected = CoxPHFitter().fit(table, "time", "event", entry_col="entry")
    assert fit.beta == pytest.approx(expected.params_.to_numpy(), abs=1e-4)
    assert np.sqrt(np.diag(fit.covariance)) == pytest.approx(expected.standard_errors_.to_numpy(), abs=1e-4)


@pytest.mark.parametrize(("ties", "late"), [(False, False), (True, False), (False, True), (True, True)])
def test_refits_of_many_blocks_equal_fits_to_repeated_rows(ties, late):
    X, y = naive.make_cohort(700, 7, ties=ties, late=late)
    order = time_order(Outcome.of(y))
    fit = fit_cox(X.to_numpy()[order], RiskSets.of(Outcome.of(y)[order]))
    counts = np.random.default_rng(0).poisson(1, (11, 700))
    refits = Refitter(fit).refit(counts, tolerance=1e-11)
    exact = [fit_cox(fit.x[rows], RiskSets.of(fit.sets.outcome[rows])) for rows in map(np.arange(700).repeat, counts)]
    np.testing.assert_allclose(refits.beta, [each.beta for each in exact], atol=1e-5)
    np.testing.assert_allclose(refits.objective, [each.objective for each in exact], atol=1e-6)
