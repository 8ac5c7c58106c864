"""Run the whole analysis, and gather what the report and the workbook hold."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.report.blocks import Block, Chart, Table, Text
from survcore.report.sections import accuracy, censoring, forest, groups, methods, outliers, reading
from survcore.runtime import InputError, Progress, Result, span

Value = TypeVar("Value")


class Section(NamedTuple):
    title: str
    blocks: list[Block]


class _Gatherer:
    """Each method yields one section's blocks."""

    def __init__(self, analysis: Analysis, with_patients: bool) -> None:
        self.analysis, self.with_patients = analysis, with_patients
        self.cohort, self.scale, self.times = analysis.analysed, analysis.time_scale, steps.tabulated_times(analysis)
        self.progress = span(None, 0, 1)

    def get(self, result: Result[Value], start: float = 0, end: float = 1) -> Value:
        return result.get(span(self.progress, start, end))

    def data(self) -> Iterator[Block]:
        yield from reading.reading(self.analysis.cohort, self.with_patients)

    def censoring(self) -> Iterator[Block]:
        found = steps.follow_up(self.analysis).get()
        yield from censoring.overview(self.cohort, found, self.times, self.scale)
        yield from censoring.pairs(found, self.scale)
        yield from censoring.gaps(self.cohort, found)
        yield Text("Does censoring depend on the predictors?", "heading")
        yield from censoring.dependence(self.get(steps.censoring_dependence(self.analysis)))

    def groups(self) -> Iterator[Block]:
        found = steps.comparison(self.analysis).get()
        yield from groups.curves(self.cohort, found, self.times, self.scale)
        if incidences := steps.incidences(self.analysis).get():
            yield Text("Competing events", "heading")
            yield from groups.competing_events(incidences, self.times, self.scale)
        yield Text("Baseline table", "heading")
        yield from groups.baseline(self.cohort, found, steps.baseline(self.analysis).get())

    def hazard_ratios(self) -> Iterator[Block]:
        yield from groups.hazard_ratios(self.get(steps.hazard_ratios(self.analysis)))

    def forest(self) -> Iterator[Block]:
        thirds = self.get(steps.risk_groups(self.analysis), 0, 0.6)
        yield from forest.summary(self.cohort, steps.forest(self.analysis).get(), thirds, self.times, self.scale)
        yield from forest.risk_groups(thirds, self.times, self.scale)
        yield Text("Importance", "heading")
        yield from forest.importance(self.cohort, self.get(steps.importance(self.analysis), 0.6, 1))

    def accuracy(self, external: bool = False) -> Iterator[Block]:
        found = self.get(steps.accuracy(self.analysis, external), 0, 0.8)
        yield from accuracy.overview(found, self.scale, external)
        yield from () if external else accuracy.glossary()
        yield Text("Explained variation", "heading")
        yield from accuracy.variation(found, self.scale)
        yield Text("AUC over time", "heading")
        yield from accuracy.discrimination(found, self.scale)
        yield Text("Calibration", "heading")
        yield from accuracy.calibration(self.get(steps.calibration(self.analysis, external), 0.8, 1), self.scale)

    def new_patients(self) -> Iterator[Block]:
        predicted = self.get(steps.new_predictions(self.analysis), 0, 0)
        yield from (Text(note.text) for note in steps.new_patients(self.analysis).get().notes)
        yield Table("New patients", pd.DataFrame(), forest.predictions_table(predicted, self.scale))
        for block in self.accuracy(external=True):
            yield block._replace(name=f"External {block.name.lower()}") if isinstance(block, Chart | Table) else block

    def outliers(self) -> Iterator[Block]:
        yield from outliers.ranking(self.analysis, self.get(steps.outliers(self.analysis)), self.with_patients)

    def review(self) -> Iterator[Block]:
        yield from outliers.decisions(self.analysis, self.with_patients)
        if self.analysis.excluded_ids:
            yield from outliers.comparison(self.get(steps.exclusion_comparison(self.analysis)))

    def methods(self) -> Iterator[Block]:
        trained = steps.forest(self.analysis)
        yield from methods.methods(self.analysis, trained.get() if trained.ready else None)
        yield Text("Settings and versions", "heading")
        yield from methods.settings_and_versions(self.analysis)


def gather(analysis: Analysis, with_patients: bool = False, progress: Progress | None = None) -> list[Section]:
    """Every section. One that this cohort cannot have says why, and the others go on."""
    gatherer, label = _Gatherer(analysis, with_patients), outliers.exclusion_label(analysis)
    plan: list[tuple[str, Callable[[], Iterator[Block]], int, list[Block]]] = [
        ("Data", gatherer.data, 0, []),
        ("Censoring", gatherer.censoring, 1, label),
        ("Groups", gatherer.groups, 0, label),
        ("Hazard ratios", gatherer.hazard_ratios, 1, label),
        ("Forest", gatherer.forest, 4, label),
        ("Accuracy", gatherer.accuracy, 3, label),
        *([("New patients", gatherer.new_patients, 2, label)] if analysis.new_patients else []),
        ("Outliers", gatherer.outliers, 5, []),
        ("Review", gatherer.review, 0, []),
        ("Methods", gatherer.methods, 0, []),
    ]
    edges = np.cumsum([0, *(effort for _, _, effort, _ in plan)])
    sections = []
    for place, (title, blocks_of, _, first) in enumerate(plan):
        gatherer.progress = span(progress, *edges[place : place + 2] / edges[-1])
        gatherer.progress(0)
        blocks = list(first)
        try:
            for block in blocks_of():
                blocks.append(block)
        except InputError as error:
            blocks.append(Text(f"Not available. {error}", "info"))
        sections.append(Section(title, blocks))
    return sections


def patient_table(analysis: Analysis) -> pd.DataFrame:
    """Every patient's outcome, out-of-bag prediction, outlier scores and review decision, by ID."""
    cohort, scale = analysis.cohort, analysis.time_scale
    table = pd.DataFrame(
        {"Patient ID": cohort.ids, scale.label: scale.show(cohort.y["time"]), "Event": cohort.y["event"]}
    )
    with suppress(InputError):  # the section says why
        table = table.merge(forest.predictions_table(steps.out_of_bag(analysis).get(), scale), "left", "Patient ID")
    with suppress(InputError):
        table = table.join(steps.outliers(analysis).get().table.reset_index(drop=True).add_prefix("outlier "))
    reviews = [analysis.reviews.get(patient, ("", "")) for patient in cohort.ids]
    return table.join(pd.DataFrame(reviews, columns=["Decision", "Note"]))
