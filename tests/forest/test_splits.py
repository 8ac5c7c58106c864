import numpy as np
import pytest
from numba import njit

from survcore.forest.illustration import first_split, pair_shares
from survcore.forest.published import dipoles, hyperplane
from survcore.forest.published.growth import GrowthRules, Training, grow
from survcore.stats.outcome import outcome
from tests.cohorts import clinical, tied_outcome
from tests.forest import naive


def sample(seed, n, features=3, distinct=12):
    """A node in time order, and its rows with each copy spelt out."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, features))
    y = tied_outcome(rng, n, x[:, 0] * (seed % 3), distinct)
    order = np.argsort(y["time"])
    x, y, copies = x[order], y[order], rng.integers(1, 3, n)
    node = dipoles.Node(y["time"].copy(), copies.astype(float), (copies * y["event"]).astype(float))
    patient = np.repeat(np.arange(n), copies)
    return node, x, (y["time"][patient], y["event"][patient], patient)


@njit
def fit(node, problem, published):
    return hyperplane.fit_published(node, problem) if published else hyperplane.fit_ridged(node, problem)


def solve(node, x, published):
    n, width = x.shape
    design = np.vstack([np.ones(n), x.T, np.zeros((3, n))]).copy(order="C")
    square = np.zeros((width + 4, width + 4))
    room = square, np.zeros((4, n + 1)), np.zeros(1, bool)
    problem = hyperplane.Problem(design, np.zeros(width + 1), *np.zeros((3, n)), *room)
    assert fit(node, problem, published)
    return problem.plane


@pytest.mark.parametrize("seed", range(30))
def test_counts_equal_those_of_listed_dipoles(seed):
    node, x, rows = sample(seed, 2 + seed, distinct=(6, 40, 1e6)[seed % 3])
    patient, n, score = rows[2], len(x), x[:, 1].round(1)
    eta, zeta = naive.limits(*rows)
    assert (dipoles.gap_quantile(node, 0.2), dipoles.gap_quantile(node, 0.6)) == (eta, zeta)

    pure, mixed = (patient[np.array(pairs, int).reshape(-1, 2)] for pairs in naive.dipoles(*rows, eta, zeta))
    plus, minus = np.empty(n), np.empty(n)
    assert dipoles.count_mixed(node, float(zeta), plus, minus) == len(mixed)
    np.testing.assert_array_equal([minus, plus], [np.bincount(ends, minlength=n) for ends in mixed.T])

    assert dipoles.count_pure(node, float(eta), score, plus, minus, np.empty((2, n + 1))) == len(pure)
    up = score[pure].sum(axis=1) >= 0
    np.testing.assert_array_equal([plus, minus], [np.bincount(pure[side].ravel(), minlength=n) for side in (up, ~up)])


@pytest.mark.parametrize("seed", range(24))
def test_published_split_is_within_two_percent_of_the_linear_programme(seed):
    node, x, rows = sample(seed, 25 + seed, features=2 + seed % 4, distinct=100)
    plane = solve(node, x, published=True)
    x = x[rows[2]]
    score = plane[0] + x @ plane[1:]
    terms = naive.hinges(*naive.dipoles(*rows, *naive.limits(*rows)), score)
    assert naive.cost(terms, score) <= 1.02 * naive.least_cost(terms, x) + 1e-9


def test_default_split_is_a_ridge_regression_on_the_ends_of_listed_dipoles():
    node, x, rows = sample(1, 40)
    _, mixed = naive.dipoles(*rows, 0, 0)
    ends, sides = rows[2][np.ravel(mixed)], np.tile([-1, 1], len(mixed))
    design = np.c_[np.ones(len(x)), x][ends]
    unit = np.sum(np.bincount(ends, sides, len(x)) ** 2 / node.copies) / len(ends)
    ridge = np.diag([0, 1, 1, 1]) * hyperplane.RIDGE * unit
    np.testing.assert_allclose(solve(node, x, False), np.linalg.solve(design.T @ design + ridge, 2 * design.T @ sides))


def test_pair_shares_on_paper():
    # Gaps between events are 1, 2, 3, 4, 6 and 7, so η = 2 and ζ = 4. Pure: 1-2. Mixed: 1-8, 2-8, and 1, 2, 4 with 9.
    shares = pair_shares(outcome([8, 1, 3, 4, 9, 2], [1, 1, 0, 1, 0, 1]))
    np.testing.assert_allclose(shares, [1 / 15, 5 / 15, 3 / 15, 6 / 15, 2, 4])


def test_the_pictured_split_follows_the_predictor_that_matters():
    X, y = clinical(600)
    split = first_split(X[["noise", "marker"]] * [1, 1000], y)
    noise, marker = split.normal * split.points.std()
    assert marker < -3 * abs(noise)
    assert 0.2 < np.mean(split.points @ split.normal > split.threshold) < 0.8


def test_abandoned_trees_stop_growing():
    node, x, _ = sample(1, 200)
    training, seeds = Training(x.T.astype(np.float32, order="C"), node.time, node.events > 0), np.arange(3, dtype="u4")
    assert len(grow(training, GrowthRules(True, 3, 5), seeds).child) > 30
    assert len(grow(training, GrowthRules(True, 3, 5), seeds, np.ones(1, bool)).child) == 3
