"""A flag for every keyword of `load`, and back."""

import argparse
from typing import Any

from survcore.importer.choices import KEYWORDS, flag_for, part_from_words

ENDPOINT: dict[str, Any] = {"metavar": ("COLUMN", "KEY=VALUE"), "nargs": "+", "action": "append"}
JOIN: dict[str, Any] = {"metavar": ("FILE", "KEY=VALUE"), "nargs": "+", "action": "append"}
CUTS: dict[str, Any] = {"metavar": ("COLUMN", "CUT"), "nargs": "+", "action": "append"}
_TAKES = {key: about["takes"].split() for key, about in KEYWORDS.items() if about["help"]}


def add_prepare_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("preparing the data (see docs/reference/preparing.md)").add_argument
    add("--join", help="add a file's columns by patient ID; then any of sheet=, id= (its ID) and to= (ours)", **JOIN)
    add("--or-event", help="a further status, or date of an event: the endpoint is whichever comes first", **ENDPOINT)
    add("--late-events", metavar="count|censor", help="for a death after the last assessment for recurrence")
    add("--end", metavar="TIME", help="censor everyone then, such as 5years")
    add("--landmark", metavar="TIME", help="start the clock then, in those who are still free of any event")
    add("--by-landmark", help="a time, date or status; whether it had happened by then is a predictor", **ENDPOINT)
    add("--during", help="the time or date of something that counts only from then on, as a transplant", **ENDPOINT)
    add("--cuts", help="cut a number into groups; a cut is in the lower one, unless written as '<65'", **CUTS)
    add("--relabel", metavar=("COLUMN", "OLD", "NEW"), nargs=3, action="append", help="rename a level, or merge it")
    add("--log", metavar="COLUMN", nargs="+", action="extend", help="use the natural logarithm")


def preparation_from(args: argparse.Namespace) -> dict[str, Any]:
    chosen = {key: getattr(args, key) for key in ("late_events", "end", "landmark", "log")}
    chosen |= {
        key: list(map(part_from_words, getattr(args, key) or ())) for key in ("or_event", "by_landmark", "during")
    }
    chosen |= {"cuts": cuts_from(args.cuts), "relabel": pairs_from(args.relabel)}
    chosen["join"] = list(map(_join, args.join or ()))
    return {key: value for key, value in chosen.items() if value}


def cuts_from(uses: list[list[str]] | None) -> dict[str, list[str]]:
    return {column: cuts for column, *cuts in uses or ()}


def pairs_from(uses: list[list[str]] | None) -> dict[str, dict[str, str]]:
    """For each column, its old values and their new ones."""
    pairs: dict[str, dict[str, str]] = {}
    for column, old, new in uses or ():
        pairs.setdefault(column, {})[old.strip()] = new.strip()
    return pairs


def _join(words: list[str]) -> dict[str, str]:
    """Such as: labs.xlsx sheet=Baseline id=MRN. Without a file, the sheet is of the main workbook."""
    pairs = (word.split("=", 1) if word.startswith(("sheet=", "id=", "to=")) else ("file", word) for word in words)
    return {key: value for key, value in pairs if value}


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
