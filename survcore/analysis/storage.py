"""The saved analysis: a zip of the original upload and a JSON manifest. Results are computed again on opening.

A setting, or a field of `Reading` or `Review`, is saved without being named here. One that a file lacks takes
its default, which must therefore change nothing.
"""

import json
import zipfile
from dataclasses import asdict, replace
from io import BytesIO
from itertools import starmap
from pathlib import PurePath
from typing import Any

from survcore import __version__
from survcore.analysis import pairing
from survcore.analysis.analysis import Analysis, Upload
from survcore.analysis.endpoints import reading_of, without
from survcore.analysis.fingerprint import digest, file_fingerprints, fingerprints, fingerprints_of
from survcore.analysis.review import DECISIONS, Review, Unplaced
from survcore.analysis.settings import KINDS, Settings, parsed
from survcore.cohort import Cohort
from survcore.cohort.wording import listing
from survcore.importer import Reading, load, reading_of_format_1
from survcore.runtime import InputError

SUFFIX = ".survcore"
FORMAT_VERSION = 3
WARNING = "This file contains patient data: the original upload and the review notes. Keep it as you would keep them."
MANIFEST = "analysis.json"
UPLOAD = "upload"
NEW_PATIENTS = "new_patients"
MAX_MEMBER_BYTES = 200 * 2**20
MAX_BYTES = 2 * MAX_MEMBER_BYTES + 20 * 2**20

_OUTCOMES_OF_FORMAT_1 = "patients or outcomes"
_DAMAGED = "This is not a saved analysis, or it is damaged. Open another copy, or start again from the data file."
_NEWER = "This analysis was saved by a newer Survcore. Upgrade to open it."


def manifest_of(analysis: Analysis) -> dict[str, Any]:
    """All that is saved beside the files themselves, as plain values."""

    def describe() -> dict[str, Any]:
        readings = {name: reading_of(cohort).to_dict() for name, cohort in analysis.cohorts.items()}
        others = readings | {analysis.endpoint: None}  # in their order, with None for the one in use
        return {"reading": readings[analysis.endpoint], "endpoints": others, "fingerprints": fingerprints_of(analysis)}

    key = analysis.cohort, analysis.choices_made  # a confirmation is added to the reading in place
    return analysis.results.keyed("stored", key, describe).get() | {
        "warning": WARNING,
        "format": FORMAT_VERSION,
        "survcore": __version__,
        "name": analysis.cohort.name,
        "endpoint": analysis.endpoint_name,
        "newer_reading": analysis.newer_reading,
        "settings": analysis.settings.changed,
        "set_aside": analysis.set_aside,
        "reviews": {patient: asdict(review) for patient, review in analysis.reviews.items()},
        "unplaced": [[patient, asdict(review)] for patient, review in analysis.unplaced],
        "new_patients": analysis.new_patients and {"name": analysis.new_patients.name},
        "planted": analysis.planted,
    }


def save_analysis(analysis: Analysis) -> bytes:
    """The bytes of a .survcore file, which holds the upload, the endpoints, the settings and the review notes.

    Examples
    --------
    >>> from pathlib import Path
    >>> size = Path("lung.survcore").write_bytes(survcore.save_analysis(survcore.Analysis.from_sample("lung")))
    """
    manifest = manifest_of(analysis)
    manifest["fingerprints"] = file_fingerprints(analysis) | manifest["fingerprints"]
    saved = BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.comment = WARNING.encode()
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
        archive.writestr(UPLOAD, analysis.data)
        if analysis.new_patients:
            archive.writestr(NEW_PATIENTS, analysis.new_patients.data)
    return saved.getvalue()


def file_name(analysis: Analysis) -> str:
    return analysis.saved_name or PurePath(analysis.cohort.name).stem + SUFFIX


def check_size(n_bytes: int, limit: int = MAX_BYTES) -> None:
    if n_bytes > limit:
        raise InputError("This saved analysis is too large: each file in it may hold at most 200 MB.")


def open_analysis(saved: bytes) -> Analysis:
    """The analysis in the bytes of a .survcore file of any earlier format. Nothing in it is run or guessed again.

    Examples
    --------
    >>> saved = survcore.save_analysis(survcore.Analysis.from_sample("lung"))
    >>> analysis = survcore.open_analysis(saved)
    """
    check_size(len(saved))
    try:
        with zipfile.ZipFile(BytesIO(saved)) as archive:
            manifest = json.loads(_member(archive, MANIFEST))
            if manifest["format"] > FORMAT_VERSION:
                raise InputError(_NEWER)
            second = None if manifest["new_patients"] is None else _member(archive, NEW_PATIENTS)
            return restore(manifest, _member(archive, UPLOAD), second)
    except (InputError, MemoryError):
        raise
    except Exception:  # zip, zlib and JSON each have several errors for a damaged file
        raise InputError(_DAMAGED) from None


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    check_size(member.file_size, MAX_MEMBER_BYTES)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(_DAMAGED)
    return archive.open(member).read(member.file_size + 1)  # bounded, whatever the stream would unpack to


