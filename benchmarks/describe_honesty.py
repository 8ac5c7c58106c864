"""How often do the sentences on curves, groups and hazard ratios mislead, in cohorts where the truth is known?

Usage: python benchmarks/describe_honesty.py [COHORTS]
"""

import sys

import numpy as np
import pandas as pd
from tables import print_table

from survcore import Cohort, hazard_ratios, outcome, restricted_mean
from survcore.describe.censoring import censoring_dependence
from survcore.describe.groups import compare_by
from survcore.describe.subgroups import subgroup_effects
from survcore.regression.checks import beyond_chance

NOISE = {
    "200 patients, 10 numbers": {"n": 200, "p": 10},
    "100 patients, 30 numbers": {"n": 100, "p": 30},
    "200 patients, 20 rare flags": {"n": 200, "p": 20, "rare": True},
    "200 patients, 6 numbers, 20% gaps": {"n": 200, "p": 6, "gaps": 0.2},
    "300 patients, competing events, late entry": {"n": 300, "p": 10, "competing": True, "late": True},
}
GAPS = ("a number", "a number, mostly in survivors", "a skewed number", "a category", "four numbers")


def follow(rng, failure, competing=False, late=False):
    """The outcomes, and who lived long enough to enter."""
    n = len(failure)
    other = rng.exponential(1.5, n) if competing else np.full(n, np.inf)
    entry = rng.exponential(0.4, n) * late
    time = np.minimum.reduce([failure, other, entry + rng.uniform(0.3, 4, n)])
    y = outcome(time, time == failure, time == other if competing else None, entry if late else None)
    return y[time > entry], time > entry


def noise(rng, n, p, rare=False, gaps=0.0, **kind):
    y, _ = follow(rng, rng.exponential(size=n), **kind)
    x = rng.random((len(y), p)) < 0.03 if rare else rng.normal(size=(len(y), p))
    X = pd.DataFrame(x * 1.0).add_prefix("x").mask(rng.random(x.shape) < gaps)
    X["arm"] = pd.Categorical(rng.choice(["A", "B"], len(y)))
    cohort, found = Cohort(X, y, np.arange(len(y)).astype(str)), hazard_ratios(X, y)
    compared = compare_by(cohort, "arm")
    interactions = subgroup_effects(cohort, compared).interactions
    return {
        "Any p under 0.05": (found.table["p"] < 0.05).any(),
        "A predictor is named": bool(found.related),
        "Related together": not found.related and found.p < 0.01,
        "Not proportional": bool(found.changing),
        "Groups differ": (compared.gray or compared.test).p < 0.05,
        "Restricted means differ": restricted_mean(y, 1, X["arm"]).differences["p"].item() < 0.05,
        "Subgroups differ": bool(beyond_chance(interactions)),
        "Censoring depends": cohort.n_censored >= 20 and bool(censoring_dependence(cohort).predictors),
    }


def confounded(rng, kind, n=2000):
    """The treatment does nothing, sicker patients get it, and 30% of their severity is not recorded."""
    severity = rng.normal(size=n)
    X = pd.DataFrame({"treated": rng.random(n) < 1 / (1 + np.exp(-1.2 * severity)), "severity": severity})
    risk = 0.8 * severity
    if kind == "a skewed number":
        X["severity"] = np.exp(0.7 * severity)
        risk = 0.6 * X["severity"].to_numpy() - 0.7
    elif kind == "a category":
        codes = np.digitize(severity, [-0.7, 0, 0.8])
        X["severity"], risk = np.array(list("cadb"))[codes], 0.7 * codes - 1
    elif kind == "four numbers":
        X[["a", "b", "c"]] = 0.6 * severity[:, None] + 0.8 * rng.normal(size=(n, 3))
        risk += 0.2 * X[["a", "b", "c"]].sum(axis=1).to_numpy()
    y, _ = follow(rng, rng.exponential(np.exp(-risk)))
    for name in X.columns[1:]:
        X[name] = X[name].mask(rng.random(n) < (np.where(y["event"], 0.15, 0.5) if "survivors" in kind else 0.3))
    row = hazard_ratios(X, y).table.iloc[0]
    return {"Mean ratio": row["hazard_ratio"], "Limits hold 1": row["lower"] < 1 < row["upper"]}


def means(trial, cases, repeats):
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: pd.DataFrame([trial(rng, name) for _ in range(repeats)]).mean() for name in cases}).T


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    false = means(lambda rng, name: noise(rng, **NOISE[name]), NOISE, repeats)
    print_table(f"Percent of {repeats} cohorts of pure noise", 100 * false, 1)
    print_table(f"A useless treatment, in {repeats} cohorts of 2,000", means(confounded, GAPS, repeats), 3)
