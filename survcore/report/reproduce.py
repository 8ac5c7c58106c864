"""The command and the Python lines that repeat an analysis."""

import shlex
from dataclasses import asdict
from typing import Any

from survcore.analysis import Analysis, Settings


def changed_settings(analysis: Analysis) -> dict[str, Any]:
    usual = asdict(Settings())
    return {key: value for key, value in asdict(analysis.settings).items() if value != usual[key]}


def command_line(analysis: Analysis, load_flags: list[str], with_patients: bool) -> str:
    words = ["survcore", "report", _as_path(analysis.cohort.name), "-o", "report.html", *load_flags]
    for key, value in changed_settings(analysis).items():
        flag = key.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += [f"--{flag}={item}" for item in (value if isinstance(value, tuple) else [value])]
    words += [f"--exclude-patient={patient}" for patient in sorted(analysis.excluded_ids)]
    if analysis.new_patients:
        words.append(f"--new-patients={analysis.new_patients.name}")
    return shlex.join(words + ["--with-patients"] * with_patients)


def python_lines(analysis: Analysis, with_patients: bool) -> str:
    def keywords(values: dict[str, Any]) -> list[str]:
        return [f"{key}={value!r}" for key, value in values.items()]

    arguments = [repr(analysis.cohort.name), "settings", *keywords(analysis.cohort.choices)]
    lines = [
        "from pathlib import Path",
        "import survcore",
        "",
        f"settings = survcore.Settings({', '.join(keywords(changed_settings(analysis)))})",
        f"analysis = survcore.Analysis.from_file({', '.join(arguments)})",
        *(f"analysis.review({patient!r}, 'exclude')" for patient in sorted(analysis.excluded_ids)),
        *([f"analysis.add_new_patients({analysis.new_patients.name!r})"] if analysis.new_patients else []),
        f"report = survcore.make_report(analysis{', with_patients=True' * with_patients})",
        "Path('report.html').write_text(report, 'utf-8')",
    ]
    return "\n".join(lines)


def _as_path(name: str) -> str:
    return f"./{name}" if name.startswith("-") else name