def restore(manifest: dict[str, Any], data: bytes, second: bytes | None = None) -> Analysis:
    """The analysis of this upload, and perhaps a second file, that the manifest describes."""
    manifest = _migrated(manifest, data)
    if manifest["settings"].keys() - KINDS:
        raise InputError(_NEWER)

    def read(stored: dict[str, Any]) -> Cohort:
        return load(data, name=str(manifest["name"]), reading=Reading.from_dict(stored))

    cohort = read(manifest["reading"])
    analysis = Analysis(
        data,
        cohort,
        Settings(**manifest["settings"]),
        reviews={patient: _review(review) for patient, review in manifest["reviews"].items()},
        new_patients=None if second is None else Upload(str(manifest["new_patients"]["name"]), second),
        planted=tuple(map(str, manifest["planted"])),
        unplaced=tuple(Unplaced(str(patient), _review(review)) for patient, review in manifest["unplaced"]),
        source="saved",
        set_aside=manifest["set_aside"],
        endpoint_name=manifest["endpoint"].strip(),
    )
    if len(stored := manifest["endpoints"]) > 1:
        analysis.endpoint_cohorts = {name: read(stored[name]) if stored[name] else cohort for name in stored}
    for settings in analysis.set_aside.values():
        Settings(**settings)  # so that a damaged file is refused now
    found = file_fingerprints(analysis) | fingerprints_of(analysis)
    if manifest["format"] == 1:
        outcomes = cohort.ids, cohort.y["time"].round(9), cohort.y["event"]
        found[_OUTCOMES_OF_FORMAT_1] = digest([part.tolist() for part in outcomes])
    if changed := [part for part, stored in manifest["fingerprints"].items() if found.get(part) != stored]:
        _distrust(analysis, changed)
    # Format 1 and restart recovery leave out the cells that are still as they were when a decision was made.
    for patient, review in analysis.reviews.items():
        if "data file" not in manifest["fingerprints"] and patient in analysis.records.ids:
            values, mark = analysis.records.values(patient) | review.values, analysis.records.marks.get(patient, "")
            analysis.reviews[patient] = replace(review, values=values, mark=mark)
    if manifest["newer_reading"]:
        _offer_todays_reading(analysis, manifest["newer_reading"])
    return analysis


def _migrated(manifest: dict[str, Any], data: bytes) -> dict[str, Any]:
    """The manifest in today's format."""
    if manifest["format"] == 1:  # it held the choices, and left the rest to be guessed again
        manifest = manifest | {
            "reading": reading_of_format_1(
                data, manifest["name"], manifest["choices"], manifest["predictors"]
            ).to_dict(),
            "newer_reading": manifest["choices"],
            "fingerprints": {_OUTCOMES_OF_FORMAT_1: manifest["outcomes"]},
            "unplaced": [],
            "new_patients": {"name": manifest["new_patients"]},
        }
    if manifest["format"] <= 2:  # it had one endpoint, and some settings were text, such as "Age=10"
        settings = parsed(manifest["settings"])
        if settings.get("n_bootstrap") == 1000:  # which was the default, and defaults were stored too
            del settings["n_bootstrap"]
        set_aside = {subject: parsed(made) for subject, made in manifest.get("set_aside", {}).items()}
        manifest = manifest | {"settings": settings, "set_aside": set_aside, "endpoint": "", "endpoints": {}}
    return manifest


def _review(stored: dict[str, Any]) -> Review:
    review = Review(**stored)
    texts = review.note, review.when, review.mark, *review.values.values()
    if review.decision not in (*DECISIONS, "note") or set(map(type, texts)) != {str}:
        raise InputError(_DAMAGED)
    return review


def _distrust(analysis: Analysis, changed: list[str]) -> None:
    """Say what differs. A row's number may now be someone else's, so such decisions are placed by their marks."""
    analysis.warn(f"Not as when this analysis was saved: the {listing(changed)}. Its results may differ from before.")
    records, reviews = analysis.records, analysis.reviews
    sure = {patient: reviews[patient] for patient in reviews if patient in records.ids and patient not in records.marks}
    unsure = (*analysis.unplaced, *starmap(Unplaced, without(reviews, sure).items()))
    placed, analysis.unplaced = pairing.carry({}, unsure, {}, records, records)
    analysis.reviews = placed | sure


def _offer_todays_reading(analysis: Analysis, choices: dict[str, Any]) -> None:
    """If today's rules would read the file differently under these choices, say how, and name no patient or cell."""
    cohort = analysis.cohort
    try:
        today = load(analysis.data, name=cohort.name, **choices)
    except InputError:
        differences = ["need further choices"]
    else:
        before, now = fingerprints(cohort), fingerprints(today)
        differences = [f"also use {name!r}" for name in today.X if name not in cohort.X]
        differences += [f"leave out {name!r}" for name in cohort.X if name not in today.X]
        differences += [f"read the {part} differently" for part in before if before[part] != now[part]]
    if differences:
        text = "This file is read as it was by the earlier Survcore that saved it. Today's rules would "
        analysis.warn(f"{text}{listing(differences)}.")
        analysis.newer_reading = choices
