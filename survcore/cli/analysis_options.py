"""The flags that make an analysis: its files, settings and exclusions."""

import argparse
import json
import sys
from dataclasses import fields, replace
from pathlib import Path

from survcore.analysis import Analysis, Review, Settings, references
from survcore.cli.answer_options import add_answer_options, answers_from
from survcore.cli.load_options import add_load_options, choices_from
from survcore.cohort.wording import listing
from survcore.runtime import InputError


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
    given = {field.name: getattr(args, field.name) for field in fields(Settings)}
    analysis.change(**{name: value for name, value in given.items() if value is not None})
    for field in fields(Settings):
        if field.metadata["kind"].tied_to == "predictors":
            _check_predictors(analysis, given[field.name] or [])
    if args.group:
        steps.comparison(analysis).get()  # wrong cut points are bad input, not a section to skip
    for patient in args.exclude_patient:
        _exclude(analysis, patient)
    if args.new_patients:
        analysis.add_new_patients(args.new_patients, **json.loads(args.new_file_choices or "{}") | answers_from(args))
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
    from survcore.report.sections.correction import what_changed

    successor = correction.correct_analysis(analysis, path)
    for block in what_changed(successor, correction.changes(analysis.records, successor.records)):
        if isinstance(block, Text):
            print(block.text, file=sys.stderr)
    return successor


def _check_predictors(analysis: Analysis, names: str | list[str]) -> None:
    for name in [names] if isinstance(names, str) else names:
        if name not in analysis.cohort.X:
            raise InputError(f"There is no predictor called {name!r}. Choose from {listing(analysis.cohort.X, 30)}.")


def _exclude(analysis: Analysis, name: str) -> None:
    patient = references.find(name, analysis.records)
    if name in analysis.records.marks and analysis.source != "saved":
        raise InputError(
            f"This file gives patient {name} no ID, and a row's number passes to someone else when rows are deleted "
            f"or sorted. If the patient whom you mean is now in row {analysis.records.row(patient)} of the file, write "
            f"--exclude-patient={references.reference(patient, analysis.records)}, which follows that row."
        )
    review = analysis.reviews.get(patient, Review("note"))
    if review.decision != "exclude":
        analysis.review(patient, "exclude", review.note)
