"""The forest where the truth is known: `python benchmarks/forest_truth.py [errors] [bands]`."""

import sys
from functools import partial

import numpy as np
import pandas as pd
from tables import print_table

from survcore import DipolarForest
from survcore.calculator.making import calculator_of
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
UNSEEN = {  # only the band's allowances were chosen with these
    "Worst of three": (7, lambda v: (1.2 * v[:, :3].max(axis=1) - 1, 1.3)),
    "Saturating": (12, lambda v: (1.4 * np.tanh(v[:, :4].sum(axis=1)), 0.8)),
    "Two tails": (6, lambda v: (1.1 * (np.abs(v[:, 0]) > 1) + 0.5 * v[:, 1] * (v[:, 2] > 0), 1)),
    "Fading": (10, lambda v: (0.5 * v[:, 0] + 0.4 * v[:, 1], np.exp(-0.35 * np.tanh(v[:, 0])))),
}
HELD_BACK = {  # nothing was chosen on these; their first four predictors are yes or no
    "Yes-or-no, no effect": (7, lambda v: (0 * v[:, 0], 1.5)),
    "Yes-or-no, straight": (7, lambda v: (v[:, :5] @ [0.8, -0.5, 0.4, 1.2, 0.3], 1)),
    "Yes-or-no, two of three": (7, lambda v: (1.0 * (v[:, :3].sum(axis=1) >= 2) - 0.4, 1)),
    "Yes-or-no, and a threshold": (9, lambda v: (v[:, 0] * (v[:, 4] > -0.5) + 0.5 * v[:, 5] - 0.4, 0.8)),
}
YES_ABOVE = [0, 0.3, -0.3, 1.9]  # the last is rare
NEW = 200


def draw(world, n, seed, competing=False):
    """Training data, new patients, and their true survival as a function of times. `competing` adds late entry too."""
    rng, size = np.random.default_rng([seed, n]), NEW + n * (1 + 2 * competing)
    values = rng.normal(size=(size, world[0]))
    if world in HELD_BACK.values():
        values[:, :4] = values[:, :4] > YES_ABOVE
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
    for seed in range(8 if n <= 400 else 3):
        X, y, new, truth = drawn(n, seed)
        times = event_times(y, [0.25, 0.5, 0.75])
        told, risk = calculator_of(DipolarForest().fit(X, y)).outlook(new, times), 1 - truth(times)
        given = ~np.isnan(told.risk)
        hits += ((told.lower <= risk) & (risk <= told.upper))[given].tolist()
        widths += (told.upper - told.lower)[given].tolist()
    return f"{np.mean(hits):.0%}, {np.mean(widths):.2f}"


def bands():
    draws = {f"Krętowska ({model})": partial(draw_published, model) for model in "ad"}
    chosen_on = {name: (WORLDS | UNSEEN)[name] for name in ("Straight", "U and step", "Crossing", "Two tails")}
    draws |= {name: partial(draw, world) for name, world in (chosen_on | HELD_BACK).items()}
    competing = {name: (WORLDS | HELD_BACK)[name] for name in ("U and step", "Crossing", "Yes-or-no, straight")}
    draws |= {f"{name}, competing, late": partial(draw, world, competing=True) for name, world in competing.items()}
    table = {n: {name: coverage(drawn, n) for name, drawn in draws.items()} for n in (400, 2000)}
    print_table("Coverage and mean width, by patients", pd.DataFrame(table))


if __name__ == "__main__":
    for part in errors, bands:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
