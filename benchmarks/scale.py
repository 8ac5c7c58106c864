"""Every feature, through Python, the command line and the pages, on cohorts of many shapes.

`python benchmarks/scale.py [python] [command] [pages] [others] [SHAPE ...]` runs all parts and shapes unless some are
named. The pages need chromium on PATH. Memory is read with `resource`, which Windows lacks.
"""

import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
import pandas as pd
import scale_pages
from tables import print_table

# Patients, predictors, and what else is hard.
SHAPES = {
    "300x5": (300, 5, ""),
    "1000x20": (1000, 20, ""),
    "3000x20": (3000, 20, ""),
    "30000x20": (30_000, 20, ""),
    "100000x20": (100_000, 20, ""),
    "3000x200": (3000, 200, ""),
    "30000x200": (30_000, 200, ""),
    "200x5000": (200, 5000, ""),
    "30000x20-tied": (30_000, 20, "tied"),
    "30000x20-censored": (30_000, 20, "censored"),
    "30000x20-levels": (30_000, 20, "levels"),
}
PARTS = ("python", "command", "pages", "others")


def write_cohort(path, n, p, trait):
    """Correlated, skewed and categorical predictors with gaps, and a risk that is not linear."""
    rng = np.random.default_rng([n, p])
    x = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    risk = 0.5 * x[:, 0] + 0.4 * np.abs(x[:, 1]) + 0.5 * (x[:, 4] > 0) + 0.2 * x[:, 2] * x[:, 3]
    failure, lost = 900 * rng.weibull(1.2, n) * np.exp(-risk), rng.exponential(60 if trait == "censored" else 1200, n)
    days = np.minimum(failure, lost)
    table = pd.DataFrame(x.round(3)).add_prefix("marker ").mask(rng.random((n, p)) < 0.01)
    table["marker 2"] = np.exp(table["marker 2"]).round(3)
    table["marker 4"] = np.select([x[:, 4] > 1, x[:, 4] > 0], ["high", "middle"], "low")
    if trait == "levels":
        table["marker 5"] = [f"type {level}" for level in rng.integers(500, size=n)]
    days = np.ceil(days / 365) * 365 if trait == "tied" else days.round(3)
    outcome = pd.DataFrame({"id": np.arange(n) + 1, "days": days, "died": (failure <= lost) * 1})
    outcome.join(table).to_csv(path, index=False)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) // 10**6


def time_python(path):
    """Seconds for each feature, and the process's peak memory."""
    import survcore
    from survcore.analysis import steps
    from survcore.forest.estimator import PUBLISHED_MAX_FEATURES
    from survcore.report.files import make_workbook
    from survcore.ui.server.warm_up import compile_kernels

    compile_kernels()
    row, peaks, start = {}, {}, time.perf_counter()
    analysis = survcore.Analysis.from_file(path)
    row["Load"] = time.perf_counter() - start
    features = {
        "Censoring": [steps.follow_up, steps.censoring_dependence],
        "Groups": [steps.baseline, steps.hazard_ratios],
        "Forest": [steps.risk_groups],
        "Accuracy": [steps.accuracy, steps.validation],
        "Importance": [steps.importance],
        "Outliers": [steps.outliers],
    }
    for name, parts in features.items():
        start = time.perf_counter()
        for part in parts:
            try:
                part(analysis).get()
            except survcore.InputError as refusal:
                print(f"{path.stem}: {refusal}", file=sys.stderr)
        row[name], peaks[name] = time.perf_counter() - start, peak_megabytes()
    X, y = analysis.cohort.X, analysis.cohort.y
    row["Predict"] = timeit(lambda: steps.forest(analysis).get().predict(X), number=1)
    row["Workbook"] = timeit(lambda: make_workbook(analysis), number=1)
    if X.shape[1] <= PUBLISHED_MAX_FEATURES:
        row["Two published trees"] = timeit(lambda: survcore.DipolarForest.published(2).fit(X, y), number=1)
    return row | {"MB to Accuracy": peaks["Accuracy"], "MB in all": peaks["Outliers"]}


def time_command(path):
    row = {}
    for command, options in ("inspect", []), ("report", ["-o", path.with_suffix(".html")]):
        start = time.perf_counter()
        subprocess.run(
            [Path(sys.executable).with_name("survcore"), command, path, *options], check=True, capture_output=True
        )
        row[f"`{command}`"] = time.perf_counter() - start
    return row


def in_own_process(path):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(time_python, [path])


def time_others(folder):
    from survcore import load

    found = scale_pages.time_start(folder)
    found |= scale_pages.time_cancel(cohort_file(folder, "100000x20"))
    found |= scale_pages.time_crowd(cohort_file(folder, "30000x20"), cohort_file(folder, "1000x20"))
    for n, p in (100_000, 50), (1_000_000, 10):
        write_cohort(path := folder / "large.csv", n, p, "")
        found[f"Loading {n}x{p}"] = timeit(partial(load, path), number=1)
    return found


def cohort_file(folder, name):
    if not (path := folder / f"{name}.csv").exists():
        write_cohort(path, *SHAPES[name])
    return path


def main(folder):
    timers = {"python": in_own_process, "command": time_command, "pages": scale_pages.time_pages}
    for part in [part for part in PARTS if part in sys.argv] or PARTS:
        if part == "others":
            print_table(part, pd.Series(time_others(folder)).to_frame("Seconds"), 2)
            continue
        rows = []
        for name in [name for name in SHAPES if name in sys.argv] or SHAPES:
            rows.append({"Cohort": name} | timers[part](cohort_file(folder, name)))
            print(rows[-1], file=sys.stderr)
        print_table(part, pd.DataFrame(rows).set_index("Cohort"), 2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
