"""How well each method ranks planted outliers: `python benchmarks/outlier_accuracy.py [scenarios] [errors]`."""

import sys

import pandas as pd
from cohorts import public_cohort
from entry_errors import KINDS, NOT_DESIGNED_FOR, plant_errors
from tables import print_table

import survcore
from survcore.simulate.pinto import SCENARIOS, detection, run_scenario

RUNS = 200
# The combined score's settings were chosen without these cohorts.
COHORTS = ("LeukSurv", "Pbc3", "actg", "cost", "grace", "mgus", "retinopathy", "veteran", "zinc")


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
            X, y, planted = plant_errors(*cohort, (kind,), 0.02, 1000 + number)
            if planted.any():
                found = survcore.find_outliers(X, y, n_bootstrap=200, n_jobs=1)
                flagged = found.table["flagged"][planted].mean()
                results[kind, name] = detection(found.scores, planted).assign(flagged=flagged)
    means = pd.concat(results, names=["Error", "cohort", None]).groupby(level=[0, 2], sort=False).mean()
    ours, published = means.xs("combined", level=1), means.drop("combined", level=1).groupby("Error").max()
    table = ours.join(published[["tpr", "auc"]].add_prefix("best published "))
    unforeseen = table.index.isin(NOT_DESIGNED_FOR)
    print_table("Errors in 2% of records, of kinds that the score was designed for", table[~unforeseen], 2)
    print_table("And of other kinds", table[unforeseen], 2)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["scenarios", "errors"]:
        {"scenarios": scenarios, "errors": errors}[part]()
