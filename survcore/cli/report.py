"""`survcore report`: run the whole analysis without a browser."""

import argparse
import sys
from pathlib import Path

from survcore.cli.analysis_options import add_analysis_options, analysis_from
from survcore.cli.outputs import check_outputs
from survcore.cohort.wording import listing
from survcore.runtime import Progress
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
    add_analysis_options(parser)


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
    print(f"{analysis.cohort.summary}.", file=sys.stderr)
    for note in analysis.cohort.notes:
        if note.level == "warning" and analysis.source == "saved":  # what has changed since it was saved is among these
            print(note.shareable, file=sys.stderr)
    if args.scheduler:
        print(f"Patient data is sent to the Dask cluster at {args.scheduler}.", file=sys.stderr)
    with on_cluster(args.scheduler):
        if any(for_clinic):  # first, since the model may have no nomogram
            write_files(analysis, *for_clinic)
        if args.output.suffix.lower() == ".docx":
            args.output.write_bytes(make_word(analysis, args.with_patients, _progress_line()))
        else:
            args.output.write_text(make_report(analysis, args.with_patients, _progress_line()), "utf-8")
        if args.workbook:
            args.workbook.write_bytes(make_workbook(analysis))
        if args.queries:
            args.queries.write_bytes(make_query_list(analysis))
        if args.model:
            args.model.write_bytes(model_file(analysis).get())
    print(f"100%\nWrote {listing(outputs)}.", file=sys.stderr)
    return 0


def _progress_line() -> Progress:
    """Percentages on standard error, short of the last: in place on a terminal, and in tenths otherwise."""
    step, end = (1, "\r") if sys.stderr.isatty() else (10, " ")
    waiting = list(range(0, 100, step))

    def report(share: float) -> None:
        while waiting and waiting[0] <= 100 * share:
            print(f"{waiting.pop(0)}%", end=end, file=sys.stderr, flush=True)

    return report
