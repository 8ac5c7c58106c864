"""How the columns that hold times are written: their dates' formats, or their unit."""

from dataclasses import replace
from datetime import date

import numpy as np

from survcore.cohort.reading import ColumnRule, OutcomeRule
from survcore.cohort.time_scale import DAYS_IN
from survcore.cohort.wording import listing
from survcore.importer.cells.column import Column
from survcore.importer.cells.dates import find_order, formats_for
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import parse_name
from survcore.importer.outcome.roles import is_date
from survcore.importer.questions import Question
from survcore.runtime import InputError

_FEW_FAULTS = 0.1  # if more dates than this look impossible, the file's dates were shifted on purpose


def with_clocks(sheet: Sheet, rule: OutcomeRule, rows: np.ndarray, order: str | None, unit: str | None) -> OutcomeRule:
    """The rule with how each of its times is written. `order` and `unit` are the user's."""
    columns = [sheet[name] for name in filter(None, (*rule.time, rule.start, rule.entry))]
    if not _uses_dates(sheet, columns, rule):
        stated = _find_unit(sheet, rule.time, rows)
        clocks = {column.name: _duration_rule(column, stated) for column in columns}
        return replace(rule, clocks=clocks, stated_unit=stated, unit=unit or stated)
    if unit not in (None, "days"):
        raise InputError(f"Times from dates are in days, not {unit}. Leave the unit out.")
    order = order or date_order(sheet, columns, rule.date_order)
    clocks = {column.name: date_rule(column, order) for column in columns}
    days = np.array([column.dates(clocks[column.name].formats).values for column in columns])
    timed = {np.nansum(values % 1) > 0 for values in days if np.isfinite(values).any()}
    earliest, latest = _possible_dates(days[:, rows], days[len(rule.time), rows])
    return replace(
        rule, clocks=clocks, date_order=order, unit="days", whole_days=len(timed) > 1,
        same_day_is_zero=True, earliest=earliest, latest=latest,
    )  # fmt: skip


def date_rule(column: Column, order: str | None) -> ColumnRule:
    return ColumnRule("date", formats=column.dates(formats_for(order, column.serial)).formats)


def _duration_rule(column: Column, stated: str | None) -> ColumnRule:
    numbers = column.numbers
    if numbers.bounded or any(parse_name(other).unit for other in numbers.other_units):
        raise InputError(
            f"{column.name!r} holds limits such as '>60', or several units. Write every time as a plain number in one "
            "unit."
        )
    codes = tuple(code for code in column.far_codes if code > 99)
    return ColumnRule("number", numbers.decimal, numbers.unit, codes, conversion(stated_unit(column), stated))


def conversion(unit: str | None, wanted: str | None) -> float:
    """The factor from one unit of time to another. A unit that is not stated is taken to be the other."""
    return DAYS_IN[unit] / DAYS_IN[wanted] if unit and wanted else 1.0


def date_order(sheet: Sheet, columns: list[Column], preferred: str | None = None) -> str | None:
    """The order that the file's dates prove, if these columns need one."""
    try:
        return find_order((column.date_texts for column in columns if column.kind == "date"), preferred)
    except Question:
        return find_order((column.date_texts for column in sheet.columns.values() if column.kind == "date"), preferred)


def _uses_dates(sheet: Sheet, columns: list[Column], rule: OutcomeRule) -> bool:
    dated = [column.name for column in columns if is_date(column)]
    if dated and not rule.start:
        starts = [column for column in sheet.outer_columns() if is_date(column) and column.name not in dated]
        starts.sort(key=lambda column: not column.says("origin"))
        answers = {f"From {column.name}": {"start": column.name} for column in starts}
        raise Question(f"{dated[0]!r} holds dates. On which date does follow-up begin?", "start", answers)
    if dated and (plain := [column.name for column in columns if column.name not in dated and column.kind != "empty"]):
        raise Question(
            f"{dated[0]!r} holds dates, but {plain[0]!r} does not. Choose dates for both, or neither.", "time"
        )
    return bool(dated)


def _possible_dates(days: np.ndarray, starts: np.ndarray) -> tuple[float | None, float | None]:
    """Not in the future, nor decades before nearly every start."""
    if np.isnan(starts).all():
        return None, None
    tomorrow = date.today().toordinal() + 2.0
    low, high = np.nanquantile(starts, [0.1, 0.9])
    distinct = np.unique(days)
    shifted = (distinct > tomorrow).sum() > max(2, _FEW_FAULTS * len(distinct)) or high > tomorrow
    return float(np.floor(low - max(40 * 365, 3 * (high - low)))), None if shifted else tomorrow


def stated_unit(column: Column) -> str | None:
    in_cells = parse_name(column.numbers.unit).unit if column.kind == "number" else None
    return in_cells or next((name.unit for name in column.names if name.unit), None)


def _find_unit(sheet: Sheet, time: tuple[str, ...], rows: np.ndarray) -> str | None:
    """From the time's name or cells, or else a column of units."""
    if unit := next(filter(None, (stated_unit(sheet[name]) for name in time)), None):
        return unit
    for column in sheet.named("time_unit"):
        units = {parse_name(label).unit or "" for label in set(column.by_row()[rows])} - {""}
        if len(units) > 1:
            raise InputError(f"{column.name!r} gives times in {listing(sorted(units))}. Convert them to one unit.")
        if units:
            return units.pop()
    return None
