"""The hazard ratios of an unpenalised Cox or Fine-Gray model, as R's coxph, cox.zph and crr give them."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby, pairwise, starmap
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from survcore.cohort.wording import count, listing
from survcore.regression.checks import Checks, beyond_chance, q_values
from survcore.regression.cox_model import EVENTS_PER_COEFFICIENT, EVENTS_PER_DEGREE
from survcore.regression.design import Setting, Spline, product_name
from survcore.regression.estimates import (
    COLLINEAR,
    CONSTANT,
    INFINITE,
    LATE,
    UNSETTLED,
    Estimates,
    Ratio,
    Row,
    Sample,
    equation,
)
from survcore.runtime import InputError, Progress, checkpoint, computation, in_steps, one_blas_thread
from survcore.runtime.display import Displayed, Plotted
from survcore.stats.concordance import Pairs, whole_concordance
from survcore.stats.cox import NORMAL, Likelihood
from survcore.stats.fine_gray import late_levels, shared_start, weight_classes
from survcore.stats.outcome import Outcome, OutcomeLike
from survcore.stats.risk_sets import RiskSets, curve_start, risk_sets, since, time_order

MAX_CURVES = 8
NOTABLE_BIAS = 1 / 3  # of a standard error; less leaves 95% limits holding in about 94%
BEND_LEVEL = 0.01  # under the usual, since a false bend is also a second chance to be called related
MAX_PERIODS, EVENTS_IN_PERIOD = 4, 25
NO_SHARED_TIME = (
    "Fine and Gray's ratios cannot be estimated: too few events come after patients of every kind have entered. The "
    "cause-specific ratios need no such time."
)
NOT_FOR_INTERVALS = (
    "Fine and Gray's ratios have no sound form for values that change during follow-up, or for repeated events."
)
_COLUMNS = ["predictor", "level", "reference", *Ratio._fields, "reason", "per", "within"]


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


def ratio_table(rows: Sequence[Row], found: Estimates) -> pd.DataFrame:
    """The ratio that each row asks for, or why there is none."""
    return pd.DataFrame([_cells(row, row.columns, found) for row in rows], columns=_COLUMNS)


def _cells(row: Row, columns: np.ndarray, found: Estimates | None) -> tuple:
    reason = CONSTANT if 0 in row.counts[:, 1] else INFINITE if found is None else found.reason(columns)
    ratio = found.ratio(columns, row.weights) if found and not reason else Ratio()
    return row.predictor, row.level, row.reference, *ratio, reason, row.per, row.within


@dataclass(frozen=True, eq=False, repr=False)
class HazardRatios(Plotted):
    """The result of `hazard_ratios`.

    Attributes
    ----------
    table : a row for each number, and for each level but the reference, with the columns predictor, level and
        reference ("" for a number), hazard_ratio, lower and upper (95% Wald limits), p, ph_p (the predictor's test of
        proportional hazards), reason, per (the unit of a number) and within. A ratio that is not estimable is NaN, and
        reason completes "Not estimable, because". A spline has its quartiles against its median. A predictor in an
        interaction has its rows within each level of the other, or at its quartiles.
    tests : each predictor's p, for all its levels and interactions together. It holds even if a level has no events.
    interactions : each interaction's p, under a name such as "arm × sex".
    p : the test of all predictors together.
    ph_p : the global test of proportional hazards.
    changing : the predictors whose hazards are clearly not proportional, once any number that bends has its curve.
    curved : the same model with a spline for each number in `bending`; None if no straight line clearly fails.
    start : with late entry, Fine and Gray's ratios are for those free of both events at this time. Otherwise zero.
    """

    drawn_by = "ratios:hazard_ratios_figure"

    table: pd.DataFrame
    tests: pd.Series
    interactions: pd.Series
    p: float
    ph_p: float
    changing: list[str]
    sample: Sample
    sets: RiskSets
    estimates: Estimates
    linearity: pd.Series  # each number's p for a curve against its straight line
    start: float = 0.0
    is_fine_gray: bool = False
    curved: "HazardRatios | None" = None
    n_candidates: int = 0  # from which the lasso chose these predictors

    @classmethod
    @one_blas_thread
    def of(
        cls,
        sample: Sample,
        subdistribution: bool = False,
        numbers: Sequence[str] = (),
    ) -> "HazardRatios":
        """The straight lines of `numbers` are tested."""
        subdistribution = subdistribution and sample.outcome.competing is not None
        if subdistribution:
            sets, start = _fine_gray_sets(sample)
            sample = replace(sample, outcome=sets.outcome)
        else:
            sets, start = risk_sets(sample.outcome, sample.strata), 0.0
        checks = Checks(sample)
        found = Estimates.fit(sample.tables(), sets, checks)
        if subdistribution and sample.outcome.entry is not None:
            found.reasons[late_levels(sample.outcome, sample.x) & (found.reasons == "")] = LATE
        tests = checks.predictor_tests(found)
        ph_tests, ph_p, changing = checks.proportionality(found)
        table = ratio_table(sample.rows, found)
        table.insert(7, "ph_p", table["predictor"].map(ph_tests).where(table["reason"] == ""))
        alone = (table["reason"] == INFINITE) & ~table["predictor"].duplicated(keep=False)
        table["p"] = table["p"].mask(alone, table["predictor"].map(tests))
        pairs = list(map(product_name, sample.design.interactions))
        return cls(
            table, tests.drop(pairs), tests[pairs], checks.overall_test(found), ph_p, changing, sample, sets,
            found, checks.linearity(found, numbers), start, subdistribution,
        )  # fmt: skip

    @property
    def kind(self) -> str:
        if self.is_fine_gray:
            return "Subdistribution hazard"
        return "Hazard" if self.sample.outcome.competing is None else "Cause-specific hazard"

    @property
    def heading(self) -> str:
        sample = self.sample
        size = f"{count(self.n_patients, 'patient')} with {count(self.n_events, 'event')}"
        parts = [f"One {'Fine-Gray' if self.is_fine_gray else 'Cox'} model of {size}"]
        if sample.stratified_by:
            parts.append(f"stratified by {listing(sample.stratified_by)}")
        if sample.donors:
            parts.append("with gaps imputed")
        if sample.outcome.weights is not None:
            parts.append("with sampling weights")
        if sample.outcome.cluster is not None:
            clusters = len(np.unique(sample.outcome.cluster))
            units = "each patient's several rows" if clusters == self.n_patients else count(clusters, "cluster")
            parts.append(f"with limits that allow for {units}")
        return ", ".join(parts) + "."

    @property
    def n_patients(self) -> int:
        return self.sample.n_patients

    @property
    def n_events(self) -> int:
        return int(self.sample.outcome.event.sum())

    @cached_property
    def concordance(self) -> float:
        """Harrell's C on the same patients. On the clock of the risk sets, pairs are all within strata."""
        sets = self.sets
        entry = None if sets.exposure.entered is None else sets.exposure.entered + 0.25
        pairs = Pairs.of(Outcome(sets.seen + 0.5 * ~sets.event, sets.event, None, entry))
        return fmean(whole_concordance(pairs, x @ self.estimates.beta) for x in self.sample.tables())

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
        splines = self.curved.sample.design.splines if self.curved else {}
        return [name for name in splines if name not in self.sample.design.splines]

    @property
    def related(self) -> list[str]:
        """The predictors whose test passes Holm's correction, from the clearest; not if a curve explains it away."""
        own = beyond_chance(self.tests)
        return [name for name in self.curved.related if name in own + self.bending] if self.curved else own

    @property
    def rows(self) -> list[Row]:
        """What each row of `table` compares."""
        return [self.sample.rows[place] for place in self.table.index]

    @property
    def names(self) -> pd.Series:
        """The same in words, such as "Grade: III vs I"."""
        return pd.Series([row.name for row in self.rows], self.table.index, str)

    @property
    def shareable(self) -> np.ndarray:
        """Which rows of `table` tell of five or more patients."""
        return np.array([row.shareable for row in self.rows], bool)

    @property
    def notes(self) -> tuple[str, ...]:
        """What limits these ratios. No level of under five patients is named."""
        sample, table = self.sample, self.table
        notes = []
        names = self.names.where(self.shareable, table["predictor"] + " (a rare level)")
        for reason in CONSTANT, COLLINEAR, INFINITE, UNSETTLED, LATE:
            if len(failed := names[table["reason"] == reason].unique()):
                in_strata = " or from the strata" if reason == COLLINEAR and sample.stratified_by else ""
                notes.append(f"Not estimable, because {reason}{in_strata}: {listing(failed)}.")
        levels = sample.design.levels
        if moved := [name for name in levels if levels[name].groups[0] and sample.frame[name].dtype != object]:
            notes.append(
                f"The usual reference level of {listing(moved)} has no events here, or under five patients, so the "
                "largest level takes its place."
            )
        notes += sample.notes
        if self.estimates.degrees.min() < NORMAL:
            notes.append(
                "Some ratios rest on few clusters, where the usual robust limits are too narrow. Their limits are "
                "widened, and so differ from those of R's coxph."
            )
        if self.too_large:
            notes.append(
                f"There are only {count(self.n_events, 'event')} for {count(self.n_coefficients, 'coefficient')}. With "
                f"fewer than {EVENTS_PER_COEFFICIENT} each, the model is too large for the data: strong effects can go "
                "unseen, and hazard ratios and C tend to be exaggerated."
            )
        return tuple(notes)

    @property
    def coefficients(self) -> pd.DataFrame:
        """This fit's own equation. `CoxModel` has the one that predicts."""
        return equation(self.sample.design, self.estimates)

    def baseline_survival(self, times: ArrayLike) -> pd.DataFrame:
        """Strata by times, for a patient in whom each term of `coefficients` is zero."""
        sample, beta = self.sample, self.estimates.beta
        baselines = (Likelihood(self.sets, x @ beta).baselines(curve_start(sample.outcome)) for x in sample.tables())
        curves = [sample.baseline_survival(each, beta, times) for each in baselines]
        return sum(curves) / len(curves)

    @computation
    def unadjusted(self, progress: Progress | None = None) -> pd.DataFrame:
        """The rows of `table` from a Cox model of each predictor alone, without strata, in those with a value."""
        return _one_by_one(self.sample)

    @computation
    def over_time(self, progress: Progress | None = None) -> pd.DataFrame:
        """The rows of `table` from a Cox model of each of a few periods, which run from `start` to `end`."""
        sample, tables = self.sample, []
        if len(periods := self._periods()) < 2:
            raise InputError("There are too few events, or event times, to estimate these ratios period by period.")
        for start, end, rows, sets in in_steps(periods):
            found = Estimates.fit((np.asfortranarray(x[rows]) for x in sample.tables()), sets)
            first = max(start, 0 if sample.outcome.entry is None else sample.outcome.entry.min())
            tables.append(ratio_table(sample.rows, found).assign(start=first, end=end))
        return pd.concat(tables)

    def linearity_in_periods(self, names: list[str]) -> pd.Series:
        """As `linearity`, with each period's own slopes and Fisher's rule, since a change over time mimics a bend."""
        x, tests = next(self.sample.tables()), []
        for _, _, rows, sets in self._periods():
            checks = Checks(self.sample)
            tests.append(checks.linearity(Estimates.fit([x[rows]], sets, checks), names))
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
            if sets.event.any():
                periods.append((start, end, rows, sets))
        return periods

    def curve(self, name: str, at: Sequence[Setting] = ()) -> pd.DataFrame:
        """A spline's ratio against the reference of `table`, over the middle 95% of values and its knots.

        With an interaction, `at` is that of one of `rows`; by default, of the first.
        """
        covered = np.r_[self._spline(name).knots, self.sample.frame[name].quantile([0.025, 0.975])]
        values = np.linspace(covered.min(), covered.max(), 80)
        row = next(row for row in self.sample.rows if row.predictor == name)
        contrasts = (self.sample.design.contrast(name, value, float(row.reference), at or row.at) for value in values)
        ratios = list(starmap(self.estimates.ratio, contrasts))
        return pd.DataFrame(ratios, pd.Index(values, name=name)).drop(columns="p")

    def bend_p(self, name: str) -> float:
        """The test of a spline against a straight line."""
        bends, design = self._spline(name).bends, self.sample.design
        return self.estimates.wald(design.columns[name], bends / design.scale[design.columns[name]])

    def _spline(self, name: str) -> Spline:
        if name not in self.sample.design.splines:
            raise InputError(f"{name!r} is not one of this model's splines.")
        return self.sample.design.splines[name]


