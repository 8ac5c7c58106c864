"""The first of several endpoints, such as recurrence and death."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.cohort import Note
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN, TimeScale, usual_unit
from survcore.cohort.wording import count, listing, percent
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import meaning_of
from survcore.importer.choices import Choices
from survcore.importer.outcome import notes
from survcore.importer.outcome.choosing import choose_endpoint, settle_outcome, with_blanks
from survcore.importer.outcome.clocks import with_clocks
from survcore.importer.outcome.finding import Endpoint
from survcore.importer.outcome.roles import could_be_status, is_date
from survcore.importer.outcome.rows import EARLY_EXIT, NO_STATUS, RowOutcomes, read_outcomes
from survcore.importer.patients import faults
from survcore.importer.patients.roster import Roster
from survcore.importer.patients.subgroup import rows_where
from survcore.importer.prepare.keywords import Part
from survcore.importer.questions import Question
from survcore.runtime import InputError
from survcore.stats.kaplan_meier import Curve, kaplan_meier
from survcore.stats.outcome import Outcome

_CLEAR_GAP = 0.04  # between two curves, while at least a twentieth of the patients are at risk
_FEW_AT_RISK = 5


def settle_parts(
    keyword: str, parts: list[Part], settle: Callable[[int, Part], OutcomeRule]
) -> tuple[OutcomeRule, ...]:
    """`settle` takes a part's place and keywords. The answers to a question about one are keywords for them all."""
    rules = []
    for place, part in enumerate(parts):
        try:
            rules.append(settle(place, part))
        except Question as question:
            answers = {
                words: {keyword: [*parts[:place], part | answer, *parts[place + 1 :]]}
                for words, answer in question.answers.items()
            }
            raise Question(f"About {part['event']!r}: {question.text}", keyword, answers) from None
    return tuple(rules)


def settle_part(sheet: Sheet, offered: list[Endpoint], main: OutcomeRule | None, part: Part) -> OutcomeRule:
    """`part` names a status, or a time or date that only those with the event have. It shares `main`'s time zero."""
    inherited = {"entry": "", "date_order": main.date_order} if main else {}
    choices = Choices.of(inherited | part)
    endpoint = _endpoint(sheet, offered, main, choices)
    picked = {sheet[name].name: tuple(values) for name, values in (endpoint.where | choices.where).items()}
    if not (rows := rows_where(sheet, picked)).any():
        raise InputError(f"No row holds the endpoint {endpoint.event!r}. Check the values that pick its rows.")
    if endpoint.time != (endpoint.event,):
        rule = replace(settle_outcome(sheet, endpoint, choices, rows), rows=picked)
    else:
        rule = OutcomeRule(endpoint.time, endpoint.event, endpoint.start, rows=picked, name=endpoint.topic or "event")
        rule = replace(rule, unclear_event=choices.unclear_event)
        rule = with_blanks(sheet, with_clocks(sheet, rule, rows, choices.date_order, choices.unit))
        if not rule.dated and (read_outcomes(sheet, rule).time[rows] == 0).mean() > 0.2:
            raise InputError(f"{rule.event!r} is often 0. Leave it blank for the patients to whom it never happened.")
    if main and rule.dated and main.dated and rule.start != main.start:
        raise InputError(f"{rule.event!r} is timed from {rule.start!r}, but the outcome from {main.start!r}. Use one.")
    return rule


def _endpoint(sheet: Sheet, offered: list[Endpoint], main: OutcomeRule | None, choices: Choices) -> Endpoint:
    column, start = sheet[str(choices.event)], choices.start or (main.start if main and main.dated else None)
    time = tuple(sheet[name].name for name in choices.time)
    own = [found for found in offered if found.event == column.name]
    if not (time or own or could_be_status(column)):
        own = [found for found in offered if found.time[0] == column.name]
        own = [found for found in own if not main or found.event != main.event]
        choices = replace(choices, event=own[0].event) if own else choices
        time = own[0].time if own else (column.name,)
    dated = is_date(sheet[time[0]]) if time else any(found.start for found in own)
    start = start and sheet[start].name if dated or choices.start else None
    if time == (column.name,) and choices.event and sheet[choices.event] is column:
        return Endpoint(time, column.name, start, column.description.topic)
    return choose_endpoint(sheet, replace(choices, time=list(time), start=start), offered, "")


def unit_factor(part: OutcomeRule, main: OutcomeRule) -> float:
    """What turns the part's times into the main endpoint's. Where a unit is not stated, they share it."""
    return DAYS_IN[part.unit] / DAYS_IN[main.unit] if part.unit and main.unit else 1.0


def aligned(roster: Roster, part: OutcomeRule, main: OutcomeRule) -> RowOutcomes:
    """For each row, its patient's outcome by `part`, in `main`'s unit."""
    found = read_outcomes(roster.sheet, part)
    found = found._replace(time=found.time * unit_factor(part, main))
    if part.time == (part.event,):  # with no end of its own, it was watched for as long as the main endpoint
        found = found._replace(
            time=np.where(found.event, found.time, np.inf), faults=np.where(found.event, found.faults, "")
        )
    if not part.rows or part.rows == main.rows:
        return found
    if roster.id_column is None:
        raise InputError("Endpoints in different rows can be joined only by the patient's ID. Choose that column.")
    rows = np.flatnonzero(rows_where(roster.sheet, part.rows))
    own = pd.DataFrame({"id": roster.ids[rows], "time": found.time[rows], "event": found.event[rows]}, rows)
    own = own.drop_duplicates().drop_duplicates("id", keep=False)  # rows that disagree say nothing
    places = pd.Index(own["id"]).get_indexer(roster.ids)
    source = np.append(own.index.to_numpy(), 0)[places]
    faults = np.where(places < 0, NO_STATUS, found.faults[source])
    return RowOutcomes(found.time[source], found.event[source] & (places >= 0), found.competing[source], None, faults)


def part_name(rule: OutcomeRule) -> str:
    """Such as "recurrence ('recur')"."""
    rows = "".join(f" where {name!r} is {' or '.join(values)}" for name, values in rule.rows.items())
    return f"the event in {rule.event!r}{rows}" if rule.name == "event" else f"{rule.name} ({rule.event!r}{rows})"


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
        roster.notes += notes.describe_status(roster.sheet[part.event], part, roster)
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
