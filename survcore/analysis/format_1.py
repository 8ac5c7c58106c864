"""Opening an analysis saved in format 1, which held the choices and left the rest to be guessed again."""

from typing import Any

from survcore.analysis.analysis import Analysis
from survcore.analysis.fingerprint import digest
from survcore.analysis.fingerprint import fingerprints as parts_of
from survcore.cohort import Cohort
from survcore.cohort.wording import listing
from survcore.importer import load, reading_of_format_1
from survcore.runtime import InputError

_PART = "patients or outcomes"


def as_format_2(manifest: dict[str, Any], data: bytes) -> dict[str, Any]:
    reading = reading_of_format_1(data, manifest["name"], manifest["choices"], manifest["predictors"])
    return manifest | {
        "reading": reading.to_dict(),
        "newer_reading": manifest["choices"],
        "fingerprints": {_PART: manifest["outcomes"]},
        "unplaced": [],
        "new_patients": {"name": manifest["new_patients"]},
    }


def fingerprints(cohort: Cohort) -> dict[str, str]:
    return {_PART: digest([cohort.ids.tolist(), cohort.y["time"].round(9).tolist(), cohort.y["event"].tolist()])}


def offer_todays_reading(analysis: Analysis, choices: dict[str, Any]) -> None:
    """If today's rules would read the file differently under these choices, say how, and name no patient or cell."""
    cohort = analysis.cohort
    try:
        today = load(analysis.data, name=cohort.name, **choices)
    except InputError:
        differences = ["need further choices"]
    else:
        before, now = parts_of(cohort), parts_of(today)
        differences = [f"also use {name!r}" for name in today.X if name not in cohort.X]
        differences += [f"leave out {name!r}" for name in cohort.X if name not in today.X]
        differences += [f"read the {part} differently" for part in before if before[part] != now[part]]
    if differences:
        text = "This file is read as it was by the earlier Survcore that saved it. Today's rules would "
        analysis.warn(f"{text}{listing(differences)}.")
        analysis.newer_reading = choices
