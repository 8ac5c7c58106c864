"""What the review's decisions, and a corrected file, do to the results."""

from dataclasses import replace

from survcore.analysis import correction
from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.describing import hazard_ratios
from survcore.regression.exclusions import ExclusionComparison
from survcore.regression.ratios import HazardRatios
from survcore.runtime import InputError, Progress, Result, Results, span


def exclusion_comparison(analysis: Analysis) -> Result[ExclusionComparison]:
    """Both are the model of the Hazard ratios page, with its settings."""
    before, after = (hazard_ratios(_with_exclusions(analysis, applied)) for applied in (False, True))

    def compute(progress: Progress) -> ExclusionComparison:
        return ExclusionComparison(before.get(span(progress, 0, 0.5)), after.get(span(progress, 0.5, 1)))

    return analysis.results.of("exclusions", compute)


def _with_exclusions(analysis: Analysis, applied: bool) -> Analysis:
    if applied == analysis.settings.apply_exclusions:
        return analysis
    twin = replace(analysis, settings=replace(analysis.settings, apply_exclusions=applied))
    twin.results = analysis.results.of("with exclusions the other way", lambda _: Results()).get()
    return twin


def changes(before: Analysis, after: Analysis) -> Result[correction.Changes]:
    old, new = before.records, after.records
    return after.results.of("changes", lambda _: correction.changes(old, new))


def ratios_before_and_after(before: Analysis, after: Analysis) -> Result[tuple[HazardRatios, ...]]:
    """Empty if either cohort has no model."""
    old, new = hazard_ratios(before), hazard_ratios(after)

    def compute(progress: Progress) -> tuple[HazardRatios, ...]:
        try:
            return old.get(span(progress, 0, 0.5)), new.get(span(progress, 0.5, 1))
        except InputError:
            return ()

    return after.results.of("ratios before and after", compute)
