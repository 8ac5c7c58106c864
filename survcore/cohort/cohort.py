"""Patients, their outcomes, how they were read, and which of their predictors most need confirming."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort.reading import Reading
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count
from survcore.runtime import InputError
from survcore.stats.kaplan_meier import outcome_band
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure

_BINS, _MOST_LEVELS, _SHORTLIST, _MOST_ROWS = 4, 12, 60, 5000
MOST_TO_CONFIRM = 8
_BY_PATIENT = ("X", "y", "ids", "competing", "rows", "weights", "cluster", "split", "during", "spare")


class Cell(NamedTuple):
    """A place in the file that someone should look at."""

    row: int  # as the user's own program numbers it
    id: str
    column: str
    value: str
    reason: str


@dataclass(frozen=True)
class Note:
    """One plain sentence about something guessed, excluded or changed. It may quote users' text."""

    text: str
    level: Literal["info", "warning"] = "info"
    safe: str | None = None  # the same without IDs, cells and rare levels, if the text has any
    cells: tuple[Cell, ...] = field(default=(), repr=False)

    @property
    def shareable(self) -> str:
        return self.text if self.safe is None else self.safe

    def __str__(self) -> str:
        return self.text


class Intervals(NamedTuple):
    """Start and stop rows, in which values may change and the event may repeat. The starts are the `entry` of `y`."""

    patient: np.ndarray  # each row's position in the cohort
    X: pd.DataFrame
    y: np.ndarray

    def of_patients(self, positions: np.ndarray) -> "Intervals":
        """The rows of these patients, who are numbered afresh in this order."""
        patient = pd.Index(positions).get_indexer(self.patient)
        kept = patient >= 0
        return Intervals(patient[kept], self.X[kept].reset_index(drop=True), self.y[kept])


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """One row a patient.

    Attributes
    ----------
    X : predictors under the file's names: floats, or pandas categories whose first level is the reference.
    y : structured array with the fields "event" and "time", and "competing" and "entry" if the cohort has them.
    ids : one distinct string a patient.
    unit : "days", "weeks", "months", "years" and so on, or None if the file does not say.
    name : the file's name.
    endpoint : what the event is, in words.
    competing : for each patient the label of a competing event, or "". None if the status has none.
    competing_name : the competing events in words, or "" if there are none.
    subgroup : such as "Sex is F and Age is at least 65", or "" for the whole file.
    rows : each patient's row in the file. None if the cohort was not read from one.
    weights : each patient's sampling weight, or None.
    cluster : each patient's cluster, such as a centre or a matched pair, or None.
    split : each patient's set for validation, such as training or test, under the column's name; or None.
    during : for each thing that happens during follow-up, when it did on the clock of `y`; a gap if it never did.
    intervals : the rows of a file of starts and stops, or None. `X` and `y` then hold each first row and first event.
    excluded : rows that were left out, with the columns "row", "id" and "reason".
    left_out : for each column that is not a predictor, why.
    doubtful : those of them that may have been recorded during follow-up and await the user's word, with the evidence.
    spare : the numbers from 0 to 100 that are not predictors, such as another model's predicted risks.
    reading : all that was settled about the file. None if the cohort was not read from one.
    shareable_choices : `choices` without the keywords that quote a value which few patients have.
    """

    X: pd.DataFrame
    y: np.ndarray
    ids: np.ndarray
    unit: str | None = None
    notes: tuple[Note, ...] = ()
    name: str = ""
    endpoint: str = "event"
    competing: np.ndarray | None = None
    excluded: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["row", "id", "reason"]))
    left_out: dict[str, str] = field(default_factory=dict)
    doubtful: dict[str, str] = field(default_factory=dict)
    spare: pd.DataFrame = field(default_factory=pd.DataFrame)
    reading: Reading | None = None
    shareable_choices: dict[str, Any] = field(default_factory=dict)
    competing_name: str = ""
    subgroup: str = ""
    rows: np.ndarray | None = None
    weights: np.ndarray | None = None
    cluster: np.ndarray | None = None
    split: pd.Series | None = None
    during: pd.DataFrame = field(default_factory=pd.DataFrame)
    intervals: Intervals | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return f"<Cohort of {len(self)} patients, {self.n_events} events and {self.X.shape[1]} predictors>"

    @property
    def choices(self) -> dict[str, Any]:
        """The keywords of `load` that give this cohort again."""
        return self.reading.choices if self.reading else {}

    @property
    def landmark(self) -> float | None:
        """If there is one, the cohort's times count from it."""
        return self.reading.outcome.landmark if self.reading else None

    @cached_property
    def outcome(self) -> Outcome:
        return Outcome.of(self.y).sampled(self.weights, self.cluster)

    @cached_property
    def _strongest(self) -> list[str]:
        return strongest(self.X, self.outcome, MOST_TO_CONFIRM)

    @property
    def to_confirm(self) -> list[str]:
        """The columns that carry most of the prediction, strongest first, less those known to be from time zero."""
        return self.unconfirmed(self._strongest)

    def unconfirmed(self, predictors: Iterable[str]) -> list[str]:
        """The file's columns behind these predictors, if nobody has said that they were known at time zero."""
        sources, confirmed = (self.reading.sources, self.reading.confirmed) if self.reading else ({}, set())
        return [sources[name] for name in predictors if name in sources and sources[name] not in confirmed]

    def confirm(self, column: str) -> None:
        """Record that it was known at time zero. No patient changes, so results that were computed still hold."""
        for keywords in (self.reading.asked, self.choices, self.shareable_choices) if self.reading else ():
            keywords["known"] = [*keywords.get("known", ()), column]

    def refuse_weights(self) -> None:
        """For a result that treats each row as one patient, and so would be wrong for a weighted sample."""
        if self.weights is not None:
            raise InputError(
                "These patients are a weighted sample, and this result has no sound form for one. "
                "Curves, hazard ratios and validation take the weights."
            )

    @property
    def n_competing(self) -> int:
        return int(self.y["competing"].sum()) if "competing" in (self.y.dtype.names or ()) else 0

    @property
    def n_censored(self) -> int:
        return len(self) - self.n_events - self.n_competing

    @property
    def n_events(self) -> int:
        return int(self.y["event"].sum())

    @property
    def summary(self) -> str:
        """Such as "228 patients: 165 died, 63 censored"."""
        verb = "died" if self.endpoint == "death" else "had the event"
        competing = f"{self.n_competing:,} had a competing event, " if self.n_competing else ""
        who = count(len(self), "patient")
        if self.reading and self.reading.patients.separate:
            who = f"{len(self):,} rows of {len(pd.unique(self.cluster)):,} patients"
        return f"{who}: {self.n_events:,} {verb}, {competing}{self.n_censored:,} censored"

    def in_intervals(self) -> tuple[np.ndarray, pd.DataFrame, Outcome]:
        """Each start-stop row's patient, values and outcome. It has its patient's weight and cluster."""
        patients, X, y = self.intervals or self._split_at_changes()
        theirs = self.outcome[patients]
        return (
            patients,
            X,
            Outcome.of(y).sampled(theirs.weights, patients if theirs.cluster is None else theirs.cluster),
        )

    def _split_at_changes(self) -> Intervals:
        """A row for each interval over which a patient's values hold. It ends when anything in `during` happens."""
        outcome = self.outcome
        entry = np.zeros(len(self)) if outcome.entry is None else outcome.entry
        changes = self.during.fillna(0).to_numpy().clip(entry[:, None], outcome.time[:, None])
        edges = np.sort(np.c_[entry, changes, outcome.time])
        lasts = np.diff(edges) > 0
        lasts[:, 0] |= ~lasts.any(axis=1)  # a patient with no follow-up keeps a row
        patients, places = np.nonzero(lasts)
        y = pd.DataFrame(self.y[patients]).assign(entry=edges[patients, places], time=edges[patients, places + 1])
        y.loc[y["time"] < outcome.time[patients], y.dtypes == "bool"] = False
        X = self.X.iloc[patients].reset_index(drop=True)
        for name, when in self.during.items():
            happened = when.to_numpy()[patients] <= y["entry"]
            X[name] = pd.Categorical.from_codes(happened.astype(int), ["not yet", "after it"])
        return Intervals(patients, X, y)

    def subset(self, rows: np.ndarray) -> "Cohort":
        """The patients at these positions, or where this mask is true."""
        parts = {name: _take(getattr(self, name), rows) for name in _BY_PATIENT}
        intervals = self.intervals and self.intervals.of_patients(np.arange(len(self))[rows])
        return replace(self, intervals=intervals, **parts)


