"""What each setting describes, so that it never passes to anything else.

A setting's `Kind` names its subject: a title is of an endpoint, and a cut point is of the column that groups are made
from. When the subject changes, the setting is set aside under the old one, and returns with it. When the subject is
only renamed, the setting takes the new name.
"""

import json
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from survcore.analysis.endpoints import OWN_KEYWORDS, without
from survcore.analysis.naming import column_of
from survcore.analysis.settings import DEFAULTS, KINDS, Settings
from survcore.cohort import Cohort
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import usual_unit
from survcore.describe.grouping import usual_grouping

SetAside = dict[str, dict[str, Any]]  # by subject, the settings that were made for it
Values = dict[str, Any]  # of some settings, by name


def subjects_of(
    cohort: Cohort, group: str | None, shown_unit: str | None, second_file: tuple[str, bytes] | None
) -> dict[str, str]:
    """For each kind of subject, a text that tells the present one from any other. Saved analyses hold these."""
    clock = [cohort.choices.get(key) for key in ("unit", "time", "start", "landmark")]
    shown_unit = shown_unit or usual_unit(cohort.unit, cohort.outcome.time.max())
    group = group or (usual_grouping(cohort.X) if cohort.X.shape[1] else "")
    events = cohort.reading and _events(cohort.reading.outcome)
    subjects = {
        "clock": clock,
        "time axis": [clock, shown_unit],
        "endpoint": [events, bool(cohort.n_competing)],  # with a competing event the curves show risk, not survival
        "grouping": _as_filed(cohort).get(group, group),
        "second file": second_file and [events, zlib.crc32(second_file[1])],
    }
    return {kind: json.dumps([kind, subject]) for kind, subject in subjects.items()}


def follow(
    settings: Settings, set_aside: SetAside, before: dict[str, str], after: dict[str, str]
) -> tuple[Settings, SetAside]:
    """The settings of the subjects `after`, and those that are then set aside."""
    # What was said of a second file's predictors holds for every endpoint.
    fresh: Values = DEFAULTS | {
        "new_file_choices": without(settings.new_file_choices, [*OWN_KEYWORDS, "outcome", "time_unit"])
    }
    for kind in before:
        if before[kind] != after[kind]:
            defaults = {name: fresh[name] for name in KINDS if KINDS[name].tied_to == kind}
            made = {name: value for name, value in settings.changed.items() if name in defaults}
            settings = replace(settings, **defaults | set_aside.get(after[kind], {}))
            set_aside = set_aside | {before[kind]: made, after[kind]: {}}
    return settings, {subject: made for subject, made in set_aside.items() if made}


def for_predictors(settings: Settings, old: Cohort, new: Cohort) -> Settings:
    """The settings with each predictor under its name in `new`, and without the predictors that it lacks.

    An item of the paper keeps a predictor that has gone, and says so, since no other may take its place.
    """
    by_column = {column: name for name, column in _as_filed(new).items()}
    renamed = {name: by_column[column] for name, column in _as_filed(old).items() if column in by_column}

    def is_kept(entry: Any) -> bool:
        return all(map(is_kept, entry)) if isinstance(entry, tuple) else entry in renamed

    def rename(value: Any) -> Any:
        if isinstance(value, dict):
            return {rename(name): item for name, item in value.items()}
        return tuple(map(rename, value)) if isinstance(value, tuple) else renamed.get(value, value)

    def changes(values: Values) -> Values:
        return {name: rename(values[name]) for name in values if KINDS[name].names_columns}

    kept = settings.changed
    for name, value in settings.changed.items():
        if KINDS[name].tied_to == "predictors" and isinstance(value, tuple):
            kept[name] = tuple(filter(is_kept, value))
        elif KINDS[name].tied_to == "predictors" and isinstance(value, str) and not is_kept(value):
            del kept[name]
    return _throughout(kept, changes)


def for_level(settings: Settings, cohort: Cohort, column: str, renamed: dict[str, str]) -> Settings:
    """The settings with the column's levels under their new names, wherever groups are made from it."""

    def changes(values: Values) -> Values:
        if column_of(cohort, values.get("group", settings.group) or "") != column:
            return {}
        texts = (name for name in values if KINDS[name].tied_to == "grouping" and isinstance(values[name], str))
        return {name: renamed.get(values[name], values[name]) for name in texts}

    return _throughout(settings.changed, changes)


def for_endpoint(settings: Settings, renamed: dict[Any, str]) -> Settings:
    """The settings with endpoints under their new names."""
    items = [item._replace(endpoint=renamed.get(item.endpoint, item.endpoint)) for item in settings.contents or ()]
    return replace(settings, contents=tuple(items)) if items else settings


def _throughout(values: Values, changes: Callable[[Values], Values]) -> Settings:
    """The settings with these changes, which are also made to those that each item of the paper has pinned."""
    if items := values.get("contents"):
        values["contents"] = [item._replace(settings=item.settings | changes(item.settings)) for item in items]
    return Settings(**values | changes(values))


def _as_filed(cohort: Cohort) -> dict[str, str]:
    """By each predictor's name, the name that it would have if the user had given it none."""
    rules = cohort.reading.predictors if cohort.reading else {}
    labelled = {
        rule.name_for(column): replace(rule, label="").name_for(column) for column, rule in rules.items() if rule.label
    }
    return {name: labelled.get(name, name) for name in (*cohort.X, *cohort.during)}


def _events(rule: OutcomeRule) -> list[Any]:
    return [rule.event, sorted(rule.event_values), rule.rows, [_events(other) for other in rule.others]]
