"""The same analysis without predictors that a second file lacks."""

from collections.abc import Collection

from survcore.analysis.analysis import Analysis
from survcore.analysis.endpoints import reading_of
from survcore.importer import load
from survcore.importer.prepare.landmark import mark_name


def without_predictors(analysis: Analysis, names: Collection[str]) -> Analysis:
    """`names` are the file's, as in `load`. Settings, decisions and the second file stay."""
    reading = reading_of(analysis.cohort)
    marks = zip(reading.outcome.marks, reading.choices.get("by_landmark", ()), strict=True)
    cohort = load(
        analysis.data,
        name=analysis.cohort.name,
        reading=reading,
        exclude=[*reading.choices.get("exclude", ()), *(name for name in names if name in reading.predictors)],
        by_landmark=[part for mark, part in marks if mark_name(mark) not in names],
    )
    return analysis.reread(cohort)
