"""A sheet and a `Reading` to a cohort. Nothing is guessed here: whatever is not in the reading only adds a note."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd

from survcore.cohort import Cohort, Note
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.reading import Reading
from survcore.cohort.wording import listing
from survcore.importer.cells.sheet import Sheet
from survcore.importer.checks import STATUS_KEYS
from survcore.importer.outcome import notes as outcome_notes
from survcore.importer.outcome.notes import competing_name
from survcore.importer.outcome.rows import read_outcomes
from survcore.importer.patients.gathering import Gathered, gather
from survcore.importer.predictors.converter import Converter
from survcore.importer.predictors.leaks import lack_of_variety
from survcore.importer.prepare.changes import categories, with_logarithms
from survcore.importer.prepare.composite import endpoint_name
from survcore.importer.prepare.landmark import during_of, in_window, intervals_of, marks_of
from survcore.importer.questions import quoted
from survcore.runtime import InputError


def apply(sheet: Sheet, reading: Reading, patients: Gathered | None = None) -> Cohort:
    """The cohort that the reading gives. `patients` spares gathering them again."""
    rule = reading.outcome
    patients = patients or gather(sheet, reading.patients, rule, reading.subgroup, bool(reading.shape.count))
    as_filed = read_outcomes(sheet, rule) if rule.others else patients.outcomes
    patients = in_window(patients, rule)
    roster, found, kept = patients.roster, patients.outcomes, patients.kept
    X, unvaried, changes = _predictors(sheet, reading, patients.intervals or patients)
    during = during_of(patients, rule)
    prepared, intervals = intervals_of(patients, with_logarithms(X, reading.predictors), rule)
    reasons = reading.left_out | reading.doubtful | unvaried
    answered = {*reading.predictors, *(sheet[name].name for name in reading.asked.get("exclude", ()))}
    answered.update(sheet.columns if "predictors" in reading.asked else ())
    doubtful = {name: why for name, why in reading.doubtful.items() if name not in answered}
    outcome_notes.warn_of_contradictions(roster, rule, reading.deaths, as_filed)
    notes = [
        *sheet.notes,
        *outcome_notes.describe_time(rule),
        *outcome_notes.describe_status(sheet[rule.event], rule, roster),
        *roster.notes,
        *changes,
        *_predictor_notes(X, reasons, {reading.patients.id, *rule.columns}),
    ]
    if rows := listing(f"row {row} {reason}" for row, reason in sheet.skipped.items()):
        notes.append(Note(f"Left out: {rows}.", "warning"))
    competing, private = found.competing[kept], set(quoting_rare_values(sheet, reading.choices))
    return Cohort(
        prepared,
        found.array(kept),
        roster.ids[kept],
        rule.unit,
        tuple(notes),
        sheet.name,
        reading.asked.get("event_name") or endpoint_name(rule),
        competing=competing if (competing != "").any() else None,
        competing_name=competing_name(sheet[rule.event], rule, competing),
        subgroup=patients.subgroup,
        rows=sheet.rows[kept],
        excluded=roster.excluded(),
        left_out={name: reasons.get(name, "it was not chosen") for name in sheet.columns if name not in X},
        doubtful=doubtful,
        spare=spare_numbers(sheet, {*X, reading.patients.id, *rule.columns}, kept),
        weights=weights_of(patients, reading),
        cluster=_clusters(patients, reading.cluster) if reading.cluster else None,
        split=_labels(patients, reading.split) if reading.split else None,
        during=during,
        intervals=intervals,
        reading=reading,
        shareable_choices={key: value for key, value in reading.choices.items() if key not in private},
    )


def weights_of(patients: Gathered, reading: Reading) -> np.ndarray | None:
    """Each patient's sampling weight, if there are any."""
    if not reading.weights:
        return None
    weights = patients.roster.sheet[reading.weights].numbers.values[patients.earliest]
    if not (weights > 0).all():
        named = patients.roster.named(patients.earliest[~(weights > 0)])
        raise InputError(f"{reading.weights!r} has no weight above zero for {named}. Correct or remove those rows.")
    return weights


