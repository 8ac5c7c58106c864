"""The parts that pages and reports are made of. Any text but a heading may be a user's, and is never markup."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from survcore.analysis import Analysis, steps
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.report.privacy import hide
from survcore.runtime import Progress, Result, span

MAX_ROWS = 1000  # of one table in a report
INFINITE, NOT_REACHED = "infinite", "not reached"
Value = TypeVar("Value")


class Text(NamedTuple):
    text: str
    kind: Literal["finding", "heading", "aside", "info", "warning", "code"] = "aside"


class Metric(NamedTuple):
    label: str
    value: str
    meaning: str


class Metrics(NamedTuple):
    numbers: list[Metric]


class Chart(NamedTuple):
    name: str
    figure: go.Figure
    title: str = ""

    @property
    def caption(self) -> str:
        return self.title or self.name.replace("-", " ").capitalize()


class Table(NamedTuple):
    """`shown` is for reading, and is empty where a chart says it all. `exact` takes its place in the workbook."""

    name: str
    shown: pd.DataFrame
    exact: pd.DataFrame | None = None
    infinite: str = INFINITE  # how a spreadsheet writes it; NOT_REACHED for a median

    @property
    def full(self) -> pd.DataFrame:
        return self.shown if self.exact is None else self.exact


class Method(NamedTuple):
    """What was done, for the methods paragraph. Each {} in `text` cites the next of `references`. Pages skip it."""

    text: str
    references: tuple[str, ...] = ()


Block = Text | Metrics | Chart | Table | Method


class Section(NamedTuple):
    title: str
    blocks: list[Block]


def narrow(rows: Sequence[Mapping[str, object]]) -> pd.DataFrame:
    """A table of these rows; a few long ones are turned into columns, to fit a small screen."""
    table = pd.DataFrame(rows)
    if not 2 <= len(table) <= 4:
        return table
    return table.astype(str).set_index(table.columns[0]).T.rename_axis(columns=None).reset_index(names="")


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
