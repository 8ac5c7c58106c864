"""What each setting describes, so that it never passes to anything else.

A setting's `Kind` names its subject: a title is of an endpoint, and a cut point is of the column that groups are made
from. When the subject changes, the setting is set aside under the old one, and returns with it.
"""

import json
from dataclasses import replace
from typing import Any

from survcore.analysis.settings import DEFAULTS, KINDS, Settings
from survcore.cohort import Cohort
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import usual_unit
from survcore.describe.grouping import usual_grouping

SetAside = dict[str, dict[str, Any]]  # by subject, the settings that were made for it


def tie_of(name: str) -> str:
    """The kind of subject that this setting describes, or ""."""
    return KINDS[name].tied_to or ""


def subjects_of(cohort: Cohort, group: str | None, shown_unit: str | None) -> dict[str, str]:
    """For each kind of subject, a text that tells the present one from any other."""
    clock = [cohort.choices.get(key) for key in ("unit", "time", "start", "landmark")]
    shown_unit = shown_unit or usual_unit(cohort.unit, cohort.outcome.time.max())
    group = group or (usual_grouping(cohort.X) if cohort.X.shape[1] else "")
    subjects = {
        "clock": clock,
        "time axis": [clock, shown_unit],
        # With a competing event the curves show risk, not survival.
        "endpoint": [cohort.reading and _events(cohort.reading.outcome), bool(cohort.n_competing)],
        "grouping": _as_filed(cohort).get(group, group),
    }
    return {kind: json.dumps([kind, subject]) for kind, subject in subjects.items()}


def follow(
    settings: Settings, set_aside: SetAside, before: dict[str, str], after: dict[str, str]
) -> tuple[Settings, SetAside]:
    """The settings of the subjects `after`, and those that are then set aside."""
    for kind in before:
        if before[kind] == after[kind]:
            continue
        defaults = {name: DEFAULTS[name] for name in KINDS if tie_of(name) == kind}
        made = {name: value for name, value in settings.changed.items() if name in defaults}
        settings = replace(settings, **defaults | set_aside.get(after[kind], {}))
        set_aside = set_aside | {before[kind]: made, after[kind]: {}}
    return settings, {subject: made for subject, made in set_aside.items() if made}


def for_predictors(settings: Settings, old: Cohort, new: Cohort) -> Settings:
    """The settings with each predictor under its name in `new`, and without the predictors that it lacks."""
    by_column = {column: name for name, column in _as_filed(new).items()}
    renamed = {name: by_column[column] for name, column in _as_filed(old).items() if column in by_column}

    def rename(value: Any) -> Any:
        if isinstance(value, dict):
            return {rename(name): item for name, item in value.items()}
        return tuple(map(rename, value)) if isinstance(value, tuple) else renamed.get(value, value)

    def under_new_names(values: dict[str, Any]) -> dict[str, Any]:
        return {name: rename(value) if KINDS[name].names_columns else value for name, value in values.items()}

    def is_kept(entry: Any) -> bool:
        return all(map(is_kept, entry)) if isinstance(entry, tuple) else entry in renamed

    values = settings.changed
    for name, value in settings.changed.items():
        if tie_of(name) == "predictors" and isinstance(value, tuple):
            values[name] = tuple(filter(is_kept, value))
        elif tie_of(name) == "predictors" and isinstance(value, str) and not is_kept(value):
            del values[name]
    if settings.contents:  # an item keeps a predictor that has gone, and says so: no other may take its place
        values["contents"] = [item._replace(settings=under_new_names(item.settings)) for item in settings.contents]
    return Settings(**under_new_names(values))


def _as_filed(cohort: Cohort) -> dict[str, str]:
    """By each predictor's name, the name that it would have if the user had given it none."""
    rules = cohort.reading.predictors if cohort.reading else {}
    labelled = {
        rule.name_for(column): replace(rule, label="").name_for(column) for column, rule in rules.items() if rule.label
    }
    return {name: labelled.get(name, name) for name in cohort.X}


def _events(rule: OutcomeRule) -> list[Any]:
    return [rule.event, sorted(rule.event_values), rule.rows, [_events(other) for other in rule.others]]