def _labels(patients: Gathered, name: str) -> pd.Series:
    labels = pd.Series(patients.roster.sheet[name].by_row()[patients.earliest], name=name)
    return labels.where(labels != "")


def _clusters(patients: Gathered, name: str) -> np.ndarray:
    """A patient with a gap, such as one who found no match, is a cluster of their own."""
    clusters = _labels(patients, name)
    if clusters.nunique() < 2:
        raise InputError(f"These patients are all in one cluster of {name!r}. Choose another column, or none.")
    return clusters.fillna("patient " + pd.Series(patients.roster.ids[patients.kept])).to_numpy()


def _predictors(sheet: Sheet, reading: Reading, patients: Gathered) -> tuple[pd.DataFrame, dict[str, str], list[Note]]:
    """A column that does not vary among these patients is set aside, unless the user asked for it by name."""
    insisted = {sheet[name].name for key in ("predictors", "include") for name in reading.asked.get(key, ())}
    converter, columns, unvaried = Converter(patients.roster), {}, {}
    for name, rule in reading.predictors.items():
        column, rows = sheet[name], patients.pick(sheet[name])
        if rule.kind == "category":
            values = converter.levels_in_use(column, categories(converter, column, rule, rows))
            reason = lack_of_variety(np.where(values.codes < 0, np.nan, values.codes))
        else:
            values = converter.numbers(column, rule)[rows]
            reason = lack_of_variety(values)
        if reason and name not in insisted:
            unvaried[name] = f"{reason} among these patients"
        else:
            columns[name] = values
    marks, notes = marks_of(patients, reading.outcome)
    return pd.DataFrame(columns | marks, pd.RangeIndex(len(patients.kept))), unvaried, notes + converter.notes()


def quoting_rare_values(sheet: Sheet, keywords: dict[str, Any]) -> Iterator[str]:
    """The keywords that name a value which few of the file's rows have. A shared report must not print those."""

    def is_rare(name: str, values: Any) -> bool:
        column, named = sheet.find(name), [values] if isinstance(values, str) else values
        return not column or any(column.sizes()[level] < SMALLEST_SHARED for level in column.levels_for(named))

    for key, value in keywords.items():
        if key in STATUS_KEYS:
            rare = is_rare(keywords["event"], value)
        elif key in ("where", "references", "relabel", "recode"):
            rare = any(starmap(is_rare, value.items()))
        elif key in ("missing", "not_missing"):
            rare = any(code.lower() not in sheet.conventions.gaps and not code.strip("-").isdigit() for code in value)
        else:
            is_parts = key in ("or_event", "by_landmark", "during", "competing_event", "outcome")
            rare = is_parts and any(any(quoting_rare_values(sheet, part)) for part in value)
        if rare:
            yield key


def spare_numbers(sheet: Sheet, used: Collection[str], rows: np.ndarray) -> pd.DataFrame:
    """The other columns that could hold a predicted risk, as a share or a percentage."""
    spare = {}
    for column in sheet.outer_columns(200):
        if column.name not in used and column.kind == "number":
            values = column.measurements[rows]
            if 0 <= np.fmin.reduce(values) < np.fmax.reduce(values) <= 100:
                spare[column.name] = values
    return pd.DataFrame(spare, range(len(rows)))


def _predictor_notes(X: pd.DataFrame, reasons: dict[str, str], own: set[str]) -> Iterator[Note]:
    """The gaps, and what was left out or let back in."""
    gaps = X.isna().sum().sort_values(ascending=False, kind="stable")
    if where := listing(f"{name!r} ({n:,})" for name, n in gaps.items() if n):
        yield Note(f"Patients with missing values are kept, and each model imputes them. Gaps: {where}.")
    by_reason = defaultdict(list)
    for name, reason in reasons.items():
        if name in X:
            yield Note(f"{name!r} is a predictor by your choice, although {reason}.", "warning")
        elif name not in own:
            by_reason[reason].append(name)
    for reason, left in by_reason.items():
        yield Note(f"Not used as a predictor, because {reason}: {quoted(left)}.")
