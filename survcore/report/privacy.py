"""What the default report hides of a result, so that it spells out no patient, by subtraction either.

Each result is computed once, for the pages and the report alike. Nothing here changes an estimate or a test.
"""

import json
import re
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survcore.analysis import Analysis
from survcore.analysis.steps.modelling import SideBySide
from survcore.analysis.steps.predicting import matching
from survcore.cohort import Cohort
from survcore.cohort.levels import SMALLEST_SHARED, pool_name
from survcore.describe.groups import Comparison
from survcore.describe.subgroups import Subgroups
from survcore.describe.table_one import Levels, Quartiles
from survcore.importer.second_file.new_patients import quotes_rare_value
from survcore.regression.hazard_ratios import HazardRatios
from survcore.runtime import InputError

FEWEST_FOR_QUARTILES = 4 * SMALLEST_SHARED
_ANSWERS_WITHOUT_CELLS = {"match", "group_at", "unknown", "as_written", "scale", "whole_file", "time_unit"}


@singledispatch
def hide(found: Any) -> Any:
    """The part of a result that may be shared. Raises InputError if none of it may."""
    raise TypeError(f"Nothing says what may be shared of a {type(found).__name__}.")


@hide.register
def _cohort(cohort: Cohort) -> Cohort:
    if len(cohort) < SMALLEST_SHARED:
        raise InputError(f"With under {SMALLEST_SHARED} patients these results would describe single ones.")
    return cohort


@hide.register
def _groups(found: Comparison) -> Comparison:
    """If one group alone were left, the cohort's curve minus its own would be that of the hidden patients."""
    arms = [arm for arm in found.arms if len(arm.outcome) >= SMALLEST_SHARED]
    if len(arms) == len(found.arms):
        return found
    arms = arms if len(arms) > 1 else []
    ratios, fine_gray = (hide(model) if model and arms else None for model in (found.ratios, found.fine_gray))
    return found._replace(arms=arms, ratios=ratios, fine_gray=fine_gray, n_hidden=len(found.arms) - len(arms))


@hide.register
def _ratios(found: HazardRatios) -> HazardRatios:
    return replace(found, table=found.table[found.shareable], curved=found.curved and hide(found.curved))


@hide.register
def _models(models: SideBySide) -> SideBySide:
    if models.adjusted.n_events < SMALLEST_SHARED:
        raise InputError(f"With under {SMALLEST_SHARED} events the ratios would describe the patients who had them.")
    return models._replace(adjusted=hide(models.adjusted), fine_gray=models.fine_gray and hide(models.fine_gray))


@hide.register
def _subgroups(found: Subgroups) -> Subgroups:
    """Where a ratio can be estimated shows in which level an arm's few events are, and so whose they are."""
    if found.counts[0, :2].min() < SMALLEST_SHARED:
        raise InputError(f"Subgroups are not shown for a group of under {SMALLEST_SHARED} patients.")
    table, hidden = found.table.astype({"patients": "Int64", "events": "Int64"}), _rows_with_few(found.counts)
    for rows in table.groupby("predictor").indices.values():
        hidden[rows] = _with_complement(hidden[rows], found.counts[rows])
    hidden[0] = False  # everyone, as in the table of groups
    table.loc[hidden, "patients":] = np.nan
    table.loc[hidden, "level"] = "Hidden levels"
    order = np.lexsort((hidden, pd.factorize(table["predictor"])[0]))
    return found._replace(table=table.iloc[order].drop_duplicates(["predictor", "level"]))


@hide.register
def _quartiles(found: Quartiles) -> Quartiles:
    """A small group's quartiles are its patients' own values, so its mean stands in for them."""
    few = _few(found.known)
    few[0] |= few.any() and found.known[0] < FEWEST_FOR_QUARTILES  # the overall mean would give the hidden one
    return found._replace(
        quartiles=np.where(found.known[:, None] < FEWEST_FOR_QUARTILES, np.nan, found.quartiles),
        means=np.where(few, np.nan, found.means),
        difference=np.nan if few.any() else found.difference,
    )


@hide.register
def _levels(found: Levels) -> Levels:
    """Rare levels lose their names. Small counts go, and a rectangle around them, which no total can then fill."""
    names, counts, rare = found.names, found.counts.astype(float), _few(found.counts[:, 0])
    if rare.any():
        names = [*pd.Index(names)[~rare], pool_name(rare.sum())]
        counts = np.vstack([counts[~rare], counts[rare].sum(axis=0)])
    groups = counts[:, 1:] if counts.shape[1] > 1 else counts
    rows, columns = _rows_with_few(groups), _rows_with_few(groups.T)
    for _ in range(2):
        rows = _with_complement(rows, groups[:, columns])
        columns = _with_complement(columns, groups[rows].T)
    groups[np.ix_(rows, columns)] = np.nan
    if _few(counts[:, 0]).any():
        counts[rows, 0] = np.nan
    return found._replace(names=names, counts=counts, difference=np.nan if rows.any() else found.difference)


def _few(counts: np.ndarray) -> np.ndarray:
    return (counts > 0) & (counts < SMALLEST_SHARED)


def _rows_with_few(counts: np.ndarray) -> np.ndarray:
    return _few(counts).sum(axis=1) > 0


def _with_complement(hidden: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The hidden rows of `counts` and the next smallest, until they are several and none of their sums is small."""
    hidden = hidden.copy()
    for row in np.argsort(counts.sum(axis=1), kind="stable"):
        if hidden.any() and (hidden.sum() < 2 or counts[hidden].sum(axis=0).min() < SMALLEST_SHARED):
            hidden[row] = True
    return hidden


def quotes_rare_cell(analysis: Analysis) -> bool:
    """Whether a choice or setting of the endpoint in use holds text that few cells of the file have."""
    cohort = analysis.cohort
    if cohort.shareable_choices != cohort.choices or _quotes_second_file(analysis):
        return True
    quoted = re.findall(r'"(?:[^"\\]|\\.)*"', json.dumps(list(analysis.settings.changed.values())))
    texts = {*map(json.loads, quoted), analysis.endpoint_name} - {*cohort.X}
    if not (words := [text.strip().lower() for text in texts if any(map(str.isalpha, text))]):
        return False
    cells = pc.utf8_lower(analysis.records.cells)
    counts = cells.filter(pc.is_in(cells, pa.array(words, cells.type))).value_counts().field("counts")
    return any(number < SMALLEST_SHARED for number in counts.to_pylist())


def _quotes_second_file(analysis: Analysis) -> bool:
    answers = analysis.settings.new_file_choices.keys() - _ANSWERS_WITHOUT_CELLS
    if not answers or answers - {"recode", "outcome"}:  # only those two can be checked
        return bool(answers)
    try:
        return quotes_rare_value(matching(analysis).get())
    except InputError:
        return True
