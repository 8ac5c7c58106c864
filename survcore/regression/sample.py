"""The patients of a model of hazard ratios: sorted, in strata, encoded, and with their gaps imputed."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort.encoding import as_frame
from survcore.cohort.levels import as_text
from survcore.cohort.wording import listing
from survcore.regression.comparisons import Comparisons
from survcore.regression.imputation import Gap, impute
from survcore.runtime import InputError, Progress, span
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import time_order

MAX_TERMS = 1000


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows are in `time_order`."""

    frame: pd.DataFrame
    outcome: Outcome
    strata: np.ndarray | None
    stratum_names: list[str]
    stratified_by: tuple[str, ...]
    comparisons: Comparisons
    x: np.ndarray
    gaps: dict[str, Gap]
    donors: list[list[np.ndarray]]
    n_left_out: int  # for having no stratum, or any gap if only complete cases count

    @classmethod
    def of(
        cls,
        X: pd.DataFrame | ArrayLike,
        y: np.ndarray | Outcome,
        strata: Collection[str] = (),
        splines: Collection[str] = (),
        per: Mapping[str, float] | None = None,
        complete_cases: bool = False,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> "Sample":
        frame, strata, splines, per = as_frame(X).infer_objects(), _names(strata), _names(splines), per or {}
        outcome = Outcome.of(y, len(frame))
        _check_names(frame, strata, splines, per)
        counted = [name for name in frame if name in strata or (complete_cases and frame[name].notna().any())]
        rows = np.flatnonzero(frame[counted].notna().all(axis=1))
        if not outcome.event[rows].any():
            who = "No patient" if len(rows) == len(frame) else f"No patient with a value for {listing(counted)}"
            raise InputError(f"{who} had the event, so a Cox model cannot be fitted.")
        codes, names = _strata(frame.iloc[rows], strata)
        order = time_order(outcome[rows], codes)
        n_left_out, rows, codes = len(frame) - len(rows), rows[order], None if codes is None else codes[order]
        frame, outcome = frame.drop(columns=list(strata)).iloc[rows].reset_index(drop=True), outcome[rows]
        events = int(outcome.event.sum())
        if frame.shape[1] >= MAX_TERMS:
            raise _too_many(events, frame.shape[1])
        comparisons, x = Comparisons.learn(frame, outcome.event, splines, per, span(progress, 0, 0.1))
        varying = ~comparisons.design.constant
        if varying.sum() >= min(events, MAX_TERMS):
            raise _too_many(events, varying.sum())
        gaps = {
            name: Gap(columns, missing)
            for name, columns in comparisons.columns.items()
            if varying[columns].any() and (missing := frame[name].isna().to_numpy()).any()
        }
        donors = impute(x, list(gaps.values()), outcome, codes, seed, span(progress, 0.1, 1)) if gaps else []
        return cls(frame, outcome, codes, names, strata, comparisons, x, gaps, donors, n_left_out)

    def tables(self, progress: Progress | None = None) -> Iterator[np.ndarray]:
        """The matrix as each imputation completes it; without gaps, just once."""
        for done, donors in enumerate(self.donors):
            span(progress, 0, 1)(done / len(self.donors))
            x = self.x.copy("F")
            for (columns, missing), rows in zip(self.gaps.values(), donors, strict=True):
                for column in columns:
                    x[missing, column] = x[rows, column]
            yield x
        if not self.donors:
            yield self.x


def _names(given: Collection[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(dict.fromkeys(given))


def _check_names(
    frame: pd.DataFrame, strata: tuple[str, ...], splines: tuple[str, ...], per: Mapping[str, float]
) -> None:
    if unknown := [name for name in (*strata, *splines, *per) if name not in frame]:
        raise InputError(f"There is no predictor called {unknown[0]!r} in this model. Choose another.")
    if both := [name for name in splines if name in strata]:
        raise InputError(f"{both[0]!r} cannot both divide the strata and have a curve. Choose one.")
    if frame.shape[1] == len(strata):
        raise InputError("Hazard ratios need a predictor that is not one of the strata. Choose some.")
    for name, unit in per.items():
        if frame[name].dtype.kind not in "iuf" or not 0 < unit < np.inf:
            raise InputError(f"A unit needs a numeric predictor and a positive size. Correct that of {name!r}.")


def _strata(frame: pd.DataFrame, strata: tuple[str, ...]) -> tuple[np.ndarray | None, list[str]]:
    if not strata:
        return None, []
    groups = frame.groupby(list(strata), observed=True)
    if groups.ngroups > len(frame) / 2:
        raise InputError(
            f"Strata by {listing(strata)} would leave most patients with nobody to be compared with. Choose "
            "predictors with fewer values."
        )
    keys = groups.size().index.to_frame().to_numpy(object)
    names = [", ".join(f"{name} = {as_text(value)}" for name, value in zip(strata, key, strict=True)) for key in keys]
    return groups.ngroup().to_numpy(), names


def _too_many(events: int, coefficients: int) -> InputError:
    return InputError(
        f"Hazard ratios need more events than coefficients, and fewer than {MAX_TERMS:,} coefficients. There are "
        f"{events:,} events and {coefficients:,} coefficients. Choose fewer predictors."
    )
