"""Every feature, through Python, the command line and the pages, on cohorts of many shapes.

`python benchmarks/scale.py [python] [command] [pages] [start] [SHAPE ...]` runs all parts and shapes unless some are
named. The pages need chromium on PATH. Memory is read with `resource`, which Windows lacks.
"""

import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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
PARTS = ("python", "command", "pages", "start")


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
    """Seconds for each feature, the process's peak memory, and the longest that Cancel could have had to wait."""
    import survcore
    from survcore.analysis import steps
    from survcore.ui.warm_up import compile_kernels

    compile_kernels()
    row, peaks, waits, start = {}, {}, [0.0], time.perf_counter()
    analysis = survcore.Analysis.from_file(path)
    row["Load"] = time.perf_counter() - start
    features = {
        "Censoring": [steps.follow_up, steps.censoring_dependence],
        "Groups": [steps.baseline, steps.hazard_ratios],
        "Forest": [steps.risk_groups],
        "Accuracy": [steps.accuracy, steps.calibration],
        "Importance": [steps.importance],
        "Outliers": [steps.outliers],
    }
    for name, parts in features.items():
        calls = [time.perf_counter()]
        for part in parts:
            try:
                part(analysis).get(lambda _, calls=calls: calls.append(time.perf_counter()))
            except survcore.InputError as refusal:
                print(f"{path.stem}: {refusal}", file=sys.stderr)
            calls.append(time.perf_counter())
        peaks[name] = peak_megabytes()
        row[name] = calls[-1] - calls[0]
        waits.append(np.diff(calls).max())
    return row | {"MB to Accuracy": peaks["Accuracy"], "MB in all": peaks["Outliers"], "Cancel": float(max(waits))}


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


if __name__ == "__main__":
    parts = [part for part in PARTS if part in sys.argv] or PARTS
    timers = {"python": in_own_process, "command": time_command, "pages": scale_pages.time_pages}
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{name}.csv") for name in [name for name in SHAPES if name in sys.argv] or SHAPES]
        for path in paths if set(parts) & set(timers) else ():
            write_cohort(path, *SHAPES[path.stem])
        for part in parts:
            if part == "start":
                print_table(part, pd.Series(scale_pages.time_start(Path(folder))).to_frame("Seconds"), 1)
            else:
                rows = []
                for path in paths:
                    rows.append({"Cohort": path.stem} | timers[part](path))
                    print(rows[-1], file=sys.stderr)
                print_table(part, pd.DataFrame(rows).set_index("Cohort"), 2)
