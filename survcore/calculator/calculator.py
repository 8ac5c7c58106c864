"""A model as a clinic uses it: patients in; risks, limits, flags and reasons out."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.calculator.formula import Formula
from survcore.calculator.inputs import in_groups
from survcore.cohort import Encoder, Predictor, as_frame
from survcore.cohort.reading import ColumnRule, Reading
from survcore.cohort.time_scale import TimeScale, usual_unit
from survcore.cohort.wording import listing
from survcore.explanation import MOST_PLAYERS, Explainable, Explainer
from survcore.forest.published.model import PublishedModel
from survcore.forest.trees import Patients, in_blocks
from survcore.importer.prepare.changes import prepared
from survcore.importer.second_file.target import as_filed
from survcore.regression.features import Features
from survcore.regression.prediction import Predictors
from survcore.runtime import InputError, one_blas_thread, require_memory
from survcore.stats.absolute_risk import Prognosis, as_times, log_log, with_limits
from survcore.stats.kaplan_meier import Z_95
from survcore.validation.scores import SAME_TIME

DEVIATIONS_IN_RANGE = 5  # about how many standard deviations a predictor's range spans
FARTHEST = 5  # a value more than this many ranges outside its own is taken for a slip
LEAST_USE = 0.02  # share of the model below which a slip cannot matter; among thousands of genes some always are
MOST_FLAGS = 6
MANY_LEVELS = 10
LEAST_EVENTS = 3  # after a time, for a risk to be given from then on
TREES_OF_WORK = 400  # a patient takes about as long as in a forest of so many trees

TOLD_BY_GAP = "training patients with no value of {} fared differently, and the risk is that of such patients"
SLIP = "there is no prediction, since {} lies so far out. Check the value and its unit"
RARE = "There is no prediction, since under five training patients had this value of {}"


@dataclass(frozen=True)
class Score:
    """One validation result, with 95% limits where it has any."""

    source: str  # "cross-validation", "out of bag" or "new patients"
    patients: int
    measure: str  # as in `survcore.validate`
    time: float
    value: float
    lower: float | None = None
    upper: float | None = None

    @property
    def limits(self) -> np.ndarray:
        """With NaN for one that it lacks."""
        return np.array([self.lower, self.upper], float)


@dataclass(frozen=True)
class Card:
    """What a model says about itself. Times are in the training file's unit. None of them is a patient's.

    Saved models hold a card, so a field that is added needs a default under which nothing changes.
    """

    model: str  # in words
    patients: int
    events: int
    start: float  # with late entry, risks are for those free of any event then
    end: float  # too few were followed for longer
    times: tuple[float, ...]  # at which risks are usually quoted
    endpoint: str = "event"
    unit: str | None = None
    subgroup: str = ""
    landmark: float | None = None  # if there is one, all the other times count from it
    competing: str = ""  # in words; "" if nothing competes
    competing_events: int | None = 0  # None for one to four
    excluded: int = 0  # in outlier review
    scores: tuple[Score, ...] = ()
    warnings: tuple[str, ...] = ()  # about the new patients' file, which limit the scores on it
    time_zero: str = ""  # in words, such as "surgery"; "" if nobody has said
    notes: tuple[str, ...] = ()  # whatever else limits its predictions
    has_limits: bool = True  # limits assume independent patients who count equally
    made: str = ""  # the date
    versions: dict[str, str] = field(default_factory=dict)

    @property
    def time_scale(self) -> TimeScale:
        return TimeScale.between(self.unit, usual_unit(self.unit, self.end))._replace(
            since_landmark=bool(self.landmark)
        )


class Outlook(NamedTuple):
    """What may be told of each patient. Risks and limits are patients by times, and NaN where they are withheld."""

    times: np.ndarray
    risk: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    ends: np.ndarray  # after these, too few similar patients were followed
    withheld: np.ndarray  # the patients who get no prediction at all
    flags: list[str]
    few_events: np.ndarray  # where a risk is withheld since too few training patients had the event in its period


@dataclass(frozen=True, eq=False, repr=False)
class Calculator(Explainable):
    """A fitted forest or Cox model, apart from its patients. `survcore.open_model` gives one.

    `X` is a table with the model's predictors, which may have gaps, or an array with them in the order of `names`.

    Attributes
    ----------
    card : the endpoint, unit, counts, validation results and versions.
    names : all the predictors that it was trained on.
    reading : how to read a file of patients, if the model was made from one.
    private : why it cannot be saved without giving patients away, or "".
    """

    card: Card
    names: tuple[str, ...]
    features: Features
    formula: Formula | PublishedModel
    reference: np.ndarray  # the made-up patients that explanations start from, by features
    use: np.ndarray  # by feature: roughly how much it counts
    codes: dict[str, tuple[float, ...]] = field(default_factory=dict)  # the values of each number that takes only a few
    constants: tuple[Predictor, ...] = ()  # unused, since all but a few patients had this one level or median
    reading: Reading | None = None
    with_rare_levels: tuple[str, ...] = ()  # the predictors that had levels too rare to name
    cuts: dict[str, tuple[float, ...]] = field(default_factory=dict)  # of the numbers that it takes as levels
    private: str = ""

    def __repr__(self) -> str:
        return f"<{self.card.model} of {self.card.endpoint}, from {self.card.patients} patients>"

    def prognoses(self, X: Predictors) -> list[Prognosis]:
        return in_blocks(self.formula.prognosis, self.patients(X), TREES_OF_WORK, -1)

    @one_blas_thread
    def outlook(
        self,
        X: Predictors,
        times: ArrayLike,
        *,
        given: float | None = None,
        limits: bool = True,
    ) -> Outlook:
        """Risks with 95% limits, which a missing or strange value widens, and only as far as follow-up bears them."""
        frame, times = self.frame(X), as_times(times)
        require_memory(72 * len(frame) * len(times), "Predicting", "Ask for fewer patients or times at once.")
        codes = self.encoder.codes(frame)
        patients = Patients(self.features.of_codes(codes).T)
        outside = self._ranges_outside(codes)
        found = np.full((3, len(frame), len(times)), np.nan)
        if limits and self.card.has_limits and len(frame):
            of_block = partial(self.formula.limits, times=times, given=given)
            found = np.hstack(in_blocks(of_block, patients, TREES_OF_WORK + 3 * len(times), -1))
            doubts = np.where(np.isnan(codes), 1, (DEVIATIONS_IN_RANGE * outside.clip(max=1)) ** 2)
            if doubts.any():
                margins = (log_log(found[1:]) - log_log(found[0])) ** 2 + Z_95**2 * (doubts @ self._unknowns)[:, None]
                found = with_limits(found[0], np.sqrt(margins))
        elif len(times):
            found[0] = self.predict_incidence(frame, times, given=given)

        flags = list(map(_shortened, self.measured.flags(self.as_measured(frame))))
        slips = (outside > FARTHEST) & (self._uses >= LEAST_USE * self._uses.sum())
        rare = self._rare_values(frame, codes)
        withheld = np.isnan(codes).all(axis=1) | slips.any(axis=1) | rare.any(axis=1)
        told_by_gap = np.isnan(codes) & np.isin(self.encoder.names, self.features.gap_names) & ~withheld[:, None]
        names = np.array([each.name for each in (*self.measured.predictors, *self.constants)], object)
        for flag, cells in (TOLD_BY_GAP, told_by_gap), (SLIP, slips), (RARE, rare):
            for row in np.flatnonzero(cells.any(axis=1)):
                text = flag.format(listing(names[np.flatnonzero(cells[row])]))
                flags[row] = text if flag == RARE else f"{flags[row]}; {text}"

        ends = self.formula.ends(patients).clip(max=self.card.end)
        # No risk is given for a period with no training event, or from a time after which there were hardly any.
        since = max(self.card.start, given or 0)
        events = self.formula.events_by(patients, np.r_[since if given else -1, np.inf, times])
        by_then, ever, by_time = np.hsplit(events, [1, 2])
        few_events = (times > since) & ((by_time <= by_then) | (bool(given) & (ever - by_then < LEAST_EVENTS)))
        found[:, withheld[:, None] | (times > SAME_TIME * ends[:, None]) | (times < since) | few_events] = np.nan
        return Outlook(times, found[0], found[1], found[2], ends, withheld, flags, few_events)

    def recalibrated(self, factor: float) -> "Calculator":
        """The same model with the event's baseline hazard multiplied by `factor`. Its card says so."""
        if not isinstance(self.formula, Formula):
            raise InputError("The published forest has no baseline hazard to recalibrate. Use the default recipe.")
        event = self.formula.event
        scaled = tuple(each._replace(hazard=factor * each.hazard) for each in event.baselines)
        notes = *self.card.notes, f"It was recalibrated to other patients, by multiplying its hazard by {factor:.3g}."
        formula = replace(self.formula, event=replace(event, baselines=scaled))
        return replace(self, formula=formula, card=replace(self.card, notes=notes))

    @property
    def unique_times_(self) -> np.ndarray:  # type: ignore[override]
        return self.formula.times

    @property
    def last_time_(self) -> float:  # type: ignore[override]
        return self.card.end

    @property
    def encoder(self) -> Encoder:
        """The predictors that it uses, with their ranges or levels."""
        return self.features.encoder

    @cached_property
    def measured(self) -> Encoder:
        """The same predictors as they are measured, which is before any logarithm."""
        predictors = list(self.encoder.predictors)
        for place, each in enumerate(predictors):
            if each.name in self._logged:
                name, rule = self._logged[each.name]
                numbers = as_filed(np.clip(each[3:], -600, 600).tolist(), rule)  # its median and range
                predictors[place] = Predictor(name, (), (), *(float(f"{max(number, 0):.3g}") for number in numbers))
        return Encoder(tuple(predictors))

    def as_measured(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A table from `frame`, with each logarithm's own number too."""
        undone = {column: as_filed(frame[name].to_numpy(float), rule) for name, (column, rule) in self._logged.items()}
        return frame.assign(**undone) if undone else frame

    @cached_property
    def typical(self) -> dict[str, str | float]:
        """Each predictor's commonest level or typical value, as it is measured."""
        return {
            each.name: each.levels[np.argmax(each.shares)] if each.levels else float(each.median)
            for each in self.measured.predictors
        }

    @cached_property
    def usual_time(self) -> float:
        """The last of the card's times by which three patients in four get a risk."""
        reached = SAME_TIME * np.quantile(self.formula.ends(Patients(self.reference)), 0.25, method="lower")
        return max((time for time in self.card.times if time <= reached), default=self.card.times[0])

    @property
    def by_use(self) -> list[str]:
        """The predictors that it uses, as they are measured, with those that count most first."""
        return [self.measured.predictors[place].name for place in np.argsort(-self._uses, kind="stable")]

    def frame(self, X: Predictors) -> pd.DataFrame:
        """The table with any groups and logarithms made, as they were for training."""
        if not isinstance(X, pd.DataFrame):
            X = Encoder(tuple(map(Predictor, self.names))).align(X)
        elif self.reading:
            X = prepared(as_frame(X), self.reading.predictors)
        return in_groups(as_frame(X), self.cuts)

    def patients(self, X: Predictors) -> Patients:
        """The patients as the formula takes them."""
        return Patients(self.features.of(self.frame(X)).T)

    def _prognosis(self, values: np.ndarray) -> Prognosis:
        return self.formula.prognosis(Patients(values))

    def _rare_values(self, frame: pd.DataFrame, codes: np.ndarray) -> np.ndarray:
        """Patients by predictors, then `constants`: levels and outer codes that under five training patients had.

        Among many levels, such as centres, the spread of the others says how far a new one may lie. Where no level was
        rare, an unknown one is more likely a slip, and counts as missing.
        """
        rare = np.zeros((len(codes), codes.shape[1] + len(self.constants)), bool)
        for place, predictor in enumerate(self.encoder.predictors):
            if predictor.name in self.with_rare_levels and len(predictor.levels) < MANY_LEVELS:
                rare[:, place] = np.isnan(codes[:, place]) & frame[predictor.name].notna()
            elif usual := self.codes.get(predictor.name):
                rare[:, place] = np.abs(2 * codes[:, place] - min(usual) - max(usual)) > 1.01 * np.ptp(usual)
        for place, constant in enumerate(self.constants, codes.shape[1]):
            if constant.name in frame:
                differs = Encoder((constant,)).codes(frame)[:, 0] != constant.median  # the one level's code is 0 too
                rare[:, place] = differs & frame[constant.name].notna()
        return rare

    def _ranges_outside(self, codes: np.ndarray) -> np.ndarray:
        """Patients by predictors: how far each number lies outside its range, in lengths of that range."""
        low, high = np.transpose(
            [(each.low, each.high) for each in self.encoder.predictors]
        )  # both are 0 in a category
        return np.fmax(np.maximum(low - codes, codes - high), 0) / np.where(high > low, high - low, np.inf)

    @cached_property
    def _logged(self) -> dict[str, tuple[str, ColumnRule]]:
        """By the name of a logarithm that is not cut: the name of its number, and how it was made."""
        rules = self.reading.predictors if self.reading else {}
        return {
            rule.name_for(name): (rule.label or name, rule)
            for name, rule in rules.items()
            if rule.log_shift is not None and rule.name_for(name) not in self.cuts
        }

    @cached_property
    def _uses(self) -> np.ndarray:
        return np.bincount(self.features.owners, self.use * ~self.features.gaps, len(self.encoder.predictors)) + 1e-200

    def explainer(self) -> Explainer:
        effects = self.formula.event.cox.effects if isinstance(self.formula, Formula) else None
        return Explainer(*self.features.players(self.names), self.reference, self.use, effects, self._prognosis)

    @cached_property
    def _unknowns(self) -> np.ndarray:
        """By predictor: the mean square by which the log-log of a risk is wrong when its value is not known."""
        use = self._uses
        group = np.argsort(np.argsort(-use, kind="stable")).clip(max=MOST_PLAYERS)  # the least of many go together
        gap = self.features.of_codes(np.full((1, len(self.encoder.predictors)), np.nan))[:, 0]
        hidden = (np.arange(group.max() + 2)[:, None, None] == group[self.features.owners]) & ~self.features.gaps
        time = np.array([self.card.times[len(self.card.times) // 2]])
        risks = np.array([self._prognosis(np.where(each, gap, self.reference)).risk(time) for each in hidden])
        levels = log_log(risks[:, :, 0].clip(1e-4, 1 - 1e-4))
        return ((levels[:-1] - levels[-1]) ** 2).mean(axis=1)[group] * use / np.bincount(group, use)[group]


def _shortened(flags: str) -> str:
    """The last flag is the one that names any gaps."""
    if len(each := flags.split("; ")) <= MOST_FLAGS:
        return flags
    return "; ".join([*each[: MOST_FLAGS - 2], f"{len(each) - MOST_FLAGS + 1:,} more values are unusual", each[-1]])
