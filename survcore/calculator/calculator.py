"""A model as a clinic uses it: patients in; risks, limits, flags and reasons out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.calculator.card import Card
from survcore.calculator.causes import PublishedFormula
from survcore.calculator.formula import Formula
from survcore.calculator.inputs import Measured
from survcore.cohort import Encoder, Predictor, as_frame
from survcore.cohort.reading import Reading
from survcore.cohort.wording import listing
from survcore.explanation import MOST_PLAYERS, Explainer, Explanation
from survcore.importer.prepare.changes import prepared
from survcore.regression.features import Features
from survcore.runtime import InputError, Progress, one_blas_thread, require_memory, run_tasks, span
from survcore.stats.absolute_risk import as_times, log_log
from survcore.stats.kaplan_meier import Z_95
from survcore.validation.scores import SAME_TIME

Predictors: TypeAlias = pd.DataFrame | ArrayLike

DEVIATIONS_IN_RANGE = 5  # about how many standard deviations a predictor's range spans
FARTHEST = 5  # a value more than this many ranges outside its own is taken for a slip
LEAST_USE = 0.02  # share of the model below which a slip cannot matter; among thousands of genes some always are
MOST_FLAGS = 6
MANY_LEVELS = 10
LEAST_EVENTS = 3  # after a time, for a risk to be given from then on
CELLS_PER_TASK = 500_000

TOLD_BY_GAP = "training patients with no value of {} fared differently, and the risk is that of such patients"
SLIP = "there is no prediction, since {} lies so far out. Check the value and its unit"
RARE = "There is no prediction, since under five training patients had this value of {}"


class Outlook(NamedTuple):
    """What may be told of each patient. Risks and limits are patients by times, and NaN where they are withheld."""

    times: np.ndarray
    risk: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    ends: np.ndarray  # after these, too few similar patients were followed
    withheld: np.ndarray  # the patients who get no prediction at all
    flags: list[str]

    def at(self, places: slice) -> "Outlook":
        """At some of its times."""
        return self._replace(**{name: getattr(self, name)[..., places] for name in ("times", "risk", "lower", "upper")})


@dataclass(frozen=True, eq=False, repr=False)
class Calculator:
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
    formula: Formula | PublishedFormula
    reference: np.ndarray  # the made-up patients that explanations start from, by features
    use: np.ndarray  # by feature: roughly how much it counts
    codes: dict[str, tuple[float, ...]]  # the values of each number that takes only a few
    constants: tuple[Predictor, ...] = ()  # unused, since all but a few patients had this one level or median
    reading: Reading | None = None
    with_rare_levels: tuple[str, ...] = ()  # the predictors that had levels too rare to name
    private: str = ""

    def __repr__(self) -> str:
        return f"<{self.card.model} of {self.card.endpoint}, from {self.card.patients} patients>"

    def predict(self, X: Predictors, progress: Progress | None = None) -> np.ndarray:
        """A score from 0 to 1 to rank patients by: higher is worse."""
        return self.summaries(X, progress)[0]

    def predict_incidence(
        self,
        X: Predictors,
        times: ArrayLike,
        competing: bool = False,
        progress: Progress | None = None,
        *,
        given: float | None = None,
    ) -> np.ndarray:
        """Patients by times: the absolute risk of the event or, if `competing`, of the competing event."""
        times = as_times(times)
        risk = partial(self.formula.risk, times=times, competing=competing, given=given)
        return self._in_blocks(risk, self._values(X), (len(times),), progress)

    def predict_survival(
        self, X: Predictors, times: ArrayLike, progress: Progress | None = None, *, given: float | None = None
    ) -> np.ndarray:
        """Patients by times: one minus the absolute risk. With `given`, for those free of both events at that time."""
        return 1 - self.predict_incidence(X, times, False, progress, given=given)

    def summaries(self, X: Predictors, progress: Progress | None = None) -> np.ndarray:
        """Risk scores, and when each risk reaches one half."""
        return self._in_blocks(lambda rows: np.c_[self.formula.summaries(rows)], self._values(X), (2,), progress).T

    def explain(
        self, X: Predictors, time: float, seed: int = 0, progress: Progress | None = None, *, given: float | None = None
    ) -> Explanation:
        """Each predictor's part in each patient's risk at `time`, as Shapley values."""

        def risk_of(values: np.ndarray) -> np.ndarray:
            # Whoever cannot be free of the event at `given` is as good as certain to have it.
            return np.nan_to_num(self.formula.risk(values, np.array([time], float), False, given)[:, 0], nan=1)

        return self._explainer.explain(risk_of, self._values(X), time, as_frame(X).index, seed, -1, progress)

    @one_blas_thread
    def outlook(
        self,
        X: Predictors,
        times: ArrayLike,
        progress: Progress | None = None,
        *,
        given: float | None = None,
        limits: bool = True,
    ) -> Outlook:
        """Risks with 95% limits, which a missing or strange value widens, and only as far as follow-up bears them."""
        frame, times = self.frame(X), as_times(times)
        codes = self.encoder.codes(frame)
        values, outside = self.features.of_codes(codes).T, self._ranges_outside(codes)
        ends = self._in_blocks(self.formula.ends, values, (), span(progress, 0, 0.4)).clip(max=self.card.end)
        found = np.full((3, len(values), len(times)), np.nan)
        if limits:
            of_block = partial(self._limits, times, given)
            found = self._in_blocks(of_block, values, (3, len(times)), span(progress, 0.4, 1)).transpose(1, 0, 2)
            doubts = np.where(np.isnan(codes), 1, (DEVIATIONS_IN_RANGE * outside.clip(max=1)) ** 2)
            if len(rows := np.flatnonzero(doubts.any(axis=1))):
                found[1:, rows] = _widened(found[:, rows], (doubts[rows] @ self._unknowns)[:, None])
        else:
            found[0] = self.predict_incidence(frame, times, False, span(progress, 0.4, 1), given=given)

        flags = list(map(_shortened, self.measured.encoder.flags(self.measured.table(frame))))
        slips = (outside > FARTHEST) & (self._uses >= LEAST_USE * self._uses.sum())
        rare = self._rare_values(frame, codes)
        withheld = self.encoder.all_missing(frame) | slips.any(axis=1) | rare.any(axis=1)
        told_by_gap = np.isnan(codes) & np.isin(self.encoder.names, self.features.gap_names) & ~withheld[:, None]
        names = np.array([each.name for each in (*self.measured.encoder.predictors, *self.constants)], object)
        for flag, cells in (TOLD_BY_GAP, told_by_gap), (SLIP, slips), (RARE, rare):
            for row in np.flatnonzero(cells.any(axis=1)):
                text = flag.format(listing(names[np.flatnonzero(cells[row])]))
                flags[row] = text if flag == RARE else f"{flags[row]}; {text}"
        outside_follow_up = (times > SAME_TIME * ends[:, None]) | (times < max(self.card.start, given or 0))
        found[:, withheld[:, None] | outside_follow_up | self.too_few_events(times, given)] = np.nan
        return Outlook(times, found[0], found[1], found[2], ends, withheld, flags)

    def too_few_events(self, times: np.ndarray, given: float | None) -> np.ndarray:
        """The times by which no event had been recorded since the start or `given`; all, if few ever were after it."""
        since = max(self.card.start, given or 0)
        by_then, ever, *by_time = self.formula.events_by(np.r_[since if given else -1, np.inf, times])
        return (times > since) & ((np.array(by_time) <= by_then) | (bool(given) and ever - by_then < LEAST_EVENTS))

    @property
    def encoder(self) -> Encoder:
        """The predictors that it uses, with their ranges or levels."""
        return self.features.encoder

    @cached_property
    def measured(self) -> Measured:
        return Measured.of(self.encoder, self.reading)

    @cached_property
    def usual_time(self) -> float:
        """The last of the card's times by which three patients in four get a risk."""
        reached = SAME_TIME * np.quantile(self.formula.ends(self.reference), 0.25, method="lower")
        return max((time for time in self.card.times if time <= reached), default=self.card.times[0])

    @property
    def by_use(self) -> list[str]:
        """The predictors that it uses, as they are measured, with those that count most first."""
        return [self.measured.encoder.predictors[place].name for place in np.argsort(-self._uses, kind="stable")]

    def frame(self, X: Predictors) -> pd.DataFrame:
        """The table with any groups and logarithms made, as they were for training."""
        frame = as_frame(X)
        if isinstance(X, pd.DataFrame):
            return prepared(frame, self.reading.predictors) if self.reading else frame
        if frame.shape[1] != len(self.names):
            raise InputError(f"There are {frame.shape[1]} predictors. Give the {len(self.names)} used in training.")
        return frame.set_axis(self.names, axis=1)

    def _values(self, X: Predictors) -> np.ndarray:
        return self.features.of(self.frame(X)).T

    def _limits(self, times: np.ndarray, given: float | None, values: np.ndarray) -> np.ndarray:
        return self.formula.limits(values, times, given).transpose(1, 0, 2)

    def _in_blocks(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        values: np.ndarray,
        shape: tuple[int, ...],
        progress: Progress | None,
    ) -> np.ndarray:
        """`shape` is that of one patient's result."""
        cells = int(np.prod(shape))
        require_memory(24 * len(values) * cells, "Predicting", "Ask for fewer patients or times at once.")
        size = max(16, CELLS_PER_TASK // (500 + cells + values.shape[1]))
        blocks = [values[start : start + size] for start in range(0, len(values), size)]
        return np.concatenate([np.empty((0, *shape)), *run_tasks(function, blocks, -1, progress)])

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
        bounds = [(0, len(each.levels)) if each.levels else (each.low, each.high) for each in self.encoder.predictors]
        low, high = np.reshape(bounds, (-1, 2)).T
        return np.fmax(np.maximum(low - codes, codes - high), 0) / np.where(high > low, high - low, np.inf)

    @cached_property
    def _uses(self) -> np.ndarray:
        return np.bincount(self.features.owners, self.use * ~self.features.gaps, len(self.encoder.predictors)) + 1e-200

    @cached_property
    def _explainer(self) -> Explainer:
        effects = self.formula.event.cox_part.effects if isinstance(self.formula, Formula) else None
        return Explainer(*self.features.players(self.names), self.reference, self.use, effects)

    @cached_property
    def _unknowns(self) -> np.ndarray:
        """By predictor: the mean square by which the log-log of a risk is wrong when its value is not known."""
        use = self._uses
        group = np.argsort(np.argsort(-use, kind="stable")).clip(max=MOST_PLAYERS)  # the least of many go together
        gap = self.features.of_codes(np.full((1, len(self.encoder.predictors)), np.nan))[:, 0]
        hidden = (np.arange(group.max() + 2)[:, None, None] == group[self.features.owners]) & ~self.features.gaps
        time = np.array([self.card.times[len(self.card.times) // 2]])
        risks = np.array([self.formula.risk(np.where(each, gap, self.reference), time, False, None) for each in hidden])
        levels = log_log(risks[:, :, 0].clip(1e-4, 1 - 1e-4))
        return ((levels[:-1] - levels[-1]) ** 2).mean(axis=1)[group] * use / np.bincount(group, use)[group]


def _shortened(flags: str) -> str:
    """The last flag is the one that names any gaps."""
    if len(each := flags.split("; ")) <= MOST_FLAGS:
        return flags
    return "; ".join([*each[: MOST_FLAGS - 2], f"{len(each) - MOST_FLAGS + 1:,} more values are unusual", each[-1]])


def _widened(found: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The limits of `found`, each with this much more variance on the log-log scale."""
    middle = log_log(found[0])
    margins = np.sqrt((log_log(found[1:]) - middle) ** 2 + Z_95**2 * variance)
    lower, upper = -np.expm1(-np.exp((middle + np.array([-1, 1])[:, None, None] * margins).clip(max=30)))
    return np.array([np.minimum(lower, found[1]), np.maximum(upper, found[2])])