@computation
def hazard_ratios(
    X: pd.DataFrame | ArrayLike,
    y: OutcomeLike,
    strata: Collection[str] = (),
    splines: Collection[str] = (),
    subdistribution: bool = False,
    *,
    cluster: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> HazardRatios:
    """The hazard ratios of all predictors together. Raises InputError if the events are too few for them.

    Parameters
    ----------
    X : a row for each patient. With `entry` in `y`, and the patient as `cluster`, they may be start and stop rows.
    y : a DataFrame of time and event, and perhaps competing and entry; or `cohort.outcome`.
    strata : columns of `X` whose groups each have their own baseline hazard, and no ratio.
    splines : numbers whose effect may curve.
    subdistribution : with competing events, Fine and Gray's ratios in place of the cause-specific ones.
    cluster, weights : each row's cluster and sampling weight. With either, limits and tests are robust.

    Other Parameters
    ----------------
    terms : the columns of `X` to use, besides those that other keywords name. By default all.
    interactions : pairs of predictors whose effects may depend on each other, such as [("arm", "sex")].
    cuts : numbers to enter as ranges, such as {"Age": [50, 65]}.
    per : the unit of a number's ratio, such as {"Age": 10}. By default one.
    complete_cases : leave out patients with a gap. By default gaps are multiply imputed, from `seed`.
    patients : each start and stop row's patient, if the clusters are larger than that.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> found = survcore.hazard_ratios(cohort.X, cohort.y, interactions=[("Hormone therapy", "Menopause")])
    >>> found.interactions.index.tolist()
    ['Hormone therapy × Menopause']

    References
    ----------
    Cox (1972), Regression models and life-tables. Lin and Wei (1989), The robust inference for the Cox proportional
    hazards model. Fine and Gray (1999), A proportional hazards model for the subdistribution of a competing risk.
    """
    sample_with = partial(Sample.of, X, Outcome.of(y).sampled(weights, cluster), strata=strata, **options)
    sample = sample_with(splines=splines)
    numbers = [row.predictor for row in sample.rows if row.comparison.startswith("per ") and not row.level]
    numbers = list(dict.fromkeys(numbers))
    if sample.outcome.event.sum() < EVENTS_PER_DEGREE * sample.x.shape[1]:
        numbers = []  # with so few events the tests would find bends in noise
    found = HazardRatios.of(sample, subdistribution, numbers)
    # One number's bend shows in those that go with it, so each must also hold beside the others' curves.
    bending = beyond_chance(found.linearity, BEND_LEVEL)[:MAX_CURVES]
    with suppress(InputError):  # the events are too few for those curves
        while bending:
            bent = sample_with(splines=[*sample.design.splines, *bending])
            curved = HazardRatios.of(bent, subdistribution)
            beside = pd.Series({name: curved.bend_p(name) for name in bending}).fillna(1)
            if doubted := [name for name in bending if name in curved.changing]:
                beside[doubted] = np.fmax(beside[doubted], found.linearity_in_periods(doubted))
            if beside.max() < BEND_LEVEL / (len(found.linearity) - len(bending) + 1):  # Holm's threshold for the last
                return replace(found, curved=curved, changing=curved.changing)
            bending.remove(beside.idxmax())
    return found


def _fine_gray_sets(sample: Sample) -> tuple[RiskSets, float]:
    """The risk sets and their start. The usual weights stand, as in R, unless weights by class move some ratio."""
    if sample.is_split:
        raise InputError(NOT_FOR_INTERVALS)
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
    before, after = (Estimates.fit([sample.x], sets) for sets, _ in candidates)
    moved = np.abs(after.beta - before.beta) > NOTABLE_BIAS * np.sqrt(np.diag(before.within))
    return candidates[1] if moved.any() else candidates[0]


@one_blas_thread
def _one_by_one(sample: Sample) -> pd.DataFrame:
    """The sample's rows, each from a model of its predictor and any that it interacts with, and that model's own p."""
    design = sample.design
    order = time_order(sample.outcome)
    everyone = RiskSets.of(sample.outcome[order])
    cells: list[tuple] = []
    for name, rows in groupby(sample.rows, lambda row: row.predictor):
        checkpoint()
        others = design.partners(name)
        columns = np.sort(np.concatenate([design.involving(name), *(design.columns[other] for other in others)]))
        known = np.isfinite(sum(sample.codes[order, design.places[each]] for each in (name, *others)))
        sets = everyone if known.all() else RiskSets.of(everyone.outcome[known])
        found = Estimates.fit([sample.x[:, columns][order[known]]], sets) if sets.event.any() else None
        overall = found.wald(np.flatnonzero(found.reasons != COLLINEAR)) if found else np.nan
        cells += [(*_cells(row, np.searchsorted(columns, row.columns), found), overall) for row in rows]
    return pd.DataFrame(cells, columns=[*_COLUMNS, "overall_p"])


@dataclass(frozen=True, eq=False, repr=False)
class UnivariableRatios(Displayed):
    """The result of `univariable_ratios`. Its `table` is like that of `hazard_ratios`, from the smallest p."""

    table: pd.DataFrame
    rows: list[Row]  # by the table's index

    @property
    def heading(self) -> str:
        rates = self.table.groupby("predictor")["fdr"].first()
        return (
            f"Taken one by one, {(rates < 0.05).sum():,} of {count(len(rates), 'predictor')} are related to the hazard "
            "at a false discovery rate of 5%."
        )


@computation
def univariable_ratios(
    X: pd.DataFrame | ArrayLike, y: OutcomeLike, progress: Progress | None = None, **options: Any
) -> UnivariableRatios:
    """Each predictor's own, unadjusted hazard ratio, with its false discovery rate. They may be thousands.

    The table's overall_p tests a predictor's rows together, and fdr is that p adjusted for the number of predictors.
    `options` may be the `terms`, `splines`, `cuts` and `per` of `hazard_ratios`.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> survcore.univariable_ratios(cohort.X, cohort.y).table["predictor"].iloc[0]
    'Positive nodes'

    References
    ----------
    Benjamini and Hochberg (1995), Controlling the false discovery rate.
    """
    sample = Sample.unimputed(X, y, **options)
    table = _one_by_one(sample)
    tests = table.groupby("predictor")["overall_p"].first().dropna()
    table["fdr"] = table["predictor"].map(pd.Series(q_values(tests.to_numpy()), tests.index))
    return UnivariableRatios(table.sort_values("overall_p", kind="stable"), sample.rows)
