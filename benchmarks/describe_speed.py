"""Processor seconds for curves, tests, hazard ratios and treatments at 30,000 patients by 20, beside R's.

Usage: python benchmarks/describe_speed.py [path to Rscript, with survival, cmprsk and MatchIt]
"""

import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from cohorts import clean_cohort
from tables import print_table

from survcore import Cohort, hazard_ratios, outcome, restricted_mean
from survcore.describe.groups import compare_by, group_test, make_arms, members_of
from survcore.describe.subgroups import subgroup_effects
from survcore.describe.table_one import baseline_table
from survcore.describe.treatments import compare_treatments
from survcore.runtime import one_blas_thread

REPEATS = 3


def trial(n):
    """The predictors, and the columns that R needs besides."""
    rng = np.random.default_rng(0)
    X, y = clean_cohort(rng, n, 19)
    X.insert(0, "arm", rng.integers(2, size=n) * 1.0)
    days = np.ceil(365 * y["time"].clip(max=15))
    cause = y["event"] * np.where(rng.random(n) < 0.25, 2, 1)
    entry = np.floor(days * rng.random(n) * (rng.random(n) < 0.5))
    rest = pd.DataFrame({"time": days, "cause": cause, "entry": entry, "centre": rng.integers(20, size=n)})
    return X, rest.assign(treated=(rng.logistic(size=n) < X["x0"] + X["x1"] / 2 - 0.7) * 1.0)


def jobs(X, rest):
    event, ids = rest["cause"] == 1, np.arange(len(X)).astype(str)
    y, both = outcome(rest["time"], event), outcome(rest["time"], event, rest["cause"] == 2)
    cohort, fitted = Cohort(X, y, ids), hazard_ratios(X, y)
    compared = compare_by(cohort, "arm")

    def risks():
        follow_up = Cohort(X, both, ids).outcome
        arms = make_arms(follow_up, members_of(pd.Categorical(X["arm"])))
        return [group_test(each, arms, True) for each in (follow_up, follow_up.swapped())]

    def treatments(method):
        found = compare_treatments(X.assign(arm=rest["treated"]), y, "arm", rest["time"].median(), method)
        return found.table, found.balance

    large, large_rest = trial(100_000)
    gappy = large.mask(np.random.default_rng(0).random(large.shape) < 0.2)
    return {
        "Groups": lambda: compare_by(Cohort(X, y, ids), "arm"),
        "Restricted means": lambda: restricted_mean(y, rest["time"].median(), X["arm"]),
        "Absolute risks and Gray's test": risks,
        "Baseline table": lambda: baseline_table(X, compared.members),
        "Hazard ratios": lambda: hazard_ratios(X, y),
        "With strata": lambda: hazard_ratios(X.assign(centre=rest["centre"]), y, ["centre"]),
        "With a spline": lambda: hazard_ratios(X, y, splines=["x0"]),
        "With late entry": lambda: hazard_ratios(X, outcome(rest["time"], event, entry=rest["entry"])),
        "Unadjusted ratios": fitted.unadjusted,
        "Ratios by period": fitted.over_time,
        "Subgroups": lambda: subgroup_effects(X.drop(columns="arm"), cohort.outcome, compared.members),
        "Treatments": lambda: treatments("overlap"),
        "Treatments, matched": lambda: treatments("matching"),
        "Fine-Gray": lambda: hazard_ratios(X, both, subdistribution=True),
        "Fine-Gray, 3,000 patients": lambda: hazard_ratios(X[:3000], both[:3000], subdistribution=True),
        "20% gaps, 1,000 patients": lambda: hazard_ratios(gappy[:1000], _plain(large_rest)[:1000]),
        "20% gaps, 100,000 patients": lambda: hazard_ratios(gappy, _plain(large_rest)),
    }


def _plain(rest):
    return outcome(rest["time"], rest["cause"] == 1)


def r_seconds(rscript, table):
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "trial.csv", index=False)
        command = [rscript, Path(__file__).with_name("describe_peers.R"), path, str(REPEATS)]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return pd.Series(dict(line.split("\t") for line in lines)).astype(float)


if __name__ == "__main__":
    X, rest = trial(30_000)
    with one_blas_thread:
        ours = {name: min(timeit.repeat(job, "", time.process_time, REPEATS, 1)) for name, job in jobs(X, rest).items()}
    table = pd.DataFrame({"Survcore": ours}).rename_axis("Result")
    if len(sys.argv) > 1:
        seconds = r_seconds(sys.argv[1], X.join(rest))
        table.loc["Treatments, against straight lines in R"] = table.loc["Treatments"]
        table["R"] = seconds
        table["Times as fast"] = table["R"] / table["Survcore"]
    print_table("Processor seconds", table)
