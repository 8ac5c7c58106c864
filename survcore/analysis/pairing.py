"""Which patient of one file, or of one reading of it, is which patient of another."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.analysis.records import Records, changed_cells, differ
from survcore.analysis.review import Review, Unplaced

SAMPLE = 500  # patients enough to tell whether two files are of the same people


class Pairing(NamedTuple):
    """Positions in the old and new records. Nobody appears twice."""

    old: np.ndarray
    new: np.ndarray

    @classmethod
    def of(cls, old: np.ndarray, new: np.ndarray) -> "Pairing":
        """`new` is -1 for an old patient who was not found."""
        return cls(old[new >= 0], new[new >= 0])


NOBODY = Pairing(np.zeros(0, int), np.zeros(0, int))


def by_row(old: Records, new: Records) -> Pairing:
    """For two readings of one sheet."""
    then, now = (pd.Series(records.rows) for records in (old, new))  # in a table of counts, patients share a row
    then, now = (pd.MultiIndex.from_arrays([rows, rows.groupby(rows).cumcount()]) for rows in (then, now))
    return Pairing.of(np.arange(len(old)), now.get_indexer(then))


def by_identity(old: Records, new: Records) -> Pairing:
    """By ID. A patient without one is found only by a row that has not changed at all."""
    if renumbered(old, new):
        return _by_content(old, new, np.arange(len(old)), np.arange(len(new)))
    named = np.flatnonzero(~old.numbered)
    found = new.find(old.ids[named])
    with_ids = Pairing.of(named, np.where(new.numbered[found], -1, found))
    rest_old, rest_new = (
        np.setdiff1d(np.arange(len(old)), with_ids.old),
        np.setdiff1d(np.arange(len(new)), with_ids.new),
    )
    if old.id_column and new.id_column:  # then another ID is another patient
        rest_old = rest_old[old.numbered[rest_old]]
    return Pairing(*np.hstack([with_ids, _by_content(old, new, rest_old, rest_new)]))


def between(old: Records, new: Records) -> Pairing:
    """By row if both are of one sheet of one file, and otherwise by identity."""
    same_sheet = (old.seal, old.sheet.layout.sheet) == (new.seal, new.sheet.layout.sheet)
    return by_row(old, new) if same_sheet else by_identity(old, new)


def follow(patient: str, old: Records, new: Records) -> str | None:
    """This patient's ID in the new records, if they are there."""
    if old is new:
        return patient
    pairs = between(old, new)
    return next(iter(new.ids[pairs.new[old.ids[pairs.old] == patient]]), None)


def shared_columns(old: Records, new: Records) -> pd.Index:
    return old.columns.intersection(new.columns, sort=False).difference([old.id_column, new.id_column], sort=False)


def same_people(old: Records, new: Records, pairs: Pairing) -> bool:
    """Whether paired records agree far more than strangers' do. Two sites may both number their patients from 1."""
    columns = shared_columns(old, new)
    if columns.empty or 2 * len(pairs.old) < min(len(old), len(new)):
        return False
    step = -(-len(pairs.old) // SAMPLE)
    before, after = pairs.old[::step], pairs.new[::step]
    strangers = np.random.default_rng(0).permutation(after)
    paired = changed_cells(old, new, before, after, columns).mean(0)
    by_chance = differ(new.block(after, columns), new.block(strangers, columns)).reshape(len(after), -1).mean(0)
    telling = by_chance > 0.1
    return bool(telling.any() and np.mean(paired[telling] < by_chance[telling] / 3) >= 0.4)


def carry(
    reviews: dict[str, Review], unplaced: Iterable[Unplaced], names: dict[str, str], new: Records
) -> tuple[dict[str, Review], tuple[Unplaced, ...]]:
    """The decisions under their patients' new IDs, which `names` gives, and those whose patient is not there."""
    placed = {names[patient]: review for patient, review in reviews.items() if patient in names}
    lost = [Unplaced(patient, review) for patient, review in reviews.items() if patient not in names]
    by_mark = {mark: patient for patient, mark in new.marks.items()} if unplaced else {}
    for former_id, review in unplaced:
        patient = by_mark.get(review.mark) if review.mark else _returned(former_id, review, new)
        if patient is None or patient in placed:
            lost.append(Unplaced(former_id, review))
        else:
            placed[patient] = review
    return {patient: replace(review, mark=new.marks.get(patient, "")) for patient, review in placed.items()}, tuple(
        lost
    )


def respelled(reviews: dict[str, Review], names: dict[str, str], old: Records, new: Records) -> dict[str, Review]:
    """The decisions, with the values that they were made on written as the new file writes them."""
    patients = [patient for patient in reviews if patient in names]
    columns = old.columns.intersection(new.columns, sort=False)
    then, now = old.ids.get_indexer(patients), new.ids.get_indexer([names[patient] for patient in patients])
    found = dict(reviews)
    for patient, changed in zip(patients, changed_cells(old, new, then, now, columns), strict=True):
        values, before, after = reviews[patient].values, old.values(patient), new.values(names[patient])
        same = {name: after[name] for name in columns[~changed] if values.get(name) == before[name]}
        found[patient] = replace(reviews[patient], values=values | same)
    return found


def _returned(former_id: str, review: Review, new: Records) -> str | None:
    """The patient with this ID, if their record is as it was when the decision was made."""
    place = new.find(pd.Index([former_id]))[0]
    if place < 0 or new.numbered[place] or new.id_column not in review.values:
        return None
    patient = new.ids[place]
    return patient if set(review.values) <= set(new.columns) and not new.changes_since(patient, review.values) else None


def _by_content(old: Records, new: Records, among_old: np.ndarray, among_new: np.ndarray) -> Pairing:
    """Rows that are written alike, and of the rest those that mean the same."""
    columns = shared_columns(old, new)
    if columns.empty or not len(among_old):
        return NOBODY
    alike = _equal_rows(old, new, among_old, among_new, columns)
    rest_old, rest_new = np.setdiff1d(among_old, alike.old), np.setdiff1d(among_new, alike.new)
    if not (len(rest_old) and len(rest_new)):
        return alike
    meant = _equal_rows(old.as_meant(columns), new.as_meant(columns), rest_old, rest_new, columns)
    return Pairing(*np.hstack([alike, meant]))


def _equal_rows(old: Records, new: Records, among_old: np.ndarray, among_new: np.ndarray, columns: pd.Index) -> Pairing:
    """Copies of a row pair up only while there are as many: deleting one must not pass its exclusion to the other."""
    places = dict(zip(new.contents(among_new, columns), among_new, strict=True))
    return Pairing.of(
        among_old, np.array([places.get(content, -1) for content in old.contents(among_old, columns)], int)
    )


def renumbered(old: Records, new: Records) -> bool:
    """Whether the IDs merely count the rows, and some unchanged row now has another number."""
    if not all(records.id_column and _counts_rows(records) for records in (old, new)):
        return False
    pairs = _by_content(old, new, np.arange(len(old)), np.arange(len(new)))
    common, columns = np.arange(min(len(old), len(new))), shared_columns(old, new)
    if columns.empty:
        return False
    changed = changed_cells(old, new, common, common, columns).any(1)
    unchanged = common[~changed]
    return bool((~np.isin(pairs.old, unchanged) & ~np.isin(pairs.new, unchanged) & (pairs.old != pairs.new)).any())


def _counts_rows(records: Records) -> bool:
    return any(records.ids.equals(pd.RangeIndex(start, start + len(records)).astype(str)) for start in (0, 1))
