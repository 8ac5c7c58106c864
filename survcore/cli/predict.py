"""`survcore predict`: a saved model's risks for a file of patients."""

import argparse
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

from survcore.cli.prepare_options import CUTS, ENDPOINT
from survcore.importer.prepare.keywords import part_from_words
from survcore.runtime import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="a saved .survmodel file")
    add("file", metavar="FILE", type=Path, help="the patients; if it has their outcomes, the model is validated too")
    add("-o", "--output", type=Path, help="the CSV file to write; by default, standard output")
    add("--times", type=_time, nargs="+", metavar="TIME", help="in the training file's unit; by default the card's")
    add("--given", type=_time, metavar="TIME", help="for patients who are free of any event at this time")
    add("--explain", action="store_true", help="add each predictor's part in the risk at the last time")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--id", metavar="COLUMN", help="the patient ID; '' for none")
    add("--date-order", metavar="ORDER", help="as in `survcore report`")
    add_answer_options(parser)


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
    add("--whole-file", action="store_true", help="everyone is in the model's subgroup")


def answers_from(args: argparse.Namespace) -> dict[str, Any]:
    recode: dict[str, dict[str, str]] = {}
    for column, value, meaning in args.recode or ():
        recode.setdefault(column, {})[value.strip()] = meaning.strip()
    try:
        scale = {column: _time(factor) for column, factor in args.scale or ()}
    except argparse.ArgumentTypeError:
        raise InputError("The factor of --scale must be a positive number.") from None
    answers = {key: getattr(args, key) for key in ("unknown", "as_written", "whole_file")}
    answers |= {"match": dict(args.match or ()), "group_at": {column: cuts for column, *cuts in args.group_at or ()}}
    answers["outcome"] = list(map(part_from_words, args.outcome or ()))
    return {key: value for key, value in (answers | {"recode": recode, "scale": scale}).items() if value}


def run(args: argparse.Namespace) -> int:
    from survcore.calculator.files import predict_file, read_patients, validate_file
    from survcore.calculator.opening import open_model
    from survcore.cli.report import check_outputs
    from survcore.report.blocks import NOT_REACHED, Chart, Text
    from survcore.report.sections import card, new_patients
    from survcore.report.spreadsheets import csv_file

    check_outputs([args.output] if args.output else [], [args.model, args.file])
    model = open_model(args.model)
    scale = model.card.time_scale
    times = sorted(set(args.times or [time for time in model.card.times if time > (args.given or 0)]))
    if not times or times[0] <= (args.given or 0):
        raise InputError("Each time must be later than --given. Choose them with --times.")
    choices = {key: value for key in ("sheet", "id", "date_order") if (value := getattr(args, key)) is not None}
    patients = read_patients(model, args.file, **choices | answers_from(args))
    found = predict_file(model, patients, times, args.given)
    table = new_patients.exact_table(found, model.card, scale)
    if args.explain:
        parts = model.explain(patients.X, times[-1], given=args.given)
        reasons = parts.table[model.encoder.names].add_prefix("Part of ")
        reasons.insert(0, f"Average risk by {scale.format(times[-1])}", parts.baseline)
        table = table.join(reasons[found.outlook.risk[:, -1] >= 0], rsuffix=" (reason)")
    content = csv_file(table, NOT_REACHED)
    if args.output:
        args.output.write_bytes(content)
    else:
        sys.stdout.buffer.write(content)

    told = [Text(card.summary(model.card)), *card.cautions(model.card)]
    told += new_patients.summary(found, patients, args.file.name, named=False)
    told.append(Text(new_patients.legend(found, model.card, scale, "An empty cell")))
    if patients.has_outcome.any():
        try:
            told += new_patients.saved_validation(validate_file(model, patients, times[-1]), times[-1], scale)
        except InputError as problem:
            told.append(Text(f"Not validated. {problem}"))
    for before, block in pairwise([None, *told]):
        if not isinstance(before, Chart):  # a caption is no use without its figure
            _print(block)
    return 0


def _print(block: Any) -> None:
    from survcore.report.blocks import Table, Text

    if isinstance(block, Text):
        print(block.text, file=sys.stderr)
    elif isinstance(block, Table) and not block.shown.empty:
        print(block.shown.to_string(index=False), file=sys.stderr)


def _time(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = 0
    if not 0 < number < float("inf"):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return number
