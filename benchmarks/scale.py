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
    "1000x20": (1000, 20, ""),
    "3000x20": (3000, 20, ""),
    "30000x20": (30_000, 20, ""),
    "100000x20": (100_000, 20, ""),
    "3000x200": (3000, 200, ""),
    "200x25000": (200, 24_990, ""),
    "30000x20-competing": (30_000, 20, "competing"),
    "30000x20-entry": (30_000, 20, "entry"),
    "30000x20-gaps": (30_000, 20, "gaps"),
    "30000x20-tied": (30_000, 20, "tied"),
    "30000x20-censored": (30_000, 20, "censored"),
    "30000x20-levels": (30_000, 20, "levels"),
}
ARM, MARKER = "marker 4", "marker 0"
PARTS = ("python", "command", "pages", "others")


def write_cohort(path, n, p, trait, second=False):
    """Correlated, skewed and categorical predictors with gaps, and a risk that is not linear."""
    rng = np.random.default_rng([n, p, second])
    x = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    risk = 0.5 * x[:, 0] + 0.4 * np.abs(x[:, 1]) + 0.5 * (x[:, 4] > 0) + 0.2 * x[:, 2] * x[:, 3]
    failure, lost = 900 * rng.weibull(1.2, n) * np.exp(-risk), rng.exponential(60 if trait == "censored" else 1200, n)
    days = np.minimum(failure, lost)
    table = pd.DataFrame(x.round(3)).add_prefix("marker ").mask(rng.random((n, p)) < (0.2 if trait == "gaps" else 0.01))
    table["marker 2"] = np.exp(table["marker 2"]).round(3)
    table["marker 4"] = np.select([x[:, 4] > 1, x[:, 4] > 0], ["high", "middle"], "low")
    if trait == "levels":
        table["marker 5"] = [f"type {level}" for level in rng.integers(500, size=n)]
    days = np.ceil(days / 365) * 365 if trait == "tied" else days.round(3)
    outcome = pd.DataFrame({"id": np.arange(n) + 1 + n * second, "days": days, "died": (failure <= lost) * 1})
    if trait == "competing":
        rival = (failure > lost) & (rng.random(n) < 0.5)
        outcome["status"] = np.select([outcome.pop("died") == 1, rival], ["dead", "transplant"], "alive")
    if trait == "entry":
        outcome["entry_days"] = (days * rng.random(n) * (rng.random(n) < 0.7)).round(4)
    outcome.join(table).to_csv(path, index=False)


def corrected(path):
    """A copy of the file, in another order and with ten cells changed."""
    table = pd.read_csv(path, dtype=str).sample(frac=1, random_state=0)
    table.iloc[:10, -1] = "0.5"
    table.to_csv(copy := path.with_stem("corrected"), index=False)
    return copy


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) // 10**6


def time_python(path):
    """Seconds for each chapter of the default report, then for what it does not run; and the process's peak memory."""
    import survcore
    from survcore.analysis import steps
    from survcore.report.blocks import Request
    from survcore.report.contents import FULL_REPORT
    from survcore.ui.server.warm_up import compile_kernels

    compile_kernels()
    row = {}

    def timed(name, work):
        start = time.perf_counter()
        try:
            found = work()
        except survcore.InputError as refusal:
            return print(f"{path.stem}, {name}: {refusal}", file=sys.stderr)
        row[name] = time.perf_counter() - start
        return found

    analysis = timed("Load", partial(survcore.Analysis.from_file, path))
    X, y, request = analysis.cohort.X, analysis.cohort.y, Request(analysis, False)
    for kind in "competing", "entry":
        assert (kind in y.dtype.names) == path.stem.endswith(kind)
    trained = timed("Train", steps.forest(analysis).get)
    for chapter in "Survival and censoring", "Hazard ratios", "Accuracy", "Forest", "Outliers":
        timed(chapter, lambda chapter=chapter: [list(entry(request)) for entry in FULL_REPORT[chapter]])
    row["MB, report"] = peak_megabytes()
    timed("Word", partial(survcore.make_word, analysis))
    timed("Predict", partial(trained.predict, X))
    timed("Explain one", partial(trained.explain, X[:1], np.median(y["time"])))
    timed("Save model", partial(survcore.save_model, trained))
    timed("Other rankings", steps.outliers(analysis).get)
    timed("Workbook", partial(survcore.make_workbook, analysis))
    timed("Two published trees", partial(survcore.DipolarForest.published(2).fit, X, y))
    row["MB in all"] = peak_megabytes()

    time_point, few = np.median(y["time"]), X.iloc[:, :20]
    timed("Groups", partial(survcore.kaplan_meier, y, X[ARM]))
    timed("Treatments", partial(survcore.compare_treatments, few, y, ARM, time_point))
    timed("Marker", partial(survcore.added_value, few, y, MARKER, time_point))
    timed("Cut-point", partial(survcore.best_cut, X[MARKER], y))
    timed("Lasso", partial(survcore.CoxModel(select=True).fit, X, y))
    timed("Time ratios", partial(survcore.time_ratios, few, y))
    timed("Nomogram", lambda: survcore.nomogram(survcore.CoxModel().fit(few, y), times=[time_point]))

    saved = timed("Save", partial(survcore.save_analysis, analysis))
    timed("Open", partial(survcore.open_analysis, saved))
    timed("Query list", partial(survcore.make_query_list, analysis))
    timed("Corrected file", partial(survcore.correct_analysis, analysis, corrected(path)))
    timed("Second file", lambda: (analysis.add_new_patients(second_file(path)), steps.new_predictions(analysis).get()))
    timed("External validation", steps.validation(analysis, True).get)
    return row


def time_command(path):
    model, row = path.with_suffix(".survmodel"), {}
    commands = {
        "`inspect`": ["inspect", path],
        "`report`": ["report", path, "-o", path.with_suffix(".html")],
        "`report`, as Word with a model": ["report", path, "-o", path.with_suffix(".docx"), "--model", model],
        "`predict`": ["predict", model, second_file(path), "-o", path.with_name("risks.csv")],
    }
    papers = {
        "trial": ["--group", ARM],
        "treatment": ["--group", ARM],
        "marker": ["--group", MARKER],
        "model": [],
        "validation": ["--new-patients", second_file(path)],
    }
    for kind, flags in papers.items():
        commands[f"Paper: {kind}"] = ["report", path, "-o", path.with_suffix(".docx"), "--paper", kind, *flags]
    for name, arguments in commands.items():
        start = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("survcore"), *arguments], check=True, capture_output=True)
        row[name] = time.perf_counter() - start
    return row


def in_own_process(path):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(time_python, [path])


def time_others(folder):
    from survcore import load

    found = scale_pages.time_start(folder)
    found |= scale_pages.time_cancel(cohort_file(folder, "100000x20"))
    found |= scale_pages.time_crowd(cohort_file(folder, "100000x20"), cohort_file(folder, "1000x20"))
    for n, p in (100_000, 50), (1_000_000, 10):
        write_cohort(path := folder / "large.csv", n, p, "")
        found[f"Loading {n}x{p}"] = timeit(partial(load, path), number=1)
    return found


def cohort_file(folder, name):
    if not (path := folder / f"{name}.csv").exists():
        write_cohort(path, *SHAPES[name])
        write_cohort(second_file(path), *SHAPES[name], second=True)
    return path


def second_file(path):
    return path.with_stem(f"second {path.stem}")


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
