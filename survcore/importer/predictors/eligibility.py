"""Sorting columns three ways: kept, left out and doubtful. Values count first, and a name alone only raises a doubt."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from survcore.cohort.reading import ColumnRule, Reading
from survcore.importer.carrying import carry_rule
from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import cell_says
from survcore.importer.choices import Choices
from survcore.importer.outcome.finding import Endpoint
from survcore.importer.outcome.roles import CLEAR, LIKELY, status_role, time_role
from survcore.importer.patients.gathering import Gathered
from survcore.importer.predictors.converter import column_rule
from survcore.importer.predictors.leaks import (
    FollowUp,
    Verdict,
    by_values,
    is_flag_of,
    lack_of_variety,
    parts_of_time,
    reason_by_kind,
)
from survcore.importer.prepare.changes import changed_rules
from survcore.runtime import InputError

_MOST_ROWS = 1500  # of each status
_MOST_JUDGED, _MOST_PAIRED = 300, 60


def screen(sheet: Sheet, patients: Gathered, own: dict[str, str], others: list[Endpoint]) -> dict[str, Verdict]:
    """`own` has the reasons for the ID and the outcome's columns, and `others` are the file's other endpoints."""
    found, kept = patients.outcomes, patients.kept
    groups = [np.flatnonzero(found.event[kept] == flag) for flag in (True, False)]
    sample = np.concatenate([group[:: len(group) // _MOST_ROWS + 1] for group in groups])
    time = (found.time - (0 if found.entry is None else found.entry))[kept[sample]]
    event = found.event[kept[sample]]
    follow_up = FollowUp.of(time, event, event | (found.competing[kept[sample]] != ""))

    elsewhere = [name for endpoint in others for name in endpoint.columns]
    reasons = dict.fromkeys(elsewhere, "it belongs to another endpoint") | own
    verdicts, values, outer = {}, {}, set(sheet.outer_columns(_MOST_JUDGED))
    for name, column in sheet.columns.items():
        reason = reasons.get(name) or reason_by_kind(column) or patients.reason_against(column)
        if name not in own and (column in outer or not reason):
            every = (
                column.measurements if column.kind == "number" else np.where(column.filled, column.rough_codes, np.nan)
            )
            values[name] = every[patients.pick(column)]
            reason = reason or lack_of_variety(values[name])
            values[name] = values[name][sample]
        if verdict := Verdict(reason, True) if reason else _judge(column, values[name], follow_up, column in outer):
            verdicts[name] = verdict
    paired = {column: values[column.name] for column in sheet.outer_columns(_MOST_JUDGED) if column.name in values}
    verdicts |= _by_pairs(paired, follow_up, verdicts)
    return {name: verdicts[name] for name in sheet.columns if name in verdicts}


def _judge(column: Column, values: np.ndarray, follow_up: FollowUp, is_outer: bool) -> Verdict | None:
    """Among thousands of genes only names are checked: one that gives the outcome away will head `to_confirm`."""
    by_name = _by_name(column)
    found = [by_name] if by_name and not column.says("baseline") else []
    with np.errstate(all="ignore"):
        if is_outer:
            verdict = next(by_values(values, follow_up, column.kind == "number", column.says("trait")), None)
            if verdict and (verdict.certain or not column.says("baseline", "calendar")):
                found.insert(0, verdict)
    return max(found, key=lambda verdict: verdict.certain, default=None)


def _by_name(column: Column) -> Verdict | None:
    levels = column.labels.levels if column.kind == "text" and column.rough_codes.max() < 2 * FEW else []
    if sum(cell_says(level, "response_grade") for level in levels) >= max(2, len(levels) / 2):
        return Verdict("its values look like responses to treatment")
    verdict: Verdict | None
    if column.says("after_baseline"):
        verdict = Verdict("its name suggests that it was not known at time zero")
    elif not any(name.kinds - {"", "filler", "letter"} for name in column.names) or _is_signed(column):
        return None
    else:
        named = any(name.topic or name.has("censor") or "event" in name.text.split() for name in column.names)
        verdict = Verdict("its name suggests another outcome") if named else None
    time, status = time_role(column), status_role(column)
    if time.score >= LIKELY and (time.topic or time.name.has("follow", "event", "censor")):
        return Verdict("it is the time of another endpoint", True)
    if status.score == CLEAR and status.topic:
        return Verdict("it is another endpoint", True)
    # An abbreviation before the role, as in rltime and dstat, is another endpoint's. That in protime is not.
    short = any(
        role.score and len(role.stem) <= 2 and role.name.text.endswith(("time", "stat")) for role in (time, status)
    )
    return Verdict("its name suggests another outcome") if short or CLEAR in (time.score, status.score) else verdict


def _is_signed(column: Column) -> bool:
    """Neither a time nor a status, whatever its name, but a gene such as REC8."""
    return column.kind == "number" and (column.numbers.values < 0).mean() > 0.1


def _by_pairs(
    values: dict[Column, np.ndarray], follow_up: FollowUp, verdicts: dict[str, Verdict]
) -> Iterator[tuple[str, Verdict]]:
    """Columns that give the outcome away only together with another."""
    measured = {c.name: found for c, found in values.items() if c.kind == "number" and len(set(found[:200])) > FEW}
    undecided = {name: found for name, found in measured.items() if not verdicts.get(name, Verdict("")).certain}
    later = {
        name: (times < follow_up.time) & (times > 0)
        for name, times in measured.items()
        if name in verdicts and (times > follow_up.time).mean() < 0.05
    }
    later |= {c.name: ~np.isnan(found) for c, found in values.items() if c.kind == "date" and not c.says("baseline")}
    for column in [column for column in values if column.name not in verdicts]:
        for name, happened in islice(later.items(), _MOST_PAIRED):
            if happened.mean() < 0.9 and is_flag_of(values[column], happened, follow_up.ended):
                yield column.name, Verdict(f"it says whether the event timed in {name!r} happened during follow-up")
    yield from parts_of_time(dict(islice(undecided.items(), _MOST_PAIRED)), follow_up.time)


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
