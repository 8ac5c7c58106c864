"""The user's names for columns and levels. They are keywords of the reading, so every result has the same ones."""

from typing import Any

from survcore.analysis.endpoints import reading_of
from survcore.cohort import Cohort
from survcore.cohort.levels import as_text
from survcore.importer.cells.vocabulary import fold
from survcore.runtime import InputError


def column_of(cohort: Cohort, predictor: str) -> str:
    """The file's column behind a predictor."""
    return reading_of(cohort).sources.get(predictor, predictor)


def level_names(cohort: Cohort, column: str) -> dict[str, str]:
    """By each level as the file has it, the name in use. A measurement has none, and a number with two values two."""
    rule = reading_of(cohort).predictors.get(column)
    if rule is None or rule.name_for(column) not in cohort.X:
        return {}
    if rule.kind == "category":
        merged = {name: [filed for filed, new in rule.relabel.items() if new == name] for name in rule.levels}
        return {filed: name for name in rule.levels for filed in merged[name] or [name]}
    values = sorted(cohort.X[rule.name_for(column)].dropna().unique())
    is_code = rule.kind == "number" and rule.log_shift is None and len(values) == 2
    return {as_text(value): as_text(value) for value in values} if is_code else {}


def with_column_name(cohort: Cohort, predictor: str, name: str) -> dict[str, Any]:
    """The keywords of `load` under which the predictor has this name."""
    reading, column = reading_of(cohort), column_of(cohort, predictor)
    if column not in reading.predictors:
        raise InputError(f"No column called {predictor!r} is a predictor, so it cannot be renamed.")
    return _with_wish(reading.asked, "rename", column, name)


def with_level_name(cohort: Cohort, column: str, level: str, name: str) -> dict[str, Any]:
    """The keywords of `load` under which the level has this name. Nothing is merged, and the reference stays."""
    names = level_names(cohort, column)
    shown = names.get(level, level)
    renamed = [filed for filed in names if names[filed] == shown]
    if not renamed:
        raise InputError(f"{column!r} has no level {level!r} to rename.")
    name = name or (renamed[0] if len(renamed) == 1 else shown)
    if fold(name) in map(fold, {*names.values()} - {shown}):
        raise InputError(f"Another level is called {name!r} already. Levels are merged on the Data page.")
    relabel = {filed: new for filed, new in (names | dict.fromkeys(renamed, name)).items() if filed != new}
    keywords = _with_wish(reading_of(cohort).asked, "relabel", column, relabel)
    return _with_wish(keywords, "references", column, next(iter(names)))


def translated(values: dict[str, Any], old: Cohort, new: Cohort) -> dict[str, Any]:
    """One patient's values, from the names that `old` gives to those of `new`. One with no equal there becomes None."""
    columns = {rule.label: column for column, rule in reading_of(old).predictors.items()}
    found = {}
    for name, value in values.items():
        column = columns.get(name, name)
        rule = reading_of(new).predictors.get(column)
        if value is not None and rule and (rule.kind == "category" or isinstance(value, str)):
            before, after = level_names(old, column), level_names(new, column)
            levels = {after.get(filed) for filed in before if before[filed] == as_text(value)}
            value = levels.pop() if len(levels) == 1 else None
        found[rule.label or column if rule else name] = value
    return found


def _with_wish(keywords: dict[str, Any], keyword: str, column: str, wish: Any) -> dict[str, Any]:
    others = {name: each for name, each in keywords.get(keyword, {}).items() if fold(name) != fold(column)}
    return keywords | {keyword: others | {column: wish} if wish else others}
