import numpy as np
import pytest
from lifelines import KaplanMeierFitter

from survcore import DipolarForest
from survcore.forest.aggregation import Aggregation
from survcore.forest.illustration import pooling
from tests.forest.worlds import patient_curve, world

RECIPES = pytest.mark.parametrize("recipe", ["default", "published"])
TIMES = np.array([0.1, 0.4, 0.8])


def leaf_members(forest, row, left_out):
    """For each tree, the training patients of this one's leaf, each as often as they were drawn."""
    model = forest.model_
    trees, values = model.trees, np.nan_to_num(model.training.values[row])
    for tree, node in enumerate(trees.root):
        if left_out and trees.in_bag[tree, model.training.units[row]]:
            continue
        while trees.child[node]:
            score = trees.weights[node].astype(float) @ values[trees.features[node]]
            node += trees.child[node] + (score > trees.threshold[node])
        places = slice(trees.start[node], trees.end[node])
        yield np.repeat(model.order[trees.rows[places]], trees.copies[places])


def literal_curve(outcome, leaves, equal_trees):
    """One minus Aalen and Johansen's estimate at TIMES, from the pooled rows."""
    weight = np.concatenate([np.full(len(leaf), 1 / len(leaf) if equal_trees else 1) for leaf in leaves])
    pool = outcome[np.concatenate(leaves)]
    entry = 0 if pool.entry is None else pool.entry
    free, risk = 1.0, np.zeros(len(TIMES))
    for time in np.unique(pool.time[pool.ended]):
        at_risk = weight[(entry < time) & (time <= pool.time)].sum()
        risk += (time <= TIMES) * free * weight[pool.event & (pool.time == time)].sum() / at_risk
        free *= 1 - weight[pool.ended & (pool.time == time)].sum() / at_risk
    return 1 - risk


@RECIPES
@pytest.mark.parametrize(("competing", "late"), [(False, False), (True, False), (False, True), (True, True)])
def test_the_aggregated_curve_is_that_of_the_pooled_leaves(recipe, competing, late):
    X, y, _ = world(300, competing, late)
    X.loc[::9, "a"] = np.nan
    y["time"] = np.ceil(y["time"] * 50) / 50
    forest = DipolarForest(60, recipe=recipe).fit(X, y)
    for row, left_out in (0, True), (5, True), (5, False):
        leaves = list(leaf_members(forest, row, left_out))
        curve = patient_curve(forest, X.iloc[[row]], row if left_out else None)
        expected = literal_curve(forest.model_.outcome, leaves, competing or recipe == "default")
        np.testing.assert_allclose(curve.aggregated.at(TIMES), expected, atol=1e-9)
        assert set(np.flatnonzero(curve.shares)) == set(np.concatenate(leaves))
        assert (curve.shares[row] == 0) == left_out or recipe == "published"


def test_the_published_recipe_predicts_by_the_aggregated_curve_and_the_default_refines_it():
    X, y, _ = world(300)
    published, default = (
        patient_curve(DipolarForest(40, recipe=recipe).fit(X, y), X.iloc[[X["a"].argmax()]])
        for recipe in ("published", "default")
    )
    np.testing.assert_allclose(published.aggregated.at(published.band.curve.times), published.band.curve.survival)
    assert default.band.curve.at(0.2) < default.aggregated.at(0.2) < (y["time"] > 0.2).mean()


def test_leaves_pool_as_trees_are_added():
    X, y, _ = world(200)
    forest = DipolarForest(40, recipe="published").fit(X, y)
    leaves, found = list(leaf_members(forest, 3, True)), pooling(forest, 3, 4)
    drawn = [(curve, leaf) for (curve, _), leaf in zip(found.leaves, leaves[:4], strict=True)]
    for curve, rows in [*drawn, (found.so_far, np.concatenate(leaves[:4])), (found.final, np.concatenate(leaves))]:
        expected = KaplanMeierFitter().fit(y["time"][rows], y["event"][rows]).predict(TIMES)
        np.testing.assert_allclose(curve.at(TIMES), expected, atol=1e-9)
    assert (found.n_added, found.n_trees, found.n_patients) == (4, len(leaves), len(set(np.concatenate(leaves[:4]))))


@RECIPES
def test_a_group_pools_all_its_patients_leaves(recipe):
    X, y, _ = world(200, competing=True)
    forest, rows = DipolarForest(20, recipe=recipe).fit(X, y), np.flatnonzero(X["a"] > 1)
    leaves = [leaf for row in rows for leaf in leaf_members(forest, row, True)]
    expected = literal_curve(forest.model_.outcome, leaves, True)
    np.testing.assert_allclose(Aggregation.of(forest).of_group(rows).at(TIMES), expected, atol=1e-9)


@RECIPES
def test_python_gives_the_curve_of_the_page(recipe):
    X, y, _ = world(200)
    forest = DipolarForest(40, recipe=recipe).fit(X, y)
    for rows, left_out in (X, None), (None, 7):
        drawn = patient_curve(forest, X.iloc[[7]], left_out).aggregated
        np.testing.assert_allclose(forest.predict_aggregated(rows, TIMES)[7], drawn.at(TIMES))
