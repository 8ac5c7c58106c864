"""What to call the event and the competing events. A status that few patients have is never named."""

import re
from collections import Counter

import numpy as np

from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.reading import OutcomeRule
from survcore.importer.cells.column import Column
from survcore.importer.cells.vocabulary import TOPICS
from survcore.importer.outcome.meanings import meanings
from survcore.importer.outcome.roles import is_cause_of_death, is_qualified
from survcore.importer.outcome.rows import OTHER_DEATH

_DIED_OF = re.compile(r"(?i)^(?:\d+\W+)?(?:died?|dead|deaths?|deceased)\b\W*(?:(?:of|from|due to|by)\b\W*)?(.*?)\)?$")
_THE_DISEASE = "death from the disease"


def event_name(status: Column, rule: OutcomeRule, topic: str) -> str:
    if topic not in TOPICS and len(topic) <= 4:  # only a stem, such as the "cvd" of CVD or the "pg" of pgstat
        topic = status.name if status.name.lower() == topic else ""
    if not rule.has_status:
        return topic or "event"
    said, events = meanings(status), list(rule.event_values)
    deaths = [level for level in said if "death" in said[level]]
    endings = [level for level in said if said[level] not in ("censored", "no")]
    if is_cause_of_death(status):
        deaths = endings
    if topic == _THE_DISEASE or "or death" in topic:
        return topic
    if events and set(events) < set(deaths):
        return _join(status, events, "death from one cause")
    if topic in ("", "death") and any(said[value] in ("competing", "event", "censored") for value in events):
        if len(events) == 1 and events[0].lower() in (
            "event",
            "failed",
            "failure",
            "observed",
            "not censored",
            "uncensored",
        ):
            return topic or "event"
        return _join(status, events, "event", all_deaths=set(deaths) <= set(events))
    if topic == "death" and not deaths and 1 <= len(events) < len(endings) and rule.competing_values:
        return f"death with {status.name} {' or '.join(events)}"
    if topic == "death" and is_qualified(status.label or status.name) and not is_cause_of_death(status):
        words = re.sub(r"\s*\(.*|[_\s]+", " ", status.label or status.name).strip()
        return _cause(words) if re.match(r"(?i)\w+ (of|from|due)\b", words) else _in_sentence(words)
    return topic or ("death" if events and set(events) == set(deaths) else "event")


def competing_name(status: Column, rule: OutcomeRule, labels: np.ndarray) -> str:
    """`labels` are the patients' own."""
    sizes = Counter(labels[labels != ""].tolist())
    if not sizes:
        return ""
    if rule.competing_deaths and set(sizes) == {OTHER_DEATH}:
        return "death from another cause" if rule.name.startswith("death") else "death"
    said, levels = meanings(status), sorted(sizes)
    if (is_cause_of_death(status) or all("death" in said[level] for level in levels)) and rule.name.startswith("death"):
        return "death from another cause"
    if min(sizes.values()) < SMALLEST_SHARED:
        return "competing event"
    return _join(status, levels, "competing event", all_deaths=True)


def _join(status: Column, levels: list[str], otherwise: str, all_deaths: bool = False) -> str:
    said, words = meanings(status), []
    for level in levels:
        if all_deaths and "death" in said[level]:
            words.append("death")
        elif len(level) < 3 or status.holds([level]).sum() < SMALLEST_SHARED:
            words.append(otherwise if len(levels) == 1 else "another event")
        elif said[level] == "other_death":
            words.append("death from another cause")
        elif is_cause_of_death(status) or said[level] == "death":
            words.append(_cause(level) if _DIED_OF.match(level) or said[level] != "death" else _THE_DISEASE)
        else:
            words.append(_in_sentence(level))
    return " or ".join(sorted(dict.fromkeys(words), key="another event".__eq__)) if len(set(words)) < 4 else otherwise


def _cause(text: str) -> str:
    cause = match[1] if (match := _DIED_OF.match(text)) else text
    if cause.lower() in ("other", "others", "other cause", "other causes"):
        return "death from another cause"
    return _THE_DISEASE if cause.lower() in ("", "disease", "the disease") else f"death from {_in_sentence(cause)}"


def _in_sentence(words: str) -> str:
    """Abbreviations keep their capitals."""
    return words.lower() if words[1:].islower() or (words.isupper() and len(words) > 5) else words
