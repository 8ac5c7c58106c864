"""How often a useless treatment seems to work after adjustment, in worlds that defeat a straight-line propensity model.

Usage: python benchmarks/treatments.py [--cohorts 60] [--sizes 500 2000] [--method overlap] [WORLD ...]

"Bias" and "error" are the mean and the root mean square of the log hazard ratio, whose truth is zero. "Cautioned" is
the share of all cohorts whose headline opens by saying that balance or overlap fails.
"""

import argparse
import zlib

import numpy as np
import pandas as pd
from tables import print_table

import survcore

# Each gives the log hazard ratio and the log odds of treatment, from eight predictors of which v[3] is yes or no.
WORLDS = {
    "lines": lambda v: (0.3 * v.sum(axis=0), 0.4 * v.sum(axis=0) - 0.6),
    "skew": lambda v: (0.7 * v[0] + 0.3 * v[2], 0.9 * v[0] + 0.4 * v[2] - 0.5),
    "U": lambda v: (0.4 * v[1] ** 2 - 0.4, 0.6 * v[1] ** 2 + 0.3 * v[0] - 1),
    "wave": lambda v: (0.7 * np.sin(2.5 * v[0]) + 0.4 * v[1], np.sin(2.5 * v[0]) + 0.4 * v[1] - 0.5),
    "threshold": lambda v: (1.1 * (v[2] > 0.5) + 0.4 * v[1] - 0.4, 1.8 * (v[2] > 0.5) + 0.3 * v[1] - 1),
    "two thresholds": lambda v: (1.2 * (v[4:6].min(axis=0) > 0) - 0.3, 1.8 * (v[4:6].min(axis=0) > 0) - 0.9),
    "product": lambda v: (0.6 * v[5] * v[6] + 0.4 * v[1], 0.8 * v[5] * v[6] + 0.3 * v[1] - 0.5),
    "within a level": lambda v: (v[3] * v[6] + 0.4 * v[1], 1.4 * v[3] * v[6] + 0.3 * v[1] - 0.5),
    "distance": lambda v: (0.7 * abs(v[0] - v[1]) - 0.8, abs(v[0] - v[1]) - 1.5),
    "rare treatment": lambda v: (0.6 * v[0] + 0.3 * v[1] ** 2 - 0.3, 0.8 * v[0] + 0.3 * v[1] ** 2 - 3),
    "no overlap": lambda v: (0.8 * (v[2] < 0.3) + 0.5 * v[1] - 0.5, np.where(v[2] < 0.3, 0.6 * v[1], -30)),
    "category": lambda v: (0.4 * (np.floor(2 * v[7]) % 3) - 0.4, 0.7 * (np.floor(2 * v[7]) % 3) - 1),
    "gaps": lambda v: (0.7 * v[0] + 0.3 * v[2], 0.9 * v[0] + 0.4 * v[2] - 0.5),
    "competing": lambda v: (0.7 * v[0] + 0.3 * v[2], 0.9 * v[0] + 0.6 * v[4] - 0.5),
    "late entry": lambda v: (0.7 * v[0] + 0.3 * v[2], 0.9 * v[0] + 0.4 * v[2] - 0.5),
}


def cohort(world, n, rng):
    v = rng.normal(size=(8, n))
    v[3] = v[3] > 0.3
    risk, odds = WORLDS[world](v)
    X = pd.DataFrame(v.T).add_prefix("x").assign(treated=rng.logistic(size=n) < odds)
    if world == "skew":
        X["x0"] = np.exp(1.2 * v[0])
    if world == "category":
        X["x7"] = np.floor(2 * v[7]).clip(-6, 6).astype(str)
    if world == "gaps":  # the doctor knew the value, and the file lost it
        X["x0"] = X["x0"].mask(rng.random(n) < 0.3)
    failure = rng.exponential(np.exp(-risk) / 0.15)
    other = rng.exponential(10 * np.exp(-0.7 * v[4])) if world == "competing" else np.inf
    entry = rng.uniform(0, np.where(X["treated"], 3, 1)) if world == "late entry" else 0
    y = pd.DataFrame({"time": np.minimum(np.minimum(failure, other), entry + rng.uniform(2, 10, n))})
    y["event"] = y["time"] == failure
    if world == "competing":
        y["competing"] = y["time"] == other
    if world == "late entry":
        y["entry"] = entry
    return X[y["time"] > entry], y[y["time"] > entry]


def measure(world, cohorts, sizes, method):
    rng = np.random.default_rng(zlib.crc32(world.encode()))
    rows = []
    for n in np.resize(sizes, cohorts):
        found = survcore.compare_treatments(*cohort(world, n, rng), "treated", 3, method)
        cautioned = any(words.startswith(("Balance", "Overlap")) for words in found.cautions)
        rows.append([np.log(found.estimate("hazard_ratio").value), cautioned, *(found.table["p"] < 0.05)])
    return pd.DataFrame(rows, columns=["log", "Cautioned", "False ratio", "False risk", "False RMST"]).assign(
        World=world
    )


def summary(rows):
    shares = 100 * rows.drop(columns=["log", "World"]).mean()
    return pd.Series(
        {"Bias": rows["log"].mean(), "Error": np.sqrt((rows["log"] ** 2).mean()), **shares.add_suffix(", %")}
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", metavar="WORLD")
    parser.add_argument("--cohorts", type=int, default=60)
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 2000])
    parser.add_argument("--method", default="overlap")
    given = parser.parse_args()
    found = {world: measure(world, given.cohorts, given.sizes, given.method) for world in given.worlds or WORLDS}
    found["All"] = pd.concat(found.values())
    print_table(f"A useless treatment, by {given.method}", pd.DataFrame(map(summary, found.values()), list(found)), 3)
