"""The keywords that read a file as flags of the command line, and back. Both follow from each keyword's description."""

import argparse
from collections.abc import Iterator
from itertools import chain
from typing import Any

from survcore.importer.checks import LIST_KEYS, Part, as_list, check_parts
from survcore.importer.choices import KEYWORDS, Answers, Choices, checked, described

_TITLES = {
    Choices: "how to read and prepare the file (each overrides a guess, or confirms it)",
    Answers: "answers about a file of new patients",
}


def add_flags(parser: argparse.ArgumentParser, keywords: type) -> None:
    """Give the parser a flag for each keyword of `Choices` or of `Answers`."""
    group = parser.add_argument_group(_TITLES[keywords])
    for key, about in described(keywords).items():
        words, several = about["takes"].removesuffix("...").split(), about["takes"].endswith("...")
        form: dict[str, Any] = {"action": "store_true", "default": None}
        if words[1:]:
            form = {"metavar": tuple(words), "nargs": "*" if several else len(words), "action": "append"}
        elif words:
            form = {"metavar": words[0]} | ({"nargs": "*", "action": "extend"} if several else {})
        group.add_argument(flag(key), help=about["help"], **form)


def keywords_from(args: argparse.Namespace, keywords: type) -> dict[str, Any]:
    """Those of the keywords whose flags were given."""
    given = {}
    for key, about in described(keywords).items():
        value = getattr(args, key)
        given[key] = _from_uses(key, about["takes"], value) if value and " " in about["takes"] else value
    return checked(keywords, given)


def _from_uses(key: str, takes: str, uses: list[list[str]]) -> Any:
    """The value of a flag that is repeated, from the words of each use."""
    uses = list(filter(any, uses))
    if "KEY=" in takes:
        return list(map(_join if key == "join" else part_from_words, uses))
    by_column: dict[str, Any] = {}
    for column, *words in uses:
        if "OLD NEW" in takes:
            by_column.setdefault(column, {})[words[0]] = words[1]
        elif key == "where":
            by_column.setdefault(column, []).extend(words)
        else:
            by_column[column] = words[0] if len(words) == 1 else words
    return by_column


def _join(words: list[str]) -> dict[str, str]:
    """Such as: labs.xlsx sheet=Baseline id=MRN. Without a file, the sheet is of the main workbook."""
    pairs = (word.split("=", 1) if word.startswith(("sheet=", "id=", "to=")) else ("file", word) for word in words)
    return {key: value for key, value in pairs if value}


def part_from_words(words: list[str]) -> Part:
    """Such as: status time=days event_values=1 where=etype is=2."""
    part: Part = {"event": words[0]}
    for word in words[1:]:
        key, _, value = word.strip().partition("=")
        key = key.replace("-", "_")
        if key == "where":
            levels = part.setdefault(key, {}).setdefault(value, [])
        elif key == "is" and "where" in part:
            levels.append(value)
        elif key in LIST_KEYS:
            part.setdefault(key, []).extend(filter(None, [value]))
        else:
            part[key] = value
    return part


def as_flags(keywords: dict[str, Any]) -> list[str]:
    """The arguments that give these keywords, not yet quoted for a shell. They go after the file's name."""
    uses = ([flag(key), *map(_word, use)] for key, value in keywords.items() for use in _uses(key, value))
    return list(chain.from_iterable(uses))


def flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _uses(key: str, value: Any) -> list[Any]:
    """The words of each use of this keyword's flag."""
    if key == "join":
        return [[each.get("file"), *(f"{k}={v}" for k, v in each.items() if k != "file")] for each in value]
    if "KEY=" in (KEYWORDS | described(Answers))[key]["takes"]:
        return list(map(_part_words, check_parts(value))) or [[]]
    if isinstance(value, bool):
        return [[]] * value
    if not isinstance(value, dict):
        return [as_list(value)]
    uses = []
    for column, entry in value.items():
        rests = (
            entry.items() if isinstance(entry, dict) else zip(as_list(entry)) if key == "where" else [as_list(entry)]
        )
        uses += [[column, *rest] for rest in rests]
    return uses


def _part_words(part: Part) -> Iterator[str]:
    yield part.pop("event")
    where = part.pop("where", {})
    for key, value in part.items():
        yield from (f"{key}={item}" for item in as_list(value) or [""])
    for name, levels in where.items():
        yield from (f"where={name}", *map("is={}".format, levels))


def _word(value: Any) -> str:
    # A leading space, which `load` trims, stops a value such as "-ve" from being taken for a flag.
    text = {None: "", "\t": "tab", " ": "space"}.get(value, str(value))
    return f" {text}" if text.startswith("-") and text != "-" else text
