"""Minimise the dipolar criterion, Σ plus·max(0, 1 − s) + minus·max(0, 1 + s), by reweighted least squares."""

from typing import NamedTuple

import numpy as np

from survcore.forest.published.dipoles import MIXED_QUANTILE, PURE_QUANTILE, Node, count_mixed, count_pure, gap_quantile
from survcore.forest.published.least_squares import WIDE, WideBuffers, solve_narrow, solve_wide
from survcore.runtime.compile import inlined, lean_subkernel

PURE_PRICE = 0.25
MAX_ROUNDS, MAX_STEPS, MAX_DOUBLINGS = 8, 200, 10
SMOOTHING = 0.003  # the least distance from a hinge that reweighting divides by


class Problem(NamedTuple):
    """One node's hinge problem. The first row of `design` is all ones, so `plane[0]` is −θ.

    The lengths of `plane` and `score` give the problem's size; the two-dimensional arrays may be larger.
    """

    design: np.ndarray  # features by patients, with three spare rows
    plane: np.ndarray
    score: np.ndarray
    plus: np.ndarray
    minus: np.ndarray
    gram: np.ndarray  # scratch for least squares
    step: np.ndarray  # as long as `plane`
    scratch: np.ndarray  # four rows of patients
    abandoned: np.ndarray  # one flag, which another thread may set


@inlined
def fit_hyperplane(node: Node, problem: Problem, wide: WideBuffers | None) -> bool:
    """Solve, turn the pure dipoles, and repeat until that gains little. False if there is no mixed dipole."""
    plus, minus, scratch = problem.plus, problem.minus, problem.scratch
    eta, zeta = gap_quantile(node, PURE_QUANTILE), gap_quantile(node, MIXED_QUANTILE)
    mixed = count_mixed(node, zeta, plus, minus)
    if mixed == 0:
        return False
    ridge = 1e-9 * mixed  # only so that collinear features can be solved for
    for i in range(len(plus)):
        problem.score[i] = 0.0
    _solve(problem, wide, 1.0, ridge, problem.plane)
    project(problem.design, problem.plane, problem.score)
    solved = np.inf
    for _ in range(MAX_ROUNDS):
        pure = count_pure(node, eta, problem.score, scratch[2], scratch[3], scratch)
        price = PURE_PRICE * mixed / pure if pure > 0 else 0.0
        count_mixed(node, zeta, plus, minus)
        for i in range(len(plus)):
            plus[i] += price * scratch[2, i]
            minus[i] += price * scratch[3, i]
        if _cost(problem, problem.score, 0.0) >= 0.998 * solved:
            break
        solved = _minimise(problem, wide, ridge)
    return True


@lean_subkernel
def project(design: np.ndarray, plane: np.ndarray, score: np.ndarray) -> None:
    for i in range(len(score)):
        score[i] = plane[0]
    for feature in range(1, len(plane)):
        values, weight = design[feature], plane[feature]
        for i in range(len(score)):
            score[i] += weight * values[i]


@inlined
def _minimise(problem: Problem, wide: WideBuffers | None, ridge: float) -> float:
    """Improve the plane and its scores until the cost settles, and return that."""
    plane, score = problem.plane, problem.score
    target, shift = problem.step[: len(plane)], problem.scratch[3][: len(score)]
    cost, smoothing = _cost(problem, score, 0.0), 0.1
    for _ in range(MAX_STEPS):
        if problem.abandoned[0]:
            break
        _solve(problem, wide, smoothing, ridge, target)
        for feature in range(len(plane)):
            target[feature] -= plane[feature]
        project(problem.design, target, shift)
        before, length, trial = cost, 0.0, 1.0
        for _ in range(MAX_DOUBLINGS):  # the step is cautious, so try longer ones
            tried = _cost(problem, shift, trial)
            if not tried < cost:
                break
            cost, length, trial = tried, trial, 2 * trial
        for feature in range(len(plane)):
            plane[feature] += length * target[feature]
        for i in range(len(score)):
            score[i] += length * shift[i]
        if cost >= (1 - smoothing / 20) * before:
            if smoothing <= SMOOTHING or cost == 0:
                break
            smoothing /= 6
    return cost


@lean_subkernel
def _cost(problem: Problem, shift: np.ndarray, length: float) -> float:
    cost = 0.0
    for i in range(len(problem.score)):
        score = problem.score[i] + length * shift[i]
        cost += problem.plus[i] * (1 - score if score < 1 else 0.0)
        cost += problem.minus[i] * (1 + score if score > -1 else 0.0)
    return cost


@lean_subkernel
def _solve(problem: Problem, wide: WideBuffers | None, smoothing: float, ridge: float, solution: np.ndarray) -> None:
    """Minimise the parabolas that touch each hinge from above at the present scores."""
    size = len(problem.score)
    weight, pull = problem.scratch[0][:size], problem.scratch[1][:size]
    for i in range(size):
        to_plus, to_minus = abs(1 - problem.score[i]), abs(1 + problem.score[i])
        up = problem.plus[i] / (to_plus if to_plus > smoothing else smoothing)
        down = problem.minus[i] / (to_minus if to_minus > smoothing else smoothing)
        weight[i] = up + down
        pull[i] = up - down + problem.plus[i] - problem.minus[i]
    if wide is not None and len(solution) > WIDE:
        solve_wide(problem.design, weight, pull, ridge, solution, problem.gram, wide.chunk)
    else:
        solve_narrow(problem.design, weight, pull, ridge, solution, problem.gram, problem.scratch[2])
