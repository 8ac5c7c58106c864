"""False alarms, power, and the stability of DBHT's ranks: `python benchmarks/outlier_reliability.py`."""

import numpy as np
import pandas as pd
from cohorts import clean_cohort, public_cohort
from tables import print_table

import survcore

CLEAN = {
    "Exponential, 25% censored": {},
    "No censoring": {"censoring": 0},
    "70% censored": {"censoring": 0.7},
    "Weibull, shape 0.5": {"shape": 0.5},
    "Weibull, shape 3": {"shape": 3},
    "At most 12 distinct times": {"shape": 2, "distinct_times": 12},
    "Log-normal predictors": {"skewed": True},
    "30 predictors": {"p": 30},
}


def flags(X, y):
    # Flags do not use the bootstrap.
    return survcore.find_outliers(X, y, n_bootstrap=10, n_jobs=1).table["flagged"].to_numpy()


def false_alarms(rng, runs=300):
    shares = {
        name: np.mean([flags(*clean_cohort(rng, n, **options)).any() for n in np.resize([100, 300, 1000], runs)])
        for name, options in CLEAN.items()
    }
    print_table("Clean cohorts with any flag", pd.DataFrame({"share": shares}), 3)


def spoil(X, y, error, rng):
    """Plant one kind of error in three patients, and return their rows."""
    by_risk = np.argsort(X.sum(axis=1).to_numpy())
    rows = {"low": by_risk[:30], "high": by_risk[-30:], "any": np.flatnonzero(y["event"])}[error[0]]
    rows = rng.choice(rows, 3, replace=False)
    if error[1] == "value":
        X.loc[rows, "x0"] = error[2]
    else:
        y["event"][rows] = True
        y["time"][rows] = error[2] * (y["time"][rows] if error[1] == "factor" else np.median(y["time"]))
    return rows


def power(rng, runs=100):
    errors = {
        "Low risk, event at 1/1,000 of the median time": ("low", "time", 0.001),
        "High risk, event at 5 times the median time": ("high", "time", 5),
        "Event time multiplied by 365": ("any", "factor", 365),
        "Event time multiplied by 30": ("any", "factor", 30),
        "Event time divided by 365": ("any", "factor", 1 / 365),
        "A predictor entered as 999": ("any", "value", 999),
    }
    results = {}
    for name, error in errors.items():
        found = []
        for _ in range(runs):
            X, y = clean_cohort(rng, 300)
            rows = spoil(X, y, error, rng)
            flagged = flags(X, y)
            found.append([flagged[rows].mean(), np.delete(flagged, rows).sum() / max(flagged.sum(), 1)])
        results[name] = np.mean(found, axis=0)
    print_table("Three errors among 300", pd.DataFrame(results, ["flagged", "false discovery rate"]).T, 2)


def stability(seeds=5):
    results = {}
    for name in "veteran", "GBSG2", "rott2":
        X, y = public_cohort(name)
        tests = [survcore.dbht(X, y, n_jobs=1, random_state=seed) for seed in range(seeds)]
        ranks = pd.DataFrame([test.table["dbht_rank"] for test in tests]).T
        plain = pd.DataFrame([[t.antidote(row).mean() - t.poison(row).mean() for t in tests] for row in range(len(y))])
        ours, theirs = (frame.corr("spearman").to_numpy()[np.triu_indices(seeds, 1)] for frame in (ranks, plain))
        shift = np.mean([test.table["dbht_shift"] for test in tests], axis=0)
        results[f"{name} ({len(y):,})"] = (
            ours.mean(),
            ours.min(),
            theirs.mean(),
            np.polyfit(shift, plain.mean(axis=1), 1)[0],
        )
    names = ["mean", "lowest", "plain shift, mean", "slope of plain shift on ours"]
    print_table("Spearman correlation between seeds", pd.DataFrame(results, names).T, 3)


if __name__ == "__main__":
    stability()
    power(np.random.default_rng(0))
    false_alarms(np.random.default_rng(0))
