"""The forest where the truth is known: `python benchmarks/forest_truth.py [errors] [bands] [importance]`."""

import sys
from functools import partial

import numpy as np
import pandas as pd
from tables import print_table

from survcore import DipolarForest
from survcore.forest.importance import permutation_importance
from survcore.regression.additive import AdditiveCoxModel
from survcore.regression.cox_model import CoxModel
from survcore.simulate.kretowska import simulate
from survcore.stats.outcome import outcome

# The number of standard normal predictors, and from them the log hazard ratio and the Weibull shape.
WORLDS = {
    "Straight": (8, lambda v: (v[:, :5] @ [1, 0.8, 0.6, 0.4, 0.2], 1)),
    "Wide": (50, lambda v: (0.2 * v[:, :25].sum(axis=1), 1)),
    "U and step": (8, lambda v: (0.6 * v[:, 0] ** 2 + 1.2 * (v[:, 1] > 0.5) + 0.7 * v[:, 2] - 1, 1)),
    "Interaction": (8, lambda v: (v[:, 0] * v[:, 1] + 0.7 * v[:, 2], 1)),
    "Crossing": (8, lambda v: (0.7 * v[:, 1], np.where(v[:, 0] > 0, 2.5, 0.7))),
}
UNSEEN = {  # no default was chosen on these
    "Worst of three": (7, lambda v: (1.2 * v[:, :3].max(axis=1) - 1, 1.3)),
    "Saturating": (12, lambda v: (1.4 * np.tanh(v[:, :4].sum(axis=1)), 0.8)),
    "Two tails": (6, lambda v: (1.1 * (np.abs(v[:, 0]) > 1) + 0.5 * v[:, 1] * (v[:, 2] > 0), 1)),
    "Fading": (10, lambda v: (0.5 * v[:, 0] + 0.4 * v[:, 1], np.exp(-0.35 * np.tanh(v[:, 0])))),
}
NEW = 200


def draw(world, n, seed, competing=False):
    """Training data, new patients, and their true survival as a function of times. `competing` adds late entry too."""
    rng, size = np.random.default_rng([seed, n]), NEW + n * (1 + 2 * competing)
    values = rng.normal(size=(size, world[0]))
    risk, shape = np.broadcast_arrays(*world[1](values))
    failure, dropout = (rng.exponential(size=size) * np.exp(-risk)) ** (1 / shape), rng.exponential(3, size)
    rate = competing * 0.5 * np.exp(0.5 * values[:, -1]) + 1e-12
    other, entry = rng.exponential(1 / rate), competing * rng.exponential(0.4, size) * (rng.random(size) < 0.6)
    time = np.minimum.reduce([failure, other, entry + dropout])
    y = outcome(time, time == failure, *((time == other, entry) if competing else ()))
    rows = NEW + np.flatnonzero((time > entry)[NEW:])[:n]

    def survival(times):
        grid = times[:, None] * np.linspace(0, 1, 200)
        free = np.exp(-np.exp(risk[:NEW, None, None]) * grid ** shape[:NEW, None, None])
        spared = np.exp(-rate[:NEW, None, None] * (grid[:, 1:] + grid[:, :-1]) / 2)
        return 1 + (np.diff(free) * spared).sum(axis=2)

    return values[rows], y[rows], values[:NEW], survival


def draw_published(model, n, seed):
    cohort, new = simulate(model, 0.3, seed=seed, n=n), simulate(model, seed=1000 + seed, n=NEW)
    return cohort.X, cohort.y, new.X, new.true_survival


def event_times(y, shares):
    return np.quantile(y["time"][y["event"]], shares)


def error(model, world, n, seed):
    X, y, new, truth = draw(world, n, seed)
    times = event_times(y, np.linspace(0.1, 0.9, 9))
    return np.sqrt(np.mean((model().fit(X, y).predict_survival(new, times) - truth(times)) ** 2))


def errors():
    models = {"Forest": DipolarForest, "Additive Cox": AdditiveCoxModel, "Cox": CoxModel}
    table = {
        f"{label}, {n}": {
            name: np.mean([error(model, world, n, seed) for seed in range(4)])
            for name, world in (WORLDS | UNSEEN).items()
        }
        for label, model in models.items()
        for n in (300, 2000)
    }
    print_table("Root mean square distance from the true curves", pd.DataFrame(table), 3)


def coverage(drawn, n):
    hits, widths = [], []
    for seed in range(20 if n <= 400 else 8):
        X, y, new, truth = drawn(n, seed)
        forest, times = DipolarForest().fit(X, y), event_times(y, [0.25, 0.5, 0.75])
        lower, upper = forest.model_.limits(times, False, forest.patients(new))
        hits.append((lower <= truth(times)) & (truth(times) <= upper))
        widths.append(upper - lower)
    return f"{np.mean(hits):.1%}, {np.mean(widths):.2f}"


def bands():
    draws = {f"Krętowska ({model})": partial(draw_published, model) for model in "abcd"}
    draws |= {name: partial(draw, world) for name, world in (WORLDS | UNSEEN).items()}
    draws |= {f"{name}, competing, late": partial(draw, WORLDS[name], competing=True) for name in list(WORLDS)[2:]}
    table = {n: {name: coverage(drawn, n) for name, drawn in draws.items()} for n in (150, 400, 2000)}
    print_table("Coverage and mean width, by patients", pd.DataFrame(table))


def named(recipe, n_predictors, effect, cohorts):
    """How often the first predictor is called clearly important, and how often any that does nothing is."""
    found = []
    for seed in range(cohorts):
        X, y, *_ = draw((n_predictors, lambda v: (effect * v[:, 0], 1)), 300, seed)
        table = permutation_importance(DipolarForest(100, recipe=recipe).fit(X, y))
        clear = set(table["predictor"][table["lower"] > 0])
        found.append([bool(effect) and "x0" in clear, bool(clear - ({"x0"} if effect else set()))])
    return dict(zip(("Effect found", "Noise named"), np.mean(found, axis=0), strict=True))


def importance():
    cases = ("default", 10, 0, 100), ("default", 30, 0, 60), ("default", 10, 0.4, 30), ("published", 10, 0, 25)
    rows = {"{}, {} predictors, log hazard ratio {}, {} cohorts".format(*case): named(*case) for case in cases}
    print_table("Importance with 300 patients", pd.DataFrame(rows).T, 2)


if __name__ == "__main__":
    for part in errors, bands, importance:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
