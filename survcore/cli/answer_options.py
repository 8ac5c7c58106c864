"""The flags that answer questions about a file of new patients."""

import argparse
from typing import Any

from survcore.cli.prepare_options import CUTS, ENDPOINT, cuts_from, pairs_from
from survcore.importer.flags import part_from_words
from survcore.runtime import InputError


def add_answer_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("answers about a file of new patients").add_argument
    several: dict[str, Any] = {"metavar": "COLUMN", "nargs": "+", "action": "extend"}
    add("--match", metavar=("PREDICTOR", "COLUMN"), nargs=2, action="append", help="its name in this file")
    add("--group-at", help="cut a number into groups, which --recode then names", **CUTS)
    add("--outcome", help="this file's own status, as for --or-event; repeat for a composite", **ENDPOINT)
    add("--unknown", help="treat these predictors as unknown for everyone", **several)
    add("--as-written", help="these are right, although unlike the training values", **several)
    add("--recode", metavar=("COLUMN", "VALUE", "MEANING"), nargs=3, action="append", help="repeat for each value")
    add("--scale", metavar=("COLUMN", "FACTOR"), nargs=2, action="append", help="multiply it into the training unit")
    add("--time-unit", metavar="UNIT", help="of this file's times, where its header does not say")
    add("--whole-file", action="store_true", help="everyone is in the model's subgroup")


def answers_from(args: argparse.Namespace) -> dict[str, Any]:
    try:
        scale = {column: positive_number(factor) for column, factor in args.scale or ()}
    except argparse.ArgumentTypeError:
        raise InputError("The factor of --scale must be a positive number.") from None
    answers = {key: getattr(args, key) for key in ("unknown", "as_written", "whole_file", "time_unit")}
    answers |= {"match": dict(args.match or ()), "group_at": cuts_from(args.group_at)}
    answers["outcome"] = list(map(part_from_words, args.outcome or ()))
    return {
        key: value for key, value in (answers | {"recode": pairs_from(args.recode), "scale": scale}).items() if value
    }


def positive_number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = 0
    if not 0 < number < float("inf"):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return number
