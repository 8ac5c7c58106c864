"""A reading as the keywords of `load`: the user's choices, and every guess that decides the patients and outcomes."""

from dataclasses import replace
from typing import Any

from survcore.cohort.reading import OutcomeRule, Reading
from survcore.importer.cells.sheet import Sheet
from survcore.importer.checks import STATUS_KEYS, Part
from survcore.importer.choices import Choices
from survcore.importer.patients.roster import Roster, rows_where


def pinned(reading: Reading, sheet: Sheet, choices: Choices) -> Choices:
    rule = reading.outcome
    return replace(
        choices,
        sheet=reading.layout.sheet if len(sheet.sheets) > 1 else None,
        group_columns=list(reading.shape.group_columns) or choices.group_columns,
        id=reading.patients.id,
        time=list(rule.time),
        start=rule.start,
        entry=rule.entry or choices.entry,
        date_order=choices.date_order or rule.date_order,
        unit=rule.unit,
        event=rule.event,
        event_values=list(rule.event_values) if rule.has_status else None,
        competing_values=list(rule.competing_values) or (None if choices.competing_values is None else []),
        where={name: list(values) for name, values in (rule.rows | reading.subgroup.where).items()},
        or_event=list(map(_pinned_part, rule.others, choices.or_event)),
        by_landmark=list(map(_pinned_part, rule.marks, choices.by_landmark)),
        during=list(map(_pinned_part, rule.during, choices.during)),
        # Only what took effect, so that these choices read this very file again.
        relabel={name: dict(own.relabel) for name, own in reading.predictors.items() if own.relabel},
        rename={name: own.label for name, own in reading.predictors.items() if own.label},
    )


def _pinned_part(rule: OutcomeRule, asked: Part) -> Part:
    part: dict[str, Any] = asked | {"event": rule.event, "time": list(rule.time), "start": rule.start}
    if rule.has_status:
        part["event_values"] = list(rule.event_values)
        part["competing_values"] = list(rule.competing_values) or asked.get("competing_values")
    part["where"] = {name: list(values) for name, values in rule.rows.items()} or None
    return {key: value for key, value in part.items() if value is not None}


def shareable_choices(reading: Reading, roster: Roster) -> dict[str, Any]:
    def hide(name: str, values: list[str], among: Roster = roster) -> list[str]:
        common = among.shareable(roster.sheet[name], values)
        return common + ["a rare value"] * (len(common) < len(values))

    def of_endpoint(keywords: dict[str, Any], event: str, among: Roster) -> dict[str, Any]:
        hidden: dict[str, Any] = {key: hide(event, keywords[key], among) for key in STATUS_KEYS if key in keywords}
        if "where" in keywords:
            hidden["where"] = {name: hide(name, values, among) for name, values in keywords["where"].items()}
        return keywords | hidden

    choices = of_endpoint(reading.choices, reading.outcome.event, roster)
    rule = reading.outcome
    rivals = tuple(filter(None, [rule.competing_deaths]))
    endpoints = {"or_event": rule.others, "by_landmark": rule.marks, "during": rule.during, "competing_event": rivals}
    for key, parts in endpoints.items():
        if parts and choices.get(key):
            choices[key] = [
                of_endpoint(keywords, part.event, replace(roster, kept=rows_where(roster.sheet, part.rows)))
                for keywords, part in zip(choices[key], parts, strict=True)
            ]
    for key in choices.keys() & {"missing", "not_missing"}:
        usual = [
            code for code in choices[key] if code.lower() in reading.conventions.gaps or code.lstrip("-").isdigit()
        ]
        choices[key] = usual + ["other text"] * (len(usual) < len(choices[key]))
    if "relabel" in choices:
        choices["relabel"] = {name: reading.predictors[name].shareable(()).relabel for name in choices["relabel"]}
    if "references" in choices:
        choices["references"] = {name: hide(name, [level])[0] for name, level in choices["references"].items()}
    return choices
