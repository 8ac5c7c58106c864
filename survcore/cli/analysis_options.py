"""The flags that make an analysis: its files, settings and exclusions."""

import argparse
import shlex
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np

from survcore.analysis import Analysis, Review, Settings, storage
from survcore.analysis.choices_file import open_choices, start_from
from survcore.analysis.review import find
from survcore.analysis.settings import KINDS, parsed
from survcore.cli.flags import add_flags, keywords_from
from survcore.cohort.wording import listing
from survcore.importer.choices import Answers, Choices
from survcore.runtime import InputError


def add_analysis_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--choices", type=Path, metavar="FILE", help="a choices file, from the Report page; flags override its settings"
    )
    add("--new-patients", type=Path, metavar="FILE", help="a second file to predict for and validate on")
    add("--exclude-patient", action="append", default=[], metavar="ID", help="as in outlier review; repeat for more")
    add("--corrected", type=Path, metavar="FILE", help="a corrected copy of the data file, to take its place")
    add("--expect", metavar="FINGERPRINT", help="stop unless this is the analysis that the command was printed for")
    add("--endpoint-name", metavar="NAME", help="what to call the first endpoint")
    add(
        "--add-endpoint", metavar=("NAME", "FLAGS"), nargs=2, action="append", default=[],
        help='a further endpoint, with the flags of its outcome in quotes: Relapse "--time rfs_days --event relapsed"',
    )  # fmt: skip
    add("--endpoint", metavar="NAME", help="the endpoint of the full report, and of the settings' times")
    add = parser.add_argument_group("settings (times are in the file's unit)").add_argument
    for field in fields(Settings):
        add("--" + field.name.replace("_", "-"), help=field.metadata["help"], **KINDS[field.name].flag)
    add_flags(parser, Choices)
    add_flags(parser, Answers)


def analysis_from(args: argparse.Namespace) -> Analysis:
    from survcore.analysis import steps
    from survcore.analysis.fingerprint import short_fingerprint

    keywords = keywords_from(args, Choices)
    if keywords and (args.choices or args.file.suffix.lower() == storage.SUFFIX):
        raise InputError("A choices file or saved analysis already says how the file is read. Leave out those flags.")
    if args.choices:
        analysis = open_choices(args.file, args.choices, args.new_patients)
    else:
        analysis = start_from(args.file, keywords)
    if args.corrected:
        analysis = _corrected(analysis, args.corrected)
    if args.endpoint_name:
        analysis.rename_endpoint(analysis.endpoints[0], args.endpoint_name)
    outcome_flags = argparse.ArgumentParser("survcore report --add-endpoint NAME")
    add_flags(outcome_flags, Choices)
    for name, flags in args.add_endpoint:
        analysis.add_endpoint(name, **keywords_from(outcome_flags.parse_args(shlex.split(flags)), Choices))
    analysis.use_endpoint(args.endpoint or analysis.endpoint)
    given = parsed({name: getattr(args, name) for name in KINDS if getattr(args, name) is not None})
    analysis.change(**given)
    for name, value in given.items():
        if KINDS[name].tied_to == "predictors" and not isinstance(value, dict):
            for unknown in np.setdiff1d(value, [*analysis.cohort.X, *analysis.cohort.during]):
                raise InputError(
                    f"There is no predictor called '{unknown}'. Choose from {listing(analysis.cohort.X, 30)}."
                )
    if args.group:
        steps.comparison(analysis).get()  # wrong cut points are bad input, not a section to skip
    for patient in args.exclude_patient:
        _exclude(analysis, patient)
    if args.new_patients:
        answers = analysis.settings.new_file_choices if args.choices else given.get("new_file_choices", {})
        analysis.add_new_patients(args.new_patients, **answers | keywords_from(args, Answers))
    elif keywords_from(args, Answers):
        raise InputError("Answers about a file of new patients need that file. Give it with --new-patients.")
    if args.expect and args.expect != short_fingerprint(analysis):
        raise InputError(
            f"{args.file} is not the analysis that this command was printed for: its patients, settings or exclusions "
            "differ. Save the analysis again under that name; or leave out --expect, to use the file as it is."
        )
    return analysis


def _corrected(analysis: Analysis, path: Path) -> Analysis:
    from survcore.analysis import correction
    from survcore.report.blocks import Text
    from survcore.report.sections.reading import what_changed

    successor = correction.correct_analysis(analysis, path)
    for block in what_changed(successor, correction.changes(analysis.records, successor.records)):
        if isinstance(block, Text):
            print(block.text, file=sys.stderr)
    return successor


def _exclude(analysis: Analysis, name: str) -> None:
    patient = find(name, analysis.records)
    if name in analysis.records.marks and analysis.source != "saved":
        raise InputError(
            f"This file gives patient {name} no ID, and a row's number passes to someone else when rows are deleted "
            f"or sorted. If the patient whom you mean is now in row {analysis.records.row(patient)} of the file, write "
            f"--exclude-patient={name}@{analysis.records.marks[name]}, which follows that row."
        )
    if patient not in analysis.excluded_ids:
        analysis.review(patient, "exclude", analysis.reviews.get(patient, Review("note")).note)
