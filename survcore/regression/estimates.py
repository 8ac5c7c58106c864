"""The sample that a Cox model is fitted to, and its coefficients, pooled over any imputations by Rubin's rules."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from survcore.cohort.encoding import Encoder, as_frame
from survcore.cohort.levels import SMALLEST_SHARED, as_text
from survcore.cohort.wording import count, listing
from survcore.regression.design import CoxDesign, Setting
from survcore.regression.features import Features
from survcore.regression.imputation import Gap, impute
from survcore.runtime import InputError, in_steps
from survcore.stats.cox import NORMAL, Baseline, CoxFit, between_imputations, fit_cox, independent_columns
from survcore.stats.outcome import Outcome, OutcomeLike
from survcore.stats.risk_sets import RiskSets, curve_start, time_order

CONSTANT = "it does not vary"
COLLINEAR = "it follows from other predictors"
INFINITE = "its estimate is infinite, as when a group has no events"
UNSETTLED = "the fit did not settle, as when a predictor gives away the outcome"
LATE = "its patients entered too late to share a start with the others"
MAX_TERMS = 1000


class Ratio(NamedTuple):
    hazard_ratio: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    p: float = np.nan


class Estimates(NamedTuple):
    """Arrays cover all the columns, also those that were left out of the fit."""

    beta: np.ndarray
    within: np.ndarray  # the mean covariance
    between: np.ndarray  # what the imputations add to it
    n_fits: int
    reasons: np.ndarray  # why a coefficient is not estimable, or ""
    degrees: np.ndarray  # of freedom, which are few with few clusters

    @classmethod
    def fit(
        cls,
        tables: Iterable[np.ndarray],
        sets: RiskSets,
        inspect: Callable[[CoxFit, np.ndarray], None] | None = None,
    ) -> "Estimates":
        """`inspect` is given each fit, and the mask of the columns in it."""
        fits: list[tuple] = []
        start = None
        for x in tables:
            if not fits:
                kept = independent_columns(x, sets)
                reasons = np.where(kept, "", COLLINEAR).astype(object)
            fit = fit_cox(x if kept.all() else x[:, kept], sets, start=start)
            fits.append((fit.beta, *fit.variance()))
            start = fit.beta if fit.converged and not fit.diverging.any() else None
            if not fit.converged:
                reasons[reasons == ""] = UNSETTLED
            reasons[np.flatnonzero(kept)[fit.diverging]] = INFINITE
            if inspect is not None:
                inspect(fit, kept)
        return cls.pooled(fits, reasons)

    @classmethod
    def pooled(cls, fits: Sequence[tuple], reasons: np.ndarray) -> "Estimates":
        """Rubin's rules. A fit has the coefficients, covariance and degrees of freedom of what is not `COLLINEAR`."""
        betas, covariances, own_degrees = zip(*fits, strict=True)
        placed = np.eye(len(reasons))[reasons != COLLINEAR]
        within = placed.T @ (sum(covariances) / len(fits)) @ placed
        degrees = np.full(len(reasons), NORMAL)
        degrees[reasons != COLLINEAR] = own_degrees[0]
        betas = betas @ placed
        return cls(betas.mean(axis=0), within, between_imputations(betas), len(fits), reasons, degrees)

    def reason(self, columns: np.ndarray) -> str:
        return next(filter(None, self.reasons[columns]), "")

    def log_ratio(self, columns: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
        """A combination of coefficients, its standard error and its degrees of freedom."""
        if self.reason(columns):
            return np.nan, np.nan, NORMAL
        value, within, between = self._combined(columns, weights)
        degrees = self._degrees(between / max(within, 1e-300), 1)
        return value, np.sqrt(within + between), self.degrees[columns].min(initial=degrees)

    def ratio(self, columns: np.ndarray, weights: np.ndarray) -> Ratio:
        value, error, degrees = self.log_ratio(columns, weights)
        with np.errstate(all="ignore"):  # one unit of a predictor can be far wider than its range
            ratio, lower, upper = np.exp(value + np.array([0, -1, 1]) * stdtrit(degrees, 0.975) * error)
            return Ratio(ratio, lower, upper, 2 * stdtr(degrees, -abs(value / error)))

    def wald(self, columns: np.ndarray, weights: np.ndarray | None = None) -> float:
        """The p that these coefficients, or these combinations of them, are all zero (Li and others, 1991)."""
        weights = np.eye(len(columns)) if weights is None else weights
        if self.reason(columns) or not len(columns):
            return np.nan
        value, within, between = self._combined(columns, weights)
        inverse = np.linalg.pinv(within, hermitian=True)
        size = len(weights)
        added = np.trace(between @ inverse) / size
        clusters = self.degrees[columns].min()  # with few, the statistic is Hotelling's T²
        statistic = value @ inverse @ value / (1 + added) * (clusters - size + 1) / clusters
        degrees = min(self._degrees(added, size), clusters - size + 1)
        return float(fdtrc(size, degrees, statistic / size) if degrees < NORMAL / 2 else chdtrc(size, statistic))

    def _combined(self, columns: np.ndarray, weights: np.ndarray) -> tuple:
        own = np.ix_(columns, columns)
        return (
            weights @ self.beta[columns],
            weights @ self.within[own] @ weights.T,
            weights @ self.between[own] @ weights.T,
        )

    def _degrees(self, added: float, size: int) -> float:
        return min(NORMAL, (size + 1) * (self.n_fits - 1) * (1 + 1 / added) ** 2 / 2) if added > 1e-12 else NORMAL


def drop_statistic(fit: CoxFit, dropped: np.ndarray) -> float:
    """Twice the log likelihood that is lost without the columns of this mask. It holds where Wald's test fails."""
    x = fit.x[:, ~dropped]
    without = fit_cox(x, fit.sets, start=fit.beta[~dropped])
    if not without.converged:
        without = fit_cox(x, fit.sets)
    return max(0.0, 2 * (fit.likelihood.value - without.likelihood.value))


class Strata(NamedTuple):
    """The groups that each have their own baseline hazard. Without strata, everyone is in one."""

    table: pd.DataFrame  # a row for each stratum, and a column for each predictor that divides them

    @property
    def names(self) -> list[str]:
        parts = [[f"{name} = {as_text(value)}" for value in values] for name, values in self.table.items()]
        return list(map(", ".join, zip(*parts, strict=True))) or ["Where all terms are zero"]

    def codes(self, X: pd.DataFrame) -> np.ndarray:
        """Each patient's stratum, or −1 if it is missing or was not seen."""
        if self.table.empty:
            return np.zeros(len(X), int)
        encoder = Encoder.fit(self.table)
        known, given = (pd.MultiIndex.from_arrays(encoder.codes(each).T) for each in (self.table, X))
        return known.get_indexer(given)


class Row(NamedTuple):
    """The comparison that one row of a table of ratios makes."""

    predictor: str
    level: str  # "" for a number's straight line
    reference: str
    per: float  # the unit of a straight line; otherwise NaN
    comparison: str  # such as "III vs I" or "per 10"
    at: tuple[Setting, ...]  # with an interaction, for whom the ratio is
    columns: np.ndarray
    weights: np.ndarray  # the log hazard ratio is these times the coefficients of `columns`
    # Events and patients: in the level and in its reference, or in all with a value and in those off its median; and
    # then in each whole level that the row names.
    counts: np.ndarray

    @property
    def within(self) -> str:
        return ", ".join(f"{each.predictor} = {each.label}" for each in self.at)

    @property
    def words(self) -> str:
        return f"{self.comparison}, if {self.within}" if self.within else self.comparison

    @property
    def name(self) -> str:
        return f"{self.predictor}: {self.words}".removesuffix(": per unit")

    @property
    def shareable(self) -> bool:
        return not any(0 < size < SMALLEST_SHARED for _, size in self.counts)


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that a Cox model is fitted to, in `time_order`, with their design matrix `x`."""

    frame: pd.DataFrame
    outcome: Outcome
    order: np.ndarray  # each row's place in the table that was given
    patients: np.ndarray  # each row's patient, as a number; start and stop rows share one
    strata: np.ndarray | None
    stratification: Strata
    design: CoxDesign
    x: np.ndarray  # with gaps at typical values
    n_left_out: int  # for having no stratum, or any gap if only complete cases count
    per: Mapping[str, float] = field(default_factory=dict)
    donors: list[list[np.ndarray]] = field(default_factory=list)  # for each imputation, and each of `gaps`

    @classmethod
    def of(cls, X: pd.DataFrame | ArrayLike, y: OutcomeLike, seed: int = 0, **model: Any) -> "Sample":
        """A sample that can bear an unpenalised fit, with its gaps imputed. `model` is as for `unimputed`."""
        sample = cls.unimputed(X, y, **model)
        design, events = sample.design, sample.outcome.event.sum()
        if not design.columns:
            raise InputError("Hazard ratios need a predictor that is not one of the strata. Choose some.")
        if (size := np.count_nonzero(~design.constant)) >= min(events, MAX_TERMS):
            raise InputError(
                f"Hazard ratios need more events than coefficients, and fewer than {MAX_TERMS:,} coefficients. There "
                f"are {events:,} events and {size:,} coefficients. Choose fewer predictors, or let the lasso select."
            )
        if not sample.gaps:
            return sample
        # A product would give away the value that is being imputed.
        own_terms = sample.x[:, : design.columns[design.encoder.names[-1]][-1] + 1]
        modifiers = [column for pair in design.interactions for name in pair for column in design.columns[name]]
        gaps = list(sample.gaps.values())
        donors = impute(own_terms, gaps, modifiers, sample.outcome, sample.strata, seed)
        return replace(sample, donors=donors)

    @classmethod
    def unimputed(
        cls,
        X: pd.DataFrame | ArrayLike,
        y: OutcomeLike,
        *,
        terms: Collection[str] | None = None,
        strata: Collection[str] = (),
        splines: Collection[str] = (),
        interactions: Collection[Sequence[str]] = (),
        cuts: Mapping[str, Sequence[float]] | None = None,
        complete_cases: bool = False,
        per: Mapping[str, float] | None = None,
        patients: ArrayLike | None = None,
        gap_terms: bool = False,
        ordinary: bool = False,
    ) -> "Sample":
        """Most keywords are those of `hazard_ratios`.

        With `gap_terms`, informative gaps get terms. `ordinary` moves no reference level.
        """
        frame = as_frame(X).infer_objects()
        outcome = Outcome.of(y, len(frame))
        strata, splines = _names(strata), _names(splines)
        cuts, per = cuts or {}, per or {}
        pairs = _pairs(interactions)
        shaped = [*splines, *cuts, *(name for pair in pairs for name in pair)]
        named = _names([*(frame if terms is None else _names(terms)), *strata, *shaped])
        if unknown := [name for name in (*named, *per) if name not in frame]:
            raise InputError(f"There is no predictor called {unknown[0]!r} for this model. Choose another.")
        if both := [name for name in strata if name in shaped] + [name for name in splines if name in cuts]:
            raise InputError(
                f"{both[0]!r} cannot both divide the strata and have a curve, cut or interaction, nor have both a "
                "curve and a cut. Choose one."
            )
        for name, unit in per.items():
            if frame[name].dtype.kind not in "iuf" or not 0 < unit < np.inf:
                raise InputError(f"A unit needs a numeric predictor and a positive size. Correct that of {name!r}.")

        counted = [name for name in named if name in strata or (complete_cases and frame[name].notna().any())]
        rows = np.flatnonzero(frame[counted].notna().all(axis=1))
        if not outcome.event[rows].any():
            who = "No patient" if len(rows) == len(frame) else f"No patient with a value for {listing(counted)}"
            raise InputError(f"{who} had the event, so a Cox model cannot be fitted.")
        divided = frame[strata].iloc[rows]
        stratification = Strata(divided.drop_duplicates().sort_values(strata) if strata else divided[:1])
        if strata and len(stratification.table) > len(rows) / 2:
            raise InputError(
                f"Strata by {listing(strata)} would leave most patients with nobody to be compared with. Choose "
                "predictors with fewer values."
            )
        codes = stratification.codes(divided)
        order = time_order(outcome[rows], codes)
        rows = rows[order]
        patients = _patients(outcome) if patients is None else pd.factorize(np.asarray(patients))[0]
        n_left_out = _how_many(patients) - _how_many(patients[rows])
        frame = frame[[name for name in named if name not in strata]].iloc[rows].reset_index(drop=True)
        outcome = outcome[rows]

        event = None if ordinary else outcome.event
        gaps = Features.learn(frame, outcome=outcome)[0].gap_names if gap_terms and frame.isna().any(axis=None) else []
        design, x = CoxDesign.learn(
            frame, slice(None), event=event, splines=splines, cuts=cuts, interactions=pairs, gaps=gaps
        )
        in_order = codes[order] if strata else None
        return cls(frame, outcome, rows, patients[rows], in_order, stratification, design, x, n_left_out, per)

    @property
    def stratified_by(self) -> list[str]:
        return list(self.stratification.table)

    @property
    def n_patients(self) -> int:
        return _how_many(self.patients)

    @property
    def is_split(self) -> bool:
        """Whether the rows are start and stop rows."""
        return self.n_patients < len(self.patients)

    @cached_property
    def codes(self) -> np.ndarray:
        return self.design.encoder.codes(self.frame)

    @cached_property
    def gaps(self) -> dict[str, Gap]:
        """Of each predictor that has some, and varies."""
        varies = ~self.design.constant
        return {
            name: Gap(columns, missing)
            for (name, columns), missing in zip(self.design.columns.items(), np.isnan(self.codes.T), strict=False)
            if missing.any() and varies[columns].any()
        }

    def tables(self) -> Iterator[np.ndarray]:
        """The matrix as each imputation completes it; without gaps, just once."""
        for donors in in_steps(self.donors, 0.3):
            codes = self.codes.copy("F")
            for (name, gap), rows in zip(self.gaps.items(), donors, strict=True):
                values = codes[:, self.design.places[name]]
                values[gap.missing] = values[rows]
            yield self.design.expand(codes)
        if not self.donors:
            yield self.x

    @property
    def notes(self) -> list[str]:
        notes = self.design.notes
        if self.donors:
            patients = _how_many(self.patients[np.any([gap.missing for gap in self.gaps.values()], axis=0)])
            notes.append(
                f"Gaps in {listing(self.gaps)} ({count(patients, 'patient')}) were filled by multiple imputation, "
                f"{len(self.donors)} times, from the other predictors and the outcome. The limits allow for that."
            )
        if self.n_left_out:
            total = self.n_left_out + self.n_patients
            notes.append(f"Left out of this model for a missing value: {self.n_left_out:,} of {total:,} patients.")
        return notes

    def baseline_survival(self, baselines: Sequence[Baseline], beta: np.ndarray, times: ArrayLike) -> pd.DataFrame:
        """Strata by times, for the design's reference patient. It is NaN outside a stratum's follow-up."""
        times = np.array(times, float, ndmin=1)
        ratio = np.exp(self.design.expand(self.design.reference[None]) @ beta)
        ends = self.outcome.time[[-1] if self.strata is None else np.bincount(self.strata).cumsum() - 1, None]
        survival = np.exp(-ratio * [each.at(times) for each in baselines])
        followed = (curve_start(self.outcome) <= times) & (times <= ends)
        return pd.DataFrame(survival, self.stratification.names, times).where(followed)

    @cached_property
    def rows(self) -> list[Row]:
        """One for each number and each level but the reference, and that within each level of any interaction."""
        return [
            row
            for name in self.frame
            for within in product(*map(self._settings, self.design.partners(name)))
            for row in self._rows(name, within)
        ]

    def _rows(self, name: str, within: tuple[Setting, ...]) -> Iterator[Row]:
        values = self.codes[:, self.design.places[name]]
        named = [each.rows for each in within]
        among = np.all([~np.isnan(values), *named], axis=0)
        if name in self.design.bases:
            base, *others = self._settings(name)
            for own in others:
                contrast = self.design.contrast(name, own.code, base.code, within)
                counts = self._counts(own.rows & among, base.rows & among, own.rows, base.rows, *named)
                yield Row(
                    name, own.label, base.label, np.nan, f"{own.label} vs {base.label}", within, *contrast, counts
                )
            return
        unit = self.per.get(name, 1.0)
        words = "per unit" if unit == 1 else f"per {unit:,.10g}"
        distinct = np.unique(values[among])
        if len(distinct) == 2 and np.ptp(distinct) == unit:
            words = f"{distinct[1]:.10g} vs {distinct[0]:.10g}"
        unusual = among & (values != np.median(values[among])) if len(distinct) else among
        contrast = self.design.contrast(name, unit, 0, within)
        yield Row(name, "", "", unit, words, within, *contrast, self._counts(among, unusual, *named))

    def _counts(self, *groups: np.ndarray) -> np.ndarray:
        return np.array([(self.outcome.event[rows].sum(), _how_many(self.patients[rows])) for rows in groups])

    def _settings(self, name: str) -> list[Setting]:
        """Each level, or a number's median and those of its quartiles that differ from it. The reference is first."""
        values = pd.Series(self.codes[:, self.design.places[name]])
        if levels := self.design.levels.get(name):
            places = levels.level(values)
            return [Setting(name, code, levels.names[at], places == at) for at, code in enumerate(levels.examples)]
        if values.nunique() <= 2:
            return [Setting(name, code, f"{code:.10g}", values == code) for code in np.unique(values.dropna())]
        typical = values.quantile([0.5, 0.25, 0.75])
        if typical.nunique() == 1:  # most patients have the median, so the middle of the rest stands in
            typical[1] = values[values != typical[0.5]].median()
        spread = min(values.std(), 10 * np.diff(np.unique(typical)).min())  # so that rounding joins none of them
        typical = typical.round(1 - int(np.floor(np.log10(spread))))
        return [Setting(name, code, f"{code:.10g}", values.notna()) for code in typical.unique()]


def equation(design: CoxDesign, found: Estimates) -> pd.DataFrame:
    """A model's coefficients in the predictors' own units, so that survival = baseline ** exp(sum of the terms).

    A number's term is its coefficient times its distance from `centre`. A level's is its coefficient, or that times its
    `share` if the level is not known. A spline's rows are its heights at the knots, against the `centre`.
    """
    rows = []
    centres = dict(zip(design.places, design.reference, strict=True))
    for name, columns in design.columns.items():
        centre = np.nan if name in design.levels else centres.get(name, np.nan)
        labels, weights = design.labels[name], np.eye(len(columns))
        if spline := design.splines.get(name):
            labels = [f"at {knot:.6g}" for knot in spline.knots]
            weights = spline.basis(spline.knots) - spline.basis(np.array([centre]))
        for place, (level, own) in enumerate(zip(labels, weights / design.scale[columns], strict=True)):
            share = np.nan
            if levels := design.levels.get(name):
                term, share = f"if {level}, not {levels.names[0]}", levels.shares[place + 1]
            elif level:
                term = f"{level}, against {centre:g}" if spline else f"× {level}"
            else:
                term = f"× (value − {centre:g})" if name in centres else "if not recorded"
            used = (found.reasons[columns] != COLLINEAR) & ((own != 0) | bool(spline))
            if used.any():
                rows.append((name, level or "", centre, *found.log_ratio(columns[used], own[used])[:2], term, share))
    return pd.DataFrame(rows, columns=["predictor", "level", "centre", "coefficient", "se", "term", "share"])


def _names(given: Collection[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given))


def _pairs(interactions: Collection[Sequence[str]]) -> list[Any]:
    if any(len(_names(pair)) != 2 for pair in interactions):
        raise InputError("Each interaction is a pair of different predictors, as in [('arm', 'sex')].")
    return list({frozenset(pair): tuple(pair) for pair in interactions}.values())


def _how_many(patients: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(patients)))


def _patients(outcome: Outcome) -> np.ndarray:
    """Clusters are patients if their rows follow each other in time, and never overlap. Otherwise each row is one."""
    if outcome.cluster is not None and outcome.entry is not None:
        order = np.lexsort((outcome.entry, outcome.cluster))
        overlaps = outcome.entry[order[1:]] < outcome.time[order[:-1]]
        if not overlaps[np.diff(outcome.cluster[order]) == 0].any():
            return outcome.cluster
    return np.arange(len(outcome))
