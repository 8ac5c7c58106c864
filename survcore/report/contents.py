"""Run the whole analysis, and gather what the report and the workbook hold."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.report.blocks import NOT_REACHED, Block, Method, Request, Section, Table, Text
from survcore.report.document import html_report
from survcore.report.sections import (
    accuracy,
    censoring,
    forest,
    groups,
    methods,
    new_patients,
    outliers,
    ratios,
    reading,
)
from survcore.runtime import InputError, Progress, span


def title(analysis: Analysis) -> str:
    return f"Survival analysis of {analysis.cohort.name}"


def preface(with_patients: bool) -> str:
    holds = (
        "This report lists individual patients."
        if with_patients
        else "This report holds no ID, no text from a single patient's record, and no group of under five patients. "
        "It is not anonymous: each step and tick of a curve marks the time of an event or censoring in that group, "
        "and small counts can be read from curves and tables."
    )
    return f"Made with Survcore, a research tool and not a medical device. {holds}"


def gather(analysis: Analysis, with_patients: bool = False, progress: Progress | None = None) -> list[Section]:
    """Every section. One that this cohort cannot have says why, and the others go on."""
    label = outliers.exclusion_label(analysis)
    plan: list[tuple[str, Callable[[Request], Iterator[Block]], int, list[Block]]] = [
        ("Data", reading.chapter, 0, []),
        ("Survival and censoring", censoring.chapter, 1, label),
        ("Groups", groups.chapter, 0, label),
        ("Hazard ratios", ratios.chapter, 1, label),
        ("Forest", forest.chapter, 4, label),
        ("Accuracy", accuracy.chapter, 3, label),
        *([("New patients", new_patients.chapter, 2, label)] if analysis.new_patients else []),
        ("Outliers", outliers.chapter, 5 if with_patients else 1, []),
        ("Review", outliers.review_chapter, 0, []),
    ]
    edges = np.cumsum([0, *(effort for _, _, effort, _ in plan)])
    sections, done = [], []
    for place, (name, chapter, _, first) in enumerate(plan):
        request = Request(analysis, with_patients, span(progress, *edges[place : place + 2] / edges[-1]))
        request.progress(0)
        blocks = list(first)
        try:
            for block in chapter(request):
                blocks.append(block)
        except InputError as error:
            blocks.append(Text(f"Not available. {error}", "info"))
        done += [block for block in blocks if isinstance(block, Method)]
        sections.append(Section(name, [block for block in blocks if not isinstance(block, Method)]))
    return [*sections, Section("Methods", methods.chapter(analysis, done, with_patients))]


def patient_table(analysis: Analysis) -> pd.DataFrame:
    """Every patient's outcome, out-of-bag prediction, outlier scores and review decision, by ID."""
    cohort, scale = analysis.cohort, analysis.time_scale
    outcome, recorded = cohort.outcome, scale if analysis.settings.shown_unit else scale.as_recorded
    table = pd.DataFrame(
        {"Patient ID": cohort.ids, recorded.label: recorded.show(outcome.time), "Event": outcome.event}
    )
    if outcome.competing is not None:
        table["Competing event"] = outcome.competing
    if outcome.entry is not None:
        table[f"Entry ({recorded.name})"] = recorded.show(outcome.entry)
    with suppress(InputError):  # the section says why
        table = table.merge(forest.predictions_table(steps.out_of_bag(analysis).get(), scale), "left", "Patient ID")
    with suppress(InputError):
        table = table.join(steps.outliers(analysis).get().table.reset_index(drop=True).add_prefix("outlier "))
    reviews = [(each.decision, each.note) if each else ("", "") for each in map(analysis.reviews.get, cohort.ids)]
    return table.join(pd.DataFrame(reviews, columns=["Decision", "Note"]))


def make_report(analysis: Analysis, with_patients: bool = False, progress: Progress | None = None) -> str:
    """The HTML report. Rows and figures that show single patients need `with_patients`."""
    return html_report(gather(analysis, with_patients, progress), title(analysis), preface(with_patients))


def make_word(analysis: Analysis, with_patients: bool = False, progress: Progress | None = None) -> bytes:
    """The same report as a Word file."""
    from survcore.report.word import word_report

    sections = gather(analysis, with_patients, span(progress, 0, 0.5))
    return word_report(sections, title(analysis), preface(with_patients), span(progress, 0.5, 1))


def make_workbook(analysis: Analysis, progress: Progress | None = None) -> bytes:
    """All tables at full precision, and a sheet of every patient by ID."""
    from survcore.report.spreadsheets import workbook

    sections = gather(analysis, True, span(progress, 0, 0.5))
    tables = [Table("Patients", pd.DataFrame(), patient_table(analysis), NOT_REACHED)]
    tables += [block for section in sections for block in section.blocks if isinstance(block, Table)]
    label = f"Curves, models and scores are after exclusions ({len(analysis.applied_exclusions):,} in outlier review)."
    return workbook(tables, label if analysis.applied_exclusions else "", span(progress, 0.5, 1))
