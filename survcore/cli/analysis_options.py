"""The flags that make an analysis: its files, settings and exclusions."""

import argparse
import sys
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from survcore.analysis import Analysis, Review, Settings
from survcore.analysis.review import find, reference
from survcore.analysis.settings import KINDS, parsed
from survcore.cli.load_options import CUTS, ENDPOINT, add_load_options, choices_from, cuts_from, pairs_from
from survcore.cohort.wording import listing
from survcore.importer.choices import part_from_words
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


def add_analysis_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--new-patients", type=Path, metavar="FILE", help="a second file to predict for and validate on")
    add("--exclude-patient", action="append", default=[], metavar="ID", help="as in outlier review; repeat for more")
    add("--corrected", type=Path, metavar="FILE", help="a corrected copy of the data file, to take its place")
    add("--expect", metavar="FINGERPRINT", help="stop unless this is the analysis that the command was printed for")
    group = parser.add_argument_group("settings (times are in the file's unit)")
    for field in fields(Settings):
        group.add_argument(
            f"--{field.name.replace('_', '-')}", help=field.metadata["help"], **field.metadata["kind"].flag
        )
    add_load_options(parser)
    add_answer_options(parser)


def analysis_from(args: argparse.Namespace) -> Analysis:
    from survcore.analysis import steps
    from survcore.analysis.fingerprint import short_fingerprint

    analysis = _open(args)
    if args.corrected:
        analysis = _corrected(analysis, args.corrected)
    given = parsed({name: getattr(args, name) for name in KINDS if getattr(args, name) is not None})
    analysis.change(**given)
    for name, value in given.items():
        if KINDS[name].tied_to == "predictors" and not isinstance(value, dict):
            _check_predictors(analysis, value)
    if args.group:
        steps.comparison(analysis).get()  # wrong cut points are bad input, not a section to skip
    for patient in args.exclude_patient:
        _exclude(analysis, patient)
    if args.new_patients:
        analysis.add_new_patients(args.new_patients, **given.get("new_file_choices", {}) | answers_from(args))
    elif answers_from(args):
        raise InputError("Answers about a file of new patients need that file. Give it with --new-patients.")
    if args.expect and args.expect != short_fingerprint(analysis):
        raise InputError(
            f"{args.file} is not the analysis that this command was printed for: its patients, settings or exclusions "
            "differ. Save the analysis again under that name; or leave out --expect, to use the file as it is."
        )
    return analysis


def _open(args: argparse.Namespace) -> Analysis:
    from survcore.analysis import storage
    from survcore.report.reproduce import SAMPLE_PREFIX

    choices = choices_from(args)
    if str(args.file).startswith(SAMPLE_PREFIX) and not args.file.exists():
        return Analysis.from_sample(str(args.file).removeprefix(SAMPLE_PREFIX), **choices)
    if args.file.suffix.lower() != storage.SUFFIX:
        return Analysis.from_file(args.file, **choices)
    if choices:
        raise InputError("A saved analysis already says how its file is read. Leave out those flags.")
    storage.check_size(args.file.stat().st_size)
    return replace(storage.open_analysis(args.file.read_bytes()), saved_name=args.file.name)


def _corrected(analysis: Analysis, path: Path) -> Analysis:
    from survcore.analysis import correction
    from survcore.report.blocks import Text
    from survcore.report.sections.reading import what_changed

    successor = correction.correct_analysis(analysis, path)
    for block in what_changed(successor, correction.changes(analysis.records, successor.records)):
        if isinstance(block, Text):
            print(block.text, file=sys.stderr)
    return successor


def _check_predictors(analysis: Analysis, names: str | list[str]) -> None:
    for name in np.ravel(names).tolist():
        if name not in analysis.cohort.X:
            raise InputError(f"There is no predictor called {name!r}. Choose from {listing(analysis.cohort.X, 30)}.")


def _exclude(analysis: Analysis, name: str) -> None:
    patient = find(name, analysis.records)
    if name in analysis.records.marks and analysis.source != "saved":
        raise InputError(
            f"This file gives patient {name} no ID, and a row's number passes to someone else when rows are deleted "
            f"or sorted. If the patient whom you mean is now in row {analysis.records.row(patient)} of the file, write "
            f"--exclude-patient={reference(patient, analysis.records)}, which follows that row."
        )
    review = analysis.reviews.get(patient, Review("note"))
    if review.decision != "exclude":
        analysis.review(patient, "exclude", review.note)
