"""The keywords of `load` as flags of the command line."""

from typing import Any

from survcore.importer.prepare.keywords import part_words


def as_flags(choices: dict[str, Any]) -> list[str]:
    """The arguments that give these keywords, not yet quoted for a shell. They go after the file's name."""
    flags = []
    for key, value in choices.items():
        if key == "where":
            uses = [[column, level] for column, levels in value.items() for level in _as_list(levels)]
        elif key in ("or_event", "by_landmark", "outcome"):
            uses = list(map(part_words, value))
        elif key in ("recode", "relabel"):
            uses = [[column, *pair] for column, pairs in value.items() for pair in pairs.items()]
        elif isinstance(value, bool):
            uses = [[]] * value
        elif isinstance(value, dict):
            uses = [[column, *_as_list(item)] for column, item in value.items()]
        else:
            uses = [_as_list({"\t": "tab", " ": "space"}.get(value, value) if key == "separator" else value)]
        for arguments in uses:
            flags += [flag_for(key), *map(_argument, arguments)]
    return flags


def flag_for(key: str) -> str:
    return "--" + key.replace("_", "-")


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _argument(value: Any) -> str:
    # A leading space, which `load` trims, stops a value such as "-ve" from being taken for a flag.
    text = "" if value is None else str(value)
    return f" {text}" if text.startswith("-") and text != "-" else text
