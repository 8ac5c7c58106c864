"""The forest beside its peers, in one run: `python benchmarks/forest_speed.py [PEER ...]`.

The job is to fit 100 trees at otherwise default settings and return out-of-bag curves at 30 times. The peers are
those of PEERS, and R's need Rscript on PATH. A peer that takes over LIMIT seconds is stopped.
"""

import multiprocessing
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from cohorts import public_numbers
from scipy.stats import gmean
from tables import print_table

from survcore import DipolarForest
from survcore.stats.outcome import outcome

MAIN = (
    "veteran", "hepatoCellular", "whas500", "GBSG2", "actg", "Aids2", "rott2", "nwtco", "Framingham", "Dialysis",
    "support2",
)  # fmt: skip
PEERS = sys.argv[1:] or ["aorsf", "randomForestSRC", "ranger", "scikit-survival"]
LIMIT = 45


def all_cohorts():
    for name in MAIN:
        yield name, *public_numbers(name)
    for name in "GBSG2", "rott2":  # a random third of the events become competing ones
        X, y = public_numbers(name)
        other = np.random.default_rng(0).random(len(y)) < 1 / 3
        yield f"{name}, competing", X, outcome(y["time"], y["event"] & ~other, y["event"] & other)


def thirty_times(y):
    return np.quantile(y["time"][y["event"]], np.linspace(0.05, 0.9, 30), method="inverted_cdf")


def fastest(job, budget=2.0):
    """The best of as many runs as fit in the budget, from 1 to 15."""
    first = timeit.timeit(job, number=1)
    return min([first, *timeit.repeat(job, number=1, repeat=min(14, int(budget / first)))])


def ours(X, y, threads):
    return fastest(lambda: DipolarForest(100, n_jobs=threads).fit(X, y).oob_survival(thirty_times(y)), 5)


def scikit_survival(X, y, threads):
    """It gives no out-of-bag curves, so it is timed on fitting alone."""
    from sksurv.ensemble import RandomSurvivalForest

    return fastest(lambda: RandomSurvivalForest(100, n_jobs=threads, random_state=0).fit(X, y))


def within_limit(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(function, arguments).get(LIMIT + 5)
        except multiprocessing.TimeoutError:
            return np.inf


def r_peer(peer, path, threads, repeats):
    command = ["Rscript", Path(__file__).with_name("forest_peers.R"), peer, path, str(threads), str(repeats)]
    try:
        return float(subprocess.run(command, capture_output=True, check=True, timeout=LIMIT + 5).stdout)
    except subprocess.TimeoutExpired:
        return np.inf


def compare(name, X, y, path):
    numbered = pd.DataFrame(X.to_numpy()).add_prefix("x")
    competes = "competing" in y.dtype.names
    numbered.assign(time=y["time"], event=y["event"] + 2 * (y["competing"] if competes else 0)).to_csv(
        path, index=False
    )
    repeats = 5 if len(y) * y["event"].sum() < 1e6 else 1
    for threads in 1, 2:
        able = [peer for peer in PEERS if peer == "randomForestSRC" or not competes]
        peers = {peer: r_peer(peer, path, threads, repeats) for peer in able if peer != "scikit-survival"}
        # It holds nodes by times, which for support2 is more than the memory.
        if len(y) < 5000 and "scikit-survival" in able:
            peers["scikit-survival"] = within_limit(scikit_survival, X, y, threads)
        seconds = ours(X, y, threads)
        size = {"Data": name, "Patients": len(y), "Events": int(y["event"].sum()), "Threads": threads}
        yield size | {"Survcore": seconds} | peers


if __name__ == "__main__":
    DipolarForest(20).fit(*public_numbers("veteran")).oob_risk()
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame(row for cohort in all_cohorts() for row in compare(*cohort, Path(folder, "data.csv")))
    for peer in PEERS:
        table[f"Lead over {peer}"] = table[peer] / table["Survcore"]
    print_table("Seconds", table.set_index("Data").replace(np.inf, f"over {LIMIT}"))
    for threads, rows in table[table["Data"].isin(MAIN)].groupby("Threads"):
        print(f"Geometric means on {threads} thread(s):", rows.filter(like="Lead").agg(gmean).round(1).to_dict())
    by_threads = table.pivot(index="Data", columns="Threads", values="Survcore")
    print("Gain from the second thread:", (by_threads[1] / by_threads[2]).round(2).to_dict())
