"""A table and the user's choices to a cohort, one step after another."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from survcore.cohort.cohort import Cohort, Note, Recipe
from survcore.cohort.wording import count, listing
from survcore.importer import follow_up as clocks
from survcore.importer import patients, predictors, wording
from survcore.importer.choices import PREDICTOR_CHOICES, Choices
from survcore.importer.column import Labels
from survcore.importer.copies import check_copies
from survcore.importer.endpoint_choice import choose_endpoint
from survcore.importer.endpoints import Endpoint, find_endpoints
from survcore.importer.follow_up import FollowUp
from survcore.importer.leaks import LeakTest
from survcore.importer.messages import Question, quoted
from survcore.importer.patients import Roster
from survcore.importer.repeats import collapse
from survcore.importer.roles import find_id
from survcore.importer.sources import Source, read_table
from survcore.importer.status import MOST_VALUES, blank_is_censored, find_coding
from survcore.importer.table import Table
from survcore.runtime import InputError
from survcore.stats.outcome import outcome


@dataclass
class Reading:
    """How far a table could be read. It ends with either a cohort or a problem."""

    table: Table
    choices: Choices
    offered: list[Endpoint] = field(default_factory=list)
    id: str = ""
    endpoint: Endpoint | None = None
    recipe: Recipe | None = None
    reasons: dict[str, str] = field(default_factory=dict)  # why columns are left out by default
    status_counts: dict[str, int] = field(default_factory=dict)
    cohort: Cohort | None = None
    problem: InputError | None = None


def load(source: Source, *, name: str | None = None, **choices: Any) -> Cohort:
    """Read a clinical file.

    Parameters
    ----------
    source : a path, a file's bytes, or a DataFrame.
    name : what to call the cohort; by default the file's name.
    **choices : overrides of any guess, such as `time`, `event`, `event_values`, `id` and `predictors`.
        docs/files.md lists them all.

    Raises
    ------
    InputError : if the file cannot be used, or can be read in several ways. The message lists them.
    """
    checked = Choices.of(choices)
    reading = Reading(read_table(source, name, checked), checked)
    return _build(reading)


def interpret(table: Table, choices: Choices, earlier: Reading | None = None) -> Reading:
    """As `load`, but a problem is returned beside whatever was settled before it.

    An `earlier` reading spares screening the columns again, if only the choice of predictors differs.
    """
    reading = Reading(table, choices)
    if earlier and earlier.table is table and earlier.choices.agrees_with(choices, but=PREDICTOR_CHOICES):
        reading.reasons = earlier.reasons
    try:
        reading.cohort = _build(reading)
    except InputError as problem:
        reading.problem = problem.with_traceback(None)
    return reading


def _build(reading: Reading) -> Cohort:
    table, choices = reading.table, reading.choices
    id_column = find_id(table, choices.time) if choices.id is None else table[choices.id] if choices.id else None
    reading.id = id_column.name if id_column else ""
    ids, id_notes = patients.read_ids(table, id_column)
    roster = Roster(ids, np.full(len(table), "", object), [*table.notes, *id_notes])
    if table.skipped:
        skipped = listing(f"row {row} {reason}" for row, reason in sorted(table.skipped.items()))
        roster.notes.append(Note(f"{count(len(table.skipped), 'row')} left out: {skipped}.", "warning"))

    reading.offered = find_endpoints(table)
    patients.check_intervals(table, roster, choices)
    reading.endpoint = endpoint = choose_endpoint(table, choices, reading.offered)
    where = endpoint.where | {table[name].name: values for name, values in choices.where.items()}
    subgroup = patients.restrict(table, roster, where, choices.between)
    in_subgroup = roster.kept
    recipe, follow_up = _read_outcome(reading, endpoint, roster)
    _settle_patients(reading, recipe, roster, follow_up)

    kept = np.flatnonzero(roster.kept)
    patient = pd.factorize(ids)[0]
    selection = predictors.Selection(patient, in_subgroup & np.isin(patient, patient[kept]), kept)
    X = _read_predictors(reading, endpoint, roster, follow_up, selection)
    competing = follow_up.competing[kept]
    codes = {name: table[name].missing_codes for name in X if table[name].kind == "number"}
    return Cohort(
        X,
        outcome(
            follow_up.time[kept],
            follow_up.event[kept],
            competing != "" if any(competing) else None,
            None if follow_up.entry is None or not follow_up.entry[kept].any() else follow_up.entry[kept],
        ),
        ids[kept],
        recipe.unit,
        tuple(roster.notes),
        table.name,
        choices.event_name or wording.endpoint_words(endpoint, recipe),
        competing if (competing != "").any() else None,
        roster.excluded(table),
        {name: reading.reasons.get(name, predictors.NOT_CHOSEN) for name in table.columns if name not in X},
        _pinned(reading, recipe, where).keywords(),
        replace(recipe, missing_codes={name: found for name, found in codes.items() if found}),
        " or ".join(sorted(set(competing) - {""})),
        subgroup,
        table.rows[kept],
    )


def _pinned(reading: Reading, recipe: Recipe, where: dict[str, list[str]]) -> Choices:
    """The user's choices, and every guess that decides the patients, times and events."""
    table, choices = reading.table, reading.choices
    return replace(
        choices,
        sheet=table.sheet if len(table.sheets) > 1 else None,
        id=recipe.id,
        time=list(recipe.time),
        start=recipe.start,
        date_order=choices.date_order or recipe.date_order,
        unit=recipe.unit,
        event=recipe.event,
        event_values=None if recipe.event in recipe.time else list(recipe.event_values),
        competing_values=list(recipe.competing_values) or (None if choices.competing_values is None else []),
        where=where,
    )


