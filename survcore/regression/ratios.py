"""The hazard ratios of an unpenalised Cox or Fine-Gray model, as R's coxph, cox.zph and crr give them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.regression import equation
from survcore.regression.checks import Checks, beyond_chance, mean_concordance
from survcore.regression.comparisons import Row
from survcore.regression.cox_model import CONSTANT
from survcore.regression.estimates import INFINITE, Estimates, Ratio
from survcore.regression.ratio_wording import sample_notes, table_notes
from survcore.regression.sample import Sample
from survcore.runtime import InputError, Progress, one_blas_thread, span
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets, risk_sets, time_order

MAX_PERIODS, EVENTS_IN_PERIOD = 4, 25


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
    changing : the predictors whose hazards are clearly not proportional.
    """

    table: pd.DataFrame
    tests: pd.Series
    p: float
    ph_p: float
    changing: list[str]
    sample: Sample = field(repr=False)
    sets: RiskSets = field(repr=False)
    estimates: Estimates = field(repr=False)

    @classmethod
    @one_blas_thread
    def of(cls, sample: Sample, subdistribution: bool = False, progress: Progress | None = None) -> "HazardRatios":
        sets, checks = risk_sets(sample.outcome, sample.strata, subdistribution), Checks(sample, span(progress, 0, 0))
        found = Estimates.fit(sample.tables(span(progress, 0, 0.8)), sets, span(progress, 0, 0), checks)
        tests, ph = checks.predictor_tests(found, span(progress, 0.8, 1)), checks.proportionality(found)
        table = _table(sample.comparisons.rows, found)
        constant = [sample.comparisons.design.constant[row.columns].all() for row in sample.comparisons.rows]
        table["reason"] = table["reason"].mask(constant, CONSTANT)
        table.insert(7, "ph_p", table["predictor"].map(ph.each).where(table["reason"] == ""))
        alone = (table["reason"] == INFINITE) & ~table["predictor"].duplicated(keep=False)
        table["p"] = table["p"].mask(alone, table["predictor"].map(tests))
        return cls(table, tests, checks.overall_test(found), ph.overall, ph.changing, sample, sets, found)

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
    def related(self) -> list[str]:
        """The predictors whose test passes Holm's correction, from the clearest."""
        return beyond_chance(self.tests)

    @property
    def shareable(self) -> np.ndarray:
        """Which rows of `table` tell of five or more patients."""
        return np.array([row.shareable for row in self.sample.comparisons.rows], bool)

    @property
    def notes(self) -> tuple[str, ...]:
        """What limits these ratios. No level of under five patients is named."""
        sample = self.sample
        failures = table_notes(self.table, self.shareable, sample)
        return (*sample.comparisons.design.notes, *failures, *sample_notes(sample, self.estimates.reasons))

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
        sample, outcome = self.sample, self.sample.outcome
        periods = min(MAX_PERIODS, self.n_events // max(EVENTS_IN_PERIOD, 5 * sample.x.shape[1]))
        times = outcome.time[outcome.event]
        cuts = {float(f"{cut:.3g}") for cut in np.quantile(times, np.arange(1, periods) / periods)}
        edges = [-np.inf, *sorted(cut for cut in cuts if times.min() <= cut < times.max()), outcome.time.max()]
        if len(edges) < 3:
            raise InputError("There are too few events, or event times, to estimate these ratios period by period.")
        tables = []
        for done, (start, end) in enumerate(pairwise(edges)):
            rows, report = outcome.time > start, span(progress, *np.array([done, done + 1]) / (len(edges) - 1))
            sets = risk_sets(outcome[rows].until(end), None if sample.strata is None else sample.strata[rows])
            if sets.event.any():
                found = Estimates.fit((np.asfortranarray(x[rows]) for x in sample.tables(report)), sets)
                first = max(start, 0 if outcome.entry is None else outcome.entry.min())
                tables.append(_table(sample.comparisons.rows, found).assign(start=first, end=end))
        return pd.concat(tables)

    def curve(self, name: str) -> pd.DataFrame:
        """A spline's ratio against the reference of `table`, over the middle 95% of values."""
        comparisons, columns = self.sample.comparisons, self._spline_columns(name)
        low, high = self.sample.frame[name].quantile([0.025, 0.975])
        values = np.linspace(low, high, 80)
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
    per : the unit of a number's ratio, such as {"Age": 10}.
    complete_cases : leave out patients with a gap. By default gaps are multiply imputed, from `seed`.
    """
    sample = Sample.of(X, y, strata, splines, per, complete_cases, seed, span(progress, 0, 0.5))
    return HazardRatios.of(sample, subdistribution, span(progress, 0.5, 1))


_COLUMNS = ["predictor", "level", "reference", *Ratio._fields, "reason"]


def _cells(row: Row, found: Estimates | None) -> tuple:
    names = row.predictor, row.level, row.reference
    if found is None:
        return *names, *Ratio(), INFINITE
    return *names, *found.ratio(row.columns, row.weights), found.reason(row.columns)


def _table(rows: list[Row], found: Estimates) -> pd.DataFrame:
    return pd.DataFrame([_cells(row, found) for row in rows], columns=_COLUMNS)
