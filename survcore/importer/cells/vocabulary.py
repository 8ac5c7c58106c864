"""What names and values say, by the words in vocabulary.toml."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from survcore.cohort.time_scale import DAYS_IN

_WORDS = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text(encoding="utf-8"))
MISSING: frozenset[str] = frozenset(_WORDS["missing"])
MISSING_NUMBERS: frozenset[float] = frozenset(_WORDS["missing_numbers"])
NOTHING: frozenset[str] = frozenset(_WORDS["nothing"])
MONTHS: dict[str, list[str]] = _WORDS["months"]
TOPICS: list[str] = list(_WORDS["topics"])


def without_accents(text: str) -> str:
    return text if text.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


def _any_of(patterns: Iterable[str]) -> str:
    return without_accents(f"(?:{'|'.join(patterns)})")


_SEARCHED = _WORDS["names"] | _WORDS["meanings"] | _WORDS["cells"]
_PHRASE = re.compile("|".join(rf"\b(?P<{word}>{_any_of(found)})\b" for word, found in _WORDS["phrases"].items()))
_CLASSES = {**_WORDS["kinds"], **_WORDS["units"], **_WORDS["topics"]}
_CLASS_NAMES = list(_CLASSES)
_CLASS = re.compile("|".join(f"({_any_of(patterns)})" for patterns in _CLASSES.values()))
_ENDING = re.compile(rf"(.+?)({_any_of(_WORDS['endings'])})")
_BEGINNING = re.compile(rf"({_any_of(_WORDS['beginnings'])})(.{{2,}})")
_RUN_ON = re.compile(r"\b(days|weeks|months|years|time)to(?!tal\b)(?:(last)(or)?)?(?=\w{3})")  # as in daystodeath
_LEGEND = re.compile(r"(\d)\s*[=:]\s*([^\W\d][^\d,;/)\]]*)|([^\W\d][^\d,;/(\[=]*)=\s*(\d)")
_AMBIGUOUS = frozenset(_WORDS["ambiguous"])
_UNIT_LETTERS = {"d": "days", "w": "weeks", "m": "months", "y": "years", "h": "hours"}


@dataclass(frozen=True)
class Name:
    """A column's name, sorted into what each word says. `rest` holds the words that are not in the vocabulary."""

    text: str
    kinds: frozenset[str]
    unit: str | None
    topic: str
    topic_word: str
    rest: tuple[str, ...]

    def has(self, *kinds: str) -> bool:
        return not self.kinds.isdisjoint(kinds)

    def says(self, *keys: str) -> bool:
        return bool(_pattern(*keys).search(self.text))


def words_of(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", without_accents(text))
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def parse_name(name: str) -> Name:
    spaced = _RUN_ON.sub(r"\1 to \2 \3 ", words_of(_LEGEND.sub(" ", name)))
    text = _PHRASE.sub(lambda match: str(match.lastgroup), " ".join(spaced.split()))
    words = [part for word in text.split() for part in _unglue(word)]
    classes = {word: _class_of(word) for word in words}
    if not any(kind not in ("", "filler", "letter") for word, kind in classes.items() if word not in _AMBIGUOUS):
        classes |= dict.fromkeys(_AMBIGUOUS.intersection(words), "")  # alone, BCR is a gene
    found = {kind: word for word, kind in classes.items()}
    unknown = ("", "letter") if found.keys() - {"", "letter"} else ("",)  # the d of "dstat" is not its role
    rest = [word for word in words if classes[word] in unknown]
    unit = next((key for key in found if key in DAYS_IN), None)
    if not unit and len(words) > 1 and words[-1] in _UNIT_LETTERS and found.keys() & {"time", "follow", *TOPICS}:
        unit, rest = _UNIT_LETTERS[words[-1]], [word for word in rest if word != words[-1]]
    topic = next((topic for topic in TOPICS if topic in found), "")
    if "dod" in words:
        found["date"] = "dod"
    return Name(text, frozenset(found), unit, topic, found[topic] if topic else "", tuple(rest))


def legend_of(name: str) -> dict[str, str]:
    """The codes that a name such as "Status (1=dead, 0=alive)" explains."""
    return {code or late_code: word or early_word for code, word, early_word, late_code in _LEGEND.findall(name)}


@lru_cache(4096)
def meaning_of(value: str) -> str:
    """The first of the vocabulary's meanings that a status value has, or ""."""
    if re.fullmatch(r"-\d+", value):
        return ""
    text = re.sub(r"^\d+ (?=\D)", "", words_of(value))
    return next((key for key in _WORDS["meanings"] if _pattern(key).search(text)), "")


def cell_says(value: str, key: str) -> bool:
    return bool(_pattern(key).search(words_of(value)))


def fold(label: str) -> str:
    """The form in which two spellings of one label are equal."""
    key = "".join(unicodedata.normalize("NFKC", label).split()).rstrip(".") or label
    if len(key) == 2 and key[0].lower() == key[1].lower() and key.lower() in ("aa", "bb"):
        return key  # AA, Aa and aa are three genotypes
    return re.sub(r"^(-?\d+)\.0+$", r"\1", key.casefold())


class Spellings:
    """Labels, to be found by any spelling. An exact one comes first, as the genotypes Ff and ff differ only in case."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.exact = set(labels)
        self.by_key = {fold(label): label for label in reversed(labels)}

    def find(self, text: str) -> str:
        """The label that `text` spells, or ""."""
        return text if text in self.exact else self.by_key.get(fold(text), "")


@cache
def _pattern(*keys: str) -> re.Pattern[str]:
    return re.compile(rf"\b{_any_of(pattern for key in keys for pattern in _SEARCHED[key])}\b")


@lru_cache(4096)
def _class_of(word: str) -> str:
    match = _CLASS.fullmatch(word)
    return _CLASS_NAMES[match.lastindex - 1] if match and match.lastindex else ""


def _unglue(word: str) -> tuple[str, ...]:
    match = len(word) > 3 and not _class_of(word) and (_ENDING.fullmatch(word) or _BEGINNING.fullmatch(word))
    return match.groups() if match else (word,)
