"""How well each method ranks planted outliers: `python benchmarks/outlier_accuracy.py [scenarios] [errors]`."""

import sys

import pandas as pd
from cohorts import public_cohort
from tables import print_table

import survcore
from survcore.simulate.entry_errors import KINDS, plant_errors
from survcore.simulate.pinto import SCENARIOS, detection, run_scenario

RUNS = 200
# The combined score's settings were chosen without these cohorts.
COHORTS = ("colon", "cost", "follic", "actg", "grace", "wpbc", "nki70", "retinopathy", "TRACE", "LeukSurv", "rott2")


def scenarios():
    for independent in False, True:
        runs = {number: run_scenario(number, RUNS, 2024, n_jobs=1, independent=independent) for number in SCENARIOS}
        results = pd.concat(runs, names=["Scenario", None])
        for measure in "tpr", "auc":
            table, published = (results[name].unstack(sort=False) for name in (measure, f"published_{measure}"))
            table["best published"] = published.max(axis=1)
            table.loc["Mean"], table.loc["Published mean"] = table.mean(), published.mean()
            print_table(
                f"{measure}, {'independent censoring' if independent else 'status cleared at random'}", table, 3
            )
        print(f"Largest standard error of a true-positive rate: {results['tpr_error'].max():.3f}")


def errors():
    results = {}
    for number, name in enumerate(COHORTS):
        cohort = public_cohort(name)
        for kind in KINDS:
            for repeat in range(3):
                X, y, planted = plant_errors(*cohort, (kind,), 0.03, 1000 + 10 * number + repeat)
                if planted.any():
                    results[kind, name, repeat] = detection(survcore.find_outliers(X, y, n_jobs=1).scores, planted)
    means = pd.concat(results, names=["Error", "cohort", "repeat", None]).groupby(level=[0, 3], sort=False).mean()
    for measure in "auc", "tpr":
        print_table(f"{measure}, errors in 3% of records", means[measure].unstack(sort=False).drop(columns="osd"), 2)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["scenarios", "errors"]:
        {"scenarios": scenarios, "errors": errors}[part]()
