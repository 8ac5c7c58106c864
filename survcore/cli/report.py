"""`survcore report`: run the whole analysis without a browser."""

import argparse
from dataclasses import fields
from pathlib import Path

import numpy as np

from survcore.analysis import Analysis, Review, Settings, storage
from survcore.analysis.choices_file import open_choices, start_from
from survcore.analysis.review import find
from survcore.analysis.settings import KINDS, parsed
from survcore.cli import check_outputs, tell
from survcore.cli.flags import add_flags, flag, keywords_from
from survcore.cohort.wording import listing
from survcore.importer.choices import Answers, Choices
from survcore.runtime import InputError, Progress
from survcore.runtime.cluster import on_cluster


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, help="a data file, a saved .survcore analysis, or sample:NAME")
    add("-o", "--output", type=Path, required=True, help="the report to write: .html, or .docx for Word")
    add("--workbook", type=Path, help="also write all tables, with a row for each patient, to this .xlsx file")
    add("--queries", type=Path, help="also write the data manager's query list to this .xlsx file")
    add("--model", type=Path, help="also write the validated model to this .survmodel file")
    add("--nomogram", type=Path, help="also write a Cox model's nomogram to this .pdf, .svg, .png or .tiff file")
    add("--points", type=Path, help="also write its tables of points, risks and risk groups to this .xlsx file")
    add("--calculator", type=Path, help="also write its calculator, which works offline, to this .html file")
    add("--with-patients", action="store_true", help="put rows and figures of single patients in the report")
    add(
        "--scheduler", default=argparse.SUPPRESS, help="a Dask scheduler's address; patient data is sent to its workers"
    )
    add(
        "--choices", type=Path, metavar="FILE", help="a choices file, from the Report page; flags override its settings"
    )
    add("--new-patients", type=Path, metavar="FILE", help="a second file to predict for and validate on")
    add("--exclude-patient", action="append", default=[], metavar="ID", help="as in outlier review; repeat for more")
    add("--corrected", type=Path, metavar="FILE", help="a corrected copy of the data file, to take its place")
    add("--expect", metavar="FINGERPRINT", help="stop unless this is the analysis that the command was printed for")
    add("--endpoint", metavar="NAME", help="the endpoint of the full report, and of the settings' times")
    add = parser.add_argument_group("settings (times are in the file's unit)").add_argument
    for field in fields(Settings):
        add(flag(field.name), help=field.metadata["help"], **KINDS[field.name].flag)
    add_flags(parser, Choices)
    add_flags(parser, Answers)


def run(args: argparse.Namespace) -> int:
    import plotly.io

    from survcore.analysis.steps.scoring import model_file
    from survcore.report.contents import make_report, make_word, make_workbook
    from survcore.report.queries import make_query_list
    from survcore.report.sections.nomogram import write_files

    plotly.io.templates.default = None  # a report has its own look, and Plotly's is slow to copy into each figure
    for_clinic = args.nomogram, args.points, args.calculator
    outputs = list(filter(None, (args.output, args.workbook, args.queries, args.model, *for_clinic)))
    check_outputs(outputs, [args.file, args.choices, args.new_patients, args.corrected])
    analysis = analysis_from(args)
    tell(f"{analysis.cohort.summary}.")
    for note in analysis.cohort.notes:
        if note.level == "warning" and analysis.source == "saved":  # what has changed since it was saved is among these
            tell(note.shareable)
    if args.scheduler:
        tell(f"Patient data is sent to the Dask cluster at {args.scheduler}.")
    with on_cluster(args.scheduler):
        if any(for_clinic):  # first, since the model may have no nomogram
            write_files(analysis, *for_clinic)
        make = make_word if args.output.suffix.lower() == ".docx" else make_report
        report = make(analysis, args.with_patients, _progress_line())
        args.output.write_bytes(report.encode() if isinstance(report, str) else report)
        if args.workbook:
            args.workbook.write_bytes(make_workbook(analysis))
        if args.queries:
            args.queries.write_bytes(make_query_list(analysis))
        if args.model:
            args.model.write_bytes(model_file(analysis).get())
    tell(f"100%\nWrote {listing(outputs)}.")
    return 0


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
            tell(block.text)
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


def _progress_line() -> Progress:
    """Tenths on standard error, short of the last."""
    waiting = list(range(0, 100, 10))

    def report(share: float) -> None:
        while waiting and waiting[0] <= 100 * share:
            tell(f"{waiting.pop(0)}%", end=" ")

    return report
