"""The cohort in use, the user's decisions, and every result that belongs to them."""

from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from survcore.analysis import endpoints, naming, pairing
from survcore.analysis.endpoints import reading_of
from survcore.analysis.records import Records
from survcore.analysis.review import DECISIONS, Decision, Review, Unplaced, find
from survcore.analysis.settings import KINDS, Settings
from survcore.analysis.subjects import SetAside, follow, for_endpoint, for_level, for_predictors, subjects_of
from survcore.cohort import Cohort, Note
from survcore.cohort.time_scale import TimeScale, usual_unit
from survcore.cohort.wording import listing
from survcore.importer import SAMPLES, Choices, interpret, load
from survcore.importer.checks import as_list
from survcore.importer.formats.sources import Source, attach, open_source
from survcore.importer.samples import sample_file
from survcore.runtime import Cancelled, InputError, Progress, Result, Results
from survcore.runtime.progress import current_work

Value = TypeVar("Value")


class Upload(NamedTuple):
    name: str
    data: bytes

    @classmethod
    def of(cls, source: Source) -> "Upload":
        file = open_source(source, None)
        return cls(file.name or "table", file.packed())


@dataclass(eq=False, repr=False)
class Contents:
    """What an analysis holds. Each value is replaced and never changed in place, since copies share them."""

    data: bytes
    cohort: Cohort  # of the endpoint in use
    settings: Settings
    reviews: dict[str, Review] = field(default_factory=dict)  # by patient ID
    new_patients: Upload | None = None  # a second file, to predict for and validate on
    planted: tuple[str, ...] = ()  # in a simulated cohort, the IDs of its outliers
    unplaced: tuple[Unplaced, ...] = ()
    # After "revised" the choices alone may not give this cohort, and with "saved" the user may have no data file.
    source: Literal["file", "revised", "saved"] = "file"
    newer_reading: dict[str, Any] | None = None  # keywords of `load` under which today's rules read the file otherwise
    saved_name: str = ""  # of the saved file that it was opened from
    set_aside: SetAside = field(default_factory=dict)  # settings of other endpoints, units and groupings
    endpoint_name: str = ""  # of the one in use; a lone endpoint may have none
    endpoint_cohorts: dict[str, Cohort] = field(default_factory=dict)  # by name, if there are several
    results: Results = field(default_factory=Results, init=False)


