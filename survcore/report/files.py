"""An analysis in, a report or a workbook out."""

from survcore.analysis import Analysis
from survcore.report.contents import gather, patient_table
from survcore.report.document import html_report
from survcore.report.spreadsheets import workbook
from survcore.runtime import Progress, span


def make_report(analysis: Analysis, with_patients: bool = False, progress: Progress | None = None) -> str:
    """The HTML report. Rows and figures that show single patients need `with_patients`."""
    return html_report(gather(analysis, with_patients, progress), analysis.cohort.name, with_patients)


def make_workbook(analysis: Analysis, progress: Progress | None = None) -> bytes:
    """All tables at full precision, and a sheet of every patient by ID."""
    sections = gather(analysis, True, span(progress, 0, 0.5))
    label = f"Curves, models and scores are after exclusions ({len(analysis.applied_exclusions):,} in outlier review)."
    return workbook(
        sections, patient_table(analysis), label if analysis.applied_exclusions else "", span(progress, 0.5, 1)
    )
