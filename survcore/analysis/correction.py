"""A corrected file takes the place of the one that an analysis was made on."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from survcore.analysis import pairing
from survcore.analysis.analysis import Analysis, Upload
from survcore.analysis.records import Records, changed_cells
from survcore.cohort import Cohort
from survcore.importer import Choices, load, read_sheet
from survcore.importer.formats.sources import with_joined_files
from survcore.runtime import InputError


@dataclass(frozen=True, eq=False)
class Changes:
    """`added` and `removed` have the columns "id" and "row"; `cells` also has "column", "before" and "after"."""

    added: pd.DataFrame
    removed: pd.DataFrame
    cells: pd.DataFrame
    new_columns: list[str]
    lost_columns: list[str]
    by_id: bool  # False if patients were matched by their values


def correct_analysis(analysis: Analysis, path: str | PathLike[str]) -> Analysis:
    """A new analysis, of a corrected copy of the data file, with the same reading, settings and decisions."""
    successor = corrected(analysis, with_joins(analysis, Upload(Path(path).name, Path(path).read_bytes())))
    if not same_people(analysis, successor):
        raise InputError(f"{Path(path).name} does not seem to hold the patients of {analysis.cohort.name}.")
    return successor


def with_joins(analysis: Analysis, upload: Upload) -> Upload:
    """A corrected main file, with whatever was joined to the old one."""
    return Upload(upload.name, with_joined_files(upload.data, analysis.data))


def corrected(analysis: Analysis, upload: Upload, cohort: Cohort | None = None) -> Analysis:
    """The analysis of the corrected file, which is read as the old one was unless its `cohort` is given."""
    if cohort is None:
        cohort = load(upload.data, name=upload.name, reading=analysis.cohort.reading)
    successor = replace(
        analysis.on_cohort(cohort), data=upload.data, source="revised", saved_name="", newer_reading=None
    )
    successor.take_decisions(analysis, pairing.by_identity(analysis.records, successor.records))
    return successor


def same_people(before: Analysis, after: Analysis) -> bool:
    old, new = before.records, after.records
    return pairing.same_people(old, new, pairing.by_identity(old, new))


def looks_corrected(analysis: Analysis, upload: Upload) -> bool:
    """As `same_people`, for a file that gives no cohort until a question is answered."""
    old, sheet = analysis.records, read_sheet(upload.data, upload.name, Choices(), analysis.cohort.reading)
    column = sheet.find(old.id_column) if old.id_column else None
    ids = column.cells.fill_null("").to_pylist() if column else sheet.rows.astype(str)
    new = Records.in_sheet(sheet, pd.Series(ids, sheet.rows).str.strip(), column.name if column else "", upload.data)
    return pairing.same_people(old, new, pairing.by_identity(old, new))


def changes(old: Records, new: Records) -> Changes:
    pairs, columns = pairing.by_identity(old, new), pairing.shared_columns(old, new)
    order = np.argsort(pairs.new)
    then, now = old.block(pairs.old[order], columns), new.block(pairs.new[order], columns)
    changed = np.flatnonzero(changed_cells(old, new, pairs.old[order], pairs.new[order], columns))
    pair, column = np.divmod(changed, max(1, len(columns)))
    cells = _patients(new, pairs.new[order][pair]).assign(
        column=columns[column], before=then.take(changed).to_pylist(), after=now.take(changed).to_pylist()
    )
    return Changes(
        _patients(new, np.setdiff1d(np.arange(len(new)), pairs.new)),
        _patients(old, np.setdiff1d(np.arange(len(old)), pairs.old)),
        cells,
        list(new.columns.difference(old.columns, sort=False)),
        list(old.columns.difference(new.columns, sort=False)),
        bool(old.id_column and new.id_column) and not pairing.renumbered(old, new),
    )


def _patients(records: Records, positions: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"id": records.ids[positions], "row": records.rows[positions]})
