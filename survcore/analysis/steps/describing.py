"""The steps of follow-up, groups and treatments."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.cohort import Cohort
from survcore.describe import censoring, groups
from survcore.describe.grouping import group_labels, usual_grouping
from survcore.describe.subgroups import Subgroups, subgroup_effects
from survcore.describe.table_one import TableOne, baseline_table
from survcore.describe.treatments import TreatmentComparison, compare_treatments
from survcore.importer import load
from survcore.runtime import InputError, Progress, Result, span
from survcore.stats.outcome import Outcome

UNDATED = (
    "A treatment that began later, on no known date, cannot be compared. The treated had to live long enough to get "
    "it, so even a useless one would seem to work (immortal time bias). Add the date on which it began to the file."
)
NO_DATE = (
    "On the Data page, name that column of dates as one that happens during follow-up. Then choose it as the treatment."
)


def follow_up(analysis: Analysis) -> Result[censoring.CensoringSummary]:
    start, data = analysis.settings.curves_from, analysis.data
    return analysis.result(
        "follow-up", lambda cohort, _: censoring.follow_up(cohort, start, _uncut(cohort, data)), weighted=True
    )


def _uncut(cohort: Cohort, data: bytes) -> Outcome | None:
    """The same patients' outcome without the end of follow-up, if the cohort has one."""
    reading = cohort.reading
    if not (data and reading and reading.outcome.end):
        return None
    whole = load(data, name=cohort.name, reading=replace(reading, outcome=replace(reading.outcome, end=None)))
    return whole.outcome[pd.Index(whole.ids).isin(cohort.ids)]


def censoring_dependence(analysis: Analysis) -> Result[censoring.Dependence]:
    return analysis.result("dependence", censoring.censoring_dependence)


def tabulated_times(analysis: Analysis, start: float = 0.0) -> np.ndarray:
    """`start` is that of the curves to be tabulated, if it may be later than the cohort's own."""
    chosen, name = analysis.settings.survival_times, "times after a start" if start else "times"
    return analysis.result(
        name, lambda cohort, _: censoring.tabulated_times(cohort, chosen, start), weighted=True
    ).get()


def comparison(analysis: Analysis) -> Result[groups.Comparison]:
    grouping = analysis.settings.group, analysis.settings.cut_points, analysis.settings.curves_from
    return analysis.result("comparison", lambda cohort, _: groups.compare_by(cohort, *grouping), weighted=True)


def grouped_by(analysis: Analysis) -> str:
    return analysis.settings.group or usual_grouping(analysis.analysed.X)


def baseline(analysis: Analysis) -> Result[TableOne]:
    """Every other predictor, by group."""
    compared = comparison(analysis)

    def compute(cohort: Cohort, _: Progress) -> TableOne:
        found = compared.get()
        return baseline_table(other_predictors(cohort, found.predictor), found.members, cohort.weights)

    return analysis.result("baseline", compute, weighted=True)


def other_predictors(cohort: Cohort, predictor: str) -> pd.DataFrame:
    if predictor in cohort.during:
        raise InputError(f"{predictor} happens during follow-up, so it makes no groups at the start. See Treatments.")
    return cohort.X.drop(columns=predictor)


def subgroups(analysis: Analysis) -> Result[Subgroups]:
    compared = comparison(analysis)
    named = analysis.settings.treated, analysis.settings.against
    levels = analysis.settings.subgroups, analysis.settings.subgroup_cuts

    def compute(cohort: Cohort, progress: Progress) -> Subgroups:
        found = compared.get()
        X = other_predictors(cohort, found.predictor)
        members = {name: found.members[name] for name in groups.two_groups(found.members, *named)}
        return subgroup_effects(X, cohort.outcome, members, *levels, None, progress)

    return analysis.result("subgroups", compute, weighted=True)


def treatments(analysis: Analysis) -> Result[TreatmentComparison]:
    """The grouping's column is the treatment. One of `Cohort.during` is compared at a landmark."""
    settings = analysis.settings
    name, cuts, named = grouped_by(analysis), settings.cut_points, (settings.treated, settings.against)
    confounders, decided = settings.confounders, settings.decided
    options: dict[str, Any] = {"method": settings.weighting, "landmark": settings.curves_from, "seed": settings.seed}

    def compute(cohort: Cohort, progress: Progress) -> TreatmentComparison:
        X = cohort.X.filter(confounders) if confounders else cohort.X
        if name in cohort.during:
            X = X.assign(**{name: cohort.during[name]})
            return compare_treatments(X, cohort.outcome, name, dated=True, progress=progress, **options)
        if decided in ("date", "unknown"):
            raise InputError(UNDATED if decided == "unknown" else NO_DATE)
        if cohort.intervals and cohort.intervals.X[name].groupby(cohort.intervals.patient).nunique().max() > 1:
            raise InputError(f"{name} changes during follow-up. The Hazard ratios page counts each row's own value.")
        labels = group_labels(cohort.X[name], cuts)
        reference, treated = groups.two_groups(groups.members_of(labels), *named)
        return compare_treatments(
            X.assign(**{name: labels}), cohort.outcome, name, treated=treated, reference=reference, progress=progress,
            **options,
        )  # fmt: skip

    return analysis.result("treatments", compute, weighted=True)


def adjusted_subgroups(analysis: Analysis) -> Result[Subgroups]:
    compared = treatments(analysis)
    levels = analysis.settings.subgroups, analysis.settings.subgroup_cuts

    def compute(cohort: Cohort, progress: Progress) -> Subgroups:
        found = compared.get(span(progress, 0, 0.5))
        X = cohort.X if levels[0] else found.confounders
        return subgroup_effects(
            X, found.weighted, found.adjusted.members, *levels, found.rebalanced, span(progress, 0.5, 1)
        )

    return analysis.result("adjusted subgroups", compute, weighted=True)
