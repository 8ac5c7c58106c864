"""The cohort in use, and every result that belongs to it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import survcore
from survcore.analysis.settings import Review, Settings
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.runtime import InputError, Progress, Result, Results

Value = TypeVar("Value")


@dataclass(eq=False, repr=False)
class Analysis:
    """An upload, how it was read, the settings and the review notes.

    Each result is a `Result`: `analysis.forest.get()` computes it once. Changing a setting or an exclusion that it
    depends on gives a fresh one, so a result never outlives its inputs.
    """

    data: bytes
    cohort: Cohort
    settings: Settings = field(default_factory=Settings)
    reviews: dict[str, Review] = field(default_factory=dict)  # by patient ID
    results: Results = field(default_factory=Results, init=False)

    @classmethod
    def from_file(cls, path: str | PathLike[str], settings: Settings | None = None, **choices: Any) -> "Analysis":
        """Start from a data file. `choices` are the keywords of `survcore.load`."""
        cohort = survcore.load(path, **choices)
        return cls(Path(path).read_bytes(), cohort, settings or Settings())

    def reread(self, cohort: Cohort) -> "Analysis":
        """The same upload under other choices. Review notes carry over while IDs mean the same patients."""
        same_ids = all(cohort.choices.get(key) == self.cohort.choices.get(key) for key in ("id", "sheet"))
        settings = self.settings
        if settings.group not in cohort.X:
            settings = replace(settings, group=None, cut_points=())
        if cohort.unit != self.cohort.unit or not np.array_equal(cohort.y, self.cohort.y):
            settings = replace(settings, horizon=None, calibration_time=None, survival_times=(), axis_end=None)
        return Analysis(self.data, cohort, settings, dict(self.reviews) if same_ids else {})

    def change(self, **settings: Any) -> None:
        self.settings = replace(self.settings, **settings)

    @property
    def time_scale(self) -> TimeScale:
        return TimeScale.between(self.cohort.unit, self.settings.shown_unit, self.settings.axis_end)

    @property
    def excluded_ids(self) -> frozenset[str]:
        """The cohort's patients whose review says "exclude"."""
        marked = frozenset(patient for patient, review in self.reviews.items() if review.decision == "exclude")
        return marked and marked.intersection(self.cohort.ids.tolist())

    @property
    def applied_exclusions(self) -> frozenset[str]:
        return self.excluded_ids if self.settings.apply_exclusions else frozenset()

    @property
    def analysed(self) -> Cohort:
        """The patients that curves, models and scores use. Outlier review always sees the whole cohort."""
        cohort, excluded = self.cohort, self.applied_exclusions
        if len(excluded) == len(cohort):
            raise InputError("Every patient is excluded. Change some review decisions on the Outliers page.")
        return self.results.of(
            "analysed", excluded, lambda _: cohort.subset(~np.isin(cohort.ids, list(excluded))) if excluded else cohort
        ).get()

    def result(self, name: str, key: Hashable, compute: Callable[[Cohort, Progress], Value]) -> Result[Value]:
        """A result on the analysed patients. `key` covers whatever else `compute` reads."""
        cohort = self.analysed
        return self.results.of(name, (cohort, key), lambda progress: compute(cohort, progress))

    @property
    def outliers(self) -> Result[Any]:
        cohort, draws, seed = self.cohort, self.settings.n_bootstrap, self.settings.seed
        return self.results.of(
            "outliers",
            (draws, seed),
            lambda progress: survcore.find_outliers(
                cohort.X, cohort.y, n_bootstrap=draws, random_state=seed, progress=progress
            ),
        )
