"""The reviewer's decisions, and what they change."""

from collections.abc import Iterator

import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.regression.exclusions import ExclusionComparison
from survcore.report.blocks import Block, Method, Table, Text
from survcore.report.request import Request

BY_CONSTRUCTION = (
    "C rises by construction when the patients who fit worst are left out. That is no "
    "evidence of a better model. Exclude only records that you know to be wrong, and report both results."
)


def exclusion_label(analysis: Analysis) -> list[Block]:
    if not (count := len(analysis.applied_exclusions)):
        return []
    return [
        Text(
            f"After exclusions: {count:,} of {len(analysis.cohort):,} patients were excluded in outlier review. "
            "Leaving out patients who fit badly raises scores by construction.",
            "warning",
        )
    ]


def decisions(analysis: Analysis, with_patients: bool) -> list[Block]:
    if not analysis.reviews:
        return [Text("No review decisions were recorded.")]
    rows = [(patient, decision.capitalize(), note) for patient, (decision, note) in analysis.reviews.items()]
    table = pd.DataFrame(rows, columns=["Patient ID", "Decision", "Note"])
    counts = table["Decision"].value_counts().reset_index(name="Patients")
    return [Text("Decisions so far", "heading"), Table("Review decisions", table if with_patients else counts, table)]


def comparison(found: ExclusionComparison) -> list[Block]:
    names = ["Predictor", "Everyone", "After exclusions"]
    return [
        Text(found.finding, "finding"),
        Text(BY_CONSTRUCTION, "warning"),
        Table("With and without the excluded", found.table.set_axis(names, axis=1)),
        Text("Hazard ratios, with 95% limits. That of a number is for one unit of it."),
        *map(Text, dict.fromkeys(found.before.notes + found.after.notes)),
    ]


def chapter(request: Request) -> Iterator[Block]:
    yield from decisions(request.analysis, request.with_patients)
    if request.analysis.excluded_ids:
        yield from comparison(request.get(steps.exclusion_comparison(request.analysis)))
    if excluded := len(request.analysis.applied_exclusions):
        everyone = len(request.analysis.cohort)
        yield Method(f"After that review, {excluded:,} of {everyone:,} patients were excluded from the rest.")
