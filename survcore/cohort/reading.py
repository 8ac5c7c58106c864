"""Everything that was settled about a file, as plain values. The importer applies it without guessing.

Saved analyses hold a `Reading`, so a field that is added needs a default under which nothing changes.
"""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from survcore.runtime import InputError
from survcore.runtime.from_json import from_json


@dataclass(frozen=True)
class Join:
    """A further table, whose columns are added to the patients with the same ID."""

    file: str = ""  # "" for another sheet of the same workbook
    sheet: str | None = None
    id: str | None = None  # its column of IDs
    to: str | None = None  # the main table's
    layout: "Layout | None" = None  # as it was found


@dataclass(frozen=True)
class Layout:
    """Where the table is in the file. None leaves a part to be found, or does not apply to the format."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None  # from 1; 0 if there is none
    first_row: int | None = None  # of data
    decimal: str | None = None  # "" if no number shows one
    skipped: dict[str, tuple[int, ...]] | None = None  # for each reason, the rows that are not patients
    joins: tuple[Join, ...] = ()


@dataclass(frozen=True)
class Conventions:
    """How cells are understood throughout the file."""

    gaps: tuple[str, ...] = ()  # the usual spellings of no value, in lower case
    missing: tuple[str, ...] = ()  # the user's additions
    not_missing: tuple[str, ...] = ()
    loose_numbers: bool = True  # "80+" is 80, and "(6)" is -6
    cell_formats: bool = True  # the file's own formats make dates, durations and errors of its cells
    refuse_strays: bool = True  # a workbook with a cell very far from its table, which takes gigabytes to lay out
    period_dates: bool = False  # Stata's months, quarters and half-years are dates
    genotypes: bool = False  # in a column of labels such as FF and Ff, case counts


@dataclass(frozen=True)
class ColumnRule:
    kind: str  # "number", "category" or "date"; as a predictor, a date is its calendar year
    decimal: str = "."
    unit: str = ""  # written after the numbers; cells in any other are not read
    codes: tuple[float, ...] = ()  # numbers that stand for a gap
    factor: float = 1.0
    formats: tuple[str, ...] = ()  # of dates
    levels: tuple[str, ...] = ()  # the reference first
    cuts: tuple[str, ...] = ()  # make a category of numbers; each is in the lower group, unless written as "<65"
    relabel: dict[str, str] = field(default_factory=dict)  # new names for levels; those that share one are merged
    rare: tuple[str, ...] = ()  # of those names, old or new, the ones that few patients have
    log_shift: float | None = None  # the predictor is the logarithm of the number plus this
    label: str = ""  # the user's own name for the column
    stated_unit: str = ""  # in the column's label, to compare a second file's with

    @property
    def changed(self) -> bool:
        return bool(self.cuts or self.relabel) or self.log_shift is not None

    def name_for(self, column: str) -> str:
        """The predictor's name."""
        name = self.label or column
        return name if self.log_shift is None else f"log({name}{' + 1' * bool(self.log_shift)})"

    def shareable(self, levels: tuple[str, ...]) -> "ColumnRule":
        relabel = {old: new for old, new in self.relabel.items() if old not in self.rare and new not in self.rare}
        return replace(self, levels=levels, relabel=relabel, rare=())


@dataclass(frozen=True)
class Shape:
    """What turns the table into one row a patient, with a column for each fact."""

    count: str = ""  # each row stands for this many patients
    group_columns: tuple[str, ...] = ()  # each holds the status of one group's patients
    marked_time: str = ""  # a time in which "120+" is censored


@dataclass(frozen=True)
class OutcomeColumns:
    """With several `time` columns, the first is the event's, and the latest of the others ends everyone else."""

    time: tuple[str, ...]
    event: str
    start: str | None = None

    @property
    def has_status(self) -> bool:
        """Otherwise `event` is that first column, and having a value in it is the event."""
        return self.event not in self.time


@dataclass(frozen=True)
class OutcomeRule(OutcomeColumns):
    """How those columns give each row's outcome."""

    entry: str | None = None
    clocks: dict[str, ColumnRule] = field(default_factory=dict)  # for each of the times, the start and the entry
    rows: dict[str, tuple[str, ...]] = field(default_factory=dict)  # picks one of a patient's several rows
    name: str = "event"
    unit: str | None = None
    stated_unit: str | None = None  # by the file, which the user may have overruled
    date_order: str | None = None
    event_values: tuple[str, ...] = ()
    censored_values: tuple[str, ...] = ()
    competing_values: tuple[str, ...] = ()
    competing_deaths: "OutcomeRule | None" = None  # another endpoint, whose event competes if it comes first
    competing_first: bool = False  # that event then ends follow-up at its own time, converted to this unit
    blank_is_censored: bool = False
    no_event_cells: tuple[str, ...] = ()  # spellings in `event` that count as a blank
    unclear_event: str | None = None  # what any other unreadable cell there means: "event", "censored" or "drop"
    first_time_ends_all: bool = False  # as a date of death does, when only some deaths are the event
    whole_days: bool = False  # times of day are ignored
    same_day_is_zero: bool = False  # a bare date is not earlier than a time on that day
    earliest: float | None = None  # the dates that are possible, as days since the year 1
    latest: float | None = None
    others: "tuple[OutcomeRule, ...]" = ()  # the endpoint is the first of this one and those
    censor_late_events: bool = False  # one that follows the last assessment for another is censored there
    landmark: float | None = None  # this and the end count from the file's time zero, in `unit`
    end: float | None = None
    marks: "tuple[OutcomeRule, ...]" = ()  # whether each had happened by the landmark is a predictor
    during: "tuple[OutcomeRule, ...]" = ()  # each happens during follow-up, and counts only from then on
    anniversaries: bool = False  # with dates, a patient's own anniversary is not past the landmark or the end
    unseen_is_no: bool = False  # of a mark: whoever is not known to have had it has No, whatever their time

    @property
    def dated(self) -> bool:
        return self.clocks[self.time[0]].kind == "date"

    @property
    def columns(self) -> list[str]:
        others = (name for other in self.others for name in (*other.columns, *other.rows))
        return list(dict.fromkeys(filter(None, (*self.time, self.event, self.start, self.entry, *others))))


