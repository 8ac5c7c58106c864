"""Which columns become predictors, and by what rule each is read."""

from dataclasses import replace

from survcore.cohort.reading import ColumnRule, Reading
from survcore.importer.carrying import carry_rule
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Choices
from survcore.importer.patients.gathering import Gathered
from survcore.importer.predictors.rules import column_rule
from survcore.importer.prepare.rules import changed_rules
from survcore.runtime import InputError


def settle_predictors(
    sheet: Sheet, choices: Choices, reading: Reading, everyone: Gathered, basis: Reading | None
) -> dict[str, ColumnRule]:
    """A rule of the `basis` stays, unless the user has since changed their mind about that column."""
    names = _chosen(sheet, choices, reading)
    types, references = (sheet.by_own_names(wishes) for wishes in (choices.types, choices.references))
    old_types, old_references = (
        sheet.by_own_names(basis.asked.get(key, {}) if basis else {}) for key in ("types", "references")
    )
    known = {
        sheet[name].name: rule
        for name, rule in (basis.predictors if basis else {}).items()
        if name not in choices.exclude and not rule.changed
    }
    changed = changed_rules(sheet, names, choices, everyone, basis)

    def settle(name: str) -> ColumnRule:
        kind, reference = types.get(name), references.get(name)
        if name not in known or (kind, reference) != (old_types.get(name), old_references.get(name)):
            return column_rule(sheet, sheet[name], everyone, kind, reference, choices.date_order)
        if basis and basis.is_of(sheet.source):
            return known[name]
        return carry_rule(sheet, sheet[name], known[name], reading.outcome.date_order)

    return _with_labels(sheet, {name: changed.get(name) or settle(name) for name in names}, choices.rename)


def _with_labels(sheet: Sheet, rules: dict[str, ColumnRule], wishes: dict[str, str]) -> dict[str, ColumnRule]:
    """No name may stand for two columns, or a new patient's value could be taken for the wrong one."""
    labels = {sheet[name].name: label for name, label in wishes.items() if label != sheet[name].name}
    for name, label in labels.items():
        namesake = sheet.find(label)
        if (namesake and namesake.name != name) or list(labels.values()).count(label) > 1:
            raise InputError(f"Another column is called {label!r} already. Give {name!r} a different name.")
    return {name: replace(rule, label=labels.get(name, "")) for name, rule in rules.items()}


def _chosen(sheet: Sheet, choices: Choices, reading: Reading) -> list[str]:
    outcome = [name for part in (reading.outcome, *reading.outcome.others) for name in (*part.time, part.event)]
    screened_out = reading.left_out | reading.doubtful
    include, exclude = ({sheet[name].name for name in names} for names in (choices.include, choices.exclude))
    listed = None if choices.predictors is None else [sheet[name].name for name in choices.predictors]
    if both := [name for name in outcome if name in include or name in (listed or ())]:
        raise InputError(f"{both[0]!r} is part of the outcome, so it cannot be a predictor. Remove it from the list.")
    if listed is None:
        listed = [name for name in sheet.columns if name not in screened_out or name in include]
    return [name for name in dict.fromkeys([*listed, *sorted(include)]) if name not in exclude]