class Analysis(Contents):
    """A table of patients, its endpoints, the settings and the review notes.

    Its results come from `survcore.analysis.steps`: `steps.forest(analysis).get()` computes once. Changing a setting
    or an exclusion that a result depends on gives a fresh one, so a result never outlives its inputs.

    Parameters
    ----------
    data : a DataFrame, a path, or a file's bytes.
    cohort : what `survcore.load` made of those bytes, if they have been read already.
    settings : by default `Settings()`.
    **keywords : those of `survcore.load`; or, with a `cohort`, further fields of `Contents`.

    Examples
    --------
    >>> analysis = survcore.Analysis.from_sample("lung")
    >>> analysis.add_endpoint("Survival for one year", end="1 year")
    >>> analysis.change(group="Sex", per={"Age (years)": 10})
    """

    def __init__(
        self, data: Any, cohort: Cohort | None = None, settings: Settings | None = None, **keywords: Any
    ) -> None:
        if cohort is None:
            file, choices = attach(data, keywords.pop("name", None), keywords)
            data = file.packed()
            cohort = load(data, name=file.name or "table", **choices)
            keywords = {"source": "saved" if isinstance(file.content, pd.DataFrame) else "file"}
        super().__init__(data, cohort, settings or Settings(), **keywords)

    @classmethod
    def from_file(cls, path: Source, settings: Settings | None = None, **choices: Any) -> "Analysis":
        """Start from a data file or a DataFrame. `choices` are the keywords of `survcore.load`."""
        return cls(path, None, settings, **choices)

    @classmethod
    def from_sample(cls, key: str, settings: Settings | None = None, **choices: Any) -> "Analysis":
        """Start from one of the cohorts that `survcore.load_sample` gives."""
        sample = sample_file(key)
        return replace(cls(sample.path, None, settings, **sample.choices | choices), planted=sample.planted)

    @classmethod
    def from_simulation(cls, name: str, X: pd.DataFrame, y: np.ndarray, planted: Any = slice(0)) -> "Analysis":
        """A simulated cohort as an ordinary upload, so that every page works on it. `planted` picks its outliers."""
        table = pd.DataFrame({"Patient ID": X.index + 1, "Time": y["time"], "Event": y["event"].astype(int)}).join(X)
        data = table.to_csv(index=False).encode()
        # Predictors are named, because a noise-free one gives the outcome away and would be left out.
        cohort = load(data, name=name, id="Patient ID", time="Time", event="Event", event_values=1, predictors=list(X))
        return cls(data, cohort, planted=tuple(cohort.ids[planted].tolist()), source="saved")

    @property
    def sample(self) -> str | None:
        """The key of the sample that this is an analysis of."""
        named = (key for key, sample in SAMPLES.items() if sample.path.name == self.cohort.name)
        return next((key for key in named if SAMPLES[key].path.read_bytes() == self.data), None)

    @property
    def records(self) -> Records:
        return self.results.call("records", Records.of, self.data, self.cohort).get()

    # Endpoints

    @property
    def endpoint(self) -> str:
        """The name of the endpoint in use."""
        return self.endpoint_name or endpoints.usual_name(self.cohort)

    @property
    def cohorts(self) -> dict[str, Cohort]:
        """Each endpoint's cohort by its name, with the primary one first."""
        return self.endpoint_cohorts | {self.endpoint: self.cohort}

    @property
    def endpoints(self) -> list[str]:
        return list(self.cohorts)

    def add_endpoint(self, name: str, **keywords: Any) -> None:
        """Add another outcome of the same patients. The endpoint in use stays so.

        Parameters
        ----------
        name : such as "Relapse-free survival".
        **keywords : those of `survcore.load` that describe an outcome, such as `time`, `event` and `or_event`. The
            start, late entry, landmark and end are those of the endpoint in use unless given, and so is the unit if
            the file states none. Without `time` or `event`, all else is as in that endpoint.
        """
        name, cohort = self._new_name(name), self.cohort
        if shared := endpoints.without(keywords, endpoints.OWN_KEYWORDS):
            raise InputError(f"All endpoints share {listing(shared)}, so it cannot be given for one alone.")
        if keywords.keys() & {"time", "event"}:
            times = self.records.sheet.find(as_list(keywords.get("time") or "")[0])
            own = endpoints.inherited(cohort, times)
        else:
            own = endpoints.own_keywords(cohort)
        cohort = endpoints.read_beside(self.data, cohort, own | keywords, cohort)
        if cohort.subgroup != self.cohort.subgroup:
            raise InputError("All endpoints share the subgroup. Here `where` may only pick one of a patient's rows.")
        self.endpoint_name = self.endpoint
        self._become(self._on_cohorts(self.cohorts | {name: cohort}))

    def use_endpoint(self, name: str) -> None:
        """Make this the endpoint of every result. The others keep their results, times and titles."""
        before, cohort = self.subjects, self._cohort_of(name)
        if name != self.endpoint:
            for column in reading_of(self.cohort).confirmed - reading_of(cohort).confirmed:
                cohort.confirm(column)
            self.endpoint_cohorts = self.cohorts
            self.endpoint_name, self.cohort = name, cohort
            self.results = self.results.branch(name)
            self._follow(before)

    def rename_endpoint(self, name: str, new_name: str) -> None:
        self._cohort_of(name)
        renamed = {name: self._new_name(new_name, name)}
        self.endpoint_cohorts = {renamed.get(old, old): cohort for old, cohort in self.cohorts.items()}
        self.endpoint_name = renamed.get(self.endpoint, self.endpoint)
        self.settings = for_endpoint(self.settings, renamed)

    def remove_endpoint(self, name: str) -> None:
        """Its columns do not become predictors until you include them."""
        self._cohort_of(name)
        others = endpoints.without(self.cohorts, [name])
        if not others:
            raise InputError("An analysis needs an endpoint. Add another before you remove this one.")
        if name == self.endpoint:
            self.use_endpoint(next(iter(others)))
        self._become(self._on_cohorts(others))

    def _cohort_of(self, name: str) -> Cohort:
        if name not in self.cohorts:
            raise InputError(f"There is no endpoint called {name!r}. Choose from {listing(self.cohorts)}.")
        return self.cohorts[name]

    def _new_name(self, name: str, instead_of: str = "") -> str:
        if name.strip() in ("", *self.cohorts.keys() - {instead_of}):
            raise InputError("Give the endpoint a name that no other has.")
        return name.strip()

    def variant(self, endpoint: str | None = None, **settings: Any) -> "Analysis":
        """A copy on this endpoint and with these settings. It shares every result that they do not affect."""
        variant = copy(self)
        variant.use_endpoint(endpoint or self.endpoint)
        variant.results = self.results.branch((variant.endpoint, repr(settings)))
        variant.change(**settings)
        return variant

    # Another reading of the file

    def reread(self, cohort: Cohort, data: bytes | None = None) -> "Analysis":
        """The analysis under other choices, or of these other `data`. Each decision follows its patient, or waits."""
        successor = self._on_cohorts(self.cohorts | {self.endpoint: cohort}, data)
        successor.newer_reading = None
        if self.reviews or self.unplaced or self.planted:
            old, new = self.records, successor.records
            names = pairing.new_ids(old, new)
            if not (data or old.sheet.layout.sheet == new.sheet.layout.sheet or pairing.same_people(old, new)):
                names = {}
            successor.reviews, successor.unplaced = pairing.carry(self.reviews, self.unplaced, names, old, new)
            successor.planted = tuple(names[patient] for patient in self.planted if patient in names)
        return successor

    def _on_cohorts(self, cohorts: dict[str, Cohort], data: bytes | None = None) -> "Analysis":
        """The settings are those that were made for the predictors, outcome and clock that it now has."""
        data = data or self.data
        if len(cohorts | self.cohorts) > 1:
            endpoints.bring_in_step(data, cohorts, cohorts[self.endpoint])
        successor = replace(self, data=data, cohort=cohorts[self.endpoint])
        successor.endpoint_cohorts = cohorts if self.endpoint_name else {}
        settings = for_predictors(self.settings, self.cohort, successor.cohort)
        successor.settings = for_endpoint(settings, {self.endpoint: successor.endpoint})
        successor._follow(self.subjects)
        if self.source == "file":
            successor.source = "revised"
        return successor

    def _become(self, successor: "Analysis") -> None:
        """The patients stay as they are, so this analysis changes in place and no control is left on an old one."""
        vars(self).update(vars(successor), results=self.results)

    def rename(self, predictor: str, name: str) -> None:
        """Give a predictor your own name, in every result. An empty name brings the file's back."""
        self._take_names(naming.with_column_name(self.cohort, predictor, name.strip()))

    def rename_level(self, predictor: str, level: str, name: str) -> None:
        """Give your own name to a level of a category, or to one of a number's two values."""
        column = naming.column_of(self.cohort, predictor)
        before = naming.level_names(self.cohort, column)
        self._take_names(naming.with_level_name(self.cohort, column, level, name.strip()))
        renamed = {before.get(filed, now): now for filed, now in naming.level_names(self.cohort, column).items()}
        self.settings = for_level(self.settings, self.cohort, column, renamed)

    def _take_names(self, keywords: dict[str, Any]) -> None:
        attempt = interpret(self.records.sheet, Choices.of(keywords).fitted(self.records.columns), self.cohort.reading)
        if attempt.cohort is None:
            raise InputError(attempt.problem)
        self._become(self._on_cohorts(self.cohorts | {self.endpoint: attempt.cohort}))

    def warn(self, text: str) -> None:
        """Put a warning before the cohort's notes."""
        self.cohort = replace(self.cohort, notes=(Note(text, "warning"), *self.cohort.notes))

    # Settings

    @property
    def subjects(self) -> dict[str, str]:
        """What the settings describe at present. See `survcore.analysis.subjects`."""
        return self.results.call(
            "subjects", subjects_of, self.cohort, self.settings.group, self.settings.shown_unit, self.new_patients
        ).get()

    def _follow(self, before: dict[str, str]) -> None:
        self.settings, self.set_aside = follow(self.settings, self.set_aside, before, self.subjects)

    def change(self, **settings: Any) -> None:
        """Another grouping or unit has its own cut points, names and title, unless these are given with it."""
        changed = replace(self.settings, **settings)
        # What a program sets before it first chooses a grouping is meant for that one.
        self.settings = replace(self.settings, group=self.settings.group or changed.group)
        before = self.subjects
        self.settings = replace(self.settings, group=changed.group, shown_unit=changed.shown_unit)
        self._follow(before)
        self.settings = replace(self.settings, **settings)

    def change_for(self, subjects: dict[str, str], name: str, value: Any) -> None:
        """Change a setting as it was for these earlier `subjects`. If its own has gone, it waits for its return."""
        subject = subjects.get(KINDS[name].tied_to)
        if subject is None or subject in self.subjects.values():
            self.change(**{name: value})
        else:
            checked = vars(Settings(**{name: value}))[name]
            self.set_aside = self.set_aside | {subject: self.set_aside.get(subject, {}) | {name: checked}}

    # Review

    def review(self, patient: str, decision: Decision, note: str = "") -> None:
        """Record a decision, with the time and the patient's values. `patient` is an ID, or a printed reference."""
        if decision not in (*DECISIONS, "note"):
            raise InputError(f"A decision must be one of {', '.join(DECISIONS)}.")
        records = self.records
        patient = find(patient, records)
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        review = Review(decision, note, now, records.values(patient), records.marks.get(patient, ""))
        self.reviews = self.reviews | {patient: review}

    def write_note(self, patient: str, note: str) -> None:
        """Change only the note. The decision keeps its time and values, so a changed record is still pointed out."""
        patient = find(patient, self.records)
        if patient not in self.reviews:
            self.review(patient, "note")
        review = replace(self.reviews[patient], note=note)
        self.reviews = self.reviews | {patient: review}
        if review == Review("note"):
            self.forget_review(patient)

    def forget_review(self, patient: str) -> None:
        self.reviews = endpoints.without(self.reviews, [patient])

    def changed_since_review(self, patient: str) -> dict[str, tuple[str, str]]:
        """By column, the cell when the decision was made and the cell now, where they differ."""
        review = self.reviews.get(patient)
        return self.records.changes_since(patient, review.values) if review and review.values else {}

    def add_new_patients(self, path: Source, **choices: Any) -> None:
        """`choices` answer questions about the file. Those given for an earlier file do not pass to this one."""
        from survcore.analysis.steps import new_patients

        choices = choices or ({} if self.new_patients else self.settings.new_file_choices)
        trial = self.variant(new_file_choices=choices)
        trial.new_patients = Upload.of(path)
        new_patients(trial).get()  # a bad file is refused now, and a good one is not read again
        self._become(trial)

    # Results

    def written(self, name: str, key: Hashable, write: Callable[["Analysis", Progress], Value]) -> Result[Value]:
        """A file of the whole analysis. `write` reads a copy, and is cancelled if a decision changes meanwhile."""
        frozen, decisions = copy(self), self.decisions()

        def compute() -> Value:
            progress = current_work.get().progress

            def while_current(share: float) -> None:
                if self.decisions() != decisions:
                    raise Cancelled
                progress(share)

            return write(frozen, while_current)

        return self.results.keyed(name, (self.cohort, decisions, key), compute)

    @property
    def choices_made(self) -> str:
        """A text that changes with the endpoint in use, and with the name or reading of any."""
        return repr([self.endpoint, {name: cohort.choices for name, cohort in self.cohorts.items()}])

    def decisions(self) -> Hashable:
        """All that the user has decided. Two analyses of one file with equal decisions would be saved alike."""
        reviews = tuple((patient, review, review.time) for patient, review in self.reviews.items())
        return self.choices_made, self.settings, reviews, self.unplaced, self.new_patients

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
        return self.results.of("analysed", lambda: cohort.subset(~pd.Index(cohort.ids).isin(excluded))).get()

    def result(self, name: str, compute: Callable[[Cohort], Value], weighted: bool = False) -> Result[Value]:
        """A result on the analysed patients. It is made afresh when they, or what `compute` closes over, change.

        A cohort with sampling weights is refused, unless `weighted` says that `compute` takes them.
        """
        cohort = self.analysed
        if not weighted:
            cohort.refuse_weights()
        return self.results.of(name, lambda: compute(cohort))
