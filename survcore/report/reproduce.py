"""The command and the Python lines that repeat an analysis."""

import json
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from survcore.analysis import Analysis, review, storage
from survcore.analysis.fingerprint import fingerprints, short_fingerprint
from survcore.cohort.wording import command_words
from survcore.importer import load
from survcore.importer.choices import as_flags
from survcore.importer.second_file.answers import Answers
from survcore.report.blocks import Block, Text
from survcore.report.privacy import quotes_rare_cell
from survcore.runtime import InputError, Progress

SAMPLE_PREFIX = "sample:"
MAX_CHARACTERS = 6000  # a line in the Command Prompt takes 8,191, and Word's copy has further spaces


def blocks(analysis: Analysis, with_patients: bool) -> list[Block]:
    """For the report, whose command names a patient or a rare value only if the report may."""
    command = command_line(analysis, with_patients, shareable=not with_patients)
    return [Text("Repeating this analysis", "heading"), Text(where_to_run(analysis, command)), Text(command, "code")]


def where_to_run(analysis: Analysis, command: str) -> str:
    if " --expect=" in command:
        return f"Run this in the folder that holds this analysis, saved as {storage.file_name(analysis)}."
    files = [analysis.cohort.name] * (not analysis.sample) + [new.name for new in [analysis.new_patients] if new]
    return f"Run this in {'the folder that holds ' + ' and '.join(files) if files else 'any folder'}."


def command_line(analysis: Analysis, with_patients: bool = False, shareable: bool = False) -> str:
    """It starts from the data file where it can, and otherwise from the saved analysis."""
    name = review.sealed if shareable else review.reference
    exclusions = [f"--exclude-patient={name(patient, analysis.records)}" for patient in sorted(analysis.excluded_ids)]
    output = ["-o", "report.html", *["--with-patients"] * with_patients]
    flags = [*_setting_flags(analysis), *exclusions]
    saved = [_as_path(storage.file_name(analysis)), *output]
    if _needs_saved_file(analysis):
        words = [*saved, f"--expect={short_fingerprint(analysis)}", *flags]
    else:
        source = SAMPLE_PREFIX + analysis.sample if analysis.sample else _as_path(analysis.cohort.name)
        words = [source, *output, *as_flags(analysis.cohort.choices), *flags]
        words += _second_file_flags(analysis)
    if len(command_words(words)) > MAX_CHARACTERS or (shareable and quotes_rare_cell(analysis)):
        words = [*saved, f"--expect={short_fingerprint(analysis)}"]
    return command_words(["survcore", "report", *words])


def python_lines(analysis: Analysis, with_patients: bool = False) -> str:
    def call(function: str, *arguments: str, **keywords: Any) -> str:
        return f"{function}({', '.join([*arguments, *(f'{key}={value!r}' for key, value in keywords.items())])})"

    settings = f"settings = {call('survcore.Settings', **analysis.settings_changed)}"
    if _needs_saved_file(analysis):
        saved = f"Path({storage.file_name(analysis)!r}).read_bytes()"
        opening = [f"analysis = survcore.open_analysis({saved})", f"analysis.{settings}"]
    else:
        start, source = ("from_sample", analysis.sample) if analysis.sample else ("from_file", analysis.cohort.name)
        made = call(f"survcore.Analysis.{start}", repr(source), "settings", **analysis.cohort.choices)
        opening = [settings, f"analysis = {made}"]
        opening += [f"analysis.add_new_patients({new.name!r})" for new in [analysis.new_patients] if new]
    excluded = (review.reference(patient, analysis.records) for patient in sorted(analysis.excluded_ids))
    lines = [
        "from pathlib import Path",
        "import survcore",
        "",
        *opening,
        *(f"analysis.review({patient!r}, 'exclude')" for patient in excluded),
        f"report = survcore.make_report(analysis{', with_patients=True' * with_patients})",
        "Path('report.html').write_text(report, 'utf-8')",
    ]
    return "\n".join(lines)


def _needs_saved_file(analysis: Analysis) -> bool:
    """A corrected file keeps the earlier one's reading, which guessing afresh need not arrive at."""
    data, cohort = analysis.data, analysis.cohort

    def differs(_: Progress) -> bool:
        try:
            return fingerprints(load(data, name=cohort.name, **cohort.choices)) != fingerprints(cohort)
        except InputError:
            return True

    if analysis.source == "revised":
        return analysis.results.of("choices fall short", differs).get()
    return analysis.source == "saved"


def _setting_flags(analysis: Analysis) -> Iterator[str]:
    for key, value in analysis.settings_changed.items():
        if key == "new_file_choices":  # it goes with the second file, or is in the saved analysis
            continue
        flag = key.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        elif isinstance(value, dict):
            for name, item in value.items():
                ends = item if isinstance(item, tuple) else [item]
                yield f"--{flag}={name}=" + ":".join("" if end is None else str(end) for end in ends)
        else:
            yield from (f"--{flag}={item}" for item in (value if isinstance(value, tuple) else [value]))


def _second_file_flags(analysis: Analysis) -> list[str]:
    """Answers have flags of their own. Only how the file is written, such as its sheet, has none."""
    if analysis.new_patients is None:
        return []
    rest = dict(analysis.settings.new_file_choices)
    answers = {field.name: value for field in fields(Answers) if (value := rest.pop(field.name, None))}
    flags = [f"--new-patients={analysis.new_patients.name}", *as_flags(answers)]
    return flags + [f"--new-file-choices={json.dumps(rest)}"] * bool(rest)


def _as_path(name: str) -> str:
    return f"./{name}" if name.startswith(("-", SAMPLE_PREFIX)) else name