@dataclass(frozen=True)
class PatientRule:
    id: str = ""
    drop_conflicts: bool = False
    duplicates: str | None = None  # "keep" or "drop"
    serial_numbers: tuple[str, ...] = ()  # columns in which two copies of a row may differ
    visit: str | None = None  # orders a patient's rows; "" for the file's order; None fills gaps from later rows
    intervals: bool = False  # a patient's rows may follow one another, each from its entry to its time
    separate: bool = False  # each of a patient's rows is followed by itself, as two eyes are


@dataclass(frozen=True)
class Subgroup:
    where: dict[str, tuple[str, ...]] = field(default_factory=dict)
    between: dict[str, tuple[Any, ...]] = field(default_factory=dict)  # numbers, or ISO dates
    codes: dict[str, tuple[float, ...]] = field(default_factory=dict)  # for a gap, in the columns with a range
    date_order: str | None = None

    def __bool__(self) -> bool:
        return bool(self.where or self.between)


@dataclass(frozen=True, repr=False)
class Reading:
    """All but `subgroup` is settled on the whole file, so that no subgroup can change it."""

    layout: Layout
    conventions: Conventions
    shape: Shape
    patients: PatientRule
    outcome: OutcomeRule
    subgroup: Subgroup = field(default_factory=Subgroup)
    predictors: dict[str, ColumnRule] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # by default, and why
    doubtful: dict[str, str] = field(default_factory=dict)  # likewise, but on evidence that the user should judge
    columns: tuple[str, ...] = ()  # all that were judged
    other_endpoints: tuple[str, ...] = ()  # no longer filled in, but saved analyses have it
    asked: dict[str, Any] = field(default_factory=dict)  # the keywords of `load` that the user gave
    choices: dict[str, Any] = field(default_factory=dict)  # those, and the guesses about the outcome
    source: str = ""  # SHA-256 of the file whose layout this is
    deaths: OutcomeRule | None = None  # the file's, to check an endpoint that is something else against
    weights: str = ""  # the column of sampling weights
    cluster: str = ""  # the column that says which patients belong together
    split: str = ""  # the column of training and test sets

    def __repr__(self) -> str:
        return f"<Reading of {self.outcome.name} with {len(self.predictors)} predictors>"

    def is_of(self, source: str) -> bool:
        """Whether it was settled on the very file with this digest. A DataFrame has none."""
        return self.source == source != ""

    @property
    def sources(self) -> dict[str, str]:
        """By a predictor's name, its column's."""
        return {rule.name_for(column): column for column, rule in self.predictors.items()}

    @property
    def confirmed(self) -> set[str]:
        """The columns of which the user has said that they were known at time zero."""
        return {name for key in ("known", "predictors", "include") for name in self.asked.get(key, ())}

    @property
    def own_columns(self) -> dict[str, str]:
        """Why those that make the patients and their outcomes are not predictors."""
        own = {name: "it may be later than the landmark" for mark in self.outcome.marks for name in mark.columns}
        own |= {name: "it happens during follow-up" for part in self.outcome.during for name in part.columns}
        own |= dict.fromkeys([*self.outcome.columns, *self.outcome.rows], "it is part of the outcome")
        if rival := self.outcome.competing_deaths:
            own = dict.fromkeys(rival.columns, "it belongs to another endpoint") | own
        own |= {self.shape.count: "it counts the patients", self.patients.id: "it is the patient ID"}
        own |= {self.weights: "it is a sampling weight", self.cluster: "it is the cluster"}
        own |= {self.split: "it splits the patients for validation"}
        return {name: reason for name, reason in own.items() if name}

    def shareable(self, levels: dict[str, tuple[str, ...]]) -> "Reading":
        """Just enough to read a second file: these predictors with these levels, and nothing from single rows."""
        sources, mark = self.sources, ColumnRule("category")
        columns = {sources.get(name, name): tuple(kept) for name, kept in levels.items()}
        predictors = {name: self.predictors.get(name, mark).shareable(kept) for name, kept in columns.items()}
        patients, outcome = PatientRule(self.patients.id), _without_cells(self.outcome)
        return Reading(Layout(), self.conventions, self.shape, patients, outcome, self.subgroup, predictors)

    def to_dict(self) -> dict[str, Any]:
        """For `json.dumps`."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Reading":
        try:
            return from_json(cls, stored)
        except (TypeError, KeyError, AttributeError):
            raise InputError("The stored reading is damaged, or comes from a newer Survcore.") from None


def _without_cells(rule: OutcomeRule) -> OutcomeRule:
    deaths = rule.competing_deaths and _without_cells(rule.competing_deaths)
    rule = replace(rule, others=tuple(map(_without_cells, rule.others)), marks=tuple(map(_without_cells, rule.marks)))
    return replace(rule, competing_deaths=deaths, during=(), no_event_cells=(), earliest=None, latest=None)
