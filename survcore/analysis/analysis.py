"""The cohort in use, the user's decisions, and every result that belongs to them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import pandas as pd

from survcore.analysis import naming, pairing
from survcore.analysis.records import Records
from survcore.analysis.review import DECISIONS, Decision, Review, Unplaced, find, now
from survcore.analysis.settings import Settings
from survcore.analysis.subjects import SetAside, follow, for_predictors, subjects_of, tie_of
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale, usual_unit
from survcore.importer import SAMPLES, Choices, interpret, load, load_new_patients
from survcore.importer.formats.sources import attach
from survcore.importer.samples import sample_file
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
    unplaced: tuple[Unplaced, ...] = ()
    # After "revised" the choices alone may not give this cohort, and with "saved" the user may have no data file.
    source: Literal["file", "revised", "saved"] = "file"
    newer_reading: dict[str, Any] | None = None  # keywords of `load` under which today's rules read the file otherwise
    saved_name: str = ""  # of the saved file that it was opened from
    set_aside: SetAside = field(default_factory=dict)  # settings of other endpoints, units and groupings
    results: Results = field(default_factory=Results, init=False)

    @classmethod
    def from_file(cls, path: str | PathLike[str], settings: Settings | None = None, **choices: Any) -> "Analysis":
        """Start from a data file. `choices` are the keywords of `survcore.load`."""
        file, choices = attach(path, None, choices)
        cohort = load(file, **choices)
        return cls(file.packed(), cohort, settings or Settings())

    @classmethod
    def from_sample(cls, key: str, settings: Settings | None = None, **choices: Any) -> "Analysis":
        """Start from one of the cohorts that `survcore.load_sample` gives."""
        sample = sample_file(key)
        return replace(cls.from_file(sample.path, settings, **sample.choices | choices), planted=sample.planted)

    @property
    def sample(self) -> str | None:
        """The key of the sample that this is an analysis of."""
        named = (key for key, sample in SAMPLES.items() if sample.path.name == self.cohort.name)
        return next((key for key in named if SAMPLES[key].path.read_bytes() == self.data), None)

    @property
    def records(self) -> Records:
        data, cohort = self.data, self.cohort
        return self.results.of("records", lambda _: Records.of(data, cohort)).get()

    def reread(self, cohort: Cohort) -> "Analysis":
        """The same upload under other choices. Each decision follows its patient, or is set aside."""
        successor = replace(self.on_cohort(cohort), reviews={}, newer_reading=None)
        if self.reviews or self.unplaced or self.planted:
            old, new = self.records, successor.records
            pairs = pairing.between(old, new)
            is_same = old.sheet.layout.sheet == new.sheet.layout.sheet or pairing.same_people(old, new, pairs)
            successor.take_decisions(self, pairs if is_same else pairing.NOBODY)
        return successor

    def on_cohort(self, cohort: Cohort) -> "Analysis":
        """A copy for this cohort, whose settings are those that were made for its predictors, endpoint and clock."""
        successor = replace(self, cohort=cohort, settings=for_predictors(self.settings, self.cohort, cohort))
        successor._follow(self.subjects)
        if self.source == "file":
            successor.source = "revised"
        return successor

    @property
    def subjects(self) -> dict[str, str]:
        cohort, group, unit = self.cohort, self.settings.group, self.settings.shown_unit
        return self.results.of("subjects", lambda _: subjects_of(cohort, group, unit)).get()

    def _follow(self, before: dict[str, str]) -> None:
        self.settings, self.set_aside = follow(self.settings, self.set_aside, before, self.subjects)

    def take_decisions(self, earlier: "Analysis", pairs: pairing.Pairing) -> None:
        names = dict(zip(earlier.records.ids[pairs.old], self.records.ids[pairs.new], strict=True))
        reviews = pairing.respelled(earlier.reviews, names, earlier.records, self.records)
        self.reviews, self.unplaced = pairing.carry(reviews, earlier.unplaced, names, self.records)
        self.planted = tuple(names[patient] for patient in earlier.planted if patient in names)

    @property
    def settings_changed(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        return self.settings.changed

    def change(self, **settings: Any) -> None:
        """Another grouping or unit has its own cut points, names and title, unless these are given with it."""
        changed = replace(self.settings, **settings)
        if self.settings.group is None:  # what a program sets before it first chooses a grouping is meant for that one
            self.settings = replace(self.settings, group=changed.group)
        if (self.settings.group, self.settings.shown_unit) != (changed.group, changed.shown_unit):
            before = self.subjects
            self.settings = replace(self.settings, group=changed.group, shown_unit=changed.shown_unit)
            self._follow(before)
        self.settings = replace(self.settings, **settings)

    def change_for(self, subjects: dict[str, str], name: str, value: Any) -> None:
        """Change a setting as it was for these earlier `subjects`. If its own has gone, it waits for its return."""
        subject = subjects.get(tie_of(name))
        if subject is None or subject in self.subjects.values():
            self.change(**{name: value})
        else:
            checked = getattr(replace(self.settings, **{name: value}), name)
            self.set_aside = self.set_aside | {subject: self.set_aside.get(subject, {}) | {name: checked}}

    def rename(self, predictor: str, name: str) -> None:
        """Give a predictor your own name, in every result. An empty name brings the file's back."""
        self._take_names(naming.with_column_name(self.cohort, predictor, name.strip()))

    def rename_level(self, predictor: str, level: str, name: str) -> None:
        """Give your own name to a level of a category, or to one of a number's two values."""
        column = naming.column_of(self.cohort, predictor)
        before = naming.level_names(self.cohort, column)
        self._take_names(naming.with_level_name(self.cohort, column, level, name.strip()))
        after, treated = naming.level_names(self.cohort, column), self.settings.treated
        if self.settings.group and naming.column_of(self.cohort, self.settings.group) == column:
            self.change(treated=next((after.get(filed) for filed in before if before[filed] == treated), treated))

    def _take_names(self, keywords: dict[str, Any]) -> None:
        """The patients stay as they are, so this analysis changes in place and no control is left on an old one."""
        attempt = interpret(self.records.sheet, Choices.of(keywords).fitted(self.records.columns), self.cohort.reading)
        if attempt.cohort is None:
            raise attempt.problem or InputError("That name cannot be used.")
        renamed = self.on_cohort(attempt.cohort)
        vars(self).update(vars(renamed), results=self.results)

    def review(self, patient: str, decision: Decision, note: str = "") -> None:
        """Record a decision, with the time and the patient's values. `patient` is an ID, or a printed reference."""
        if decision not in (*DECISIONS, "note"):
            raise InputError(f"A decision must be one of {', '.join(DECISIONS)}.")
        records = self.records
        patient = find(patient, records)
        review = Review(decision, note, now(), records.values(patient), records.marks.get(patient, ""))
        self.reviews = self.reviews | {patient: review}  # a new dictionary, since another tab may be reading this one

    def write_note(self, patient: str, note: str) -> None:
        """Change only the note. The decision keeps its time and values, so a changed record is still pointed out."""
        patient = find(patient, self.records)
        review = self.reviews.get(patient)
        if review and (note or review.decision != "note"):
            self.reviews = self.reviews | {patient: replace(review, note=note)}
        elif note:
            self.review(patient, "note", note)
        else:
            self.forget_review(patient)

    def forget_review(self, patient: str) -> None:
        self.reviews = {other: review for other, review in self.reviews.items() if other != patient}

    def changed_since_review(self, patient: str) -> dict[str, tuple[str, str]]:
        """By column, the cell when the decision was made and the cell now, where they differ."""
        review = self.reviews.get(patient)
        return self.records.changes_since(patient, review.values) if review and review.values else {}

    def add_new_patients(self, path: str | PathLike[str], **choices: Any) -> None:
        """`choices` answer questions about the file. Those given for an earlier file do not pass to this one."""
        choices = choices or ({} if self.new_patients else self.settings.new_file_choices)
        load_new_patients(path, self.analysed, **choices)  # so that a bad file is refused now
        self.new_patients = Upload(Path(path).name, Path(path).read_bytes())
        self.change(new_file_choices=choices)

    def written(self, name: str, key: Hashable, write: Callable[["Analysis", Progress], Value]) -> Result[Value]:
        """A file of the whole analysis. `write` reads a copy, and is cancelled if a decision changes meanwhile."""
        copy, decisions = replace(self, reviews=dict(self.reviews)), self.decisions()
        copy.results = self.results

        def compute(progress: Progress) -> Value:
            def while_current(share: float) -> None:
                if self.decisions() != decisions:
                    raise Cancelled
                progress(share)

            return write(copy, while_current)

        return self.results.keyed(name, (self.cohort, decisions, key), compute)

    def decisions(self) -> Hashable:
        """All that the user can change without reading the file again."""
        reviews = tuple((patient, review, review.time) for patient, review in self.reviews.items())
        return self.settings, reviews, self.unplaced, self.new_patients

    @property
    def time_scale(self) -> TimeScale:
        unit = self.settings.shown_unit or usual_unit(self.cohort.unit, self.cohort.outcome.time.max())
        scale = TimeScale.between(self.cohort.unit, unit, self.settings.axis_end)
        return scale._replace(since_landmark=bool(self.cohort.landmark))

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
        """The patients that curves, models and scores use."""
        cohort, excluded = self.cohort, self.applied_exclusions
        if len(excluded) == len(cohort):
            raise InputError("Every patient is excluded. Change some review decisions on the Outliers page.")
        if not excluded:
            return cohort
        return self.results.of("analysed", lambda _: cohort.subset(~pd.Index(cohort.ids).isin(excluded))).get()

    def result(self, name: str, compute: Callable[[Cohort, Progress], Value], weighted: bool = False) -> Result[Value]:
        """A result on the analysed patients. It is made afresh when they, or what `compute` closes over, change.

        A cohort with sampling weights is refused, unless `weighted` says that `compute` takes them.
        """
        cohort = self.analysed
        if not weighted:
            cohort.refuse_weights()
        return self.results.of(name, lambda progress: compute(cohort, progress))
