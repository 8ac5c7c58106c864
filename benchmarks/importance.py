"""How often importance names a predictor that does nothing, and how often it finds one that does.

`python benchmarks/importance.py [cohorts a row]`
"""

import sys

import numpy as np
import pandas as pd
from tables import print_table

import survcore
from survcore.forest.importance import permutation_importance

CASES = {
    "Nothing matters": {},
    "Censoring depends on the year": {"staggered": True},
    "The same, 1,500 patients": {"staggered": True, "n": 1500},
    "The same, and x0 matters": {"staggered": True, "n": 1500, "effect": 0.8},
    "The same, competing events and whole years": {"staggered": True, "competing": True, "coarse": True},
    "Entry depends on the year": {"late": True},
    "Patients with a gap fare worse": {"gaps": True, "n": 1000},
    "Hazard ratio 1.5 for a deviation of x0": {"effect": 0.4, "n": 300},
    "Published recipe, censoring depends on the year": {"staggered": True, "recipe": "published", "n": 300},
}


def named(seed, n=500, effect=0.0, recipe="default", **awkward):
    """Whether x0 is called clearly important, and whether any predictor that does nothing is."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 9))).add_prefix("x").assign(year=rng.integers(2005, 2020, n))
    gap = (rng.random(n) < 0.3) & awkward.get("gaps", False)
    failure = rng.exponential(8 / np.exp(effect * X["x0"] + gap))
    other = rng.exponential(12, n) if awkward.get("competing") else np.full(n, np.inf)
    closing = 2020 - X["year"] - rng.random(n) if awkward.get("staggered") else rng.exponential(15, n)
    entry = ((2020 - X["year"]) / 4 * rng.random(n) * (rng.random(n) < 0.7)).to_numpy() * awkward.get("late", False)
    time = np.min([failure, other, closing], axis=0)
    y = survcore.outcome(
        np.ceil(time) if awkward.get("coarse") else time, time == failure,
        time == other if awkward.get("competing") else None, entry if awkward.get("late") else None,
    )  # fmt: skip
    X.loc[gap, "x1"] = np.nan
    forest = survcore.DipolarForest(100, recipe=recipe, n_jobs=1).fit(X[time > entry], y[time > entry])
    table = permutation_importance(forest).table
    clear = set(table["predictor"][table["lower"] > 0])
    real = {"x0"} if effect else set()
    return bool(clear & real), bool(clear - real)


if __name__ == "__main__":
    cohorts = int(sys.argv[1]) if sys.argv[1:] else 60
    rows = {name: np.sum([named(seed, **case) for seed in range(cohorts)], axis=0) for name, case in CASES.items()}
    print_table(f"Of {cohorts} cohorts", pd.DataFrame(rows, ["Effect found", "Noise named"]).T.astype(str))