def _take(part: Any, rows: np.ndarray) -> Any:
    if part is None or not len(part):  # the cohort has no such thing
        return part
    return part[rows] if isinstance(part, np.ndarray) else part.iloc[rows].reset_index(drop=True)


def outline(y: np.ndarray | Outcome, unit: str | None) -> str:
    """Such as "228 patients: 165 events, 63 censored; half had the event by 310 days"."""
    outcome = Outcome.of(y)
    competing = "" if outcome.competing is None else f"{outcome.competing.sum():,} competing, "
    counts = (
        f"{len(y):,} patients: {outcome.event.sum():,} with the event, {competing}{(~outcome.ended).sum():,} censored"
    )
    if not outcome.event.any():
        return counts
    band, scale = outcome_band(outcome), TimeScale(unit)
    if np.isfinite(band.curve.median):
        return f"{counts}; half had it by {scale.format(band.curve.median)}"
    return f"{counts}; the risk is {1 - band.curve.at(band.end):.0%} by {scale.format(band.end)}"


def strongest(X: pd.DataFrame, outcome: Outcome, most: int) -> list[str]:
    """Forward selection in a Cox model of binned predictors, in which a gap is a bin of its own.

    A predictor's gain is the score statistic Σ (O - E)² / E over its bins, less its degrees of freedom, where O counts
    the events and E is what those chosen so far expect. So of two that say the same, only one comes first.
    """
    step = len(X) // _MOST_ROWS + 1
    outcome, bins = outcome[::step], _binned(X.iloc[::step])
    times, ties = np.unique(outcome.time[outcome.event], return_counts=True)
    exposure, risk = Exposure.of(outcome, times), np.ones(len(outcome))
    chosen: list[str] = []
    while bins and len(chosen) < most:
        expected = risk * exposure.accumulate(ties / exposure.at_risk(risk))
        counts = {
            name: [np.bincount(codes, each) for each in (outcome.event, expected)] for name, codes in bins.items()
        }
        best, *rest = sorted(counts, key=lambda name: -_gain(*counts[name]))[:_SHORTLIST]
        observed, due = counts[best]
        risk = risk * ((observed + 1) / (due + 1))[bins[best]]
        chosen.append(best)
        bins = {name: bins[name] for name in rest}
    return chosen


def _gain(observed: np.ndarray, expected: np.ndarray) -> float:
    return float(((observed - expected) ** 2 / (expected + 0.5)).sum() - np.count_nonzero(expected))


def _binned(X: pd.DataFrame) -> dict[str, np.ndarray]:
    """Quartiles for a number, and the levels of a category. Gaps are 0."""
    numbers = X.select_dtypes("number")
    quartiles = np.ceil(numbers.rank(pct=True).fillna(0).to_numpy() * _BINS).astype(int)
    bins = dict(zip(numbers, quartiles.T, strict=True))
    for name in X.columns.difference(numbers.columns):
        bins[name] = (pd.factorize(X[name])[0] + 1).clip(max=_MOST_LEVELS)
    return {name: bins[name] for name in X}
