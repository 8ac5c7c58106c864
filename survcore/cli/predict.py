"""`survcore predict`: a saved model's risks for a file of patients."""

import argparse
import math
import sys
from pathlib import Path

from survcore.cli import check_outputs, tell
from survcore.cli.flags import add_flags, keywords_from
from survcore.importer.choices import Answers
from survcore.runtime import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="a saved .survmodel file")
    add("file", metavar="FILE", type=Path, help="the patients; if it has their outcomes, the model is validated too")
    add("-o", "--output", type=Path, help="the CSV file to write; by default, standard output")
    add(
        "--times",
        type=float,
        nargs="+",
        metavar="TIME",
        help="in the training file's unit; by default the card's",
    )
    add("--given", type=float, metavar="TIME", help="for patients who are free of any event at this time")
    add("--explain", action="store_true", help="add each predictor's part in the risk at the last time")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--id", metavar="COLUMN", help="the patient ID; '' for none")
    add("--date-order", metavar="ORDER", help="as in `survcore report`")
    add_flags(parser, Answers)


def run(args: argparse.Namespace) -> int:
    from survcore.calculator.model_file import open_model
    from survcore.calculator.patient_files import match_patients, predict_file, validate_file
    from survcore.report.blocks import NOT_REACHED, Block, Table, Text
    from survcore.report.sections import card, new_patients
    from survcore.report.spreadsheets import csv_file

    check_outputs([args.output] if args.output else [], [args.model, args.file])
    model = open_model(args.model)
    scale = model.card.time_scale
    times = sorted(set(args.times or [time for time in model.card.times if time > (args.given or 0)]))
    if not times or not all(0 <= (args.given or 0) < time < math.inf for time in times):
        raise InputError("Each time must be positive, and later than --given. Choose them with --times.")
    choices = {key: value for key in ("sheet", "id", "date_order") if (value := getattr(args, key)) is not None}
    patients = match_patients(model, args.file, **choices | keywords_from(args, Answers)).settled()
    found = predict_file(model, patients, times, args.given)
    table = new_patients.exact_table(found, model.card, scale)
    if args.explain:
        parts = model.explain(patients.X, times[-1], given=args.given)
        reasons = parts.table[model.features.players(model.encoder.names)[0]].add_prefix("Part of ")
        reasons.insert(0, f"Average risk by {scale.format(times[-1])}", parts.baseline)
        table = table.join(reasons[found.outlook.risk[:, -1] >= 0], rsuffix=" (reason)")
    content = csv_file(table, NOT_REACHED)
    if args.output:
        args.output.write_bytes(content)
    else:
        sys.stdout.buffer.write(content)

    told: list[Block] = [Text(card.summary(model.card)), *card.cautions(model.card)]
    told += new_patients.summary(found, patients, args.file.name, named=False)
    told.append(Text(new_patients.legend(found, model.card, scale, "An empty cell")))
    if patients.has_outcome.any():
        try:
            told += new_patients.saved_validation(validate_file(model, patients, times[-1]), times[-1], scale)
        except InputError as problem:
            told.append(Text(f"Not validated. {problem}"))
    for block in told:
        if isinstance(block, Text):
            tell(block.text)
        elif isinstance(block, Table) and not block.shown.empty:
            tell(block.shown.to_string(index=False))
    return 0
