"""How to repeat an analysis: from its choices file where that can, and otherwise from the saved analysis."""

import json
from pathlib import PurePath

from survcore.analysis import Analysis, storage
from survcore.analysis.choices_file import SAMPLE_PREFIX, from_choices, write_choices
from survcore.analysis.fingerprint import fingerprints_of, short_fingerprint
from survcore.cohort.wording import command_words, listing
from survcore.importer.formats.sources import open_source
from survcore.report.blocks import Text
from survcore.report.privacy import quotes_rare_cell
from survcore.runtime import InputError

MOST_PRINTED = 6000  # characters of choices in a report


def blocks(analysis: Analysis, with_patients: bool) -> list[Text]:
    """For the report, which quotes a rare value only if it may name patients."""
    choices = choices_of(analysis)
    is_rare = map(quotes_rare_cell, map(analysis.variant, analysis.endpoints))
    if len(choices) > MOST_PRINTED or (choices and not with_patients and any(is_rare)):
        choices = ""
    where, command, _ = recipe(analysis, with_patients, bool(choices))
    told = [Text("Repeating this analysis", "heading"), Text(where), Text(command, "code")]
    if choices:
        told += [
            Text(f"These are the choices and settings, to be saved as {choices_name(analysis)}."),
            Text(choices, "code"),
        ]
    return told


def choices_name(analysis: Analysis) -> str:
    return f"{PurePath(analysis.cohort.name).stem}-choices.json"


def choices_of(analysis: Analysis) -> str:
    """The text of the choices file, or "" if it would name patients or would not give these very cohorts.

    A corrected file keeps the earlier one's reading, which guessing afresh need not arrive at.
    """
    reading = analysis.cohort.reading
    if not reading or reading.patients.id in reading.subgroup.where | reading.subgroup.between:
        return ""
    text = write_choices(analysis)

    def suffices() -> bool:
        try:
            again = from_choices(open_source(analysis.data, analysis.cohort.name), json.loads(text))
        except InputError:
            return False
        return fingerprints_of(again) == fingerprints_of(analysis)

    key = analysis.cohort, analysis.choices_made
    return text if analysis.source == "file" or analysis.results.keyed("suffices", key, suffices).get() else ""


def recipe(analysis: Analysis, with_patients: bool, has_choices: bool) -> tuple[str, str, str]:
    """Where to run it, the command, and the same in Python.

    It starts from the saved analysis if there is no choices file, or the user may have no data file.
    """
    data, flags = storage.file_name(analysis), {}
    if has_choices:
        flags["choices"] = choices_name(analysis)
        if analysis.sample or analysis.source != "saved":
            data = SAMPLE_PREFIX + analysis.sample if analysis.sample else analysis.cohort.name
            if analysis.new_patients:
                flags["new-patients"] = analysis.new_patients.name
        files = [data, *flags.values()]
        where = listing(files[1:] if analysis.sample else files)
        python = f"open_choices({', '.join(map(repr, files))})"
    else:
        flags["expect"] = short_fingerprint(analysis)
        where = f"this analysis, saved as {data}"
        python = f"open_analysis(Path({data!r}).read_bytes())"
    command = ["survcore", "report", f"./{data}" if data.startswith("-") else data, "-o", "report.html"]
    command += [f"--{flag}={value}" for flag, value in flags.items()]
    if with_patients:
        command.append("--with-patients")
    lines = (
        f"from pathlib import Path\nimport survcore\n\nanalysis = survcore.{python}\n"
        f"report = survcore.make_report(analysis, with_patients={with_patients})\n"
        "Path('report.html').write_text(report, 'utf-8')"
    )
    return f"Run this in the folder that holds {where}.", command_words(command), lines
