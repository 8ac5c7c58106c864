"""The steps of follow-up, groups and treatments."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.cohort import Cohort
from survcore.describe import censoring, groups
from survcore.describe.grouping import usual_grouping
from survcore.describe.subgroups import Subgroups, subgroup_effects
from survcore.describe.table_one import TableOne, baseline_table
from survcore.describe.treatments import TreatmentComparison, compare_treatments
from survcore.importer import load
from survcore.runtime import InputError, Result
from survcore.stats.outcome import Outcome

NO_RATIO = {
    "unknown": "A treatment that began later, on no known date, cannot be compared. The treated had to live long "
    "enough to get it, so even a useless one would seem to work (immortal time bias). Add the date on which it began "
    "to the file.",
    "date": "Choose the column of those dates as the treatment. If it is not listed, first name it on the Data page, "
    "among the later treatments.",
}


def follow_up(analysis: Analysis) -> Result[censoring.CensoringSummary]:
    start, data = analysis.settings.curves_from, analysis.data
    return analysis.result(
        "follow-up", lambda cohort: censoring.follow_up(cohort, start, _uncut(cohort, data)), weighted=True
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
    name = "times after a start" if start else "times"
    chosen = analysis.settings.survival_times
    return analysis.results.call(name, censoring.tabulated_times, analysis.analysed, chosen, start).get()


def comparison(analysis: Analysis) -> Result[groups.Comparison]:
    settings = analysis.settings
    return analysis.results.call(
        "comparison", groups.compare_by, analysis.analysed, settings.group, settings.cut_points, settings.curves_from
    )


def grouped_by(analysis: Analysis) -> str:
    return analysis.settings.group or usual_grouping(analysis.analysed.X)


def baseline(analysis: Analysis, members: groups.Members | None = None) -> Result[TableOne]:
    """The chosen columns among these patients; by default, every other predictor by group."""
    compared = comparison(analysis)
    chosen = list(analysis.settings.baseline_columns) if members else []
    data = analysis.data

    def compute(cohort: Cohort) -> TableOne:
        parts = members or compared.get().members
        X = other_predictors(cohort, compared.get().predictor) if len(parts) > 1 else cohort.X
        if set(chosen) - set(cohort.X):  # columns of the file that are not predictors
            wider = load(data, name=cohort.name, reading=cohort.reading, predictors=chosen, exclude=None)
            X = wider.X.set_axis(wider.ids).loc[cohort.ids]
        elif chosen:
            X = X.filter(chosen)
        return baseline_table(X, parts, cohort.weights)

    return analysis.result("baseline table" if members else "baseline", compute, weighted=True)


def other_predictors(cohort: Cohort, predictor: str) -> pd.DataFrame:
    if predictor in cohort.during:
        raise InputError(f"{predictor} happens during follow-up, so it makes no groups at the start. See Treatments.")
    return cohort.X.drop(columns=predictor)


def _levels(analysis: Analysis) -> tuple[list[str], dict[str, float]]:
    """The predictors that make subgroups, and where they are cut."""
    settings = analysis.settings
    return [name for name in settings.subgroups if name != grouped_by(analysis)], settings.subgroup_cuts


def subgroups(analysis: Analysis) -> Result[Subgroups]:
    compared = comparison(analysis)
    named = analysis.settings.treated, analysis.settings.against
    levels = _levels(analysis)

    def compute(cohort: Cohort) -> Subgroups:
        found = compared.get()
        X = other_predictors(cohort, found.predictor)
        return subgroup_effects(X, cohort.outcome, groups.two_groups(found.members, *named), *levels, None)

    return analysis.result("subgroups", compute, weighted=True)


def treatments(analysis: Analysis) -> Result[TreatmentComparison]:
    """The grouping's column is the treatment. One of `Cohort.during` is compared at a landmark."""
    settings = analysis.settings
    name = grouped_by(analysis)
    cuts, named = settings.cut_points, (settings.treated, settings.against)
    confounders, decided = settings.confounders, settings.decided
    options: dict[str, Any] = {"method": settings.weighting, "landmark": settings.curves_from, "seed": settings.seed}

    def compute(cohort: Cohort) -> TreatmentComparison:
        arms: dict[str, Any] = {"dated": name in cohort.during}
        if name in cohort.during:
            column = cohort.during[name]
        elif decided in NO_RATIO:
            raise InputError(NO_RATIO[decided])
        elif cohort.intervals and cohort.intervals.X[name].groupby(cohort.intervals.patient).nunique().max() > 1:
            raise InputError(f"{name} changes during follow-up. The Hazard ratios page counts each row's own value.")
        else:
            column = groups.labels_by(cohort, name, cuts)
            arms["reference"], arms["treated"] = groups.two_groups(groups.members_of(column), *named)
        X = cohort.X.filter(confounders or cohort.X.columns).assign(**{name: column})
        return compare_treatments(X, cohort.outcome, name, **arms, **options)

    return analysis.result("treatments", compute, weighted=True)


def adjusted_subgroups(analysis: Analysis) -> Result[Subgroups]:
    compared = treatments(analysis)
    levels = _levels(analysis)

    def compute(cohort: Cohort) -> Subgroups:
        found = compared.get()
        X = cohort.X if levels[0] else found.confounders
        return subgroup_effects(X, found.weighted, found.adjusted.members, *levels, found.rebalanced)

    return analysis.result("adjusted subgroups", compute, weighted=True)
