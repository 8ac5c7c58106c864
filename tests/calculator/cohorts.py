"""Cohorts of every kind that a model must be saved from. All their numbers and times are distinct."""

from functools import cache

import numpy as np
import pandas as pd

import survcore


def made_up(n=200, p=4, gaps=0.0, competing=0.0, late=False, rare=False, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    X["lab"], X["stage"] = rng.lognormal(3, 1, n), rng.choice(["I", "II", "III"], n)
    if rare:
        X.loc[:2, "stage"], X["site"] = ["Zebra one", "Zebra two", "Zebra two"], [f"Zebra {row}" for row in range(n)]
        X["dose"] = np.where(np.arange(n) < 3, rng.random(n), 0)
    time = rng.exponential(1000 * np.exp(-0.9 * X["x0"] - 0.5 * X["x1"] ** 2 - 0.7 * (X["stage"] == "III")))
    other, loss = rng.exponential(1000 / max(competing, 1e-12), n), rng.uniform(300, 2500, n)
    end = np.minimum.reduce([time, other, loss])
    entry = end * rng.uniform(0.05, 0.6, n) if late else None
    y = survcore.outcome(end, end == time, end == other if competing else None, entry)
    return X.mask(rng.random(X.shape) < gaps), y


KINDS = {
    "plain": {},
    "small": {"n": 30},
    "wide": {"n": 60, "p": 450},
    "gaps": {"gaps": 0.2},
    "rare levels": {"rare": True},
    "competing": {"competing": 0.6},
    "few competing": {"competing": 0.04},
    "late entry": {"late": True},
    "everything": {"gaps": 0.1, "competing": 0.5, "late": True, "rare": True},
}


@cache
def fitted(kind):
    X, y = made_up(**KINDS[kind])
    forest = survcore.DipolarForest(60).fit(X, y)
    return X, y, forest, survcore.save_model(forest)


def as_file(X, y, prefix="P"):
    status = np.where(y["event"], "relapse", "censored").astype(object)
    if "competing" in y.dtype.names:
        status[y["competing"]] = "died of other causes"
    table = pd.DataFrame({"id": [f"{prefix}{row:04}" for row in range(len(y))], "days": y["time"], "status": status})
    return table.join(X)


def choices_for(y):
    others = {"competing_values": ["died of other causes"]} if "competing" in y.dtype.names else {}
    return {
        "id": "id",
        "time": "days",
        "event": "status",
        "event_values": ["relapse"],
        "event_name": "relapse",
    } | others


def rich(n=600, **kind):
    """With a number of few values and a second category, for strata and interactions."""
    X, y = made_up(n, 2, **kind)
    rng = np.random.default_rng(kind.get("seed", 0) + 100)
    return X.assign(grade=rng.integers(1, 4, n) * 1.0, sex=rng.choice(["F", "M"], n)), y


MODELS = {
    "terms": {"terms": ["x0", "stage"]},
    "splines": {"splines": ["x1", "lab"]},
    "strata": {"strata": ["sex", "grade"], "splines": ["x1"]},
    "interactions": {"interactions": [("x1", "sex"), ("stage", "sex"), ("grade", "x0")], "splines": ["x1"]},
    "cuts": {"cuts": {"lab": [10, 40]}, "interactions": [("lab", "x0")]},
}
