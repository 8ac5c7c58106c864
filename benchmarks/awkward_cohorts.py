"""Kinds of ordinary but awkward cohort, with the truth about each. Times are in years."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

import survcore
from survcore.stats.outcome import Outcome

TIME = 4.0
POPULATION = 60_000
PLATEAU = 2.5
STAGES = {"I": 0.0, "II": 0.3, "III": 0.7, "IV": 1.8}  # log hazard ratios

# These hide the truth, but do not change it.
OF_OBSERVATION = {"entry", "censoring"}
TRAITS = (
    "coarse", "few events", "tiny group", "rare level", "skew", "gaps", "competing", "entry", "censoring", "plateau",
)  # fmt: skip
PAIRS = (
    ("coarse", "competing"), ("coarse", "entry"), ("coarse", "few events"), ("few events", "tiny group"),
    ("few events", "rare level"), ("few events", "competing"), ("few events", "gaps"), ("tiny group", "entry"),
    ("tiny group", "competing"), ("rare level", "gaps"), ("skew", "gaps"), ("skew", "plateau"),
    ("competing", "entry"), ("competing", "censoring"), ("competing", "plateau"), ("entry", "censoring"),
)  # fmt: skip
KINDS = {" + ".join(traits) or "clean": frozenset(traits) for traits in ((), *zip(TRAITS), *PAIRS)}


class Patients(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    rate: np.ndarray  # each one's true hazard of the event


class World(NamedTuple):
    """Patients in groups A and B, with an age, a marker, a stage, and noise.

    Entry and censoring, where they are traits, differ between the groups. In a `null` world no predictor's value
    matters, though patients with a gap still fare worse.
    """

    traits: frozenset[str]
    null: bool = False

    @property
    def size(self):
        return 150 if "few events" in self.traits else 400

    @property
    def competing_rate(self):
        return 0.12 * ("competing" in self.traits)

    def patients(self, rng, n):
        """Followed for twelve years from time zero, with nobody lost."""
        traits = self.traits
        group = rng.choice(list("ABC"), n, p=[0.49, 0.485, 0.025] if "tiny group" in traits else [0.5, 0.5, 0])
        stage = rng.choice(
            list(STAGES), n, p=[0.4, 0.3, 0.285, 0.015] if "rare level" in traits else [0.4, 0.3, 0.3, 0]
        )
        age, marker, noise = rng.normal(size=(3, n))
        gap = (rng.random(n) < 0.3) & ("gaps" in traits)
        effects = 0.6 * (group == "B") + 0.3 * age + 0.5 * marker + pd.Series(stage).map(STAGES).to_numpy() - 0.6
        rate = (0.015 if "few events" in traits else 0.14) * np.exp(effects * (not self.null) + 0.9 * gap)
        recorded = np.exp(1.2 * marker) if "skew" in traits else marker
        X = pd.DataFrame({
            "group": pd.Categorical(group), "age": 60 + 10 * age, "marker": np.where(gap, np.nan, recorded),
            "stage": pd.Categorical(stage), "noise": noise,
        })  # fmt: skip

        failure = rng.exponential(1 / rate)
        if "plateau" in traits:
            failure[failure > PLATEAU] = np.inf
        other = rng.exponential(1 / self.competing_rate, n) if self.competing_rate else np.full(n, np.inf)
        time = np.minimum(np.minimum(failure, other), 12)
        competing = time == other if self.competing_rate else None
        return Patients(X, survcore.outcome(self._recorded(time), time == failure, competing), rate)

    def cohort(self, rng, n=None):
        """Those whom a study would see, for as long as it would see them."""
        n = n or self.size
        X, y, rate = self.patients(rng, 2 * n)
        in_b = (X["group"] == "B").to_numpy()
        late = (rng.random(2 * n) < np.where(in_b, 0.8, 0.2)) & ("entry" in self.traits)
        entry = self._recorded(rng.uniform(0, 3, 2 * n)) * late
        short = in_b & ("censoring" in self.traits)
        lost = entry + self._recorded(np.where(short, rng.uniform(0.5, 6, 2 * n), rng.uniform(3, 9, 2 * n)))
        seen = y["time"] <= lost
        competing = y["competing"] & seen if self.competing_rate else None
        observed = survcore.outcome(
            np.minimum(y["time"], lost), y["event"] & seen, competing, entry if "entry" in self.traits else None
        )
        rows = np.flatnonzero(y["time"] > entry)[:n]
        X = X.iloc[rows].reset_index(drop=True)
        X = X.assign(**{name: X[name].cat.remove_unused_categories() for name in ("group", "stage")})
        return Patients(X, observed[rows], rate[rows])

    def risk(self, rate, time, given=0.0):
        """The true absolute risk by `time`, for patients free of both events at `given`."""
        end = min(time, PLATEAU) if "plateau" in self.traits else time
        either = rate + self.competing_rate
        return rate / either * -np.expm1(-either * max(end - given, 0))

    def _recorded(self, time):
        return np.ceil(time) if "coarse" in self.traits else time


@cache
def population(world):
    """So many patients, none of them lost, that what they show is the truth."""
    return world.patients(np.random.default_rng(2**30), POPULATION)


def true_curve(world, group, start):
    """The sorted times of the event, infinite if there is none, among the group's patients still free at `start`."""
    X, y, _ = population(world)
    outcome = Outcome.of(y)
    rows = (outcome.time > start) & ((X["group"] == group).to_numpy() if group else True)
    return np.sort(np.where(outcome.event, outcome.time, np.inf)[rows])
