"""The methods paragraph, and what is needed to get the same numbers again."""

import hashlib
import platform
from dataclasses import asdict
from importlib.metadata import version

import pandas as pd

from survcore import __version__
from survcore.analysis import Analysis
from survcore.report.blocks import Block, Method, Table, Text

LIBRARIES = ("numpy", "scipy", "pandas", "numba", "scikit-learn", "scikit-survival")


def chapter(analysis: Analysis, done: list[Method]) -> list[Block]:
    """The paragraph tells only of what the other chapters did."""
    references = list(dict.fromkeys(reference for method in done for reference in method.references))
    sentences = [_cited(method, references) for method in dict.fromkeys(done)]
    sentences.append(f"The analysis used Survcore {__version__} with seed {analysis.settings.seed}.")
    return [
        Text(" ".join(sentences), "info"),
        *(Text(f"[{number}] {text}") for number, text in enumerate(references, 1)),
        Text("Settings and versions", "heading"),
        *settings_and_versions(analysis),
    ]


def _cited(method: Method, references: list[str]) -> str:
    text = method.text
    for reference in method.references:  # not str.format, since a user's column name may hold braces
        text = text.replace("{}", f"[{references.index(reference) + 1}]", 1)
    return text.replace("] [", ", ")


def settings_and_versions(analysis: Analysis) -> list[Block]:
    facts = {
        "file": analysis.cohort.name,
        "file SHA-256": hashlib.sha256(analysis.data).hexdigest(),
        **{key: "automatic" if value in (None, ()) else value for key, value in asdict(analysis.settings).items()},
        "survcore": __version__,
        "python": platform.python_version(),
        **{library: version(library) for library in LIBRARIES},
    }
    return [
        Table("Settings and versions", pd.DataFrame({"Setting": list(facts), "Value": list(map(str, facts.values()))}))
    ]
