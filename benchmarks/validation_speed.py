"""Validation and cross-validation beside R, on one thread.

`python benchmarks/validation_speed.py [path to Rscript]`.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from awkward_cohorts import KINDS, TIME, World
from tables import print_table

import survcore

PATIENTS, REPEATS = 30_000, 3
CROSS_VALIDATED = 5_000, 20  # patients and predictors
THRESHOLDS = np.arange(1, 37) / 40


def fastest(action):
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def in_r(rscript, y, **columns):
    """The numbers that the R script prints for these outcomes and columns."""
    cause = y["event"] + (2 * y["competing"] if "competing" in y.dtype.names else 0)
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame({"time": y["time"], "cause": 1 * cause, **columns}).to_csv(f"{folder}/data.csv", index=False)
        command = [rscript, Path(__file__).with_suffix(".R"), f"{folder}/data.csv", str(TIME), str(REPEATS)]
        return map(float, subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split())


def timings(rscript, competing):
    world = World(KINDS["competing" if competing else "clean"])
    _, y, rate = world.cohort(np.random.default_rng(0), PATIENTS)
    risk = world.risk(rate, TIME)
    scores, calibration, decisions, auc = in_r(rscript, y, risk=risk)
    assert abs(survcore.validate(y, risk, TIME).estimate("auc").value - auc) < 1e-6
    return {
        "validate": fastest(lambda: survcore.validate(y, risk, TIME)),
        "R": scores + calibration,
        "R's Score alone": scores,
        "validate, with a decision curve": fastest(lambda: survcore.validate(y, risk, TIME).decision_curve(THRESHOLDS)),
        "R, with a decision curve": scores + calibration + decisions,
    }


def cross_validation(rscript):
    """Five folds of one Cox model. R's C and AUC are printed too, to see that all did the same."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=CROSS_VALIDATED)).add_prefix("x")
    failure = rng.exponential(7 / np.exp(X.iloc[:, :8].sum(axis=1) / 4))
    lost = rng.uniform(3, 9, len(X))
    y = survcore.outcome(np.minimum(failure, lost), failure < lost)
    rms, rms_c, score, score_auc = in_r(rscript, y, **X)

    def ours():
        found = survcore.evaluate(X, y, TIME, models={"Cox": survcore.CoxModel()}, n_jobs=1)
        return found.estimate("harrell_c").value, found.at(TIME).estimate("auc").value

    rows = {
        "evaluate, then at one time": (fastest(ours), *ours()),
        "rms: validate and calibrate": (rms, rms_c, np.nan),
        "riskRegression: Score at 25 times": (score, np.nan, score_auc),
    }
    return pd.DataFrame(rows, ["Seconds", "C", "AUC"]).T


def main(rscript):
    rows = {name: timings(rscript, competing) for name, competing in (("One event", 0), ("Competing events", 0.5))}
    print_table(f"Seconds for {PATIENTS:,} patients, with limits", pd.DataFrame(rows).T)
    print_table(
        "Cross-validating a Cox model of {:,} patients by {}".format(*CROSS_VALIDATED), cross_validation(rscript), 3
    )


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "Rscript")
