"""`survcore inspect`: say how a file is read."""

import argparse
import json
from typing import TYPE_CHECKING, Any

from survcore.cli.flags import add_flags, as_flags, keywords_from
from survcore.importer.choices import Choices
from survcore.runtime import InputError

if TYPE_CHECKING:
    from survcore.cohort import Cohort


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a CSV, text, Excel, SPSS, Stata, SAS or Parquet file")
    parser.add_argument("--json", action="store_true", help="print the reading, or the problem, as JSON")
    add_flags(parser, Choices)


def run(args: argparse.Namespace) -> int:
    from survcore.importer import Question, load

    try:
        cohort = load(args.file, **keywords_from(args, Choices))
    except InputError as problem:
        answers = problem.answers if isinstance(problem, Question) else {}
        if args.json:
            print(json.dumps({"error": str(problem), "candidates": list(answers.values())}, indent=2))
        raise
    print(json.dumps(_as_data(cohort), indent=2) if args.json else _as_text(cohort))
    return 0


def _as_data(cohort: "Cohort") -> dict[str, Any]:
    import numpy as np

    gaps = cohort.X.isna().sum()
    return {
        "file": cohort.name,
        "patients": len(cohort),
        "events": cohort.n_events,
        "competing_events": cohort.n_competing,
        "endpoint": cohort.endpoint,
        "subgroup": cohort.subgroup,
        "unit": cohort.unit,
        "median_time": float(np.median(cohort.y["time"])),
        "predictors": {
            name: {"type": "number", "missing": int(gaps[name])}
            if dtype.kind == "f"
            else {"type": "category", "missing": int(gaps[name]), "levels": list(dtype.categories)}
            for name, dtype in cohort.X.dtypes.items()
        },
        "left_out": cohort.left_out,
        "doubtful": cohort.doubtful,
        "to_confirm": cohort.to_confirm,
        "excluded": cohort.excluded.to_dict("records"),
        "notes": [{"level": note.level, "text": note.text} for note in cohort.notes],
        "choices": cohort.choices,
    }


def _as_text(cohort: "Cohort") -> str:
    from survcore.cohort.cohort import outline
    from survcore.cohort.wording import command_words, listing
    from survcore.importer.outcome.notes import unconfirmed

    lines = [
        f"{cohort.name}: {cohort.summary}",
        f"Endpoint: {cohort.endpoint} ({outline(cohort.y, cohort.unit)})",
        f"Predictors: {listing(cohort.X, 60) or 'none'}",
        "",
        *(f"{'!' if note.level == 'warning' else '-'} {note}" for note in cohort.notes),
        "",
        *(f"{each} Name each in a flag (--known for a predictor) if it is right." for each in unconfirmed(cohort)),
        *(["To use a column that is in doubt, add --include and its name."] if cohort.doubtful else []),
        *([] if cohort.unit else ["What unit are the times in? Add --unit days, weeks, months or years."]),
        f"The same reading, with nothing guessed about the outcome: {command_words(as_flags(cohort.choices))}",
    ]
    # A file's own control characters must not reach the terminal.
    return "\n".join("".join(c if c.isprintable() else "\ufffd" for c in line) for line in lines)
