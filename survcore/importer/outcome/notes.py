"""The outcome in words, and what the rest of the file says against it. Nothing here changes a patient."""

import re
from collections.abc import Collection, Iterator

import numpy as np

from survcore.cohort import Cohort, Note
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.wording import listing
from survcore.importer.cells.column import Column
from survcore.importer.cells.vocabulary import TOPICS, cell_says
from survcore.importer.choices import DATE_ORDERS
from survcore.importer.outcome.roles import (
    CLEAR,
    LIKELY,
    LIVING,
    is_cause_of_death,
    is_qualified,
    rough_clock,
    status_role,
)
from survcore.importer.outcome.rows import RowOutcomes, event_times, rival_label
from survcore.importer.outcome.status import saying, witnesses
from survcore.importer.patients.roster import Roster
from survcore.importer.questions import quoted

_DIED_OF = re.compile(r"(?i)^(?:\d+\W+)?(?:died?|dead|deaths?|deceased)\b\W*(?:(?:of|from|due to|by)\b\W*)?(.*?)\)?$")
_THE_DISEASE, _OTHER_CAUSE = "death from the disease", "death from another cause"


def time_words(rule: OutcomeRule) -> str:
    """The follow-up, as a phrase that names its columns."""
    first, *others = map(repr, rule.time)
    ends = f"{first} for events, otherwise the last contact by {listing(others)}" if others else first
    return f"the time from {rule.start!r} to {ends}" if rule.start else f"the time in {ends}"


def describe_time(rule: OutcomeRule) -> Iterator[Note]:
    """Notes on the follow-up, its unit and any late entry."""
    yield Note(f"Follow-up is {time_words(rule)}{f', in {rule.unit}' if rule.unit else '. Its unit is not stated'}.")
    if rule.entry:
        yield Note(f"Patients enter late: each is at risk only from {rule.entry!r}.")
    if rule.stated_unit not in (None, rule.unit):
        yield Note(
            f"The file gives the times in {rule.stated_unit}. They are now called {rule.unit}, not converted.",
            "warning",
        )
    if rule.date_order:
        yield Note(f"Dates were read with the {DATE_ORDERS[rule.date_order]}.")


def describe_status(status: Column, rule: OutcomeRule, roster: Roster) -> Iterator[Note]:
    """Notes on what each value of the status means."""
    if rule.has_status:
        text = f"In {rule.event!r}, the event is {quoted(rule.event_values) or 'no value'}, and censoring is "
        censored = [*map(repr, rule.censored_values), *(["a blank"] if rule.blank_is_censored else [])]
        text += f"{listing(censored) or 'no value'}."
        if rule.competing_values:
            text += f" Competing with the event: {quoted(rule.competing_values)}."
        safe, sizes = text, status.sizes(roster.kept)
        for value in rule.event_values + rule.competing_values + rule.censored_values:
            if sizes.get(status.level(value) or "", 0) < SMALLEST_SHARED:
                safe = safe.replace(repr(value), "a rare value")
        yield Note(text, safe=safe)
    else:
        yield Note(f"Patients with a value in {rule.event!r} had the event; the rest are censored.")
    if rule.competing_deaths:
        yield Note(f"The event in {rule.competing_deaths.event!r} competes with it, where that comes first.")


def warn_of_contradictions(roster: Roster, rule: OutcomeRule, deaths: OutcomeRule | None, found: RowOutcomes) -> None:
    """Give the roster its warnings. `deaths` are the file's, if the endpoint is something else."""
    sheet, topic = roster.sheet, "death" if rule.name == "event" else rule.name
    censored, first = ~found.event & (found.competing == ""), sheet[rule.time[0]]
    for other, happened in witnesses(sheet, rule.event, topic) if not deaths else ():
        differs, score = happened & censored, status_role(other).score
        if score == CLEAR:
            differs |= other.filled & ~happened & found.event
        # A time that the censored have too, or a status for only some deaths, contradicts nothing.
        if 2 * differs[censored].sum() <= censored.sum() and score != LIKELY:
            roster.warn(differs, other, f"{rule.event!r} and {other.name!r} disagree", " The first is used.")
    if deaths and not rule.others:
        died, slack = event_times(sheet, deaths, rule)
        problem = f"The event in {rule.event!r} is later than the death"
        roster.warn(found.event & (found.time > died + slack), first, problem, " It still counts. Check both times.")
        problem = f"Dead by {deaths.event!r}, yet censored by {rule.event!r}"
        advice = " Deaths that are censored make the risk look higher than it is."
        roster.warn(censored & (died - slack <= found.time), None, problem, advice)
    for name in rule.time[1:] if first.description.topic == "death" else ():
        later = found.event & (rough_clock(sheet[name]) >= rough_clock(first) + 1)
        if 2 * later.sum() <= found.event.sum():  # otherwise it closes the study
            roster.warn(later, sheet[name], f"{name!r} is later than the death", " The death is used.")
    events = found.event[roster.kept]
    if not events.any():
        roster.tell("Nobody had the event, so no model can be fitted. Check the event values.", "warning")
    elif events.all():
        roster.tell("Everyone had the event, and nobody is censored. Check the event values.", "warning")


