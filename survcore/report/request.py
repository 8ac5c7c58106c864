"""What each section's `chapter` is given."""

from typing import NamedTuple, TypeVar

import numpy as np

from survcore.analysis import Analysis, steps
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.report.privacy import hide
from survcore.runtime import Progress, Result, span

Value = TypeVar("Value")


class Request(NamedTuple):
    """Without `with_patients`, a chapter holds no ID, no single cell's text, and no group of under five patients."""

    analysis: Analysis
    with_patients: bool
    progress: Progress

    @property
    def cohort(self) -> Cohort:
        return self.analysis.analysed

    @property
    def scale(self) -> TimeScale:
        return self.analysis.time_scale

    @property
    def times(self) -> np.ndarray:
        return steps.tabulated_times(self.analysis)

    def shown(self, found: Value) -> Value:
        """What this report may show of a result."""
        return found if self.with_patients else hide(found)

    def get(self, result: Result[Value], start: float = 0, end: float = 1) -> Value:
        """The result, as this share of the chapter's progress."""
        return result.get(span(self.progress, start, end))
