"""What to call the event and the competing events. A status that few patients have is never named."""

import re

import numpy as np

from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.reading import OutcomeRule
from survcore.importer.cells.column import Column
from survcore.importer.cells.vocabulary import TOPICS, cell_says
from survcore.importer.outcome.meanings import LIVING, meanings, saying
from survcore.importer.outcome.roles import is_cause_of_death, is_qualified
from survcore.importer.outcome.rows import rival_label

_DIED_OF = re.compile(r"(?i)^(?:\d+\W+)?(?:died?|dead|deaths?|deceased)\b\W*(?:(?:of|from|due to|by)\b\W*)?(.*?)\)?$")
_THE_DISEASE, _OTHER_CAUSE = "death from the disease", "death from another cause"


def event_name(status: Column, rule: OutcomeRule, topic: str) -> str:
    if topic not in TOPICS and len(topic) <= 4:  # only a stem, such as the "cvd" of CVD or the "pg" of pgstat
        topic = status.name if status.name.lower() == topic else ""
    if not rule.has_status or topic == _THE_DISEASE or "or death" in topic:
        return topic or "event"
    events, deaths = set(rule.event_values), _deaths(status)
    if events and events < deaths:
        return _join(status, rule.event_values, "death from one cause")
    worded = events.intersection(saying(status, "competing", "event", "censored"))
    if topic in ("", "death") and any(not cell_says(level, "plain_event") for level in worded):
        return _join(status, rule.event_values, "event", all_deaths=deaths <= events)
    if topic == "death" and events and not deaths and rule.competing_values:
        return f"death with {status.name} {' or '.join(rule.event_values)}"
    if topic == "death" and is_qualified(status.label or status.name) and not is_cause_of_death(status):
        words = re.sub(r"\s*\(.*|[_\s]+", " ", status.label or status.name).strip()
        return _cause(words) if re.match(r"(?i)\w+ (of|from|due)\b", words) else _in_sentence(words)
    return topic or ("death" if events and events == deaths else "event")


def _deaths(status: Column) -> set[str]:
    if is_cause_of_death(status):
        return set(status.labels.levels) - set(saying(status, *LIVING))
    return set(saying(status, "death", "other_death"))


def competing_name(status: Column, rule: OutcomeRule, labels: np.ndarray) -> str:
    """`labels` are the patients' own."""
    levels, sizes = np.unique(labels[labels != ""], return_counts=True)
    rival = rival_label(rule.competing_deaths) if rule.competing_deaths else ""
    if not len(levels):
        return ""
    if rule.name.startswith("death") and set(levels) <= _deaths(status) | {"death"}:
        return _OTHER_CAUSE
    if rival in levels:
        return rival if len(levels) == 1 else "competing event"
    if sizes.min() < SMALLEST_SHARED:
        return "competing event"
    return _join(status, tuple(levels), "competing event", all_deaths=True)


def _join(status: Column, levels: tuple[str, ...], otherwise: str, all_deaths: bool = False) -> str:
    said, words = meanings(status), []
    for level in levels:
        if all_deaths and "death" in said[level]:
            words.append("death")
        elif len(level) < 3 or status.holds([level]).sum() < SMALLEST_SHARED:
            words.append(otherwise if len(levels) == 1 else "another event")
        elif said[level] == "other_death":
            words.append(_OTHER_CAUSE)
        elif level in _deaths(status):
            words.append(_cause(level) if _DIED_OF.match(level) or said[level] != "death" else _THE_DISEASE)
        else:
            words.append(_in_sentence(level))
    return " or ".join(sorted(dict.fromkeys(words), key="another event".__eq__)) if len(set(words)) < 4 else otherwise


def _cause(text: str) -> str:
    cause = _DIED_OF.sub(r"\1", text)
    if re.fullmatch(r"(?i)others?|other causes?", cause):
        return _OTHER_CAUSE
    return _THE_DISEASE if re.fullmatch("(?i)|(the )?disease", cause) else f"death from {_in_sentence(cause)}"


def _in_sentence(words: str) -> str:
    """Abbreviations keep their capitals."""
    return words.lower() if words[1:].islower() or (words.isupper() and len(words) > 5) else words
