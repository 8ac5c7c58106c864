"""How often the Cox model's tests mislead with clusters, weights, interactions and selection.

python benchmarks/cox_errors.py [--cohorts 400]
"""

import argparse

import numpy as np
import pandas as pd

import survcore
from survcore.regression.hazard_ratios import univariable_ratios
from survcore.regression.time_ratios import time_ratios


def followed(rng, failure):
    loss = rng.uniform(0, 3, len(failure))
    return survcore.outcome(np.minimum(failure, loss), failure < loss)


def by_centre(rng, centres, treated, unequal=False):
    """A useless treatment is given by centre, and centres differ."""
    sizes = rng.lognormal(0, 0.8 * unequal, centres)
    centre = rng.choice(centres, 600, p=sizes / sizes.sum())
    y = followed(rng, rng.exponential(rng.lognormal(0, 0.5, centres)[centre]))
    found = survcore.hazard_ratios(pd.DataFrame({"treated": centre < treated}), y, cluster=centre)
    plain = survcore.hazard_ratios(pd.DataFrame({"treated": centre < treated}), y)
    return {"clusters ignored": plain.table["p"][0] < 0.05, "false": found.table["p"][0] < 0.05}


def weighted(rng):
    """Censored patients are sampled one in three, a fifth of one predictor is missing, and the model is right."""
    X = pd.DataFrame(rng.normal(size=(900, 3)), columns=["a", "b", "noise"])
    y = followed(rng, rng.exponential(4 * np.exp(-0.5 * X["a"] - 0.5 * X["b"])))
    X["b"] = X["b"].mask(rng.random(900) < 0.2)
    kept = y["event"] | (rng.random(900) < 1 / 3)
    found = survcore.hazard_ratios(X[kept], y[kept], weights=np.where(y["event"], 1, 3)[kept])
    missed = ~((found.table["lower"] < np.exp([0.5, 0.5, 0])) & (np.exp([0.5, 0.5, 0]) < found.table["upper"]))
    return {"limits miss": missed.mean(), "not proportional": bool(found.changing), "bends": bool(found.bending)}


def interacting(rng, size):
    """The marker, a third of which is missing, has a log ratio that is `size` higher in one arm."""
    arm, marker = rng.random(500) < 0.5, rng.normal(size=500)
    y = followed(rng, rng.exponential(np.exp(-(0.3 + size * arm) * marker)))
    X = pd.DataFrame({"arm": arm, "marker": np.where(rng.random(500) < 1 / 3, np.nan, marker)})
    found = survcore.hazard_ratios(X, y, interactions=[("arm", "marker")])
    rows, truth = found.table[found.table["predictor"] == "marker"], np.exp([0.3, 0.3 + size])
    missed = ~((rows["lower"] < truth) & (truth < rows["upper"]))
    return {"interaction found": found.interactions.iloc[0] < 0.05, "limits miss": missed.mean()}


def noise_genes(rng):
    X, y = rng.normal(size=(150, 200)), followed(rng, rng.exponential(size=150))
    kept = survcore.CoxModel(select=True).fit(X, y).names_
    return {"lasso keeps any": bool(kept), "a discovery": (univariable_ratios(X, y).table["fdr"] < 0.05).any()}


def accelerated(rng):
    x = np.c_[rng.random(300) < 0.5, rng.normal(size=300)]
    found = time_ratios(x, followed(rng, np.exp(x @ [0.5, 0.3] + rng.normal(size=300) - 0.5)))
    row = found.table.iloc[0]
    return {"limits miss": not row["lower"] < np.exp(0.5) < row["upper"], "not constant": found.constant_p < 0.05}


# With the share of the cohorts that each is run on, since some are slow.
WORLDS = {
    "6 centres, 3 treated": (lambda rng: by_centre(rng, 6, 3), 1),
    "12 centres, 2 treated": (lambda rng: by_centre(rng, 12, 2), 1),
    "20 unequal centres, 10 treated": (lambda rng: by_centre(rng, 20, 10, True), 1),
    "60 unequal centres, 30 treated": (lambda rng: by_centre(rng, 60, 30, True), 1),
    "weights and gaps": (weighted, 0.4),
    "no interaction, with gaps": (lambda rng: interacting(rng, 0), 0.4),
    "an interaction, with gaps": (lambda rng: interacting(rng, 0.6), 0.4),
    "200 noise genes": (noise_genes, 0.1),
    "log-normal times": (accelerated, 0.15),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=400)
    cohorts = parser.parse_args().cohorts
    for name, (draw, share) in WORLDS.items():
        rng = np.random.default_rng(0)
        shares = pd.DataFrame([draw(rng) for _ in range(round(cohorts * share))]).astype(float)
        print(f"{name} ({len(shares)}):", ", ".join(f"{what} {mean:.1%}" for what, mean in shares.mean().items()))
