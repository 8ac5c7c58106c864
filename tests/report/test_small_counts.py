"""The default report has the page's tests, and no count that spells out a patient."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from survcore import outcome
from survcore.describe.table_one import Levels
from survcore.report.blocks import Chart, Table
from survcore.report.privacy import hide
from tests.describe.samples import cohort_of
from tests.describe.test_chapters import blocks_of, groups, shown


def trial(arms, n=240):
    rng = np.random.default_rng(0)
    columns = {"arm": np.resize(arms, n), "sex": rng.choice(["F", "M"], n), "hiv": rng.choice(["No", "Yes"], n)}
    y = outcome(rng.exponential(size=n), rng.random(n) < 0.6)
    return cohort_of(y, age=rng.normal(60, 9, n), **{name: pd.Categorical(each) for name, each in columns.items()})


def table_of(blocks, name):
    return next(block for block in blocks if isinstance(block, Table) and block.name == name)


@pytest.mark.parametrize("deaths", [1, 3])
def test_subgroups_do_not_tell_whose_an_arms_few_deaths_are(deaths):
    cohort = trial(["old", "trial"])
    cohort.y["event"][1::2] = np.arange(120) < deaths
    shared, whole = (blocks_of(groups, cohort, with_patients, group="arm") for with_patients in (False, True))
    table = table_of(shared, "Subgroups").full
    assert table["Subgroup"].tolist() == ["Both groups"]
    assert [block.text for block in shared if "between subgroups" in getattr(block, "text", "")] == [
        next(block.text for block in whole if "between subgroups" in getattr(block, "text", ""))
    ]
    figure = next(block for block in shared if isinstance(block, Chart) and "subgroup" in block.name).figure
    assert len(figure.data[0].x) == 1


@pytest.mark.parametrize("arms", [["a", "b"] * 119 + ["tiny"] * 2, ["a"] * 238 + ["tiny"] * 2])
def test_a_hidden_group_is_still_in_the_tests(arms):
    shared, whole = (blocks_of(groups, trial(arms), with_patients, group="arm") for with_patients in (False, True))
    tests = [table_of(blocks, "Tests between groups").full for blocks in (shared, whole)]
    pd.testing.assert_frame_equal(*tests)
    assert "tiny" not in shown(shared)
    assert any(isinstance(block, Chart) for block in shared) == ("b" in arms)


def test_a_small_group_has_no_quartiles():
    cohort = trial(["a"] * 235 + ["b"] * 5)
    ages = cohort.X["age"][235:]
    table = table_of(blocks_of(groups, cohort, group="arm"), "Baseline").shown
    assert table["b (n = 5)"][0] == f"mean {ages.mean():.1f}"
    assert set(table["b (n = 5)"][1:]) == {"hidden"}


@pytest.mark.parametrize("seed", range(30))
def test_no_small_count_follows_from_the_totals(seed):
    rng = np.random.default_rng(seed)
    means = np.r_[30, rng.choice([0.7, 4, 30], rng.integers(1, 4))]
    cells = rng.poisson(means[:, None], (len(means), rng.integers(2, 4)))
    counts = np.c_[cells.sum(axis=1), cells]
    left = hide(Levels(counts.sum(axis=0), list("abcd")[: len(cells)], counts, 0.1)).counts
    assert not ((left > 0) & (left < 5)).any()
    # What a reader knows: each row adds up to its first cell, each column to its group, and the cells that are shown.
    rows, columns = left.shape
    sums = np.r_[np.kron(np.eye(rows), [-1] + [1] * (columns - 1)), np.kron(np.ones(rows), np.eye(columns))]
    totals = np.r_[np.zeros(rows), counts.sum(axis=0)]
    bounds = [(0, None) if np.isnan(cell) else (cell, cell) for cell in left.ravel()]
    for cell in np.eye(left.size)[np.isnan(left.ravel())]:
        assert -linprog(-cell, A_eq=sums, b_eq=totals, bounds=bounds).fun >= 5
