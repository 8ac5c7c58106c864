"""Run the whole analysis, and gather what the report and the workbook hold."""

from contextlib import suppress

import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.report.blocks import NOT_REACHED, Block, Entry, Method, Request, Section, Table, Text
from survcore.report.document import html_report
from survcore.report.sections import (
    accuracy,
    curves,
    forest,
    groups,
    methods,
    new_patients,
    outliers,
    over_time,
    ratios,
    reading,
    treatments,
    validation,
)
from survcore.runtime import InputError, Progress, span

SCORES = (
    accuracy.overview, accuracy.variation, accuracy.discrimination, validation.of_column, validation.of_models,
    validation.thresholds, validation.by_subgroup,
)  # fmt: skip
# An Entry that is written out here stands for a chapter that has not yet been divided into catalogued results.
FULL_REPORT: dict[str, list[Entry]] = {
    "Data": [Entry("", "", reading.chapter)],
    "Survival and censoring": [curves.survival, curves.exits, curves.missing, curves.dependence],
    "Groups": [
        groups.curves,
        groups.differences,
        groups.pairwise,
        groups.competing,
        groups.repeated,
        groups.baseline,
        treatments.subgroups,
    ],
    "Treatments": [treatments.effect, treatments.overlap, treatments.balance, treatments.adjusted_subgroups],
    "Hazard ratios": [
        ratios.hazard_ratios,
        ratios.univariable_ratios,
        over_time.proportional_hazards,
        over_time.time_ratios,
        ratios.equation,
    ],
    "Forest": [forest.risk_groups, forest.aggregated, forest.importance, forest.effects],
    "Accuracy": [*(each[False] for each in SCORES), accuracy.glossary],
    "New patients": [
        new_patients.predictions,
        new_patients.cohorts,
        *(each[True] for each in SCORES),
        new_patients.recalibration,
    ],
    "Outliers": [outliers.screening, outliers.dual_bootstrap],
    "Review": [outliers.review_chapter],
}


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
    total = sum(entry.effort for entries in FULL_REPORT.values() for entry in entries)
    sections, done, spent = [], [], 0
    for name, entries in FULL_REPORT.items():
        blocks: list[Block] = []
        for entry in entries:
            request = Request(analysis, with_patients, span(progress, spent / total, (spent + entry.effort) / total))
            request.progress(0)
            spent += entry.effort
            own: list[Block] = []
            try:
                if all(getattr(analysis.settings, asked) for asked in ("group", "decided") if asked in entry.own):
                    own.extend(entry(request))
            except InputError as error:
                own.append(Text(f"Not available. {error}", "info"))
            done += [block for block in own if isinstance(block, Method)]
            own = [block for block in own if not isinstance(block, Method) and getattr(block, "kind", "") != "lead"]
            said = {block for block in blocks if isinstance(block, Text)}  # such as a caveat that several results share
            own = [block for block in own if not (isinstance(block, Text) and block in said)]
            blocks += [Text(entry.title, "heading"), *own] if blocks and own else own
        if blocks:
            sections.append(Section(name, blocks if name in ("Data", "Outliers", "Review") else label + blocks))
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
        table = table.merge(forest.predictions_table(analysis), "left", "Patient ID")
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
