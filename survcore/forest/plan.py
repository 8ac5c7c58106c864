"""What both recipes are asked for, and what they give."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from survcore.forest.trees import Patients, task_count
from survcore.runtime import Progress, run_tasks

LEAVES_PER_TASK = 400_000
Value = TypeVar("Value")


class Plan(NamedTuple):
    seeds: np.ndarray  # one for each tree
    min_events: int | None
    max_features: int | None
    n_jobs: int | None


class Curves(NamedTuple):
    survival: np.ndarray  # patients by the times asked for: one minus the absolute risk
    risk: np.ndarray  # the mean absolute risk over the training event times
    median: np.ndarray  # when the absolute risk reaches one half


def in_blocks(
    function: Callable[[Patients], Value],
    patients: Patients,
    n_trees: int,
    n_jobs: int | None,
    progress: Progress | None,
) -> Iterator[tuple[slice, Value]]:
    """`function` of a few hundredths of a second's worth of patients at a time."""
    n, n_features = patients.values.shape
    size = max(16, math.ceil(n / task_count(n * (max(n_trees, 50) + n_features // 10), LEAVES_PER_TASK)))
    blocks = [slice(start, start + size) for start in range(0, n, size)]
    return zip(blocks, run_tasks(function, list(map(patients.part, blocks)), n_jobs, progress), strict=True)
