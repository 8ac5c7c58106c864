"""A predictor's type and reference level."""

import numpy as np

from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.reading import ColumnRule
from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.units import unit_in
from survcore.importer.cells.vocabulary import cell_says
from survcore.importer.messages import quoted
from survcore.importer.outcome.clocks import date_order, date_rule
from survcore.importer.patients.gathering import Gathered
from survcore.runtime import InputError


def holds_codes(column: Column) -> bool:
    if column.as_given:
        return bool(column.value_labels) or (not column.typed and column.kind == "number" and column.n_values <= FEW)
    return column.kind == "number" and column.says("nominal") and 2 < column.n_values <= 50


def column_rule(
    sheet: Sheet, column: Column, everyone: Gathered, kind: str | None, reference: str | None, order: str | None
) -> ColumnRule:
    """`kind`, `reference` and the dates' `order` are the user's."""
    kind = kind or ("category" if reference or column.kind == "text" or holds_codes(column) else "number")
    codes = tuple(column.missing_codes) if column.kind == "number" else ()
    if kind == "category":
        levels = [level for level in column.labels.levels if level not in {f"{code:g}" for code in codes}]
        first = _usable_reference(column, levels, everyone) if reference is None else column.level(reference)
        if reference is not None and first not in levels:
            raise InputError(
                f"No patient has {reference!r} in {column.name!r}. Choose a reference from {quoted(levels)}."
            )
        return ColumnRule(kind, codes=codes, levels=tuple(sorted(levels, key=lambda level: level != first)))
    if column.kind == "date":
        return date_rule(column, date_order(sheet, [column], order))
    if column.kind == "text" and np.isnan(column.numbers.values).all():
        raise InputError(f"{column.name!r} holds no numbers. Leave it as a category.")
    return ColumnRule(kind, column.numbers.decimal, column.numbers.unit, codes, stated_unit=unit_in(column.label))


def _usable_reference(column: Column, levels: list[str], everyone: Gathered) -> str | None:
    """The natural reference, such as "No" or the lowest stage, unless every ratio against it would be vague."""
    rows = everyone.pick(column)
    sizes, events = column.sizes(rows), column.sizes(rows[everyone.outcomes.event[everyone.kept]])
    usual = [] if column.value_labels else [level for level in levels[:50] if cell_says(level, "reference")]
    rest = sorted(levels, key=lambda level: -sizes[level]) if column.says("nominal") else levels
    most_events = max((events[level] for level in levels), default=0)
    # With two levels the other choice only inverts the ratio, so a large control arm stays, even without events.
    least_events = 0 if len(levels) == 2 else min(SMALLEST_SHARED, most_events / 2)
    usable = (level for level in usual + rest if sizes[level] >= SMALLEST_SHARED and events[level] >= least_events)
    return next(usable, (usual + rest)[0] if levels else None)
