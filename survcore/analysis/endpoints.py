"""The endpoints of one analysis: each has its own outcome, and all share the rest of the reading."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from survcore.cohort import Cohort
from survcore.cohort.reading import Reading
from survcore.importer import load
from survcore.importer.cells.column import Column
from survcore.importer.checks import as_list
from survcore.importer.outcome.clocks import stated_unit
from survcore.importer.outcome.roles import is_date
from survcore.runtime import InputError

# The keywords of `load` that belong to one endpoint; of `where`, only what picks one of a patient's several rows.
OWN_KEYWORDS = (
    "time", "start", "entry", "date_order", "unit", "landmark", "by_landmark", "end", "event", "event_name",
    "event_values", "competing_values", "censored_values", "competing_event", "blank_status", "unclear_event",
    "or_event", "late_events", "where",
)  # fmt: skip
_IS_AN_OUTCOME = "it is the outcome of another of your endpoints"


def reading_of(cohort: Cohort) -> Reading:
    if cohort.reading is None:
        raise InputError("This cohort was not read by Survcore. Give Analysis the file or DataFrame itself.")
    return cohort.reading


def usual_name(cohort: Cohort) -> str:
    is_survival = cohort.endpoint == "death" and not cohort.n_competing
    return "Overall survival" if is_survival else f"Time to {cohort.endpoint}"


def shared_keywords(cohort: Cohort) -> dict[str, Any]:
    """The keywords of `load` that all endpoints have alike."""
    where = without(cohort.choices.get("where", {}), reading_of(cohort).outcome.rows)
    return without(cohort.choices, OWN_KEYWORDS) | {"where": where}


def own_keywords(cohort: Cohort) -> dict[str, Any]:
    own = without(cohort.choices, shared_keywords(cohort))
    rows = reading_of(cohort).outcome.rows
    return own | {"where": rows} if rows else own


def joined(shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    return shared | own | {"where": shared["where"] | (own.get("where") or {})}


def inherited(cohort: Cohort, column: Column | None) -> dict[str, Any]:
    """What a new endpoint with this column of times takes from the cohort's, unless it says otherwise."""
    keys = ["landmark", "by_landmark", "end"]
    if column and is_date(column) == reading_of(cohort).outcome.dated:
        keys += ["start", "entry", "date_order"]
        if not stated_unit(column):
            keys.append("unit")
    return {key: cohort.choices.get(key) for key in keys}


def read_beside(data: bytes, cohort: Cohort, own: dict[str, Any], earlier: Cohort) -> Cohort:
    """The endpoint with these keywords, among the patients of `cohort`. What they leave as in `earlier` stays so."""
    keywords = _without_predictors(joined(shared_keywords(cohort), own), [own.get("event"), *as_list(own.get("time"))])
    keywords = dict.fromkeys(earlier.choices) | keywords
    # A guess that is passed as a keyword would count as the user's word.
    changed = {key: value for key, value in keywords.items() if value != earlier.choices.get(key)}
    return load(data, name=cohort.name, reading=earlier.reading, **changed)


def bring_in_step(data: bytes, cohorts: dict[str, Cohort], leader: Cohort) -> None:
    """Give each of `cohorts` the shared keywords of `leader`, and the predictors that were settled on the first."""
    for name, cohort in cohorts.items():
        try:
            if cohort is not leader:
                cohorts[name] = read_beside(data, leader, own_keywords(cohort), cohort)
        except InputError as problem:
            raise InputError(
                f"The endpoint {name!r} cannot be read this way. {problem} Switch to it first, or remove it."
            ) from None
    readings = list(map(reading_of, cohorts.values()))
    outcomes = {column for reading in readings for column in reading.own_columns}
    first = readings[0]
    # A column that is no longer an endpoint's may still date from follow-up, so it waits for the user's word.
    freed = [column for column, why in first.left_out.items() if why == _IS_AN_OUTCOME and column not in outcomes]
    doubtful = without(first.doubtful, outcomes) | dict.fromkeys(freed, "it was the outcome of an endpoint")
    left_out = without(first.left_out, freed) | dict.fromkeys(sorted(outcomes), _IS_AN_OUTCOME)
    for name, reading in zip(cohorts, readings, strict=True):
        shared = replace(
            reading,
            predictors=without(first.predictors, outcomes),
            left_out=left_out | reading.own_columns,
            doubtful=doubtful,
            asked=_without_predictors(reading.asked, outcomes),
            choices=_without_predictors(reading.choices, outcomes),
        )
        if shared != reading:
            cohorts[name] = load(data, name=leader.name, reading=shared)


def without(values: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: values[key] for key in values if key not in keys}


def _without_predictors(keywords: dict[str, Any], columns: Collection[str | None]) -> dict[str, Any]:
    named = keywords.keys() & {"predictors", "include"}
    return keywords | {key: [name for name in keywords[key] if name not in columns] for key in named}
