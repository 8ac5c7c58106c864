"""Carrying a reading over to another file. What each column means stays; how its cells are written is found again."""

from dataclasses import replace

from survcore.cohort.reading import ColumnRule, OutcomeRule, Reading
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Choices
from survcore.importer.outcome import clocks
from survcore.importer.outcome.choosing import with_blanks
from survcore.importer.patients.roster import rows_where
from survcore.importer.questions import Question, quoted
from survcore.runtime import InputError


def carry_outcome(sheet: Sheet, rule: OutcomeRule, choices: Choices) -> OutcomeRule:
    """The rule as this file has it. A new status is asked about, and another unit is refused."""
    rule = replace(
        rule, time=tuple(sheet[name].name for name in rule.time), event=sheet[rule.event].name,
        start=rule.start and sheet[rule.start].name, entry=rule.entry and sheet[rule.entry].name,
        rows={name: values for name, values in rule.rows.items() if sheet.find(name)},
        clocks=sheet.by_own_names(rule.clocks),
    )  # fmt: skip
    rows = rows_where(sheet, rule.rows)
    if rule.has_status:
        rule = replace(rule, censored_values=(*rule.censored_values, *choices.censored_values))
        _ask_about_new_statuses(sheet[rule.event], rule)
    # The earlier order only settles a tie, since the file may have been saved again on another computer.
    order = None if choices.date_order == rule.date_order else choices.date_order
    found = clocks.with_clocks(sheet, rule, rows, order, rule.unit)
    unit, before = found.stated_unit, rule.stated_unit or rule.unit
    if unit and before and unit != before:
        raise InputError(f"The times in {quoted(rule.time)} are in {unit}. Give them in {before}.")
    deaths = rule.competing_deaths and carry_outcome(sheet, rule.competing_deaths, choices)
    whole_days = found.whole_days and rule.same_day_is_zero
    return with_blanks(
        sheet, replace(found, stated_unit=unit or rule.stated_unit, competing_deaths=deaths, whole_days=whole_days)
    )


def _ask_about_new_statuses(status: Column, rule: OutcomeRule) -> None:
    events, censored, competing = (
        status.levels_for(values) for values in (rule.event_values, rule.censored_values, rule.competing_values)
    )
    if unseen := [level for level in status.labels.levels if level not in events + censored + competing]:
        raise Question(
            f"{status.name!r} has {quoted(unseen)}, unlike the first file. Use the same coding, or say how it counts.",
            "new_statuses",
            {
                "As the event": {"event_values": events + unseen, "competing_values": competing},
                "As a competing event": {"event_values": events, "competing_values": competing + unseen},
                "As censored": {"censored_values": unseen},
            },
        )


def carry_rule(sheet: Sheet, column: Column, rule: ColumnRule, order: str | None) -> ColumnRule:
    """A predictor's rule, with this file's dates, decimal mark and codes for a gap."""
    if rule.kind == "date" or (rule.formats and column.kind == "date"):
        return replace(rule, formats=clocks.date_rule(column, clocks.date_order(sheet, [column], order)).formats)
    codes = tuple(dict.fromkeys([*rule.codes, *(column.far_codes if column.kind == "number" else ())]))
    if rule.kind == "category" and not rule.cuts:
        return replace(rule, codes=codes)
    return replace(rule, decimal=column.numbers.decimal, unit=rule.unit or column.numbers.unit, codes=codes)


def carry_verdicts(sheet: Sheet, earlier: Reading, own: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The columns that are left out, and the doubtful ones. A new column waits for the user."""
    left_out, doubtful = {}, dict.fromkeys(sheet.columns, "it is new in this file")
    for name in earlier.columns:
        if column := sheet.find(name):
            doubtful[column.name] = earlier.doubtful.get(name, "")
            if name in earlier.left_out:
                left_out[column.name] = earlier.left_out[name]
    return left_out | own, {name: reason for name, reason in doubtful.items() if reason and name not in own}
