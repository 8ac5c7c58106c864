import numpy as np
import pandas as pd
import pytest
from numba import njit

from survcore.forest.illustration import first_split
from survcore.forest.published import dipoles, hyperplane
from survcore.forest.published.growth import GrowthRules, Training, grow
from survcore.forest.published.least_squares import CHUNK, WideBuffers, solve_wide, tiled_zeros
from tests.cohorts import clinical, tied_outcome
from tests.forest import naive


def sample(seed, n, features=3, distinct=12):
    """A node in time order, and its rows with each copy spelt out."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, features))
    y = tied_outcome(rng, n, x[:, 0] * (seed % 3), distinct)
    order = np.argsort(y["time"])
    x, y, copies = x[order], y[order], rng.integers(1, 3, n)
    node = dipoles.Node(y["time"].copy(), copies.astype(float), (copies * y["event"]).astype(float), np.empty(0))
    patient = np.repeat(np.arange(n), copies)
    return node, x, (y["time"][patient], y["event"][patient], patient)


count_mixed = njit(lambda *given: dipoles.count_mixed(*given))
count_pure = njit(lambda *given: dipoles.count_pure(*given))
fit = njit(lambda node, problem, wide: hyperplane.fit_hyperplane(node, problem, wide))


def solve(node, x):
    n, width = x.shape
    design = np.vstack([np.ones(n), x.T, np.zeros((3, n))]).copy(order="C")
    room = tiled_zeros(width + 1, width + 2), np.zeros(width + 1), np.zeros((4, n + 1))
    problem = hyperplane.Problem(design, np.zeros(width + 1), *np.zeros((3, n)), *room, np.zeros(1, bool))
    assert fit(node, problem, WideBuffers.of(width))
    return problem.plane


@njit
def fit_least_squares(design, weight, pull, ridge, solution, gram, chunk):
    solve_wide(design, weight, pull, ridge, solution, gram, chunk)


@pytest.mark.parametrize(("n", "count"), [(3, 1), (9, 4), (128, 15), (129, 16), (300, 17), (700, 83)])
def test_wide_least_squares_equals_numpys_and_passes_over_a_repeated_feature(n, count):
    rng = np.random.default_rng(n)
    design, root_weight, target = rng.normal(size=(count, n)), rng.random(n), rng.normal(size=n)
    expected = np.linalg.lstsq((design * root_weight).T, target)[0]
    solution, room = np.empty(count + 1), (tiled_zeros(count + 1, count + 2), tiled_zeros(CHUNK, count + 2))
    fit_least_squares(
        np.insert(design, 1, design[0], axis=0), root_weight**2, root_weight * target, 0.0, solution, *room
    )
    np.testing.assert_allclose(solution, np.insert(expected, 1, 0), atol=1e-10)


@pytest.mark.parametrize("seed", range(30))
def test_counts_equal_those_of_listed_dipoles(seed):
    node, x, rows = sample(seed, 2 + seed, distinct=(6, 40, 1e6)[seed % 3])
    patient, n, score = rows[2], len(x), x[:, 1].round(1)
    eta, zeta = naive.limits(*rows)
    assert (dipoles.gap_quantile(node, 0.2), dipoles.gap_quantile(node, 0.6)) == (eta, zeta)

    pure, mixed = (patient[np.array(pairs, int).reshape(-1, 2)] for pairs in naive.dipoles(*rows, eta, zeta))
    plus, minus = np.empty(n), np.empty(n)
    assert count_mixed(node, float(zeta), plus, minus) == len(mixed)
    np.testing.assert_array_equal([minus, plus], [np.bincount(ends, minlength=n) for ends in mixed.T])

    assert count_pure(node, float(eta), score, plus, minus, np.empty((2, n + 1))) == len(pure)
    up = score[pure].sum(axis=1) >= 0
    np.testing.assert_array_equal([plus, minus], [np.bincount(pure[side].ravel(), minlength=n) for side in (up, ~up)])


@pytest.mark.parametrize("seed", range(24))
def test_published_split_is_within_two_percent_of_the_linear_programme(seed):
    node, x, rows = sample(seed, 25 + seed, features=2 + seed % 4, distinct=100)
    plane = solve(node, x)
    x = x[rows[2]]
    score = plane[0] + x @ plane[1:]
    terms = naive.hinges(*naive.dipoles(*rows, *naive.limits(*rows)), score)
    assert naive.cost(terms, score) <= 1.02 * naive.least_cost(terms, x) + 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_a_mixed_dipole_needs_the_longer_survivor_to_have_entered(seed):
    node, _, rows = sample(seed, 5 + 3 * seed)
    entry = np.floor(node.time * np.random.default_rng(seed).random(len(node.time)))
    zeta, plus, minus = float(seed % 3), *np.empty((2, len(entry)))
    mixed = rows[2][np.array(naive.dipoles(*rows, 0, zeta, entry[rows[2]])[1], int).reshape(-1, 2)]
    assert count_mixed(node._replace(entry=entry), zeta, plus, minus) == len(mixed)
    np.testing.assert_array_equal([minus, plus], [np.bincount(ends, minlength=len(entry)) for ends in mixed.T])


def test_a_wide_split_is_as_good_as_the_linear_programmes():
    node, x, rows = sample(4, 130, features=34, distinct=100)
    plane, x = solve(node, x), x[rows[2]]
    score = plane[0] + x @ plane[1:]
    terms = naive.hinges(*naive.dipoles(*rows, *naive.limits(*rows)), score)
    merged = pd.DataFrame(terms).groupby([0, 1], as_index=False).sum().itertuples(index=False)
    assert naive.cost(terms, score) <= 1.02 * naive.least_cost(list(merged), x)


def test_a_few_patients_with_many_features_get_the_same_split_in_their_span():
    node, x, _ = sample(2, 35, features=40, distinct=100)
    training = Training(x.T.astype(np.float32, order="C"), node.time, node.events > 0, node.entry)
    tree = grow(training, GrowthRules(40, 2), np.zeros(1, np.uint32))
    copies = tree.in_bag[0].astype(float)
    drawn = dipoles.Node(*(part[copies > 0] for part in (node.time, copies, copies * training.event)), node.entry)
    plane = solve(drawn, training.values.T[copies > 0].astype(float))
    np.testing.assert_allclose(tree.weights[0], plane[1:] / np.abs(plane[1:]).sum(), atol=5e-4)


def test_the_pictured_split_follows_the_predictor_that_matters():
    X, y = clinical(600)
    split = first_split(X[["noise", "marker"]] * [1, 1000], y)
    noise, marker = split.normal * split.points.std()
    assert marker < -3 * abs(noise)
    assert 0.2 < np.mean(split.points @ split.normal > split.threshold) < 0.8


def test_abandoned_trees_stop_growing():
    node, x, _ = sample(1, 200)
    training, seeds = (
        Training(x.T.astype(np.float32, order="C"), node.time, node.events > 0, node.entry),
        np.arange(3, dtype="u4"),
    )
    assert len(grow(training, GrowthRules(3, 5), seeds).child) > 30
    assert len(grow(training, GrowthRules(3, 5), seeds, np.ones(1, bool)).child) == 3
