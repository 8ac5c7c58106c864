"""The methods paragraph, and what is needed to get the same numbers again."""

import hashlib
import platform
from collections.abc import Iterator
from importlib.metadata import version

import pandas as pd

from survcore import __version__
from survcore.analysis import Analysis
from survcore.cohort import Cohort
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.wording import count, listing
from survcore.importer.prepare.changes import change_words
from survcore.importer.prepare.composite import composite_words, lapsed_words, later_words
from survcore.importer.prepare.landmark import BEFORE_LANDMARK, duration_words, end_words, mark_name
from survcore.report import reproduce
from survcore.report.blocks import Block, Method, Table, Text

LIBRARIES = ("numpy", "scipy", "pandas", "numba", "scikit-learn", "scikit-survival")
LANDMARK = "Anderson JR, Cain KC, Gelber RD. Analysis of survival by tumor response. J Clin Oncol 1983;1:710-719."


def chapter(analysis: Analysis, done: list[Method], with_patients: bool = False) -> list[Block]:
    """The paragraph tells only of what the other chapters did."""
    references = list(dict.fromkeys(reference for method in done for reference in method.references))
    sentences = [_cited(method, references) for method in dict.fromkeys(done)]
    sentences.append(f"The analysis used Survcore {__version__} with seed {analysis.settings.seed}.")
    return [
        Text(" ".join(sentences), "info"),
        *(Text(f"[{number}] {text}") for number, text in enumerate(references, 1)),
        Text("File and versions", "heading"),
        versions(analysis),
        *reproduce.blocks(analysis, with_patients),
    ]


def _cited(method: Method, references: list[str]) -> str:
    text = method.text
    for reference in method.references:  # not str.format, since a user's column name may hold braces
        text = text.replace("{}", f"[{references.index(reference) + 1}]", 1)
    return text.replace("] [", ", ")


def versions(analysis: Analysis) -> Table:
    facts = {
        "File": analysis.cohort.name,
        "The file's SHA-256": hashlib.sha256(analysis.data).hexdigest(),
        "Survcore": __version__,
        "Python": platform.python_version(),
        **{library: version(library) for library in LIBRARIES},
    }
    return Table("File and versions", pd.DataFrame(facts.items(), columns=["Item", "Value"]))


def methods(cohort: Cohort, with_patients: bool) -> Iterator[Method]:
    if not (reading := cohort.reading):
        return
    rule = reading.outcome
    if rule.others:
        fate = "was censored at that assessment" if rule.censor_late_events else "was counted when it occurred"
        yield Method(composite_words(rule, reading.asked.get("event_name", "")))
        yield Method(f"{later_words(rule)} after the last assessment for {lapsed_words(rule)} {fate}.")
    if rule.landmark:
        yield from _landmark(cohort, rule, rule.landmark)
    if rule.end:
        yield Method(f"{end_words(rule, 'was censored')}.")
    for name, column in reading.predictors.items():
        if column.changed and column.name_for(name) in cohort.X:
            yield Method(change_words(name, column, not with_patients))


def _landmark(cohort: Cohort, rule: OutcomeRule, landmark: float) -> Iterator[Method]:
    gone = count(int(cohort.excluded["reason"].str.startswith(BEFORE_LANDMARK).sum()), "patient")
    yield Method(
        f"Time was counted from a landmark at {duration_words(landmark, rule.unit)} {{}}, leaving out {gone} whose "
        "follow-up had ended by then.",
        (LANDMARK,),
    )
    if rule.marks:
        names = listing(repr(mark_name(mark)) for mark in rule.marks)
        yield Method(f"For {names}, whatever happened after the landmark counted as not having happened.")
