"""The `Reading` of an analysis saved in format 1, which held only the choices.

The guesses that it left open are made here by the rules of that time, so they must never change.
"""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from survcore.cohort.reading import ColumnRule, Conventions, OutcomeRule, PatientRule, Reading, Shape
from survcore.importer.cells.column import Column
from survcore.importer.cells.dates import LOCAL_MONTHS
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import meaning_of, words_of
from survcore.importer.choices import SEPARATORS, Choices
from survcore.importer.formats.sources import open_source
from survcore.importer.loading import sheet_with
from survcore.importer.outcome import clocks
from survcore.importer.outcome.notes import event_name
from survcore.importer.outcome.roles import status_role
from survcore.importer.outcome.rows import read_clock
from survcore.importer.outcome.status import with_statuses
from survcore.importer.patients.gathering import Gathered, gather, serial_numbers, split_where
from survcore.importer.patients.roster import Roster, restrict
from survcore.importer.predictors.converter import holds_codes

_WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def reading_of_format_1(data: bytes, name: str, choices: dict[str, Any], predictors: list[str]) -> Reading:
    """`load(data, reading=...)` then gives the patients, outcomes and predictor values that were saved."""
    chosen = replace(
        Choices.of({"competing_values": []} | choices),
        predictors=list(predictors),
        include=[],
        exclude=[],
        entry="",
        count="",
    )
    sheet = _sheet(data, name, chosen)
    picked, subgroup = split_where(sheet, chosen, chosen.id or "")
    subgroup = replace(subgroup, codes={name: tuple(sheet[name].far_codes) for name in subgroup.between})
    restrict(roster := Roster.of(sheet, ""), replace(subgroup, where=picked | subgroup.where))
    outcome = replace(_outcome(sheet, chosen, roster.kept), rows=picked)
    rule = PatientRule(chosen.id or "", chosen.conflicts == "drop", chosen.duplicates or "keep", serial_numbers(sheet))
    patients = gather(sheet, rule, outcome, subgroup, counted=False)
    reading = Reading(
        sheet.layout, sheet.conventions, Shape(), rule, outcome, subgroup,
        {name: _rule(sheet, sheet[name], chosen, patients) for name in predictors},
        columns=tuple(sheet.columns), asked=chosen.keywords(), choices=chosen.keywords(), source=sheet.source,
    )  # fmt: skip
    others = {name: "it was not chosen" for name in sheet.columns if name not in predictors}
    return replace(reading, left_out=others | reading.own_columns)


def _sheet(data: bytes, name: str, chosen: Choices) -> Sheet:
    """The layout was not saved, but the right one has the saved columns."""
    file, wanted = open_source(data, name), [*chosen.time, str(chosen.event), *(chosen.predictors or ())]
    added, withdrawn = (tuple(code.lower() for code in codes) for codes in (chosen.missing, chosen.not_missing))
    conventions = Conventions(
        tuple(_WORDS["gaps"]), added, withdrawn, loose_numbers=False, cell_formats=False, refuse_strays=False
    )
    layout = chosen.layout()
    layouts = [
        replace(layout, header_row=header_row, separator=separator)
        for header_row in ([None, *range(12)] if layout.header_row is None else [layout.header_row])
        for separator in ([layout.separator] if layout.separator else [None, *SEPARATORS])
    ]
    return sheet_with(wanted, file, [*layouts, layout], conventions)


def _outcome(sheet: Sheet, chosen: Choices, rows: np.ndarray) -> OutcomeRule:
    status = sheet[str(chosen.event)]
    rule = OutcomeRule(tuple(chosen.time), status.name, chosen.start)
    rule = clocks.with_clocks(sheet, rule, rows, chosen.date_order, chosen.unit)
    rule = replace(
        rule, clocks={name: _in_english(clock) for name, clock in rule.clocks.items()}, unit=chosen.unit,
        whole_days=False, same_day_is_zero=False, earliest=None, latest=None,
        no_event_cells=tuple(status.written_gaps),
    )  # fmt: skip
    if not rule.has_status:
        unread = status.written.filter(np.isnan(read_clock(status, rule.clocks[rule.event]))).unique().to_pylist()
        alive = tuple(text for text in unread if meaning_of(text) in ("censored", "no"))
        rule = replace(rule, no_event_cells=rule.no_event_cells + alive, unclear_event="drop")
    else:
        rule = with_statuses(rule, status, chosen.event_values, chosen.competing_values)
        rule = replace(rule, blank_is_censored=chosen.blank_status == "censored")
    return replace(
        rule, name=event_name(status, rule, status_role(status).topic or sheet[rule.time[0]].description.topic)
    )


def _in_english(rule: ColumnRule) -> ColumnRule:
    return replace(rule, formats=tuple(text for text in rule.formats if text != LOCAL_MONTHS))


def _rule(sheet: Sheet, column: Column, chosen: Choices, patients: Gathered) -> ColumnRule:
    kind, reference = (sheet.by_own_names(wishes).get(column.name) for wishes in (chosen.types, chosen.references))
    codes = tuple(column.far_codes) if column.kind == "number" else ()
    if (kind or ("category" if reference or column.kind == "text" or holds_codes(column) else "number")) == "number":
        if column.kind == "date":
            return _in_english(clocks.date_rule(column, clocks.date_order(sheet, [column], chosen.date_order)))
        return ColumnRule("number", column.numbers.decimal, column.numbers.unit, codes)
    sizes = column.sizes(patients.pick(column))
    levels = [level for level, size in sizes.items() if size and level not in {f"{code:g}" for code in codes}]
    usual = [] if column.value_labels else [level for level in levels[:50] if words_of(level) in _WORDS["references"]]
    commonest = [max(levels, key=sizes.__getitem__)] if levels and column.says("nominal") else []
    first = column.level(reference) if reference else next(iter(usual + commonest), None)
    return ColumnRule("category", codes=codes, levels=tuple(sorted(levels, key=lambda level: level != first)))
