"""The hazard ratios of an unpenalised Cox or Fine-Gray model, as R's coxph, cox.zph and crr give them."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from survcore.cohort.wording import count, listing
from survcore.regression import equation
from survcore.regression.checks import Checks, beyond_chance, mean_concordance
from survcore.regression.cox_model import CONSTANT, EVENTS_PER_COEFFICIENT, EVENTS_PER_DEGREE
from survcore.regression.estimates import COLLINEAR, INFINITE, LATE, UNSETTLED, Estimates, Ratio, Sample
from survcore.regression.terms import Row
from survcore.runtime import InputError, Progress, one_blas_thread, span
from survcore.stats.fine_gray import late_levels, shared_start, weight_classes
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets, risk_sets, since, time_order

MAX_CURVES = 8
NOTABLE_BIAS = 1 / 3  # of a standard error; less leaves 95% limits holding in about 94%
BEND_LEVEL = 0.01  # under the usual, since a false bend is also a second chance to be called related
MAX_PERIODS, EVENTS_IN_PERIOD = 4, 25
NO_SHARED_TIME = (
    "Fine and Gray's ratios cannot be estimated: too few events come after patients of every kind have entered. The "
    "cause-specific ratios need no such time."
)
_COLUMNS = ["predictor", "level", "reference", *Ratio._fields, "reason"]


def ratio_text(table: pd.DataFrame) -> list[str]:
    """Each row of a hazard-ratio table as "1.23 (0.98 to 1.54)", with enough digits to tell its limits apart."""
    texts = []
    for ratio, lower, upper in table[["hazard_ratio", "lower", "upper"]].to_numpy():
        if np.isnan(ratio):
            texts.append("not estimable")
        elif not (lower > 1e-99 and upper < 1e99):
            texts.append("out of range: use a smaller unit")
        elif 0.01 < lower < upper < 1e4:
            decimals = max(2, 1 - int(np.floor(np.log10(upper - lower))))
            texts.append(f"{ratio:.{decimals}f} ({lower:.{decimals}f} to {upper:.{decimals}f})")
        else:
            texts.append(f"{ratio:.3g} ({lower:.3g} to {upper:.3g})")
    return texts


def table_notes(table: pd.DataFrame, shareable: np.ndarray, sample: Sample) -> list[str]:
    notes = []
    levels = (" = " + table["level"]).where(shareable, " (a rare level)")
    names = table["predictor"] + levels.where(table["level"] != "", "")
    for reason in CONSTANT, COLLINEAR, INFINITE, UNSETTLED, LATE:
        if len(failed := names[table["reason"] == reason].unique()):
            in_strata = " or from the strata" * (reason == COLLINEAR and sample.strata is not None)
            notes.append(f"Not estimable, because {reason}{in_strata}: {listing(failed)}.")
    if moved := sample.comparisons.moved:
        notes.append(
            f"The usual reference level of {listing(moved)} has no events here, or under five patients, so the "
            "largest level takes its place."
        )
    return notes


def sample_notes(sample: Sample) -> list[str]:
    notes = []
    if sample.gaps:
        patients = int(np.any([gap.missing for gap in sample.gaps.values()], axis=0).sum())
        notes.append(
            f"Gaps in {listing(sample.gaps)} ({count(patients, 'patient')}) were filled by multiple imputation, "
            f"{len(sample.donors)} times, from the other predictors and the outcome. The limits allow for that."
        )
    if sample.n_left_out:
        total = sample.n_left_out + len(sample.outcome)
        notes.append(f"Left out of this model for a missing value: {sample.n_left_out:,} of {total:,} patients.")
    return notes


@dataclass(frozen=True, eq=False)
class HazardRatios:
    """The result of `hazard_ratios`.

    Attributes
    ----------
    table : a row for each number, and for each level but the reference, with the columns predictor, level and
        reference ("" for a number), hazard_ratio (for one unit of a number), lower and upper (95% Wald limits), p,
        ph_p (the predictor's test of proportional hazards) and reason. A ratio that is not estimable is NaN, and
        reason completes "Not estimable, because". A spline has its quartiles against its median.
    tests : each predictor's p, for all its levels together. It holds even if a level has no events.
    p : the test of all predictors together.
    ph_p : the global test of proportional hazards.
    changing : the predictors whose hazards are clearly not proportional, once any number that bends has its curve.
    curved : the same model with a spline for each number in `bending`; None if no straight line clearly fails.
    start : with late entry, Fine and Gray's ratios are for those free of both events at this time. Otherwise zero.
    """

    table: pd.DataFrame
    tests: pd.Series
    p: float
    ph_p: float
    changing: list[str]
    sample: Sample = field(repr=False)
    sets: RiskSets = field(repr=False)
    estimates: Estimates = field(repr=False)
    linearity: pd.Series = field(repr=False)  # each number's p for a curve against its straight line
    start: float = 0.0
    curved: "HazardRatios | None" = field(default=None, repr=False)

    @classmethod
    @one_blas_thread
    def of(
        cls,
        sample: Sample,
        subdistribution: bool = False,
        progress: Progress | None = None,
        numbers: Sequence[str] = (),
    ) -> "HazardRatios":
        """The straight lines of `numbers` are tested."""
        subdistribution = subdistribution and sample.outcome.competing is not None
        if subdistribution:
            sets, start = _fine_gray_sets(sample, span(progress, 0, 0))
            sample = replace(sample, outcome=sets.outcome)
        else:
            sets, start = risk_sets(sample.outcome, sample.strata), 0.0
        checks = Checks(sample, span(progress, 0, 0))
        found = Estimates.fit(sample.tables(span(progress, 0, 0.8)), sets, span(progress, 0, 0), checks)
        if subdistribution and sample.outcome.entry is not None:
            found.reasons[late_levels(sample.outcome, sample.x) & (found.reasons == "")] = LATE
        tests, ph = checks.predictor_tests(found, span(progress, 0.8, 1)), checks.proportionality(found)
        table = _table(sample.comparisons.rows, found)
        constant = [sample.comparisons.design.constant[row.columns].all() for row in sample.comparisons.rows]
        table["reason"] = table["reason"].mask(constant, CONSTANT)
        table.insert(7, "ph_p", table["predictor"].map(ph.each).where(table["reason"] == ""))
        alone = (table["reason"] == INFINITE) & ~table["predictor"].duplicated(keep=False)
        table["p"] = table["p"].mask(alone, table["predictor"].map(tests))
        overall, linearity = checks.overall_test(found), checks.linearity(found, numbers)
        return cls(table, tests, overall, ph.overall, ph.changing, sample, sets, found, linearity, start)

    @property
    def n_patients(self) -> int:
        return len(self.sample.outcome)

    @property
    def n_events(self) -> int:
        return int(self.sample.outcome.event.sum())

    @cached_property
    def concordance(self) -> float:
        """Harrell's C on the same patients."""
        return mean_concordance(self.sample, self.estimates, self.sets)

    @property
    def n_coefficients(self) -> int:
        return int(np.count_nonzero(self.estimates.reasons != COLLINEAR))

    @property
    def too_large(self) -> bool:
        """Whether the events are so few for the coefficients that a strong effect could go unseen."""
        return self.n_events < EVENTS_PER_COEFFICIENT * self.n_coefficients

    @property
    def bending(self) -> list[str]:
        """The numbers whose straight line clearly fails."""
        splines = self.curved.sample.comparisons.splines if self.curved else {}
        return [name for name in splines if name not in self.sample.comparisons.splines]

    @property
    def related(self) -> list[str]:
        """The predictors whose test passes Holm's correction, from the clearest; not if a curve explains it away."""
        own = beyond_chance(self.tests)
        return [name for name in self.curved.related if name in own + self.bending] if self.curved else own

    @property
    def rows(self) -> list[Row]:
        """What each row of `table` compares."""
        return [self.sample.comparisons.rows[place] for place in self.table.index]

    @property
    def shareable(self) -> np.ndarray:
        """Which rows of `table` tell of five or more patients."""
        return np.array([row.shareable for row in self.rows], bool)

    @property
    def notes(self) -> tuple[str, ...]:
        """What limits these ratios. No level of under five patients is named."""
        failures = table_notes(self.table, self.shareable, self.sample)
        notes = [*self.sample.comparisons.design.notes, *failures, *sample_notes(self.sample)]
        if self.too_large:
            notes.append(
                f"There are only {count(self.n_events, 'event')} for {count(self.n_coefficients, 'coefficient')}. With "
                f"fewer than {EVENTS_PER_COEFFICIENT} each, the model is too large for the data: strong effects can go "
                "unseen, and hazard ratios and C tend to be exaggerated."
            )
        return tuple(notes)

    @property
    def coefficients(self) -> pd.DataFrame:
        return equation.coefficients(self.sample, self.estimates)

    def baseline_survival(self, times: ArrayLike) -> pd.DataFrame:
        return equation.baseline_survival(self.sample, self.estimates, self.sets, np.array(times, float, ndmin=1))

    @one_blas_thread
    def unadjusted(self, progress: Progress | None = None) -> pd.DataFrame:
        """The rows of `table` from a Cox model of each predictor alone, without strata, in those with a value."""
        sample, comparisons, rows = self.sample, self.sample.comparisons, []
        order = time_order(sample.outcome)
        everyone = RiskSets.of(sample.outcome[order])
        for done, (name, columns) in enumerate(comparisons.columns.items()):
            span(progress, 0, 1)(done / len(comparisons.columns))
            known = ~sample.gaps[name].missing[order] if name in sample.gaps else np.ones(len(order), bool)
            sets, x = everyone if known.all() else everyone.subset(known), sample.x[:, columns][order[known]]
            found = Estimates.fit([x], sets) if sets.event.any() else None
            own = [row._replace(columns=row.columns - columns[0]) for row in comparisons.rows if row.predictor == name]
            rows += [_cells(row, found) for row in own]
        return pd.DataFrame(rows, columns=_COLUMNS)

    @one_blas_thread
    def over_time(self, progress: Progress | None = None) -> pd.DataFrame:
        """The rows of `table` from a Cox model of each of a few periods, which run from `start` to `end`."""
        sample, tables = self.sample, []
        if len(periods := self._periods()) < 2:
            raise InputError("There are too few events, or event times, to estimate these ratios period by period.")
        for done, (start, end, rows, sets) in enumerate(periods):
            report = span(progress, done / len(periods), (done + 1) / len(periods))
            found = Estimates.fit((np.asfortranarray(x[rows]) for x in sample.tables(report)), sets)
            first = max(start, 0 if sample.outcome.entry is None else sample.outcome.entry.min())
            tables.append(_table(sample.comparisons.rows, found).assign(start=first, end=end))
        return pd.concat(tables)

    def linearity_in_periods(self, names: list[str], progress: Progress) -> pd.Series:
        """As `linearity`, with each period's own slopes and Fisher's rule, since a change over time mimics a bend."""
        x, tests = next(self.sample.tables()), []
        for _, _, rows, sets in self._periods():
            checks = Checks(self.sample, progress)
            tests.append(checks.linearity(Estimates.fit([x[rows]], sets, progress, checks), names))
        logs = np.log(pd.DataFrame(tests, columns=names, dtype=float).clip(1e-300))
        return chdtrc(2 * logs.count().clip(1), -2 * logs.sum())

    def _periods(self) -> list[tuple[float, float, np.ndarray, RiskSets]]:
        """The start, end, patients and risk sets of a few periods with about equal numbers of events."""
        sample, outcome, periods = self.sample, self.sample.outcome, []
        number = min(MAX_PERIODS, self.n_events // max(EVENTS_IN_PERIOD, 5 * sample.x.shape[1]))
        times = outcome.time[outcome.event]
        cuts = {float(f"{cut:.3g}") for cut in np.quantile(times, np.arange(1, number) / number)}
        edges = [-np.inf, *sorted(cut for cut in cuts if times.min() <= cut < times.max()), outcome.time.max()]
        for start, end in pairwise(edges):
            rows = outcome.time > start
            sets = risk_sets(outcome[rows].until(end), None if sample.strata is None else sample.strata[rows])
            periods += [(start, end, rows, sets)] * bool(sets.event.any())
        return periods

    def curve(self, name: str) -> pd.DataFrame:
        """A spline's ratio against the reference of `table`, over the middle 95% of values and its knots."""
        comparisons, columns = self.sample.comparisons, self._spline_columns(name)
        span_of = np.r_[self.sample.frame[name].quantile([0.025, 0.975]), comparisons.splines[name].knots]
        values = np.linspace(span_of.min(), span_of.max(), 80)
        reference = float(self.table.loc[self.table["predictor"] == name, "reference"].iloc[0])
        ratios = [self.estimates.ratio(columns, weights) for weights in comparisons.along(name, values, reference)]
        return pd.DataFrame(ratios, pd.Index(values, name=name)).drop(columns="p")

    def bend_p(self, name: str) -> float:
        """The test of a spline against a straight line."""
        columns, comparisons = self._spline_columns(name), self.sample.comparisons
        return self.estimates.wald(columns, comparisons.splines[name].bends / comparisons.design.scale[columns])

    def _spline_columns(self, name: str) -> np.ndarray:
        if name not in self.sample.comparisons.splines:
            raise InputError(f"{name!r} is not one of this model's splines.")
        return self.sample.comparisons.columns[name]


@one_blas_thread
def hazard_ratios(
    X: pd.DataFrame | ArrayLike,
    y: np.ndarray | Outcome,
    strata: Collection[str] = (),
    splines: Collection[str] = (),
    subdistribution: bool = False,
    *,
    cluster: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    per: Mapping[str, float] | None = None,
    complete_cases: bool = False,
    seed: int = 0,
    progress: Progress | None = None,
) -> HazardRatios:
    """Fit all predictors together. Raises InputError if the events are too few for them.

    Parameters
    ----------
    strata : columns of `X` whose groups each have their own baseline hazard, and no ratio.
    splines : numbers whose effect may curve.
    subdistribution : with competing events, Fine and Gray's ratios in place of the cause-specific ones.
    cluster, weights : each row's cluster and sampling weight. With either, limits and tests are robust.
    per : the unit of a number's ratio, such as {"Age": 10}.
    complete_cases : leave out patients with a gap. By default gaps are multiply imputed, from `seed`.
    """
    y = Outcome.of(y).sampled(weights, cluster)
    sample = Sample.of(X, y, strata, splines, per, complete_cases, seed, span(progress, 0, 0.3))
    numbers = [row.predictor for row in sample.comparisons.rows if not row.level and not row.pair]
    numbers = [name for name in numbers if sample.frame[name].dtype.kind in "iuf"]
    if sample.outcome.event.sum() < EVENTS_PER_DEGREE * sample.x.shape[1]:
        numbers = []  # with so few events the tests would find bends in noise
    found = HazardRatios.of(sample, subdistribution, span(progress, 0.3, 0.6), numbers)
    # One number's bend shows in those that go with it, so each must also hold beside the others' curves.
    bending, done = beyond_chance(found.linearity, BEND_LEVEL)[:MAX_CURVES], 0.6
    with suppress(InputError):  # the events are too few for those curves
        while bending:
            report, done = span(progress, done, (1 + done) / 2), (1 + done) / 2
            curves = [*sample.comparisons.splines, *bending]
            bent = Sample.of(X, y, strata, curves, per, complete_cases, seed, span(report, 0, 0.5))
            curved = HazardRatios.of(bent, subdistribution, span(report, 0.5, 1))
            beside = pd.Series({name: curved.bend_p(name) for name in bending}).fillna(1)
            if doubted := [name for name in bending if name in curved.changing]:
                beside[doubted] = np.fmax(beside[doubted], found.linearity_in_periods(doubted, span(report, 1, 1)))
            if beside.max() < BEND_LEVEL / (len(found.linearity) - len(bending) + 1):  # Holm's threshold for the last
                return replace(found, curved=curved, changing=curved.changing)
            bending.remove(beside.idxmax())
    return found


def _fine_gray_sets(sample: Sample, progress: Progress) -> tuple[RiskSets, float]:
    """The risk sets and their start. The usual weights stand, as in R, unless weights by class move some ratio."""
    usual = np.zeros(len(sample.x), int) if sample.strata is None else sample.strata
    by_class, candidates = weight_classes(sample.outcome, sample.x, sample.strata), []
    for classes in [usual] if np.array_equal(by_class, usual) else [usual, by_class]:
        start = shared_start(sample.outcome, classes)
        outcome = since(sample.outcome, start)
        if start and outcome.event.sum() <= sample.x.shape[1]:
            raise InputError(NO_SHARED_TIME)
        candidates.append((risk_sets(outcome, sample.strata, True, classes), start))
    if len(candidates) == 1:
        return candidates[0]
    before, after = (Estimates.fit([sample.x], sets, progress) for sets, _ in candidates)
    moved = np.abs(after.beta - before.beta) > NOTABLE_BIAS * np.sqrt(np.diag(before.within))
    return candidates[1] if moved.any() else candidates[0]


def _cells(row: Row, found: Estimates | None) -> tuple:
    names = row.predictor, row.level, row.reference
    if found is None:
        return *names, *Ratio(), INFINITE
    return *names, *found.ratio(row.columns, row.weights), found.reason(row.columns)


def _table(rows: list[Row], found: Estimates) -> pd.DataFrame:
    return pd.DataFrame([_cells(row, found) for row in rows], columns=_COLUMNS)
