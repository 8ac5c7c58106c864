"""Follow-up and groups."""

from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.cohort import Cohort
from survcore.describe import censoring, groups
from survcore.describe.subgroups import Subgroups, subgroup_effects
from survcore.describe.table_one import baseline_table
from survcore.importer import load
from survcore.runtime import Result
from survcore.stats.outcome import Outcome


def follow_up(analysis: Analysis) -> Result[censoring.CensoringSummary]:
    start, data = analysis.settings.curves_from, analysis.data
    return analysis.result("follow-up", lambda cohort, _: censoring.follow_up(cohort, start, _uncut(cohort, data)))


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
    return analysis.result(name, lambda cohort, _: censoring.tabulated_times(cohort, chosen, start)).get()


def comparison(analysis: Analysis) -> Result[groups.Comparison]:
    grouping = analysis.settings.group, analysis.settings.cut_points, analysis.settings.curves_from
    return analysis.result("comparison", lambda cohort, _: groups.compare_by(cohort, *grouping))


def baseline(analysis: Analysis) -> Result[pd.DataFrame]:
    compared = comparison(analysis)
    return analysis.result("baseline", lambda cohort, _: baseline_table(cohort.X, compared.get()))


def subgroups(analysis: Analysis) -> Result[Subgroups]:
    compared, chosen = comparison(analysis), (analysis.settings.treated, analysis.settings.subgroups)
    return analysis.result(
        "subgroups", lambda cohort, progress: subgroup_effects(cohort, compared.get(), *chosen, progress)
    )