def unconfirmed(cohort: Cohort) -> list[str]:
    """A sentence on what was only suggested. Naming a thing, on the Data page or in a keyword, confirms it."""
    if cohort.reading is None:
        return []
    rule, asked, open_points = cohort.reading.outcome, cohort.reading.asked, []
    if "event_values" not in asked and ("event" not in asked or any(len(value) < 3 for value in rule.event_values)):
        values = quoted(cohort.shareable_choices.get("event_values", [])) or "a value"
        open_points.append(f"{values} in {rule.event!r} is the event")
    if "time" not in asked:
        open_points.append(f"follow-up is {time_words(rule)}")
    if names := cohort.to_confirm:
        when = "by the landmark" if rule.landmark else "at time zero"
        open_points.append(f"{quoted(names)} {'were' if names[1:] else 'was'} known {when}")
    text = f"Nobody has confirmed that {'; or that '.join(open_points)}. The results rest on this."
    return [text] if open_points else []


def event_name(status: Column, rule: OutcomeRule, topic: str) -> str:
    """What to call the event in a sentence. It is "death" only if every death counts."""
    if topic not in TOPICS and len(topic) <= 4:  # only a stem, such as the "cvd" of CVD or the "pg" of pgstat
        topic = status.name if status.name.lower() == topic else ""
    if not rule.has_status or topic == _THE_DISEASE or "or death" in topic:
        return topic or "event"
    events, deaths = set(rule.event_values), _deaths(status)
    if events and events < deaths:
        return _in_words(status, rule.event_values, "death from one cause")
    worded = events.intersection(saying(status, "competing", "event", "censored"))
    if topic in ("", "death") and any(not cell_says(level, "plain_event") for level in worded):
        return _in_words(status, rule.event_values, "event")
    if topic == "death" and not deaths and rule.competing_values:
        return "death from one cause"
    if topic == "death" and is_qualified(status.label or status.name) and not is_cause_of_death(status):
        return _in_sentence(re.sub(r"\s*\(.*|[_\s]+", " ", status.label or status.name).strip())
    return topic or ("death" if events and events == deaths else "event")


def competing_name(status: Column, rule: OutcomeRule, labels: np.ndarray) -> str:
    """What to call the competing events, of which `labels` has each patient's."""
    levels, sizes = np.unique(labels[labels != ""], return_counts=True)
    if not len(levels):
        return ""
    if rule.name.startswith("death") and set(levels) <= _deaths(status) | {"death"}:
        return _OTHER_CAUSE
    if rule.competing_deaths and rival_label(rule.competing_deaths) in levels:
        return levels[0] if len(levels) == 1 else "competing event"
    return "competing event" if sizes.min() < SMALLEST_SHARED else _in_words(status, levels, "competing event")


def _deaths(status: Column) -> set[str]:
    if is_cause_of_death(status):
        return set(status.labels.levels) - set(saying(status, *LIVING))
    return set(saying(status, "death", "other_death"))


def _in_words(status: Column, levels: Collection[str], otherwise: str) -> str:
    """Such as "death or transplant". A code says nothing, and a rare value is never named."""
    deaths, sizes = _deaths(status), status.sizes()

    def words_for(level: str) -> str:
        if level in deaths and deaths <= set(levels):
            return "death"
        if len(level) < 3 or sizes[level] < SMALLEST_SHARED:
            return "another event" if len(levels) > 1 else otherwise
        if level not in deaths:
            return _in_sentence(level)
        return "death from " + _in_sentence(_DIED_OF.sub(r"\1", level) or level)

    words = sorted(dict.fromkeys(map(words_for, levels)), key="another event".__eq__)
    return " or ".join(words) if len(words) < 4 else otherwise


def _in_sentence(words: str) -> str:
    """In lower case, unless it is an abbreviation."""
    return words.lower() if words[1:].islower() or (words.isupper() and len(words) > 5) else words
