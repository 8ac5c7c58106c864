"""Predictors as the columns of a Cox model: centred, scaled, and free of what cannot be estimated."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort.encoding import Encoder, Predictor
from survcore.cohort.levels import pool_name, split_rare
from survcore.cohort.wording import listing
from survcore.runtime import Progress, require_memory, span
from survcore.stats.arrays import chunks, gram

MAX_LEVELS = 50
MAX_COMPONENTS = 200


class Term(NamedTuple):
    """One column of the design: a number, or one level of a category against its reference."""

    predictor: int
    level: str | None = None


@dataclass(frozen=True)
class CoxDesign:
    """A gap takes the training median, or each level's share. A category's rarest levels share one term."""

    encoder: Encoder
    terms: tuple[Term, ...]
    members: tuple[tuple[int, ...], ...]  # the codes of the levels that each term stands for
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def learn(
        cls, X: pd.DataFrame | ArrayLike, order: np.ndarray, progress: Progress | None = None
    ) -> tuple["CoxDesign", np.ndarray]:
        """The design, and the matrix of the rows of `X` in this `order`. A constant column becomes all zero."""
        encoder = Encoder.fit(X)
        places = [(index, *level) for index, found in enumerate(encoder.predictors) for level in _levels(found)]
        terms, members = tuple(Term(*place[:2]) for place in places), tuple(place[2] for place in places)
        design = cls(encoder, terms, members, np.zeros(len(terms)), np.ones(len(terms)))
        x = design.matrix(X, order, span(progress, 0, 0.7))
        for columns in chunks(x.shape[1], len(x), span(progress, 0.7, 1)):
            part = x[:, columns]
            low, high = part.min(axis=0), part.max(axis=0)
            # A rare yes-or-no column divided by its small deviation would escape a ridge penalty.
            binary = ((part == low) | (part == high)).all(axis=0) | [bool(codes) for codes in members[columns]]
            constant = high - low <= 1e-13 * np.abs(high)
            # One enormous value would drag a mean away from everyone else, until their hazards overflowed.
            medians = [encoder.predictors[term.predictor].median for term in terms[columns]]
            design.centre[columns] = np.where(binary, part.mean(axis=0), medians)
            design.scale[columns] = np.where(constant, np.inf, np.where(binary, (high - low) / 2, _spread(part)))
            part -= design.centre[columns]
            part /= design.scale[columns]
        return design, x

    def matrix(
        self, X: pd.DataFrame | ArrayLike, rows: np.ndarray | slice = slice(None), progress: Progress | None = None
    ) -> np.ndarray:
        report, frame = span(progress, 0, 1), self.encoder.align(X)
        require_memory(24 * len(frame) * len(self.terms), "The Cox model", "Use fewer predictors.")
        report(0)
        codes = self.encoder.codes(frame)
        owners = np.array([term.predictor for term in self.terms], int)
        x = np.empty((len(codes), len(self.terms)), order="F")
        for columns in chunks(len(owners), len(codes), report):
            part = codes.T[owners[columns]][:, rows]
            gaps, fills = np.isnan(part), np.empty((len(part), 1))
            for place, (owner, members) in enumerate(zip(owners[columns], self.members[columns], strict=True)):
                predictor = self.encoder.predictors[owner]
                fills[place] = sum(predictor.shares[code] for code in members) if members else predictor.median
                if members:
                    part[place] = np.isin(part[place], members)
            np.copyto(part, fills, where=gaps)
            x[:, columns] = (part.T - self.centre[columns]) / self.scale[columns]
        return x

    def select(self, kept: np.ndarray) -> "CoxDesign":
        columns = np.flatnonzero(kept)
        return replace(
            self,
            terms=tuple(self.terms[column] for column in columns),
            members=tuple(self.members[column] for column in columns),
            centre=self.centre[kept],
            scale=self.scale[kept],
        )

    @property
    def constant(self) -> np.ndarray:
        return np.isinf(self.scale)

    def name(self, chosen: np.ndarray) -> str:
        """The terms where `chosen` is true, for a sentence. It names no level, which may be one patient's own."""
        terms, names = (self.terms[column] for column in np.flatnonzero(chosen)), self.encoder.names
        return listing(dict.fromkeys(("" if level is None else "a level of ") + names[index] for index, level in terms))

    @property
    def notes(self) -> list[str]:
        return [
            f"{predictor.name} has {len(predictor.levels):,} levels. The Cox model pools the rarest "
            f"{len(predictor.levels) - MAX_LEVELS + 1:,} as one."
            for predictor in self.encoder.predictors
            if len(predictor.levels) > MAX_LEVELS
        ]


def _spread(values: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or less where a few enormous values make it up."""
    deviation = values.std(axis=0)
    low, high = np.quantile(values[:: 1 + len(values) // 2000], [0.05, 0.95], axis=0)
    return np.where(high > low, np.clip(high - low, deviation / 1000, deviation), deviation)


def _levels(predictor: Predictor) -> list[tuple[str | None, tuple[int, ...]]]:
    """The label and level codes of each term. A number, or a category with one level, is one term with no codes."""
    if len(predictor.levels) < 2:
        return [(None, ())]
    own, rare = (1 + codes for codes in split_rare(predictor.shares[1:], MAX_LEVELS - 1))
    terms: list[tuple[str | None, tuple[int, ...]]] = [(predictor.levels[code], (code,)) for code in own.tolist()]
    if len(rare):
        terms.append((pool_name(len(rare)), tuple(rare.tolist())))
    return terms


def leading_axes(x: np.ndarray, progress: Progress) -> np.ndarray:
    """Principal axes by subspace iteration, which unlike one call of an SVD can be cancelled part way."""
    if len(x) <= MAX_COMPONENTS:  # every axis is kept, and the products of the patients give them all
        values, vectors = np.linalg.eigh(gram(x.T.astype(float, copy=False), progress=progress))
        kept = values > 1e-9 * values[-1]
        return x.T @ (vectors[:, kept] / np.sqrt(values[kept]))
    axes = np.random.default_rng(0).normal(size=(x.shape[1], min(*x.shape, MAX_COMPONENTS)))
    passes = 1 if min(x.shape) <= MAX_COMPONENTS else 4  # one pass is exact if no axis is left out
    for count in range(passes):
        parts = chunks(len(x), x.shape[1], span(progress, count / passes, (count + 1) / passes))
        axes = np.linalg.qr(sum(x[rows].T @ (x[rows] @ axes) for rows in parts))[0]
    values, vectors = np.linalg.eigh(gram(x @ axes))
    return axes @ vectors[:, values > 1e-9 * values[-1]]
