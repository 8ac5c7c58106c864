"""`survcore report`: run the whole analysis without a browser."""

import argparse
import sys
from dataclasses import fields
from pathlib import Path

from survcore.analysis import Analysis, Review, Settings, references
from survcore.cli.load_options import add_load_options, choices_from
from survcore.runtime import InputError, Progress, span
from survcore.runtime.cluster import on_cluster


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, help="a data file, or a saved .survcore analysis")
    add("-o", "--output", type=Path, required=True, help="the HTML report to write")
    add("--workbook", type=Path, help="also write all tables, with a row for each patient, to this .xlsx file")
    add("--with-patients", action="store_true", help="put rows and figures of single patients in the report")
    add("--new-patients", type=Path, metavar="FILE", help="a second file to predict for and validate on")
    add("--exclude-patient", action="append", default=[], metavar="ID", help="as in outlier review; repeat for more")
    add(
        "--scheduler", default=argparse.SUPPRESS, help="a Dask scheduler's address; patient data is sent to its workers"
    )

    group = parser.add_argument_group("settings (times are in the file's unit)")
    for field in fields(Settings):
        group.add_argument(
            f"--{field.name.replace('_', '-')}", help=field.metadata["help"], **field.metadata["kind"].flag
        )
    add_load_options(parser)


def run(args: argparse.Namespace) -> int:
    from survcore.report.files import make_report, make_workbook

    outputs = [path for path in (args.output, args.workbook) if path]
    _check_outputs(outputs, [path for path in (args.file, args.new_patients) if path])
    analysis, progress = _analysis(args), _progress_line()
    print(f"{analysis.cohort.summary}.", file=sys.stderr)
    if args.scheduler:
        print(f"Patient data is sent to the Dask cluster at {args.scheduler}.", file=sys.stderr)
    with on_cluster(args.scheduler):
        report = make_report(analysis, args.with_patients, span(progress, 0, 0.9 if args.workbook else 1))
        args.output.write_text(report, "utf-8")
        if args.workbook:
            args.workbook.write_bytes(make_workbook(analysis, span(progress, 0.9, 1)))
    print(f"\nWrote {' and '.join(map(str, outputs))}.", file=sys.stderr)
    return 0


def _check_outputs(outputs: list[Path], inputs: list[Path]) -> None:
    for place, output in enumerate(outputs):
        if not output.parent.is_dir() or output.is_dir():
            raise InputError(f"Cannot write {output}. Name a file in a folder that exists.")
        for other in inputs + outputs[:place]:
            if output.resolve() == other.resolve() or (output.exists() and other.exists() and output.samefile(other)):
                raise InputError(f"Writing {output} would overwrite {other}. Choose another name.")


def _analysis(args: argparse.Namespace) -> Analysis:
    from survcore.analysis import steps, storage

    choices = choices_from(args)
    if args.file.suffix.lower() != storage.SUFFIX:
        analysis = Analysis.from_file(args.file, **choices)
    elif choices:
        raise InputError("A saved analysis already says how its file is read. Leave out those flags.")
    else:
        storage.check_size(args.file.stat().st_size)
        analysis = storage.open_analysis(args.file.read_bytes())
    given = {field.name: getattr(args, field.name) for field in fields(Settings)}
    analysis.change(**{name: value for name, value in given.items() if value is not None})
    if args.group:
        steps.comparison(analysis).get()  # a wrong name is bad input, not a section to skip
    for patient in args.exclude_patient:
        _exclude(analysis, patient)
    if args.new_patients:
        analysis.add_new_patients(args.new_patients)
    return analysis


def _exclude(analysis: Analysis, name: str) -> None:
    patient = references.find(name, analysis.records)
    if name in analysis.records.marks and analysis.source == "file":
        raise InputError(
            f"This file gives patient {name} no ID, and a row's number passes to someone else when rows are deleted "
            f"or sorted. If the patient whom you mean is now in row {analysis.records.row(patient)} of the file, write "
            f"--exclude-patient={references.reference(patient, analysis.records)}, which follows that row."
        )
    review = analysis.reviews.get(patient, Review("note"))
    if review.decision != "exclude":
        analysis.review(patient, "exclude", review.note)


def _progress_line() -> Progress:
    """Percentages on standard error: in place on a terminal, and in tenths otherwise."""
    shown, step, end = -1, *((1, "\r") if sys.stderr.isatty() else (10, " "))

    def report(share: float) -> None:
        nonlocal shown
        if (now := int(100 * share) // step * step) > shown:
            shown = now
            print(f"{now}%", end=end, file=sys.stderr, flush=True)

    return report
