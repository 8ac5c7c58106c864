from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from survcore import load_sample
from survcore.cohort import Cohort
from survcore.stats.outcome import outcome
from survcore.validation.overlap import external_patients, seen_in_training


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
    assert not seen(*patients(rng, 400, kind), *patients(rng, 200, kind)).any()


@pytest.mark.parametrize("sample", ["gbsg2", "lung", "whas500", "pbc"])
def test_no_disjoint_split_loses_a_patient(sample):
    cohort, rng = load_sample(sample), np.random.default_rng(0)
    for _ in range(30):
        X = cohort.X.iloc[:, rng.choice(cohort.X.shape[1], rng.integers(1, 6), replace=False)]
        new, known = np.split(rng.permutation(len(X)), [rng.integers(10, len(X) // 2)])
        assert not seen(X.iloc[known], cohort.y[known], X.iloc[new], cohort.y[new]).any()


def test_one_shared_patient_is_named_and_can_be_scored_anyway():
    cohort = load_sample("gbsg2")
    known, new = cohort.subset(np.arange(400)), cohort.subset(np.arange(399, 686))
    refused = np.arange(len(new)) == 5
    second = SimpleNamespace(
        X=new.X, y=new.y, ids=np.char.add("V", new.ids.astype(str)), has_outcome=new.y["time"] > 0, notes=()
    )
    found = external_patients(known, second, refused=refused)
    assert found.in_cohort.tolist() == [second.ids[0]]
    assert sorted(set(range(len(new))) - set(found.rows)) == [0, 5]
    assert len(external_patients(known, second, True, refused).y) == len(new) - 1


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
