"""The blocks that pages, reports and papers are made of, and the catalogue of the results that give them.

Any text but a heading may be a user's, and is never markup.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from survcore.analysis import Analysis
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.runtime import Result

MAX_ROWS = 1000  # of one table in a report
INFINITE, NOT_REACHED = "infinite", "not reached"
BLANK = re.compile(r"(\[[Tt]o (?:complete|check)\b.*?\])")  # what an author must fill in, which a writer marks
TextKind = Literal[
    "title", "section", "heading", "caption", "finding", "lead", "body", "aside", "info", "warning", "code"
]
Value = TypeVar("Value")


class Text(NamedTuple):
    """A paragraph. A manuscript drops headings and asides, and alone prints a "lead", which opens its Results.

    "body" is a manuscript's own prose.
    """

    text: str
    kind: TextKind = "aside"


class Metric(NamedTuple):
    label: str
    value: str
    meaning: str


class Metrics(NamedTuple):
    numbers: list[Metric]


class Chart(NamedTuple):
    """A figure. Its caption (`title`) and footnote (`note`) go wherever it goes."""

    name: str
    figure: go.Figure
    title: str = ""
    note: str = ""
    scope: str = ""  # the endpoint and the patients, which a page and a report tell elsewhere and a download does not
    lettered: dict[str, go.Figure] | None = None  # by title, the panels that stand in place of `figure`

    @property
    def caption(self) -> str:
        return self.title or self.name.replace("-", " ").capitalize()

    @property
    def footnote(self) -> str:
        return sentences(self.note, self.scope)

    @property
    def panels(self) -> dict[str, go.Figure]:
        return self.lettered or {"": self.figure}


class Table(NamedTuple):
    """A table, with a caption (`title`) and footnote (`note`) that go wherever it goes.

    `shown` is for reading, and is empty where a chart says it all. `exact` takes its place in a workbook.
    """

    name: str
    shown: pd.DataFrame
    exact: pd.DataFrame | None = None
    infinite: str = INFINITE  # how a spreadsheet writes it; NOT_REACHED for a median
    title: str = ""
    note: str = ""
    scope: str = ""  # as a chart's

    @property
    def caption(self) -> str:
        return self.title or self.name

    @property
    def footnote(self) -> str:
        return sentences(self.note, self.scope)

    @property
    def full(self) -> pd.DataFrame:
        return self.shown if self.exact is None else self.exact


class Method(NamedTuple):
    """What was done, for the methods paragraph. Each {} in `text` cites the next of `references`. Pages skip it."""

    text: str
    references: tuple[str, ...] = ()


Block = Text | Metrics | Chart | Table | Method
Captioned = TypeVar("Captioned", Chart, Table)


class Section(NamedTuple):
    title: str
    blocks: list[Block]


def sentences(*texts: str) -> str:
    """Those that are not empty, as one paragraph in which each ends with a full stop."""
    return " ".join(f"{text.removesuffix('.')}." for text in texts if text)


def in_print(blocks: Iterable[Block], most_rows: int = MAX_ROWS) -> Iterator[Text | Chart | pd.DataFrame]:
    """The paragraphs, figures and tables that a file shows of these blocks, with captions and footnotes in place."""
    for block in blocks:
        match block:
            case Text():
                yield block
            case Metrics(numbers):
                yield pd.DataFrame(numbers, columns=["Measure", "Value", "Meaning"])
            case Chart():
                yield from (Text(block.caption, "caption"), block, Text(block.footnote))
            case Table() if not block.shown.empty:
                rest = f"The workbook has all {len(block.shown):,} rows" if len(block.shown) > most_rows else ""
                yield Text(block.caption, "caption")
                yield block.shown.head(most_rows)
                yield Text(sentences(block.footnote, rest))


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

    @property
    def cohort(self) -> Cohort:
        return self.analysis.analysed

    @property
    def scale(self) -> TimeScale:
        return self.analysis.time_scale

    @property
    def times(self) -> np.ndarray:
        # It loads the models, which the first page does without.
        from survcore.analysis import steps

        return steps.tabulated_times(self.analysis)

    def shown(self, found: Value) -> Value:
        """What this report may show of a result."""
        from survcore.report.privacy import hide  # as above

        return found if self.with_patients else hide(found)

    def get(self, result: Result[Value]) -> Value:
        """The result's value. A page has it computed in the background instead."""
        return result.get()


Write = Callable[[Request], Iterable[Block]]


class Entry(NamedTuple):
    """One result of the catalogue. Called with a request, it gives its blocks."""

    key: str  # saved analyses hold it, so it never changes
    title: str
    write: Write
    own: tuple[str, ...] = ()  # the settings that shape it, which it keeps when it is added to a paper
    by_endpoint: bool = True

    def __call__(self, request: Request) -> Iterator[Block]:
        scope = f"Endpoint: {request.analysis.endpoint}." if self.by_endpoint else ""
        for block in self.write(request):
            yield block._replace(scope=scope) if isinstance(block, Chart | Table) else block


CATALOGUE: dict[str, Entry] = {}


def catalogued(key: str, title: str, own: tuple[str, ...] = (), by_endpoint: bool = True) -> Callable[[Write], Entry]:
    """Enter a function in the catalogue, so that a page can show its result and a paper can hold it."""

    def enter(write: Write) -> Entry:
        CATALOGUE[key] = Entry(key, title, write, own, by_endpoint)
        return CATALOGUE[key]

    return enter
