"""The keywords of `load` as flags of the command line."""

from typing import Any

from survcore.importer.checks import as_list
from survcore.importer.prepare.keywords import LIST_KEYS, SINGLE_KEYS, Part, check_parts
from survcore.runtime import InputError


def as_flags(choices: dict[str, Any]) -> list[str]:
    """The arguments that give these keywords, not yet quoted for a shell. They go after the file's name."""
    flags = []
    for key, value in choices.items():
        if key == "where":
            uses = [[column, level] for column, levels in value.items() for level in as_list(levels)]
        elif key in ("or_event", "by_landmark", "outcome", "competing_event"):
            uses = list(map(_part_words, check_parts(value))) or [[]] * (key == "competing_event")
        elif key == "join":
            uses = [[each.get("file", ""), *(f"{k}={v}" for k, v in each.items() if k != "file")] for each in value]
        elif key in ("recode", "relabel"):
            uses = [[column, *pair] for column, pairs in value.items() for pair in pairs.items()]
        elif isinstance(value, bool):
            uses = [[]] * value
        elif isinstance(value, dict):
            uses = [[column, *as_list(item)] for column, item in value.items()]
        else:
            uses = [as_list({"\t": "tab", " ": "space"}.get(value, value) if key == "separator" else value)]
        for arguments in uses:
            flags += [flag_for(key), *map(_argument, arguments)]
    return flags


def flag_for(key: str) -> str:
    return "--" + key.replace("_", "-")


def _argument(value: Any) -> str:
    # A leading space, which `load` trims, stops a value such as "-ve" from being taken for a flag.
    text = "" if value is None else str(value)
    return f" {text}" if text.startswith("-") and text != "-" else text


def _part_words(part: Part) -> list[str]:
    """Such as: status time=days event_values=1 where=etype is=2."""
    words = [part["event"]]
    for key, value in part.items():
        if key == "where":
            words += [
                word for name, levels in value.items() for word in (f"where={name}", *map("is={}".format, levels))
            ]
        elif key != "event":
            words += [f"{key}={item}" for item in as_list(value) or [""]]
    return words


def part_from_words(words: list[str]) -> Part:
    part: Part = {"event": words[0]}
    levels = None
    for word in words[1:]:
        key, equals, value = word.strip().partition("=")
        key = key.replace("-", "_")
        if equals and key == "where":
            levels = part.setdefault("where", {}).setdefault(value, [])
        elif equals and key == "is" and levels is not None:
            levels.append(value)
        elif equals and key in LIST_KEYS:
            part.setdefault(key, []).extend(filter(None, [value]))
        elif equals and key in SINGLE_KEYS[1:]:
            part[key] = value
        else:
            raise InputError(
                f"{word!r} cannot follow {words[0]!r}. Write such words as time=COLUMN, event_values=VALUE, "
                "unit=days or where=COLUMN is=VALUE, and repeat the flag for another endpoint."
            )
    return part
