"""Opening an analysis saved in format 1, which held the choices and left the rest to be guessed again."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from survcore.analysis.analysis import Analysis
from survcore.analysis.fingerprint import fingerprints as parts_of
from survcore.cohort import Cohort, Note
from survcore.cohort.wording import count, listing
from survcore.importer import Question, load, reading_of_format_1
from survcore.runtime import InputError

_PART = "patients or outcomes"


def as_format_2(manifest: dict[str, Any], data: bytes) -> dict[str, Any]:
    reading = reading_of_format_1(data, str(manifest["name"]), dict(manifest["choices"]), manifest["predictors"])
    new = manifest["new_patients"]
    return manifest | {
        "reading": reading.to_dict(),
        "newer_reading": manifest["choices"],
        "fingerprints": {_PART: manifest["outcomes"]},
        "unplaced": [],
        "new_patients": None if new is None else {"name": str(new)},
    }


def fingerprints(analysis: Analysis) -> dict[str, str]:
    cohort = analysis.cohort
    content = [cohort.ids.tolist(), cohort.y["time"].round(9).tolist(), cohort.y["event"].tolist()]
    return {_PART: hashlib.sha256(json.dumps(content).encode()).hexdigest()}


def complete_reviews(analysis: Analysis) -> None:
    """Their times were not kept. Their values were: a decision could only be made on the upload that is saved."""
    for patient, review in analysis.reviews.items():
        if patient in (records := analysis.records).ids:
            mark = records.marks.get(patient, "")
            analysis.reviews[patient] = replace(review, values=records.values(patient), mark=mark)


def with_offer(analysis: Analysis, choices: dict[str, Any]) -> Analysis:
    """If today's rules would read the file differently under these choices, say how."""
    cohort = analysis.cohort
    try:
        differences = list(_differences(cohort, load(analysis.data, name=cohort.name, **choices)))
    except InputError as problem:
        differences = ["ask a question about it first" if isinstance(problem, Question) else "need other choices"]
    if differences:
        text = "This file is read as it was by the earlier Survcore that saved it. Today's rules would "
        analysis.cohort = replace(cohort, notes=(Note(f"{text}{listing(differences)}.", "warning"), *cohort.notes))
        analysis.newer_reading = choices
    return analysis


def _differences(old: Cohort, new: Cohort) -> Iterator[str]:
    """Each completes "Today's rules would", and names no patient and no cell."""
    before, now = (parts_of(cohort) for cohort in (old, new))
    if len(new) != len(old):
        yield f"find {count(len(new), 'patient')}, not {len(old):,}"
    elif before["outcomes"] != now["outcomes"]:
        yield "read the outcomes differently"
    if added := [repr(name) for name in new.X if name not in old.X]:
        yield f"also use {listing(added)}"
    if dropped := [repr(name) for name in old.X if name not in new.X]:
        yield f"leave out {listing(dropped)}"
    if len(new) == len(old) and not (added or dropped) and before["predictors"] != now["predictors"]:
        yield "read some predictors differently"
