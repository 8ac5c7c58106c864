"""Krętowska's experiment: how censoring changes the variation that a forest explains."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survcore.forest import Forest
from survcore.runtime import InputError, Progress, computation, in_steps
from survcore.simulate import AS_PUBLISHED
from survcore.stats.kaplan_meier import MEDIAN_LEVEL
from survcore.stats.outcome import Outcome, outcome
from survcore.validation.explained_variation import Weighting

MODELS = {
    "a": "0.25·x1 + 0.5·x2",
    "b": "0.25·x1 + 0.5·x2 + 0.2·x1·x2",
    "c": "x1 + 0.25·x2 + x3 + 0.5·x4",
    "d": "x1 + 0.25·x2 + x3 + 0.5·x4 + 0.2·x2·(x1 + x3) + 0.5·x2·x3·(x1 + x4)",
}
CENSORING = tuple(tenths / 10 for tenths in range(8))
DEFAULT, PUBLISHED, TRUE, REPORTED = "Default forest", "Published forest", "True model", "Reported in the paper"
MAX_PATIENTS, MAX_PUBLISHED_PREDICTORS, LEAST_EVENTS = 1500, 30, 10


class Simulated(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    hazard: np.ndarray
    noise_free: bool

    def true_survival(self, times: np.ndarray) -> np.ndarray:
        spent = np.outer(self.hazard, times)
        return (spent < np.log(2) - 1e-12).astype(float) if self.noise_free else np.exp(-spent)


def simulate(model: str, censoring: float = 0.0, noise_free: bool = False, seed: int = 0, n: int = 400) -> Simulated:
    """Exponential times with the log hazard of `MODELS[model]`; noise-free, each patient's median time."""
    if model not in MODELS:
        raise InputError(f"There is no model {model!r}. Choose from {', '.join(MODELS)}.")
    rng = np.random.default_rng(seed)
    x1, x2, x3 = rng.standard_normal((3, n))
    x4 = rng.integers(2, size=n).astype(float)
    log_hazard = 0.25 * x1 + 0.5 * x2 if model in "ab" else x1 + 0.25 * x2 + x3 + 0.5 * x4
    if model == "b":
        log_hazard += 0.2 * x1 * x2
    if model == "d":
        log_hazard += 0.2 * x2 * (x1 + x3) + 0.5 * x2 * x3 * (x1 + x4)
    hazard = np.exp(log_hazard)
    luck = rng.exponential(size=n)
    y = outcome((np.log(2) if noise_free else luck) / hazard, np.ones(n, bool))
    X = pd.DataFrame({"x1": x1, "x2": x2} | ({"x3": x3, "x4": x4} if model in "cd" else {}))
    return Simulated(X, add_censoring(y, censoring, rng), hazard, noise_free)


def add_censoring(y: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Censor at independent exponential times after entry, at the rate that leaves `share` censored on average."""
    if not 0 <= share < 1:
        raise InputError("The share censored must be at least 0 and under 1. For 30%, give 0.3.")
    known = Outcome.of(y)
    start, ended = 0.0 if known.entry is None else known.entry, known.ended
    followed = known.time - start
    if share <= 1 - ended.mean() + 1e-9:
        return y
    if np.mean(ended & (followed == 0)) >= 1 - share:
        raise InputError("Too many events happen at time zero for censoring to be added.")
    from scipy.optimize import brentq  # slow to import

    log_rate = brentq(lambda log_rate: np.mean(ended * np.exp(-np.exp(log_rate) * followed)) - (1 - share), -60, 60)
    lost = start + rng.exponential(size=len(y)) / np.exp(log_rate)
    seen = known.time <= lost
    competing = None if known.competing is None else known.competing & seen
    return outcome(np.minimum(known.time, lost), known.event & seen, competing, known.entry)


@computation
def sweep_model(model: str, noise_free: bool, seed: int = 0, progress: Progress | None = None) -> pd.DataFrame:
    """Out-of-bag scores of both forests at each share of censoring, with the true model's and the paper's."""
    cohort = simulate(model, 0, noise_free, seed)
    outcomes = {share: simulate(model, share, noise_free, seed).y for share in CENSORING}
    reported = [
        {"censoring": share, "source": REPORTED, "estimator": estimator, "explained": value}
        for estimator, values in AS_PUBLISHED["kretowska"][model].items()
        for share, value in zip(CENSORING, values, strict=False)
    ]
    found = _sweep(cohort.X, outcomes, (DEFAULT, PUBLISHED, TRUE), seed, cohort.true_survival)
    return pd.concat([found, pd.DataFrame(reported)], ignore_index=True)


@computation
def sweep_cohort(X: pd.DataFrame, y: np.ndarray, seed: int = 0, progress: Progress | None = None) -> pd.DataFrame:
    """As `sweep_model`, on real patients (a sample of a large cohort), from their own censoring upwards."""
    rows = np.sort(np.random.default_rng(seed).permutation(len(y))[:MAX_PATIENTS])
    X, y = X.iloc[rows], y[rows]
    observed = Outcome.of(y)
    own, wanted = 1 - observed.ended.mean(), 2 * LEAST_EVENTS / max(1, observed.event.sum())
    most = min(0.95, max(0.7, own + 0.7 * (1 - own)), 1 - wanted * (1 - own))
    if most <= own:
        raise InputError("This cohort has too few events to censor it further. Try a sample or a simulated model.")
    outcomes = {share: add_censoring(y, share, np.random.default_rng(seed)) for share in np.linspace(own, most, 6)}
    forests = (DEFAULT, PUBLISHED) if X.shape[1] <= MAX_PUBLISHED_PREDICTORS else (DEFAULT,)
    return _sweep(X, outcomes, forests, seed)


def _sweep(
    X: pd.DataFrame,
    outcomes: dict[float, np.ndarray],
    sources: tuple[str, ...],
    seed: int,
    true_survival: Any = None,
) -> pd.DataFrame:
    """A row for each share censored, source of curves and estimator. `outcomes` are by the share censored."""
    tables = []
    for share, source in in_steps(list(product(outcomes, sources)), 1):
        y = outcomes[share]
        forest = Forest(recipe="published" if source == PUBLISHED else "default", random_state=seed)
        survival = true_survival if source == TRUE else forest.fit(X, y).oob_survival
        weighting = Weighting(Outcome.of(y))
        curves = survival(np.r_[weighting.read_at, y["time"].max()])
        table = weighting.variation(weighting.steps, curves[:, :-1]).table
        not_reached = np.mean(curves[:, -1] > MEDIAN_LEVEL)
        tables.append(table.assign(censoring=share, source=source, medians_not_reached=not_reached))
    return pd.concat(tables, ignore_index=True)
