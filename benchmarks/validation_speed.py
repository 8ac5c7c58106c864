"""Validation at one time beside R, on one thread: `python benchmarks/validation_speed.py [path to Rscript]`."""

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
THRESHOLDS = np.arange(1, 37) / 40


def fastest(action):
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def in_r(rscript, y, risk):
    """Seconds for the scores, calibration and decision curve; and the AUC, to see that both did the same."""
    cause = y["event"] + (2 * y["competing"] if "competing" in y.dtype.names else 0)
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame({"time": y["time"], "cause": 1 * cause, "risk": risk}).to_csv(f"{folder}/data.csv", index=False)
        command = [rscript, Path(__file__).with_suffix(".R"), f"{folder}/data.csv", str(TIME), str(REPEATS)]
        return map(float, subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split())


def timings(rscript, competing):
    world = World(KINDS["competing" if competing else "clean"])
    _, y, rate = world.cohort(np.random.default_rng(0), PATIENTS)
    risk = world.risk(rate, TIME)
    scores, calibration, decisions, auc = in_r(rscript, y, risk)
    assert abs(survcore.validate(y, risk, TIME).estimate("auc").value - auc) < 1e-6
    return {
        "validate": fastest(lambda: survcore.validate(y, risk, TIME)),
        "R": scores + calibration,
        "R's Score alone": scores,
        "validate, with a decision curve": fastest(lambda: survcore.validate(y, risk, TIME).decision_curve(THRESHOLDS)),
        "R, with a decision curve": scores + calibration + decisions,
    }


def main(rscript):
    rows = {name: timings(rscript, competing) for name, competing in (("One event", 0), ("Competing events", 0.5))}
    print_table(f"Seconds for {PATIENTS:,} patients, with limits", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "Rscript")
