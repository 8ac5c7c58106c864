"""Saved models on simulated cohorts: size and faithfulness, how often their limits hold, and what they give away.

python benchmarks/saved_model.py [size] [limits] [membership]
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from tables import print_table

import survcore
from survcore.cohort import Cohort
from survcore.forest.trees import Patients
from survcore.regression.cox_model import CoxModel
from survcore.stats.absolute_risk import log_log

MODELS = {"Forest": lambda: survcore.DipolarForest(n_jobs=1), "Cox": CoxModel}
COMPETING = 0.3  # hazard
WORLDS = {
    "no effect": lambda x: 0 * x[:, 0],
    "one yes-or-no predictor": lambda x: 0.8 * x[:, 2] - 0.4,
    "straight effects": lambda x: 0.7 * x[:, 0] - 0.4 * x[:, 1] + 0.5 * x[:, 2],
    "a U and an interaction": lambda x: 0.4 * x[:, 0] ** 2 + 0.8 * x[:, 1] * x[:, 2] - 0.4,
}


def cohort(rng, n, p=6, world="straight effects", competing=False):
    """With each patient's true hazard."""
    x = rng.normal(size=(n, p))
    x[:, 2] = x[:, 2] > 0
    hazard = 0.5 * np.exp(WORLDS[world](x))
    ends = np.array([rng.exponential(1 / hazard), rng.uniform(1, 5, n), rng.exponential(1 / COMPETING, n)])
    time, cause = ends[: 2 + competing].min(axis=0), ends[: 2 + competing].argmin(axis=0)
    y = survcore.outcome(time, cause == 0, cause == 2 if competing else None)
    return Cohort(pd.DataFrame(x).add_prefix("x"), y, np.arange(n)), hazard


def saved(name, trained):
    model = MODELS[name]().fit(trained.X, trained.y)
    return model, survcore.save_model(model, trained)


def size():
    rows, rng = {}, np.random.default_rng(0)
    for n, p, competing in (30, 6, False), (700, 8, False), (2000, 20, True), (30_000, 20, True), (200, 5000, False):
        trained, row = cohort(rng, n, p, competing=competing)[0], {}
        X, times = trained.X[:2000], np.sort(trained.y["time"])[: n - 5 : 1 + n // 100]
        for name in MODELS:
            model, file = saved(name, trained)
            apart = survcore.open_model(file).predict_survival(X, times) - model.predict_survival(X, times)
            row |= {f"{name}, MB": len(file) / 1e6, f"{name}, distance": np.sqrt(np.mean(apart**2))}
        rows[f"{n:,} by {p:,}{', competing' * competing}"] = row
    print_table(
        "Size, and root mean square distance from the fitted model's curves",
        pd.DataFrame(rows).T.rename_axis("Cohort"),
        3,
    )


def limits(cohorts=12):
    rows, rng = {}, np.random.default_rng(0)
    for world in WORLDS:
        held = []
        for competing in [False, True] * (cohorts // 2):
            trained, (new, hazard) = cohort(rng, 500, 6, world, competing)[0], cohort(rng, 300, 6, world)
            both, row = hazard + COMPETING * competing, {}
            for name in MODELS:
                model = survcore.open_model(saved(name, trained)[1])
                for case, X, given in ("", new.X, 0), (", given 1", new.X, 1), (", a gap", new.X.assign(x0=np.nan), 0):
                    truth, found = hazard / both * -np.expm1(-both * (2 - given)), model.outlook(X, [2], given=given)
                    told = ~np.isnan(found.risk[:, 0])
                    row[name + case] = np.mean(((found.lower[:, 0] <= truth) & (truth <= found.upper[:, 0]))[told])
            held.append(row)
        rows[world] = pd.DataFrame(held).mean()
    print_table("How often 95% limits hold the true risk by time 2", pd.DataFrame(rows).T.rename_axis("Truth"), 2)


def bump(model, X, rng):
    """How far each patient's log hazard by time 2 stands above that of invented patients around them."""
    steps = 0.3 * rng.normal(size=(4, *X.shape)) * (X.columns != "x2")
    own, *around = (log_log(model.predict_incidence(X + step, 2)[:, 0]) for step in (0, *steps, *-steps))
    return own - np.mean(around, axis=0)


def membership():
    """Among patients who had the event: how well the file tells those it was trained on from others like them."""
    rows, rng = {}, np.random.default_rng(0)
    for n, p in (200, 6), (2000, 6), (200, 500):
        trained, others = cohort(rng, n, p)[0], cohort(rng, n, p)[0]
        X, y = pd.concat([trained.X, others.X]), np.r_[trained.y, others.y]
        member, X, time, row = (np.arange(2 * n) < n)[y["event"]], X[y["event"]], y["time"][y["event"]], {}
        for name in MODELS:
            model = survcore.open_model(saved(name, trained)[1])
            values, cause = model.features.of(X).T, model.formula.event
            hazards, interval = cause.hazards(Patients(values)), np.searchsorted(cause.ends[:-1], time)
            signs = [hazards.log_ratios[np.arange(len(X)), interval] - np.diag(hazards.at(time))]
            for grove in cause.groves:
                signs.append(
                    (grove.grove.rates[grove.grove.trees.leaves(Patients(values)), 0, interval] > 0).mean(axis=0)
                )
            signs.append(bump(model, X, rng))
            row[name] = max(roc_auc_score(member, sign) for sign in signs)
        rows[f"{n:,} by {p:,}"] = row
    print_table("AUC for having been in the cohort; 0.5 is chance", pd.DataFrame(rows).T.rename_axis("Cohort"), 2)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["size", "limits", "membership"]:
        {"size": size, "limits": limits, "membership": membership}[part]()
