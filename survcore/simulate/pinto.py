"""The twelve scenarios of Pinto, Carvalho and Vinga, and their published results.

Three standard normal predictors act on an exponential time with coefficients (1, 1, 1); outliers follow others.
The paper does not give the number of outliers or the censoring, so those settings are ours.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.outliers import METHODS, find_outliers
from survcore.runtime import InputError, Progress, computation, run_tasks
from survcore.simulate import AS_PUBLISHED
from survcore.stats.outcome import outcome


class Scenario(NamedTuple):
    angle: int  # in degrees, between the outliers' coefficients and everyone else's
    size: float  # the ratio of their lengths
    beta: list[float]
    tpr: list[int]  # published, in percent, in the order of PUBLISHED_METHODS
    auc: list[int]  # likewise, without one-step deletion

    @property
    def description(self) -> str:
        direction = {0: "in the usual direction", 90: "unrelated", 135: "mostly reversed", 180: "reversed"}[self.angle]
        return f"Outliers' effects are {direction}, at {self.size:g}× the usual strength"


PUBLISHED_METHODS = ("martingale", "deviance", "likelihood_displacement", "dfbeta", "bht", "dbht", "osd")
SCENARIOS = {number: Scenario(**fields) for number, fields in enumerate(AS_PUBLISHED["pinto"], 1)}


class Planted(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    planted: np.ndarray  # true for the patients who were made outliers


def simulate_scenario(
    number: int, seed: int, n: int = 100, outliers: int = 10, censoring: float = 0.2, independent: bool = False
) -> Planted:
    """One cohort. A random share of its times are marked as censored, which reproduces the paper's table.

    With `independent`, follow-up ends at an exponential time instead, as it would in a real study.
    """
    if number not in SCENARIOS:
        raise InputError(f"There is no scenario {number!r}. Choose one from 1 to {len(SCENARIOS)}.")
    rng = np.random.default_rng([seed, number])
    x, planted = rng.normal(size=(n, 3)), rng.permutation(n) < outliers
    time = rng.exponential(np.exp(-np.where(planted, x @ SCENARIOS[number].beta, x.sum(axis=1))))
    if independent:
        dropout = rng.exponential(size=n)
        dropout *= np.quantile(time / dropout, 1 - censoring)
        y = outcome(np.minimum(time, dropout), time <= dropout)
    else:
        y = outcome(time, rng.random(n) >= censoring)
    return Planted(pd.DataFrame(x, columns=["x1", "x2", "x3"]), y, planted)


@computation
def run_scenario(
    number: int,
    runs: int = 40,
    random_state: int = 0,
    n_jobs: int | None = -1,
    progress: Progress | None = None,
    independent: bool = False,
) -> pd.DataFrame:
    """Every method on the same cohorts, which cycle through 5 and 10 outliers and 20% and 30% censoring.

    The table has a row for each key of METHODS, and the columns method (its name), tpr, tpr_error (its standard
    error), auc, published_tpr and published_auc.
    """
    if runs < 2:
        raise InputError("A scenario needs at least 2 runs.")
    seeds = np.random.SeedSequence(random_state).generate_state(runs).tolist()
    results = run_tasks(partial(_run, number, independent), list(enumerate(seeds)), n_jobs)
    by_method, scenario = pd.concat(results).groupby(level=0, sort=False), SCENARIOS[number]
    return pd.DataFrame(
        {
            "method": METHODS,
            "tpr": by_method["tpr"].mean(),
            "tpr_error": by_method["tpr"].sem(),
            "auc": by_method["auc"].mean(),
            "published_tpr": pd.Series(scenario.tpr, PUBLISHED_METHODS) / 100,
            "published_auc": pd.Series(scenario.auc, PUBLISHED_METHODS[:-1]) / 100,
        },
        index=list(METHODS),
    )


def detection(scores: pd.DataFrame, planted: np.ndarray) -> pd.DataFrame:
    """For each column, the share of the k planted patients who are among its top k, and its AUC.

    A column with gaps, as one-step deletion's is, has no AUC.
    """
    values, k = scores.to_numpy(float), int(planted.sum())
    found = planted[np.argsort(-values, axis=0, kind="stable")[:k]].mean(axis=0)
    auc = (scores.rank().to_numpy()[planted].mean(axis=0) - (k + 1) / 2) / (len(planted) - k)
    return pd.DataFrame({"tpr": found, "auc": np.where(np.isnan(values).any(axis=0), np.nan, auc)}, scores.columns)


def _run(number: int, independent: bool, task: tuple[int, int]) -> pd.DataFrame:
    run, seed = task
    X, y, planted = simulate_scenario(number, seed, 100, (5, 10)[run % 2], (0.2, 0.3)[run // 2 % 2], independent)
    return detection(find_outliers(X, y, n_jobs=1, random_state=seed).scores, planted)
