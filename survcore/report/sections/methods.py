"""The methods paragraph, and what is needed to get the same numbers again."""

import hashlib
import platform
from importlib.metadata import version

import pandas as pd

from survcore import __version__
from survcore.analysis import Analysis
from survcore.report import reproduce
from survcore.report.blocks import Block, Method, Table, Text, cell_text
from survcore.report.rare_cells import quotes_rare_cell

LIBRARIES = ("numpy", "scipy", "pandas", "numba", "scikit-learn", "scikit-survival")


def chapter(analysis: Analysis, done: list[Method], with_patients: bool = False) -> list[Block]:
    """The paragraph tells only of what the other chapters did."""
    references = list(dict.fromkeys(reference for method in done for reference in method.references))
    sentences = [_cited(method, references) for method in dict.fromkeys(done)]
    sentences.append(f"The analysis used Survcore {__version__} with seed {analysis.settings.seed}.")
    return [
        Text(" ".join(sentences), "info"),
        *(Text(f"[{number}] {text}") for number, text in enumerate(references, 1)),
        Text("Settings and versions", "heading"),
        *settings_and_versions(analysis, with_patients),
        *reproduce.blocks(analysis, with_patients),
    ]


def _cited(method: Method, references: list[str]) -> str:
    text = method.text
    for reference in method.references:  # not str.format, since a user's column name may hold braces
        text = text.replace("{}", f"[{references.index(reference) + 1}]", 1)
    return text.replace("] [", ", ")


def settings_and_versions(analysis: Analysis, with_patients: bool) -> list[Block]:
    """Only settings that were changed are listed. One that holds text may quote a cell."""
    withheld = not with_patients and quotes_rare_cell(analysis)
    changed = {
        key.replace("_", " ").capitalize().replace("N ", "Number of "): _in_words(value, withheld)
        for key, value in analysis.settings_changed.items()
        if key != "new_file_choices"  # the chapter on new patients has them in words
    }
    facts = {
        "File": analysis.cohort.name,
        "The file's SHA-256": hashlib.sha256(analysis.data).hexdigest(),
        **changed,
        "Other settings" if changed else "Settings": "as by default",
        "Survcore": __version__,
        "Python": platform.python_version(),
        **{library: version(library) for library in LIBRARIES},
    }
    return [Table("Settings and versions", pd.DataFrame({"Setting": list(facts), "Value": list(facts.values())}))]


def _in_words(value: object, withheld: bool) -> str:
    if isinstance(value, tuple):
        return ", ".join(dict.fromkeys(_in_words(item, withheld) for item in value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "as in the saved analysis" if withheld and isinstance(value, str) else cell_text(value)
