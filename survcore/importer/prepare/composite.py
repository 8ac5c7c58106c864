"""The first of several endpoints, such as recurrence and death. Nothing is guessed here."""

import numpy as np
import pandas as pd

from survcore.cohort.reading import OutcomeRule
from survcore.cohort.wording import count, listing
from survcore.importer.cells.vocabulary import meaning_of
from survcore.importer.outcome.clocks import conversion
from survcore.importer.outcome.notes import describe_status
from survcore.importer.outcome.rows import EARLY_EXIT, NO_STATUS, RowOutcomes, read_outcomes
from survcore.importer.patients.roster import Roster, exclude_faults, rows_where
from survcore.runtime import InputError


def aligned(roster: Roster, part: OutcomeRule, main: OutcomeRule) -> RowOutcomes:
    """For each row, its patient's outcome by `part`, in `main`'s unit."""
    time, event, competing, entry, faults = read_outcomes(roster.sheet, part)
    time = time * conversion(part.unit, main.unit)
    if part.time == (part.event,):  # with no end of its own, it was watched for as long as the main endpoint
        time = np.where(event, time, np.inf)
        faults = np.where(event, faults, "")
    if part.rows in ({}, main.rows):
        return RowOutcomes(time, event, competing, entry, faults)
    if roster.id_column is None:
        raise InputError("Endpoints in different rows can be joined only by the patient's ID. Choose that column.")
    own = pd.DataFrame({"id": roster.ids, "time": time, "event": event})[rows_where(roster.sheet, part.rows)]
    own = own.drop_duplicates().drop_duplicates("id", keep=False)  # rows that disagree say nothing
    source = pd.Series(own.index, own["id"]).reindex(roster.ids, fill_value=-1).to_numpy()
    faults = np.where(source < 0, NO_STATUS, faults[source])
    return RowOutcomes(time[source], event[source] & (source >= 0), competing[source], None, faults)


def with_others(roster: Roster, main: RowOutcomes, rule: OutcomeRule) -> RowOutcomes:
    """The composite outcome. Rows that lack a part of it leave the roster, which also gets the notes."""
    if not rule.others:
        return main
    parts = [main]
    for part in rule.others:
        parts.append(aligned(roster, part, rule))
        roster.notes += describe_status(roster.sheet[part.event], part, roster)
        exclude_faults(roster, parts[-1], part)
    first, late = first_of(parts, rule)
    exclude_faults(roster, first, rule)
    if late[roster.kept].any():
        fate = (
            "They are censored at that assessment, which may understate the risk."
            if rule.censor_late_events
            else "Each counts as an event then, although an earlier one may have gone unseen."
        )
        roster.tell(f"{late_words(late[roster.kept])} {fate}", "warning")
    return first


def first_of(parts: list[RowOutcomes], rule: OutcomeRule) -> tuple[RowOutcomes, np.ndarray]:
    """The composite outcome, and whose follow-up ended only after their last assessment for some part.

    `parts` are the outcomes by the main endpoint and by each of `rule.others`.
    """
    fatal = np.array([[_is_fatal(part)] for part in (rule, *rule.others)])
    times, events, labels, _, faults = zip(*parts, strict=True)
    events, labels, faults = map(np.array, (events, labels, faults))
    deaths = [label for label in set(labels.ravel()) if "death" in meaning_of(label)]
    competes = (labels != "") & ~(np.isin(labels, deaths) & (events & fatal).any(0))
    censored = ~events & ~competes

    def earliest(which: np.ndarray) -> np.ndarray:
        return np.where(which, times, np.inf).min(0)

    competing = earliest(competes) + _slack(rule) < earliest(events)
    ending = np.where(competing, earliest(competes), earliest(events))
    # Being assessed shows that a patient is alive, but being alive does not show that they are well.
    assessed = earliest(censored & ~fatal)
    late = np.isfinite(ending) & (assessed + _slack(rule) < ending)
    ended = np.isfinite(ending) & ~(late & rule.censor_late_events)
    time = np.select([ended, np.isfinite(assessed)], [ending, assessed], earliest(censored))

    label = np.choose(np.where(competes, times, np.inf).argmin(0), labels)
    fault, entry = np.select(faults != "", faults, ""), parts[0].entry
    if entry is not None:
        fault[(fault == "") & (entry > 0) & (entry >= time)] = EARLY_EXIT
    return RowOutcomes(time, ended & ~competing, np.where(ended & competing, label, ""), entry, fault), late


def _slack(rule: OutcomeRule) -> float:
    """One moment, written in two units, may differ by a rounding of the longer."""
    factors = {conversion(part.unit, rule.unit) for part in (rule, *rule.others)}
    return max(factors) / 2 if len(factors) > 1 else 1e-9


def _is_fatal(rule: OutcomeRule) -> bool:
    return rule.name.startswith("death")


def endpoint_name(rule: OutcomeRule) -> str:
    """Such as "recurrence or death"."""
    names = dict.fromkeys(name for part in (rule, *rule.others) for name in part.name.split(" or "))
    if not rule.others:
        return rule.name
    if {"event", "first event"} & set(names) or len(names) == 1:
        return "first event"
    *first, last = sorted(names, key=lambda name: name.startswith("death"))
    return f"{', '.join(first)} or {last}"


def _part_words(rule: OutcomeRule) -> str:
    """Such as "recurrence ('recur')"."""
    rows = "".join(f" where {name!r} is {' or '.join(values)}" for name, values in rule.rows.items())
    return f"{'the event' if rule.name == 'event' else rule.name} ({rule.event!r}{rows})"


def composite_words(rule: OutcomeRule, name: str) -> str:
    """The composite's definition, as a sentence for the methods."""
    subject = f"The endpoint, {name}," if name else "The endpoint"
    return (
        f"{subject} was the first of {listing(map(_part_words, (rule, *rule.others)))}; "
        "other patients were censored when last known to be free of each."
    )


def late_words(late: np.ndarray) -> str:
    return f"{count(late.sum(), 'patient')} had one part of the endpoint after their last assessment for another."
