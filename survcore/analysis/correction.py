"""An analysis is carried over to a corrected file, or to fewer predictors."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survcore.analysis import pairing
from survcore.analysis.analysis import Analysis, Upload
from survcore.analysis.endpoints import reading_of
from survcore.analysis.records import Records, changed_cells
from survcore.cohort import Cohort
from survcore.importer import load
from survcore.importer.formats.sources import Source, with_joined_files
from survcore.importer.prepare.landmark import mark_name
from survcore.runtime import InputError


@dataclass(frozen=True, eq=False)
class Changes:
    """`added` and `removed` have each patient's ID and row; `cells` also has the column, before and after."""

    added: pd.DataFrame
    removed: pd.DataFrame
    cells: pd.DataFrame
    new_columns: list[str]
    lost_columns: list[str]
    by_id: bool  # False if patients were matched by their values


def correct_analysis(analysis: Analysis, path: Source) -> Analysis:
    """A new analysis, of a corrected copy of the data, with the same reading, endpoints, settings and decisions.

    Examples
    --------
    >>> import io, pandas
    >>> analysis = survcore.Analysis.from_sample("lung")
    >>> analysis = survcore.correct_analysis(analysis, pandas.read_csv(io.BytesIO(analysis.data)).drop(index=16))
    """
    successor = corrected(analysis, Upload.of(path))
    if not same_people(analysis, successor):
        raise InputError(f"{successor.cohort.name} does not seem to hold the patients of {analysis.cohort.name}.")
    return successor


def corrected(analysis: Analysis, upload: Upload, cohort: Cohort | None = None) -> Analysis:
    """The analysis of the corrected file, which is joined and read as the old one was unless its `cohort` is given."""
    data = upload.data
    if cohort is None:
        data = with_joined_files(data, analysis.data)
        cohort = load(data, name=upload.name, reading=analysis.cohort.reading)
    successor = analysis.reread(cohort, data)
    successor.source, successor.saved_name = "revised", ""
    return successor


def same_people(before: Analysis, after: Analysis) -> bool:
    return pairing.same_people(before.records, after.records)


def changes(old: Records, new: Records) -> Changes:
    places, columns = pairing.by_identity(old, new), pairing.shared_columns(old, new)
    then = np.argsort(places)[np.sum(places < 0) :]  # in the new file's order
    now = places[then]
    changed = changed_cells(old, new, then, now, columns)
    pair, column = changed.nonzero()
    cells = _patients(new).iloc[now[pair]].assign(Column=columns[column])
    for name, records, patients in ("Before", old, then), ("After", new, now):
        cells[name] = records.block(patients, columns).filter(changed.ravel()).to_pylist()
    return Changes(
        added=_patients(new).drop(now),
        removed=_patients(old).drop(then),
        cells=cells,
        new_columns=list(new.columns.difference(old.columns, sort=False)),
        lost_columns=list(old.columns.difference(new.columns, sort=False)),
        by_id=pairing.has_lasting_ids(old, new),
    )


def _patients(records: Records) -> pd.DataFrame:
    return pd.DataFrame({"Patient ID": records.ids, "Row": records.rows})


def without_predictors(analysis: Analysis, names: Collection[str]) -> Analysis:
    """The analysis without these columns, which a second file lacks. Settings, decisions and that file stay."""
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
