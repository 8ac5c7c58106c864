"""The words of Methods, in the full report and in a paper, and what is needed to get the same numbers again."""

import hashlib
import platform
from collections.abc import Iterator
from importlib.metadata import version

import pandas as pd

from survcore import __version__
from survcore.analysis import Analysis
from survcore.cohort import Cohort
from survcore.cohort.wording import count, listing
from survcore.importer.prepare.changes import change_words
from survcore.importer.prepare.composite import composite_words
from survcore.importer.prepare.landmark import BEFORE_LANDMARK, duration_words, end_words, mark_name
from survcore.report import reproduce
from survcore.report.blocks import Block, Method, Table, Text, sentences
from survcore.report.sections.curves import competing_name

LIBRARIES = ("numpy", "scipy", "pandas", "numba", "scikit-learn", "scikit-survival")
LANDMARK = "Anderson JR, Cain KC, Gelber RD. Analysis of survival by tumor response. J Clin Oncol 1983;1:710-719."


def chapter(analysis: Analysis, done: list[Method], with_patients: bool = False) -> list[Block]:
    """The full report's last chapter. Its paragraph tells only of what the other chapters did."""
    cited = references(done)
    return [
        Text(paragraph([*done, software(analysis)], cited), "info"),
        *bibliography(cited),
        Text("File and versions", "heading"),
        versions(analysis),
        *reproduce.blocks(analysis, with_patients),
    ]


def references(done: list[Method]) -> list[str]:
    """In the order in which they are first cited."""
    return list(dict.fromkeys(reference for method in done for reference in method.references))


def bibliography(cited: list[str]) -> list[Block]:
    return [Text(f"[{number}] {text}") for number, text in enumerate(cited, 1)]


def paragraph(done: list[Method], cited: list[str]) -> str:
    """Each method once, with the numbers of its references."""
    texts = []
    for text, sources in dict.fromkeys(done):
        for source in sources:  # not str.format, since a user's column name may hold braces
            text = text.replace("{}", f"[{cited.index(source) + 1}]", 1)
        texts.append(text.replace("] [", ", "))
    return " ".join(texts)


def software(analysis: Analysis) -> Method:
    return Method(
        "Brackets after an estimate hold its 95% confidence limits. "
        f"The analysis used Survcore {__version__} with seed {analysis.settings.seed}."
    )


def restrictions(analysis: Analysis) -> str:
    """For a footnote: which patients the results leave out."""
    subgroup, excluded = analysis.cohort.subgroup, len(analysis.applied_exclusions)
    return sentences(
        f"Only patients in whom {subgroup}" if subgroup else "",
        f"Outlier review excluded {count(excluded, 'patient')} from curves, models and scores" if excluded else "",
    )


def selection(analysis: Analysis) -> str:
    """Who was analysed, for a paper's Methods."""
    subgroup = f" in whom {analysis.cohort.subgroup}" if analysis.cohort.subgroup else ""
    words = f"The cohort consisted of {count(len(analysis.analysed), 'patient')}{subgroup}"
    if excluded := len(analysis.applied_exclusions):
        words += f", after excluding {excluded:,} in a review of outlying records, made with their outcomes known"
    return f"{words}."


def endpoint_definition(analysis: Analysis) -> Method:
    cohort, name = analysis.cohort, analysis.endpoint
    origin = "the landmark" if cohort.landmark else analysis.settings.time_zero or "[to complete: time zero]"
    event = "[to complete: the event]" if cohort.endpoint == "event" else cohort.endpoint
    competing = f", with {competing_name(cohort)} as a competing event" if cohort.n_competing else ""
    return Method(f"{name} was counted from {origin} until {event}{competing}, and was censored when follow-up ended.")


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
        yield Method(f"One of these that followed the last assessment for another {fate}.")
    if rule.landmark:
        gone = count(int(cohort.excluded["reason"].str.startswith(BEFORE_LANDMARK).sum()), "patient")
        yield Method(
            f"Time was counted from a landmark at {duration_words(rule.landmark, rule.unit)} {{}}, leaving out {gone} "
            "whose follow-up had ended by then.",
            (LANDMARK,),
        )
        if rule.marks:
            names = listing(repr(mark_name(mark)) for mark in rule.marks)
            yield Method(f"For {names}, whatever happened after the landmark counted as not having happened.")
    if rule.end:
        yield Method(f"{end_words(rule, 'was censored')}.")
    for name, column in reading.predictors.items():
        if column.changed and column.name_for(name) in cohort.X:
            yield Method(change_words(name, column, not with_patients))
