"""False alarms, power, and the stability of DBHT's ranks.

`python benchmarks/outlier_reliability.py [simulated] [real] [power] [units] [stability]`
"""

import sys

import numpy as np
import pandas as pd
from cohorts import clean_cohort, public_cohort
from outlier_worlds import KNOWN, UNSEEN, world
from tables import print_table

import survcore

RUNS = {100: 40, 400: 40, 2000: 20}  # cohorts of each size


def flags(X, y):
    return survcore.rank_patients(X, y).table["flagged"].to_numpy()


def simulated():
    unseen = {name: (times, {}) for name, times in UNSEEN.items()} | {
        "Late entry, log-normal times": (KNOWN["Log-normal times"], {"late": True}),
        "Late entry, Weibull of shape 3": (KNOWN["Weibull, shape 3"], {"late": True}),
        "Competing events, U shape": (KNOWN["U shape"], {"competing": True}),
    }
    for title, worlds in ("developed on", {name: (times, {}) for name, times in KNOWN.items()}), ("unseen", unseen):
        alarms = {}
        for number, (name, (times, options)) in enumerate(worlds.items()):
            rng = np.random.default_rng([number, len(worlds)])
            alarms[name] = {
                f"{n:,} patients, of {runs}": sum(flags(*world(rng, times, n, **options)).any() for _ in range(runs))
                for n, runs in RUNS.items()
            }
        table = pd.DataFrame(alarms).T
        table.loc["All"] = table.sum()
        print_table(f"Clean cohorts with any flag: {title}", table.astype(str))


def real():
    """SurvSet's cohorts of one row a patient, under 15,000 patients and 200 numbers. Every other one was unseen."""
    from SurvSet.data import SurvLoader

    names = sorted(SurvLoader().df_ds.query("not is_td and n < 15000 and n_num < 200")["ds"])
    for title, part in ("developed on", names[::2]), ("unseen", names[1::2]):
        found = {name: survcore.rank_patients(*public_cohort(name)) for name in part}
        columns = ["wrong_value", "surprising_outcome"]
        table = pd.DataFrame({name: each.table[columns].sum() for name, each in found.items()}).T
        patients = sum(len(each.table) for each in found.values())
        print_table(f"Flags in {len(part)} cohorts of {patients:,} patients: {title}", table[table.any(axis=1)])
        for name, each in found.items():
            for reason in each.values.wrong["reason"].unique():
                print(f"{name}: {reason}")


def spoil(X, y, error, rng):
    """Plant one kind of error in three patients, and return their rows."""
    by_risk = np.argsort(X.sum(axis=1).to_numpy())
    rows = {"low": by_risk[:30], "high": by_risk[-30:], "any": np.flatnonzero(y["event"])}[error[0]]
    rows = rng.choice(rows, 3, replace=False)
    if error[1] == "value":
        X.loc[rows, "x0"] = error[2]
    else:
        y["event"][rows] = True
        y["time"][rows] = error[2] * (y["time"][rows] if error[1] == "factor" else np.median(y["time"]))
    return rows


def power(runs=100):
    rng = np.random.default_rng(1)
    errors = {
        "Low risk, event at 1/1,000 of the median time": ("low", "time", 0.001),
        "High risk, event at 5 times the median time": ("high", "time", 5),
        "Event time multiplied by 365": ("any", "factor", 365),
        "Event time multiplied by 30": ("any", "factor", 30),
        "Event time divided by 365": ("any", "factor", 1 / 365),
        "A predictor entered as 999": ("any", "value", 999),
    }
    results = {}
    for name, error in errors.items():
        found = []
        for _ in range(runs):
            X, y = clean_cohort(rng, 300)
            rows = spoil(X, y, error, rng)
            flagged = flags(X, y)
            found.append([flagged[rows].mean(), np.delete(flagged, rows).sum() / max(flagged.sum(), 1)])
        results[name] = np.mean(found, axis=0)
    print_table("Three errors among 300", pd.DataFrame(results, ["flagged", "false discovery rate"]).T, 2)


def units(runs=2):
    """Four values of a steady column are divided by 2.5. Those that fall inside the column's range are not counted."""
    rng, found = np.random.default_rng(0), []
    names = "GBSG2 colon TRACE prostate follic cancer pbc whas500 veteran mgus uis cost stagec Pbc3 grace"
    for X, y in map(public_cohort, names.split()):
        numbers = X.select_dtypes("number")
        steady = (numbers.nunique() > 20) & (numbers.min() > 0) & (numbers.std() < 0.3 * numbers.mean())
        for name in numbers.columns[steady][:2]:
            for rounded in [False, True] * runs:
                spoiled = X.reset_index(drop=True).astype({name: float})
                rows = rng.choice(np.flatnonzero(spoiled[name].notna()), 4, replace=False)
                typed = spoiled.loc[rows, name] / 2.5
                spoiled.loc[rows, name] = typed.round(int(X[name].median() <= 20)) if rounded else typed
                table = survcore.rank_patients(spoiled, y).table
                ranks, outside = table["combined"].rank(ascending=False), rows[spoiled[name][rows] < X[name].min()]
                found += [(rounded, ranks[row] <= 20, table["wrong_value"][row]) for row in outside]
    table = pd.DataFrame(found, columns=["Rounded", "In the top 20", "Flagged"]).groupby("Rounded").mean()
    print_table(f"{len(found)} values in a unit 2.5 times smaller", table, 2)


def stability(seeds=5):
    results = {}
    for name in "veteran", "GBSG2", "rott2":
        X, y = public_cohort(name)
        tests = [survcore.dbht(X, y, n_jobs=1, random_state=seed) for seed in range(seeds)]
        ranks = pd.DataFrame([test.table["dbht_rank"] for test in tests]).T
        plain = pd.DataFrame([[t.antidote(row).mean() - t.poison(row).mean() for t in tests] for row in range(len(y))])
        ours, theirs = (frame.corr("spearman").to_numpy()[np.triu_indices(seeds, 1)] for frame in (ranks, plain))
        shift = np.mean([test.table["dbht_shift"] for test in tests], axis=0)
        results[f"{name} ({len(y):,})"] = (
            ours.mean(),
            ours.min(),
            theirs.mean(),
            np.polyfit(shift, plain.mean(axis=1), 1)[0],
        )
    names = ["mean", "lowest", "plain shift, mean", "slope of plain shift on ours"]
    print_table("Spearman correlation between seeds", pd.DataFrame(results, names).T, 3)


if __name__ == "__main__":
    for part in simulated, real, power, units, stability:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
