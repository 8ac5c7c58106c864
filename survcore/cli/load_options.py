"""A flag for every keyword of `load`, and back."""

import argparse
from typing import Any

from survcore.cli.prepare_options import add_prepare_options, preparation_from
from survcore.importer.choices import KEYWORDS
from survcore.importer.flags import flag_for, part_from_words

_TAKES = {key: about["takes"].split() for key, about in KEYWORDS.items() if about["help"]}


def add_load_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("how to read the file (each overrides a guess, or confirms it)")
    for key, words in _TAKES.items():
        form: dict[str, Any] = {"metavar": words[0].removesuffix("...")}
        if len(words) > 1:
            form = {"metavar": tuple(words), "nargs": len(words), "action": "append"}
        elif words[0].endswith("..."):
            form |= {"nargs": "*", "action": "extend"}
        group.add_argument(flag_for(key), help=KEYWORDS[key]["help"], **form)
    group.add_argument(
        "--competing-event", metavar=("COLUMN", "KEY=VALUE"), nargs="*",
        help="a status, or date of an event, that competes; with nothing after it, none does",
    )  # fmt: skip
    add_prepare_options(parser)


def choices_from(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `load` for the flags that were given."""
    choices = {key: value for key in _TAKES if (value := getattr(args, key)) is not None}
    for key in [key for key in choices if len(_TAKES[key]) > 1]:
        choices[key] = {}
        for column, *values in getattr(args, key):
            if key == "where":
                choices[key].setdefault(column, []).extend(values)
            else:
                choices[key][column] = values if len(values) > 1 else values[0]
    if args.competing_event is not None:
        choices["competing_event"] = [part_from_words(args.competing_event)] if any(args.competing_event) else []
    return choices | preparation_from(args)
