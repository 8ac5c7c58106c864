import numpy as np
import pandas as pd
import pytest

from survcore.cohort import Cohort
from survcore.stats.outcome import outcome
from survcore.validation.overlap import seen_in_training


def patients(rng, n, kind):
    """With predictors that tell everyone apart, nearly do, or hardly do."""
    X = pd.DataFrame({"sex": rng.choice(["F", "M"], n), "stage": rng.integers(1, 4, n).astype(float)})
    if kind != "coarse":
        X["age"] = rng.integers(40, 80, n) + (rng.random(n) if kind == "measured" else 0.0)
    return X, outcome(np.ceil(rng.exponential(3 if kind == "coarse" else 30, n)), rng.random(n) < 0.6)


def seen(cohort_X, cohort_y, X, y):
    """IDs are row numbers, as in files that have none."""
    ids = np.arange(len(cohort_y) + len(y)).astype(str)
    return seen_in_training(Cohort(cohort_X, cohort_y, ids[: len(cohort_y)]), ids[: len(y)], X, y)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["measured", "rounded", "coarse"])
def test_strangers_are_scored_however_alike(kind, seed):
    rng = np.random.default_rng(seed)
    assert seen(*patients(rng, 400, kind), *patients(rng, 200, kind)).mean() <= (0 if kind == "measured" else 0.03)


@pytest.mark.parametrize("kind", ["measured", "rounded"])
def test_training_rows_are_known_in_any_order(kind):
    rng = np.random.default_rng(0)
    (X, y), (new_X, new_y), rows = patients(rng, 400, kind), patients(rng, 100, kind), rng.permutation(400)[:100]
    found = seen(X, y, pd.concat([new_X, X.iloc[rows]]), np.concatenate([new_y, y[rows]]))
    assert found[100:].all()
    assert found[:100].sum() <= (0 if kind == "measured" else 5)


def test_longer_follow_up_of_the_same_patients_is_no_validation():
    X, y = patients(np.random.default_rng(0), 400, "rounded")
    assert seen(X, y, X, outcome(y["time"] + 12.5, y["event"])).all()


def test_two_files_in_the_same_order_are_not_the_same_patients():
    rng = np.random.default_rng(0)
    (X, y), (new_X, new_y) = patients(rng, 400, "coarse"), patients(rng, 400, "coarse")
    assert not seen(X.sort_values(list(X)), y, new_X.sort_values(list(X)), new_y).any()
