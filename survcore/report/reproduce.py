"""The command and the Python lines that repeat an analysis."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from survcore.analysis import Analysis, references, storage
from survcore.analysis.fingerprint import fingerprints, short_fingerprint
from survcore.analysis.steps.predicting import matching
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.importer import load
from survcore.importer.flags import as_flags
from survcore.importer.matching.sharing import quotes_rare_value
from survcore.report import shell_words
from survcore.report.blocks import Block, Text
from survcore.runtime import InputError, Progress

SAMPLE_PREFIX = "sample:"
MAX_CHARACTERS = 8000  # of a line in the Command Prompt
_ANSWERS_WITHOUT_CELLS = {"match", "group_at", "unknown", "as_written", "scale", "whole_file"}  # on a second file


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
    name = references.sealed if shareable else references.reference
    exclusions = [f"--exclude-patient={name(patient, analysis.records)}" for patient in sorted(analysis.excluded_ids)]
    output = ["-o", "report.html", *["--with-patients"] * with_patients]
    flags = [*_setting_flags(analysis), *exclusions]
    saved = [_as_path(storage.file_name(analysis)), *output]
    if _needs_saved_file(analysis):
        words = [*saved, f"--expect={short_fingerprint(analysis)}", *flags]
    else:
        source = SAMPLE_PREFIX + analysis.sample if analysis.sample else _as_path(analysis.cohort.name)
        words = [source, *output, *as_flags(analysis.cohort.choices), *flags]
        words += [f"--new-patients={new.name}" for new in [analysis.new_patients] if new]
    if len(shell_words.join(words)) > MAX_CHARACTERS or (shareable and quotes_rare_cell(analysis)):
        words = [*saved, f"--expect={short_fingerprint(analysis)}"]
    return shell_words.join(["survcore", "report", *words])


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
    excluded = (references.reference(patient, analysis.records) for patient in sorted(analysis.excluded_ids))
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


def quotes_rare_cell(analysis: Analysis) -> bool:
    """Whether a choice or setting picks patients by ID, or holds text that few cells of the file have."""
    cohort = analysis.cohort
    by_id = any(cohort.choices.get("id") in cohort.choices.get(key, ()) for key in ("where", "between"))
    if by_id or cohort.shareable_choices != cohort.choices:
        return True
    if _quotes_second_file(analysis):
        return True
    texts = {text.strip().lower() for text in _texts(list(analysis.settings_changed.values())) if text not in cohort.X}
    if not (analysis.data and (words := [text for text in texts if any(map(str.isalpha, text))])):
        return False
    cells = pc.utf8_lower(analysis.records.cells)
    counts = cells.filter(pc.is_in(cells, pa.array(words, cells.type))).value_counts().field("counts")
    return any(number < SMALLEST_SHARED for number in counts.to_pylist())


def _quotes_second_file(analysis: Analysis) -> bool:
    answers = json.loads(analysis.settings.new_file_choices or "{}").keys() - _ANSWERS_WITHOUT_CELLS
    if not answers or answers - {"recode", "outcome"}:  # only those two can be checked
        return bool(answers)
    try:
        return quotes_rare_value(matching(analysis).get())
    except InputError:
        return True


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from (value, *value.split("=")) if "=" in value else [value]
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)


def _setting_flags(analysis: Analysis) -> Iterator[str]:
    for key, value in analysis.settings_changed.items():
        flag = key.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        else:
            yield from (f"--{flag}={item}" for item in (value if isinstance(value, tuple) else [value]))


def _as_path(name: str) -> str:
    return f"./{name}" if name.startswith(("-", SAMPLE_PREFIX)) else name
