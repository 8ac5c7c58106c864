"""`survcore report`: run the whole analysis without a browser."""

import argparse
import sys
from pathlib import Path

from survcore.cli.analysis_options import add_analysis_options, analysis_from
from survcore.cli.outputs import check_outputs
from survcore.cohort.wording import listing
from survcore.runtime import Progress, span
from survcore.runtime.cluster import on_cluster


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, help="a data file, a saved .survcore analysis, or sample:NAME")
    add("-o", "--output", type=Path, required=True, help="the report to write: .html, or .docx for Word")
    add("--workbook", type=Path, help="also write all tables, with a row for each patient, to this .xlsx file")
    add("--queries", type=Path, help="also write the data manager's query list to this .xlsx file")
    add("--model", type=Path, help="also write the validated model to this .survmodel file")
    add("--with-patients", action="store_true", help="put rows and figures of single patients in the report")
    add(
        "--scheduler", default=argparse.SUPPRESS, help="a Dask scheduler's address; patient data is sent to its workers"
    )
    add_analysis_options(parser)


def run(args: argparse.Namespace) -> int:
    import plotly.io

    from survcore.analysis.steps.scoring import model_file
    from survcore.report.contents import make_report, make_word, make_workbook

    plotly.io.templates.default = None  # a report has its own look, and Plotly's is slow to copy into each figure
    outputs = [path for path in (args.output, args.workbook, args.queries, args.model) if path]
    check_outputs(outputs, [path for path in (args.file, args.new_patients, args.corrected) if path])
    analysis, progress = analysis_from(args), _progress_line()
    print(f"{analysis.cohort.summary}.", file=sys.stderr)
    if analysis.source == "saved":  # what has changed since it was saved is among these
        for note in analysis.cohort.notes:
            if note.level == "warning":
                print(note.shareable, file=sys.stderr)
    if args.scheduler:
        print(f"Patient data is sent to the Dask cluster at {args.scheduler}.", file=sys.stderr)
    with on_cluster(args.scheduler):
        first = span(progress, 0, 0.9 if args.workbook else 1)
        if args.output.suffix.lower() == ".docx":
            args.output.write_bytes(make_word(analysis, args.with_patients, first))
        else:
            args.output.write_text(make_report(analysis, args.with_patients, first), "utf-8")
        if args.workbook:
            args.workbook.write_bytes(make_workbook(analysis, span(progress, 0.9, 1)))
        if args.queries:
            from survcore.report.queries import make_query_list

            args.queries.write_bytes(make_query_list(analysis))
        if args.model:
            args.model.write_bytes(model_file(analysis).get())
    progress(1)
    print(f"\nWrote {listing(outputs)}.", file=sys.stderr)
    return 0


def _progress_line() -> Progress:
    """Percentages on standard error: in place on a terminal, and in tenths otherwise."""
    shown, step, end = -1, *((1, "\r") if sys.stderr.isatty() else (10, " "))

    def report(share: float) -> None:
        nonlocal shown
        if (now := int(100 * share) // step * step) > shown:
            shown = now
            print(f"{now}%", end=end, file=sys.stderr, flush=True)

    return report
