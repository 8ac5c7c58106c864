"""An analysis in, a report or a workbook out."""

import pandas as pd

from survcore.analysis import Analysis
from survcore.report.blocks import NOT_REACHED, Table
from survcore.report.contents import gather, patient_table, preface, title
from survcore.report.document import html_report
from survcore.runtime import Progress, span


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
