"""The flags that prepare the data."""

import argparse
from typing import Any

from survcore.importer.flags import part_from_words

ENDPOINT: dict[str, Any] = {"metavar": ("COLUMN", "KEY=VALUE"), "nargs": "+", "action": "append"}
JOIN: dict[str, Any] = {"metavar": ("FILE", "KEY=VALUE"), "nargs": "+", "action": "append"}
CUTS: dict[str, Any] = {"metavar": ("COLUMN", "CUT"), "nargs": "+", "action": "append"}


def add_prepare_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("preparing the data (see docs/preparing.md)").add_argument
    add("--join", help="add a file's columns by patient ID; then any of sheet=, id= (its ID) and to= (ours)", **JOIN)
    add("--or-event", help="a further status, or date of an event: the endpoint is whichever comes first", **ENDPOINT)
    add("--late-events", metavar="count|censor", help="for a death after the last assessment for recurrence")
    add("--end", metavar="TIME", help="censor everyone then, such as 5years")
    add("--landmark", metavar="TIME", help="start the clock then, in those who are still free of any event")
    add("--by-landmark", help="a time, date or status; whether it had happened by then is a predictor", **ENDPOINT)
    add("--cuts", help="cut a number into groups; a cut is in the lower one, unless written as '<65'", **CUTS)
    add("--relabel", metavar=("COLUMN", "OLD", "NEW"), nargs=3, action="append", help="rename a level, or merge it")
    add("--log", metavar="COLUMN", nargs="+", action="extend", help="use the natural logarithm")


def preparation_from(args: argparse.Namespace) -> dict[str, Any]:
    chosen = {key: getattr(args, key) for key in ("late_events", "end", "landmark", "log")}
    chosen |= {key: list(map(part_from_words, getattr(args, key) or ())) for key in ("or_event", "by_landmark")}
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
