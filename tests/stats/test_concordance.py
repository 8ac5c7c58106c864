import numpy as np
import pytest

from survcore import InputError
from survcore.stats.concordance import Pairs, concordance, pairs_by_patient, resampled_concordance
from tests.outliers import naive


def tied_data(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 70)
    time = rng.integers(rng.integers(1, 40), size=n).astype(float)
    return time, rng.random(n) < 0.6, rng.integers(rng.integers(1, 99), size=n).astype(float), rng.poisson(1, (3, n))


def test_ties_are_counted_as_r_counts_them():
    # The event at 1 leads four pairs: three concordant, one tied. Each event at 2 leads two, one of them concordant.
    # concordance(Surv(c(2,1,2,2,3), c(1,1,0,1,0)) ~ c(3,5,5,4,1), reverse = TRUE)
    assert concordance([2, 1, 2, 2, 3], [1, 1, 0, 1, 0], [3, 5, 5, 4, 1]) == 5.5 / 8


@pytest.mark.parametrize("seed", range(30))
def test_weights_act_as_repeated_rows(seed):
    time, event, risk, counts = tied_data(seed)
    expected = [naive.concordance(*(values.repeat(count) for values in (time, event, risk))) for count in counts]
    np.testing.assert_allclose(concordance(time, event, risk, counts[0]), expected[0])
    np.testing.assert_allclose(resampled_concordance(Pairs.of(time, event), risk, counts), expected)


@pytest.mark.parametrize("seed", range(10))
def test_a_patients_pairs_are_those_lost_without_them(seed):
    time, event, risk, _ = tied_data(seed)
    (concordant,), comparable = pairs_by_patient(Pairs.of(time, event), risk[None])
    with np.errstate(invalid="ignore"):
        without = (concordant.sum() / 2 - concordant) / (comparable.sum() / 2 - comparable)
    expected = [naive.concordance(*(np.delete(v, row) for v in (time, event, risk))) for row in range(len(time))]
    np.testing.assert_allclose(without, expected)


def test_no_comparable_pair_gives_nan():
    assert np.isnan(concordance([1, 2], [0, 0], [1, 2]))
    assert np.isnan(concordance([1, 1], [1, 1], [1, 2]))


def test_tiny_and_infinite_risks_keep_their_order():
    assert concordance([1, 2, 3, 4], [1, 1, 1, 1], [np.inf, 2e-20, 1e-20, -np.inf]) == 1


@pytest.mark.parametrize("risk", [[1], [1, np.nan]])
def test_unusable_risks_are_refused(risk):
    with pytest.raises(InputError, match="risks"):
        concordance([1, 2], [1, 1], risk)
