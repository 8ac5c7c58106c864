"""The speed of outlier review on two threads: `python benchmarks/outlier_speed.py [path to Rscript]`.

The authors' package calls coxph 2·n·B times. Its time is extrapolated from 300 such calls; it is not run.
"""

import resource
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from cohorts import clean_cohort
from tables import print_table

import survcore
from survcore.importer.samples import SAMPLES

COXPH = """
library(survival)
d <- read.csv(commandArgs(TRUE)[1])
samples <- replicate(300, d[sample(nrow(d), replace = TRUE), ], simplify = FALSE)
fit <- function(s) coxph(Surv(s[[2]], s[[3]] == "Yes") ~ ., s[-(1:3)])
invisible(fit(d))
cat(system.time(lapply(samples, fit))[["elapsed"]] / length(samples))
"""


def seconds(method, X, y, repeats, **options):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        method(X, y, **options)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def measure(X, y, repeats):
    first = seconds(survcore.rank_patients, X, y, repeats)
    alone, together = (seconds(method, X, y, repeats, n_jobs=2) for method in (survcore.dbht, survcore.find_outliers))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) // 10**6
    return {"rank_patients (s)": first, "dbht (s)": alone, "find_outliers (s)": together, "peak so far (MB)": str(peak)}


def main(rscript):
    rng, sample = np.random.default_rng(0), survcore.load_sample("gbsg2")
    survcore.find_outliers(sample.X, sample.y)  # compile
    results = {"GBSG2": measure(sample.X, sample.y, 7)}
    for n, p, repeats in (100, 3, 7), (1000, 10, 5), (200, 5000, 1), (10_000, 10, 1), (100_000, 10, 1):
        results[f"{n:,} × {p:,}"] = measure(*clean_cohort(rng, n, p), repeats)
    print_table("1,000 samples a side", pd.DataFrame.from_dict(results, "index"), 2)
    if rscript is None:
        sys.exit("Rscript is not on the PATH, so coxph was not timed.")
    call = float(subprocess.check_output([rscript, "-e", COXPH, SAMPLES["gbsg2"].path]))
    whole = call * 2 * len(sample) * 1000
    print(f"\ncoxph takes {1000 * call:.1f} ms on a GBSG2 resample: extrapolated, {whole / 60:.0f} minutes for DBHT,")
    print(f"which is {whole / results['GBSG2']['dbht (s)']:,.0f} times as long as dbht.")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else shutil.which("Rscript"))
