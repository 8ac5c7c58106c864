"""The user's choices without any text that few patients have."""

from dataclasses import replace
from typing import Any

from survcore.cohort.reading import Reading
from survcore.importer.patients.roster import Roster
from survcore.importer.patients.subgroup import rows_where
from survcore.importer.prepare.keywords import STATUS_KEYS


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
    for key, parts in ("or_event", rule.others), ("by_landmark", rule.marks), ("competing_event", rivals):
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
