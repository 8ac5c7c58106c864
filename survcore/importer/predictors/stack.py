"""Columns stacked beside the outcome, a row each, since thousands of genes are too slow to judge one by one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from survcore.importer.chance import Order

BY_CHANCE = np.log(1e-5)
_MOST_ROWS = 2500  # of each status


class Verdict(NamedTuple):
    reason: str
    certain: bool  # otherwise the user is asked


class FollowUp(NamedTuple):
    """The patients by whom columns are judged: everyone, or in a large cohort an even sample of each status."""

    rows: np.ndarray
    time: np.ndarray
    event: np.ndarray
    ended: np.ndarray  # by the event or a competing one
    order: Order
    caution: float  # among thousands of genes, rarer accidents happen

    @classmethod
    def of(cls, time: np.ndarray, event: np.ndarray, ended: np.ndarray, n_columns: int) -> "FollowUp":
        groups = [np.flatnonzero(event == flag) for flag in (True, False)]
        rows = np.sort(np.concatenate([group[:: len(group) // _MOST_ROWS + 1] for group in groups]))
        return cls(rows, time[rows], event[rows], ended[rows], Order(time[rows]), max(0.0, np.log(n_columns / 50)))


@dataclass
class Stack:
    """Each column counts only among the patients who have a value in it."""

    follow_up: FollowUp
    values: np.ndarray  # numbers, a category's codes, or flags; 0 for a gap
    known: np.ndarray

    def __getitem__(self, columns: np.ndarray) -> "Stack":
        return replace(self, values=self.values[columns], known=self.known[columns])

    def test(self, columns: np.ndarray, rule: "Callable[[Stack], np.ndarray]") -> np.ndarray:
        """Which of these columns meet the rule. No time is spent on the others."""
        found = np.zeros(len(columns), bool)
        if columns.any():
            found[columns] = rule(self if columns.all() else self[columns])
        return found

    @cached_property
    def n(self) -> np.ndarray:
        return self.known.sum(1)

    @cached_property
    def events(self) -> np.ndarray:
        return self.known & self.follow_up.event

    @cached_property
    def n_events(self) -> np.ndarray:
        return self.events.sum(1)

    @cached_property
    def time_ranks(self) -> np.ndarray:
        return self.follow_up.order.ranks(self.known)

    @cached_property
    def codes(self) -> np.ndarray:
        """Each value's position among its column's distinct ones. Gaps come after them."""
        values = np.where(self.known, self.values, np.inf)
        order, codes = np.argsort(values), np.empty(values.shape, np.intp)
        rising = np.take_along_axis(values, order, 1)
        np.put_along_axis(codes, order, np.cumsum(rising != np.c_[rising[:, 0], rising[:, :-1]], 1), 1)
        return codes

    def tally(self, patients: np.ndarray) -> np.ndarray:
        """How many of these patients have each code."""
        n_columns, width = len(self.codes), self.codes.max() + 1
        cells = self.codes + width * np.arange(n_columns)[:, None]
        return np.bincount(cells[patients], minlength=n_columns * width).reshape(n_columns, width)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.tally(self.known)

    @cached_property
    def n_values(self) -> np.ndarray:
        return np.count_nonzero(self.sizes, axis=1)

    @cached_property
    def ranks(self) -> np.ndarray:
        return np.take_along_axis(np.cumsum(self.sizes, 1) - (self.sizes - 1) / 2, self.codes, 1)