def _read_outcome(reading: Reading, endpoint: Endpoint, roster: Roster) -> tuple[Recipe, FollowUp]:
    table, choices = reading.table, reading.choices
    if endpoint.event == endpoint.start or endpoint.event in endpoint.time[len(endpoint.time) > 1 :]:
        raise Question(f"{endpoint.event!r} cannot be both the time and the event. Choose another column.", "event")
    recipe = Recipe(reading.id, endpoint.time, endpoint.event, endpoint.start, endpoint.where)
    recipe = replace(recipe, entry=table[choices.entry].name if choices.entry else None)
    if clocks.uses_dates(table, endpoint):
        order = choices.date_order or clocks.date_order(table, [*endpoint.time, str(endpoint.start)])
        if choices.unit not in (None, "days"):
            raise InputError(f"Times from dates are in days, not {choices.unit}. Leave the unit out.")
        recipe = replace(recipe, dated=True, date_order=order, unit="days")
    else:
        stated = clocks.find_unit(table, endpoint.time, roster.kept)
        recipe = replace(recipe, stated_unit=stated, unit=choices.unit or stated)
    roster.notes += wording.time_notes(table, recipe)

    if endpoint.event in endpoint.time:
        roster.notes.append(Note(f"Patients with a value in {endpoint.event!r} had the event; the rest are censored."))
    else:
        recipe = _with_status(reading, endpoint, recipe, roster)
    reading.recipe = recipe
    others = [other for other in reading.offered if (other.event, other.where) != (endpoint.event, endpoint.where)]
    if others:
        roster.notes.append(Note(f"Other endpoints in this file: {quoted(map(str, others))}."))
    return recipe, clocks.read_follow_up(table, recipe)


def _with_status(reading: Reading, endpoint: Endpoint, recipe: Recipe, roster: Roster) -> Recipe:
    status = reading.table[endpoint.event]
    reading.status_counts = _tally(status.labels, roster.kept) if status.n_values <= MOST_VALUES else {}
    events, competing = find_coding(reading.table, endpoint, reading.choices, roster.kept)
    censored = tuple(level for level in status.labels.levels if level not in events + competing)
    recipe = replace(
        recipe,
        event_values=tuple(events),
        censored_values=censored,
        competing_values=tuple(competing),
        blank_is_censored=blank_is_censored(status, censored, roster.kept, reading.choices),
    )
    roster.notes += wording.status_notes(recipe)
    return recipe


def _settle_patients(reading: Reading, recipe: Recipe, roster: Roster, follow_up: FollowUp) -> None:
    table, choices = reading.table, reading.choices
    patients.exclude_faults(roster, follow_up, wording.time_words(recipe))
    collapse(table, roster, follow_up, reading.id, choices)
    check_copies(table, roster, follow_up, recipe, choices.duplicates)
    if reading.status_counts:
        reading.status_counts = _tally(table[recipe.event].labels, roster.kept)
    topic = reading.endpoint.topic if reading.endpoint else ""
    for name, rows in clocks.contradictions(table, recipe, topic, follow_up).items():
        if (rows := rows & roster.kept).any():
            text = (
                f"Censored by {recipe.event!r}, yet with a value in {name!r}: {roster.named(rows)}. They stay censored."
            )
            roster.notes.append(Note(text, "warning"))
    events = follow_up.event[roster.kept]
    if not events.any():
        roster.notes.append(Note("Nobody had the event, so no model can be fitted. Check the event values.", "warning"))
    elif events.all():
        roster.notes.append(Note("Everyone had the event, and nobody is censored. Check the event values.", "warning"))


def _read_predictors(
    reading: Reading, endpoint: Endpoint, roster: Roster, follow_up: FollowUp, selection: predictors.Selection
) -> pd.DataFrame:
    table, choices = reading.table, reading.choices
    reserved = {name: "it belongs to another endpoint" for other in reading.offered for name in other.columns}
    own = dict.fromkeys([*endpoint.columns, choices.entry or ""], "it is part of the outcome") | {
        reading.id: "it is the patient ID"
    }
    leaks = LeakTest(follow_up.time[selection.kept], follow_up.event[selection.kept])
    reading.reasons = reading.reasons or predictors.screen(table, selection, leaks, reserved | own)
    names = predictors.choose(table, choices, reading.reasons, [*endpoint.time, endpoint.event])
    X, notes = predictors.convert(table, names, choices, selection)
    roster.notes += [*notes, *predictors.describe(names, reading.reasons, list(own))]
    return X


def _tally(labels: Labels, rows: np.ndarray) -> dict[str, int]:
    sizes = np.bincount(labels.codes[rows] + 1, minlength=len(labels.levels) + 1)[1:]
    return dict(zip(labels.levels, sizes.tolist(), strict=True))
