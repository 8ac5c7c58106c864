"""The cohort in use, the user's decisions, and every result that belongs to them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from survcore.analysis.review import DECISIONS, Decision, Review
from survcore.analysis.settings import Settings
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.importer import load, load_new_patients
from survcore.runtime import Cancelled, InputError, Progress, Result, Results

Value = TypeVar("Value")


class Upload(NamedTuple):
    name: str
    data: bytes


@dataclass(eq=False, repr=False)
class Analysis:
    """An upload, how it was read, the settings and the review notes.

    Its results come from `survcore.analysis.steps`: `steps.forest(analysis).get()` computes once. Changing a setting
    or an exclusion that a result depends on gives a fresh one, so a result never outlives its inputs.
    """

    data: bytes
    cohort: Cohort
    settings: Settings = field(default_factory=Settings)
    reviews: dict[str, Review] = field(default_factory=dict)  # by patient ID
    new_patients: Upload | None = None  # a second file, to predict for and validate on
    planted: tuple[str, ...] = ()  # in a simulated cohort, the IDs of its outliers
    results: Results = field(default_factory=Results, init=False)

    @classmethod
    def from_file(cls, path: str | PathLike[str], settings: Settings | None = None, **choices: Any) -> "Analysis":
        """Start from a data file. `choices` are the keywords of `survcore.load`."""
        cohort = load(path, **choices)
        return cls(Path(path).read_bytes(), cohort, settings or Settings())

    def reread(self, cohort: Cohort) -> "Analysis":
        """The same upload under other choices. Review notes carry over while IDs mean the same patients."""
        same_ids = all(cohort.choices.get(key) == self.cohort.choices.get(key) for key in ("id", "sheet", "header_row"))
        settings = self.settings
        if settings.group not in cohort.X:
            settings = replace(settings, group=None, cut_points=())
        if cohort.unit != self.cohort.unit or not np.array_equal(cohort.y, self.cohort.y):
            settings = replace(settings, horizon=None, calibration_time=None, survival_times=(), axis_end=None)
        reviews, planted = (dict(self.reviews), self.planted) if same_ids else ({}, ())
        return Analysis(self.data, cohort, settings, reviews, self.new_patients, planted)

    def change(self, **settings: Any) -> None:
        self.settings = replace(self.settings, **settings)

    def review(self, patient: str, decision: Decision, note: str = "") -> None:
        if decision not in DECISIONS:
            raise InputError(f"A decision must be one of {', '.join(DECISIONS)}.")
        if patient not in self.cohort.ids.tolist():
            raise InputError(f"No patient has the ID {patient!r}. IDs are text, as in cohort.ids.")
        self.reviews[patient] = Review(decision, note)

    def add_new_patients(self, path: str | PathLike[str]) -> None:
        load_new_patients(path, self.cohort)  # so that a bad file is refused now
        self.new_patients = Upload(Path(path).name, Path(path).read_bytes())

    def written(self, name: str, key: Hashable, write: Callable[["Analysis", Progress], Value]) -> Result[Value]:
        """A file of the whole analysis. `write` reads a copy, and is cancelled if a decision changes meanwhile."""
        copy, decisions = replace(self, reviews=dict(self.reviews)), self._decisions()
        copy.results = self.results

        def compute(progress: Progress) -> Value:
            def while_current(share: float) -> None:
                if self._decisions() != decisions:
                    raise Cancelled
                progress(share)

            return write(copy, while_current)

        return self.results.of(name, (decisions, key), compute)

    def _decisions(self) -> Hashable:
        return self.settings, tuple(self.reviews.items()), self.new_patients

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
