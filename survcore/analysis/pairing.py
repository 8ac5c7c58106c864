"""Which patient of one file, or of one reading of it, is which patient of another.

A pairing is an array of `places`: for each old patient their position in the new records, or -1. None appears twice.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.analysis.records import Records, changed_cells, written_otherwise
from survcore.analysis.review import Review, Unplaced

SAMPLE = 500  # patients enough to tell whether two files are of the same people


def _numbered_rows(records: Records) -> pd.MultiIndex:
    """In a table of counts, patients share a row."""
    return pd.MultiIndex.from_arrays([records.rows, records.rows.to_series().groupby(level=0).cumcount()])


def by_identity(old: Records, new: Records) -> np.ndarray:
    """By ID. A patient without one is found only by a row that has not changed at all."""
    if not has_lasting_ids(old, new):
        return _by_content(old, new, np.full(len(old), -1))
    found = new.find(old.ids)
    return _by_content(old, new, np.where(old.numbered | new.numbered[found], -1, found), old.numbered)


def has_lasting_ids(old: Records, new: Records) -> bool:
    """False without IDs, or if they merely count the rows and some unchanged row now has another number."""
    if not (old.id_column and new.id_column):
        return False
    if not (_counts_rows(old) and _counts_rows(new)):
        return True
    places = _by_content(old, new, np.full(len(old), -1))
    common = np.arange(min(len(old), len(new)))
    unchanged = common[~changed_cells(old, new, common, common, shared_columns(old, new)).any(axis=1)]
    moved_to = np.delete(places, unchanged)
    return set(moved_to) <= {-1, *unchanged}


def _counts_rows(records: Records) -> bool:
    return any(records.ids.equals(pd.RangeIndex(start, start + len(records)).astype(str)) for start in (0, 1))


def _by_content(old: Records, new: Records, places: np.ndarray, among: np.ndarray | bool = True) -> np.ndarray:
    """`places`, with the rows that are written alike, and of the rest those that mean the same.

    Copies of a row pair up only while there are as many: deleting one must not pass its exclusion to the other.
    """
    columns = shared_columns(old, new)
    for by_meaning in False, True:
        then = np.flatnonzero(among & (places < 0))
        now = np.setdiff1d(np.arange(len(new)), places)
        if not (len(columns) and len(then) and len(now)):
            break
        if by_meaning:
            old, new = old.as_meant(columns), new.as_meant(columns)
        found = new.contents(now, columns).get_indexer(old.contents(then, columns))
        places[then] = np.append(now, -1)[found]
    return places


def shared_columns(old: Records, new: Records) -> pd.Index:
    return old.columns.intersection(new.columns, sort=False).difference([old.id_column, new.id_column], sort=False)


def follow(patient: str, old: Records, new: Records) -> str | None:
    """This patient's ID in the new records, if they are there."""
    return patient if old is new else new_ids(old, new).get(patient)


def new_ids(old: Records, new: Records) -> dict[str, str]:
    """By each old ID the new one: by row if both are of one sheet of one file, and otherwise by identity."""
    if (old.seal, old.sheet.layout.sheet) == (new.seal, new.sheet.layout.sheet):
        places = _numbered_rows(new).get_indexer(_numbered_rows(old))
    else:
        places = by_identity(old, new)
    return dict(zip(old.ids[places >= 0], new.ids[places[places >= 0]], strict=True))


def same_people(old: Records, new: Records) -> bool:
    """Whether paired records agree far more than strangers' do. Two sites may both number their patients from 1."""
    places, columns = by_identity(old, new), shared_columns(old, new)
    then = np.flatnonzero(places >= 0)
    if columns.empty or 2 * len(then) < min(len(old), len(new)):
        return False
    then = then[:: len(then) // SAMPLE + 1]
    now = places[then]
    paired = changed_cells(old, new, then, now, columns).mean(axis=0)
    by_chance = written_otherwise(new, new, now, np.random.default_rng(0).permutation(now), columns).mean(axis=0)
    agrees = (paired < by_chance / 3)[by_chance > 0.1]
    return agrees.sum() >= max(1, 0.4 * len(agrees))


def carry(
    reviews: dict[str, Review], unplaced: Iterable[Unplaced], names: dict[str, str], old: Records, new: Records
) -> tuple[dict[str, Review], tuple[Unplaced, ...]]:
    """The decisions under their patients' new IDs, which `names` gives, and those whose patient is not there."""
    found = [patient for patient in reviews if patient in names]
    columns = old.columns.intersection(new.columns, sort=False)
    then, now = old.ids.get_indexer(found), new.ids.get_indexer([names[patient] for patient in found])
    placed = {}
    for patient, changed in zip(found, changed_cells(old, new, then, now, columns), strict=True):
        # The values that a decision was made on are written as the new file writes them, where they mean the same.
        values, before, after = reviews[patient].values, old.values(patient), new.values(names[patient])
        same = {name: after[name] for name in columns[~changed] if values.get(name) == before[name]}
        placed[names[patient]] = replace(reviews[patient], values=values | same, mark=new.marks.get(names[patient], ""))
    lost = [Unplaced(patient, review) for patient, review in reviews.items() if patient not in names]
    for waiting in unplaced:
        returned = _returned(*waiting, new)
        if returned is None or returned in placed:
            lost.append(waiting)
        else:
            placed[returned] = waiting.review
    return placed, tuple(lost)


def _returned(former_id: str, review: Review, new: Records) -> str | None:
    """The patient whose record is as it was when the decision was made, and who has its ID if it had one."""
    if review.mark:
        return new.by_digest.get(review.mark)
    place = new.find(pd.Index([former_id]))[0]
    if place < 0 or new.numbered[place] or not {new.id_column} <= set(review.values) <= set(new.columns):
        return None
    return None if new.changes_since(new.ids[place], review.values) else new.ids[place]
