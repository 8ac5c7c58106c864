import numpy as np
import pytest

from survcore.stats.concordance import Pairs, concordance, concordances, pairs_by_patient
from survcore.stats.ipcw import harrell_c
from survcore.stats.outcome import Outcome, outcome
from tests.validation import naive


def of(*columns):
    return Outcome.of(outcome(*columns))


def test_ties_are_counted_as_r_counts_them():
    # The event at 1 leads four pairs: three concordant, one tied. Each event at 2 leads two, one of them concordant.
    # concordance(Surv(c(2,1,2,2,3), c(1,1,0,1,0)) ~ c(3,5,5,4,1), reverse = TRUE)
    assert concordance(of([2, 1, 2, 2, 3], [1, 1, 0, 1, 0]), [3, 5, 5, 4, 1]) == 5.5 / 8


def test_nobody_is_compared_before_they_enter():
    # The third patient enters at 2, so meets only the event at 3. Of the three other pairs, two are concordant.
    assert concordance(of([2, 3, 5, 4], [1, 1, 0, 0], None, [0, 0, 2, 1]), [2, 3, 4, 1]) == 2 / 4


def test_a_competing_event_is_compared_with_later_events():
    assert concordance(of([1, 2, 3], [0, 1, 0], [1, 0, 0]), [3, 2, 1]) == 1 / 2


@pytest.mark.parametrize("seed", range(40))
def test_weights_act_as_repeated_rows(seed):
    y, risk = naive.tied_cohort(seed)
    counts = np.random.default_rng(seed).poisson(1, (3, len(y)))
    for pairs, absolute in (Pairs.of(y), False), (Pairs.wolbers(y), True):
        samples = [np.arange(len(y)).repeat(count) for count in counts]
        expected = [naive.concordance(y[rows], risk[rows], absolute) for rows in samples]
        np.testing.assert_allclose(concordances(pairs, np.tile(risk, (3, 1)), counts), expected)
    kept = counts[0] > 0
    np.testing.assert_allclose(harrell_c(y[kept].sampled(counts[0, kept]), risk[kept]).value, expected[0])


@pytest.mark.parametrize("seed", range(20))
def test_each_patients_pairs_are_counted(seed):
    y, risk = naive.tied_cohort(seed)
    weight = np.random.default_rng(seed).random(len(y))
    (concordant,), comparable = pairs_by_patient(Pairs.wolbers(y), risk[None], weight)
    pairs = naive.comparable(y, True) * np.outer(weight, weight)
    for found, expected in (comparable, pairs), (concordant, pairs * naive.higher(risk)):
        np.testing.assert_allclose(found, expected.sum(axis=0) + expected.sum(axis=1), atol=1e-10)


def test_no_comparable_pair_gives_nan():
    assert np.isnan(concordance(of([1, 2], [0, 0]), [1, 2]))
    assert np.isnan(concordance(of([1, 1], [1, 1]), [1, 2]))


@pytest.mark.parametrize("n", [9, 65, 700])
def test_samples_with_risks_of_their_own_are_counted_as_listed_pairs(n):
    rng = np.random.default_rng(n)
    time = rng.exponential(size=n)
    y = of(time, rng.random(n) < 0.9, None, time * rng.random(n) * (rng.random(n) < 0.5))
    risks, counts = rng.normal(size=(3, n)) * [[1e-3], [1], [1e4]], rng.poisson([[3], [1], [2]], (3, n))
    pairs = naive.comparable(y, False) * counts[:, None] * counts[:, :, None]
    expected = [(own * naive.higher(risk)).sum() / own.sum() for own, risk in zip(pairs, risks, strict=True)]
    np.testing.assert_allclose(concordances(Pairs.of(y), risks, counts), expected)


def test_fitted_risks_that_differ_by_rounding_are_tied():
    risks = np.array([[0.1 + 0.2, 0.3, -5], [0.3 + 1e-9, 0.3, -5]])
    assert concordances(Pairs.of(of([1, 2, 3], [1, 1, 1])), risks, np.ones((2, 3))).tolist() == [2.5 / 3, 1]
