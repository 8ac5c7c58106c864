"""Sorting columns three ways: kept, left out and doubtful. Values count first, and a name alone only raises a doubt."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product

import numpy as np
import pandas as pd

from survcore.cohort.reading import ColumnRule, Reading
from survcore.importer.carrying import carry_rule
from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Choices
from survcore.importer.outcome.finding import Endpoint
from survcore.importer.outcome.roles import CLEAR, LIKELY, status_role, time_role
from survcore.importer.patients.gathering import Gathered
from survcore.importer.predictors.converter import column_rule
from survcore.importer.predictors.leaks import (
    FollowUp,
    Verdict,
    by_values,
    ends_of_time,
    is_flag_of,
    lack_of_variety,
    reason_by_kind,
)
from survcore.importer.prepare.changes import changed_rules
from survcore.importer.questions import quoted
from survcore.runtime import InputError

_MOST_ROWS = 1500  # of each status
_MOST_JUDGED, _MOST_PAIRED = 300, 60


def screen(sheet: Sheet, patients: Gathered, own: dict[str, str], others: list[Endpoint]) -> dict[str, Verdict]:
    """The verdicts against columns. `own` has those on the ID and the outcome; `others` are the other endpoints.

    Among thousands of genes only names are checked: one that gives the outcome away will head `to_confirm`.
    """
    found, kept = patients.outcomes, patients.kept
    groups = [np.flatnonzero(found.event[kept] == flag) for flag in (True, False)]
    sample = np.concatenate([group[:: len(group) // _MOST_ROWS + 1] for group in groups])
    rows = kept[sample]
    time = found.time if found.entry is None else found.time - found.entry
    follow_up = FollowUp.of(time[rows], found.event[rows], (found.event | (found.competing != ""))[rows])

    reasons = {name: "it belongs to another endpoint" for other in others for name in other.columns} | own
    verdicts, judged, outer = {}, {}, set(sheet.outer_columns(_MOST_JUDGED))
    for name, column in sheet.columns.items():
        codes = column.measurements if column.kind == "number" else np.where(column.filled, column.rough_codes, np.nan)
        values = codes[patients.pick(column)]
        reason = reasons.get(name) or reason_by_kind(column) or patients.reason_against(column)
        reason = reason or lack_of_variety(values)
        if column in outer and name not in own:
            judged[column] = values[sample]
        if verdict := Verdict(reason, True) if reason else _judge(column, judged.get(column), follow_up):
            verdicts[name] = verdict
    return verdicts | dict(_by_pairs(judged, follow_up, verdicts))


def _judge(column: Column, values: np.ndarray | None, follow_up: FollowUp) -> Verdict | None:
    """A name such as "baseline" answers any doubt, and one such as "year" any doubt that its values raise."""
    with np.errstate(all="ignore"):
        verdict = None if values is None else next(by_values(values, follow_up, column), None)
    if verdict and verdict.certain:
        return verdict
    if column.says("baseline"):
        return None
    by_name = _by_name(column)
    return by_name if not verdict or column.says("calendar") or (by_name and by_name.certain) else verdict


def _by_name(column: Column) -> Verdict | None:
    time, status = time_role(column), status_role(column)
    named = any(name.topic or name.has("censor") or "event" in name.text.split() for name in column.names)
    if (time.score >= LIKELY and (named or time.name.has("follow"))) or (status.score == CLEAR and status.topic):
        return Verdict("it is another endpoint", True)
    if column.says("after_baseline"):
        return Verdict("its name suggests that it was not known at time zero")
    # An abbreviation before the role, as in rltime and dstat, is another endpoint's. That in protime is not.
    short = (time.score or status.score) and re.fullmatch(r"\w\w? ?(time|stat)", column.heading.text)
    # A column with negative values is neither a time nor a status, but a gene such as REC8.
    if short or CLEAR in (time.score, status.score) or (named and (column.numbers.values < 0).mean() <= 0.1):
        return Verdict("its name suggests another outcome")
    return None


def _by_pairs(
    values: dict[Column, np.ndarray], follow_up: FollowUp, verdicts: dict[str, Verdict]
) -> Iterator[tuple[str, Verdict]]:
    """Columns that give the outcome away only together with another."""
    later = {}  # to whom each later column says that something happened
    measured: dict[str, np.ndarray] = {}  # the undecided numbers
    for column, found in values.items():
        verdict = verdicts.get(column.name)
        if column.kind == "date" and not column.says("baseline"):
            later[column.name] = ~np.isnan(found)
        elif column.kind == "number" and len(set(found[:200])) > FEW:
            if verdict and (found > follow_up.time).mean() < 0.05:
                later[column.name] = (found > 0) & (found < follow_up.time)
            if len(measured) < _MOST_PAIRED and not (verdict and verdict.certain):
                measured[column.name] = found
    for column, (name, happened) in product(values, islice(later.items(), _MOST_PAIRED)):
        if column.name not in verdicts and is_flag_of(values[column], happened, follow_up.ended):
            yield column.name, Verdict(f"it says whether the event timed in {name!r} happened during follow-up")
    if measured:
        step = len(follow_up.time) // 150 + 1
        yield from ends_of_time(pd.DataFrame(measured)[::step], follow_up.time[::step])


def settle_predictors(
    sheet: Sheet, choices: Choices, reading: Reading, everyone: Gathered, basis: Reading | None
) -> dict[str, ColumnRule]:
    """A rule for each predictor. One of the `basis` stays, unless the user has changed their mind about it."""
    names = _chosen(sheet, choices, reading)
    types, references = sheet.by_own_names(choices.types), sheet.by_own_names(choices.references)
    before = Choices.of(basis.asked if basis else {})
    known = {
        sheet[name].name: rule
        for name, rule in (basis.predictors if basis else {}).items()
        if name not in choices.exclude and not rule.changed
    }
    changed = changed_rules(sheet, names, choices, everyone, basis)

    def settle(name: str) -> ColumnRule:
        kind, reference = types.get(name), references.get(name)
        if name not in known or (kind, reference) != (before.types.get(name), before.references.get(name)):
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
    named = {name: rule for name, rule in rules.items() if rule.label or name in labels}
    return rules | {name: replace(rule, label=labels.get(name, "")) for name, rule in named.items()}


def _chosen(sheet: Sheet, choices: Choices, reading: Reading) -> list[str]:
    include, exclude, listed = (
        [sheet[name].name for name in names or ()] for names in (choices.include, choices.exclude, choices.predictors)
    )
    for part in reading.outcome, *reading.outcome.others:
        if both := {*part.time, part.event}.intersection(include + listed):
            raise InputError(f"{quoted(both)} is part of the outcome, so it cannot be a predictor. Take it out.")
    if choices.predictors is None:
        screened_out = {*reading.left_out, *reading.doubtful} - set(include)
        listed = [name for name in sheet.columns if name not in screened_out]
    return [name for name in dict.fromkeys(listed + sorted(include)) if name not in exclude]
