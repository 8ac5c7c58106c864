"""The first of several endpoints, such as recurrence and death."""

from dataclasses import replace

import numpy as np

from survcore.cohort import Note
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import TimeScale, usual_unit
from survcore.cohort.wording import count, listing, percent
from survcore.importer.cells.vocabulary import meaning_of
from survcore.importer.messages import Question
from survcore.importer.outcome import notes as outcome_notes
from survcore.importer.outcome.rows import EARLY_EXIT, RowOutcomes
from survcore.importer.patients import faults
from survcore.importer.patients.roster import Roster
from survcore.importer.prepare.parts import aligned, part_name, unit_factor
from survcore.stats.kaplan_meier import Curve, kaplan_meier
from survcore.stats.outcome import Outcome

_CLEAR_GAP = 0.04  # between two curves, while at least a twentieth of the patients are at risk
_FEW_AT_RISK = 5


def _is_fatal(rule: OutcomeRule) -> bool:
    return rule.name.startswith("death")


def endpoint_name(rule: OutcomeRule) -> str:
    names = list(dict.fromkeys(name for part in (rule, *rule.others) for name in part.name.split(" or ")))
    if not rule.others:
        return rule.name
    if {"event", "first event"} & set(names) or len(names) == 1:
        return "first event"
    *first, last = sorted(names, key=lambda name: name.startswith("death"))
    return f"{', '.join(first)} or {last}"


def with_others(roster: Roster, main: RowOutcomes, rule: OutcomeRule) -> RowOutcomes:
    """The composite outcome. Rows that lack a part of it leave the roster, which also gets the notes."""
    if not rule.others:
        return main
    parts = [aligned(roster, part, rule) for part in rule.others]
    for part, found in zip(rule.others, parts, strict=True):
        roster.notes += outcome_notes.describe_status(roster.sheet[part.event], part, roster)
        faults.ask_about_unclear(roster, found, part)
        faults.refuse_misreading(roster, found, part)
        faults.exclude_faults(roster, found, part)
    first, late = first_of([main, *parts], rule)
    if first.entry is not None:
        faults.refuse_misreading(roster, first, rule)
        faults.exclude_faults(roster, first, rule)
    roster.notes += [Note(composite_words(rule)), *late_notes(late & roster.kept, rule)]
    roster.notes += filter(None, _events_after_death(roster, [main, *parts], rule))
    return first


def first_of(parts: list[RowOutcomes], rule: OutcomeRule) -> tuple[RowOutcomes, np.ndarray]:
    """`parts` are the main endpoint and `rule.others`. Also, whose follow-up ended only after a part's had lapsed."""
    fatal = np.array([_is_fatal(part) for part in (rule, *rule.others)])[:, None]
    times, events, labels = (np.array([getattr(part, key) for part in parts]) for key in ("time", "event", "competing"))
    deaths = [label for label in set(labels.ravel()) if "death" in meaning_of(label)]
    competes = (labels != "") & ~(np.isin(labels, deaths) & (events & fatal).any(0))
    censored = ~events & ~competes

    def earliest(which: np.ndarray) -> np.ndarray:
        return np.where(which, times, np.inf).min(0)

    slack = _slack(rule)
    competing = earliest(competes) + slack < earliest(events)
    ending = np.where(competing, earliest(competes), earliest(events))
    # Being assessed shows that a patient is alive, but being alive does not show that they are well.
    assessed = earliest(censored & ~fatal)
    late = np.isfinite(ending) & (assessed + slack < ending)
    ended = np.isfinite(ending) & ~(late & rule.censor_late_events)
    time = np.where(ended, ending, np.where(np.isfinite(assessed), assessed, earliest(censored)))

    everyone, entry = np.arange(len(time)), parts[0].entry
    label = labels[np.where(competes, times, np.inf).argmin(0), everyone]
    problems = np.array([part.faults for part in parts])
    fault = problems[(problems != "").argmax(0), everyone]
    if entry is not None:
        fault = np.where((fault == "") & (entry > 0) & (entry >= time), EARLY_EXIT, fault)
    return RowOutcomes(time, ended & ~competing, np.where(ended & competing, label, ""), entry, fault), late


def ask_about_late_events(roster: Roster, rule: OutcomeRule) -> None:
    """Where counting and censoring them give clearly different curves, only the user knows which is fair."""
    parts = [aligned(roster, part, rule) for part in (rule, *rule.others)]
    counted, late = first_of(parts, rule)
    censored, _ = first_of(parts, replace(rule, censor_late_events=True))
    rows = roster.kept & (counted.faults == "") & (censored.faults == "")
    enough = max(_FEW_AT_RISK, rows.sum() // 20)
    times = np.sort(counted.time[rows])[:-enough]
    times = times[times <= (rule.end or np.inf)]
    if not (len(times) and late[rows].any()):
        return
    curves = [kaplan_meier(Outcome.of(_with_any_event(found).array(rows))) for found in (counted, censored)]
    gaps = np.abs(curves[0].at(times) - curves[1].at(times))
    if gaps.max() < _CLEAR_GAP:
        return
    widest = times[gaps.argmax()]
    scale = TimeScale.between(rule.unit, usual_unit(rule.unit, widest))

    def result(curve: Curve, found: RowOutcomes) -> str:
        time = min(widest, found.time[rows].max())
        return f"{percent(float(curve.at(time)))} are event-free at {scale.format(time)}"

    survivors = rows & ~_with_any_event(counted).event
    followed_on = survivors & np.any([np.isfinite(part.time) & (part.time > 1.1 * counted.time) for part in parts], 0)
    raise Question(
        f"{_late_words(late & rows, rule)} Of {count(survivors.sum(), 'patient')} with no event, {followed_on.sum():,} "
        "were followed well after that assessment. If most were, as through a registry, counting overstates the risk; "
        "if assessments went on for all who could attend, censoring understates it.",
        "late_events",
        {
            f"Censor them at that assessment: {result(curves[1], censored)}": {"late_events": "censor"},
            f"Count them when they happen: {result(curves[0], counted)}": {"late_events": "count"},
        },
    )


def _with_any_event(found: RowOutcomes) -> RowOutcomes:
    return found._replace(event=found.event | (found.competing != ""), competing=np.full(len(found.time), ""))


def _slack(rule: OutcomeRule) -> float:
    """One moment, written in two units, may differ by a rounding of the longer."""
    factors = [1.0, *(unit_factor(part, rule) for part in rule.others)]
    return max(factors) / 2 if len(set(factors)) > 1 else 1e-9


def without_covered_deaths(rule: OutcomeRule) -> OutcomeRule:
    """Deaths that are a part of the composite no longer compete with it."""
    covered = rule.competing_deaths and any(part.event == rule.competing_deaths.event for part in rule.others)
    return replace(rule, competing_deaths=None) if covered else rule


def composite_words(rule: OutcomeRule, name: str = "") -> str:
    subject = f"The endpoint, {name}," if name else "The endpoint"
    return (
        f"{subject} was the first of {listing(map(part_name, (rule, *rule.others)))}; "
        f"other patients were censored when last known to be free of {'them all' if rule.others[1:] else 'both'}."
    )


def lapsed_words(rule: OutcomeRule) -> str:
    names = dict.fromkeys(part.name for part in (rule, *rule.others) if not _is_fatal(part))
    return next(iter(names)) if len(names) == 1 and "event" not in names else "another part of the endpoint"


def later_words(rule: OutcomeRule) -> str:
    """What can follow the last assessment."""
    return "A death" if len(rule.others) == 1 and _is_fatal(rule.others[0]) != _is_fatal(rule) else "An event"


def _late_words(late: np.ndarray, rule: OutcomeRule) -> str:
    verb = "died" if later_words(rule) == "A death" else "had an event"
    return f"{count(late.sum(), 'patient')} {verb} after their last assessment for {lapsed_words(rule)}."


def late_notes(late: np.ndarray, rule: OutcomeRule) -> list[Note]:
    if not late.any():
        return []
    fate = (
        "They are censored at that assessment, which may understate the risk."
        if rule.censor_late_events
        else "Each counts as an event then, although an earlier one may have gone unseen."
    )
    return [Note(f"{_late_words(late, rule)} {fate}", "warning")]


def _events_after_death(roster: Roster, parts: list[RowOutcomes], rule: OutcomeRule) -> list[Note | None]:
    pairs = list(zip((rule, *rule.others), parts, strict=True))
    return [
        roster.warning(
            found.event & died.event & (found.time > died.time + _slack(rule)),
            roster.sheet[part.time[0]],
            f"{part.time[0]!r} is later than the death",
            " The death is used.",
        )
        for death, died in pairs
        for part, found in pairs
        if _is_fatal(death) and not _is_fatal(part)
    ]
