"""The saved analysis: a zip of the original upload and a JSON manifest. Results are computed again on opening.

A setting, or a field of `Reading`, `Review` or `Upload`, is saved without being named here. One that a file lacks takes
its default, which must therefore change nothing.
"""

import json
import zipfile
import zlib
from dataclasses import asdict, fields, replace
from datetime import datetime
from io import BytesIO
from pathlib import PurePath
from typing import Any

from survcore import __version__
from survcore.analysis import format_1, pairing
from survcore.analysis.analysis import Analysis, Upload
from survcore.analysis.fingerprint import file_fingerprints, fingerprints
from survcore.analysis.review import DECISIONS, Review, Unplaced
from survcore.analysis.settings import Settings, parsed
from survcore.cohort import Note
from survcore.cohort.wording import listing
from survcore.importer import Reading, load
from survcore.runtime import InputError

SUFFIX = ".survcore"
FORMAT_VERSION = 3
WARNING = "This file contains patient data: the original upload and the review notes. Keep it as you would keep them."
MANIFEST, UPLOAD, NEW_PATIENTS = "analysis.json", "upload", "new_patients"
MAX_MEMBER_BYTES = 200 * 2**20
MAX_BYTES = 2 * MAX_MEMBER_BYTES + 20 * 2**20

_DAMAGED = "This is not a saved analysis, or it is damaged. Open another copy, or start again from the data file."
_NEWER = "This analysis was saved by a newer Survcore. Upgrade to open it."


def manifest_of(analysis: Analysis) -> dict[str, Any]:
    """All that is saved beside the files themselves, as plain values."""
    cohort, new = analysis.cohort, analysis.new_patients
    if (reading := cohort.reading) is None:
        raise InputError("Only an analysis of a file can be saved. Start it with Analysis.from_file.")
    key = cohort, repr(reading.asked)  # a confirmation is added to the reading in place
    stored = analysis.results.keyed("stored", key, lambda _: (reading.to_dict(), fingerprints(cohort)))
    stored_reading, digests = stored.get()
    return {
        "warning": WARNING,
        "format": FORMAT_VERSION,
        "survcore": __version__,
        "name": cohort.name,
        "reading": stored_reading,
        "newer_reading": analysis.newer_reading,
        "fingerprints": digests,
        "settings": analysis.settings_changed,
        "set_aside": analysis.set_aside,
        "reviews": {patient: asdict(review) for patient, review in analysis.reviews.items()},
        "unplaced": [[patient, asdict(review)] for patient, review in analysis.unplaced],
        "new_patients": new and {key: value for key, value in new._asdict().items() if key != "data"},
        "planted": analysis.planted,
    }


def save_analysis(analysis: Analysis) -> bytes:
    manifest, new = manifest_of(analysis), analysis.new_patients
    manifest["fingerprints"] = file_fingerprints(analysis) | manifest["fingerprints"]
    saved = BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.comment = WARNING.encode()
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
        archive.writestr(UPLOAD, analysis.data)
        if new:
            archive.writestr(NEW_PATIENTS, new.data)
    return saved.getvalue()


def file_name(analysis: Analysis) -> str:
    return analysis.saved_name or PurePath(analysis.cohort.name).stem + SUFFIX


def check_size(n_bytes: int, limit: int = MAX_BYTES) -> None:
    if n_bytes > limit:
        raise InputError("This saved analysis is too large: each file in it may hold at most 200 MB.")


def open_analysis(saved: bytes) -> Analysis:
    check_size(len(saved))
    try:
        with zipfile.ZipFile(BytesIO(saved)) as archive:
            manifest = json.loads(_member(archive, MANIFEST))
            if manifest["format"] > FORMAT_VERSION:
                raise InputError(_NEWER)
            second = None if manifest["new_patients"] is None else _member(archive, NEW_PATIENTS)
            return restore(manifest, _member(archive, UPLOAD), second)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, LookupError, TypeError, ValueError):
        raise InputError(_DAMAGED) from None


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    check_size(member.file_size, MAX_MEMBER_BYTES)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(_DAMAGED)
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)  # bounded, whatever the stream would unpack to


def restore(manifest: dict[str, Any], data: bytes, second: bytes | None = None) -> Analysis:
    """The analysis of this upload, and perhaps a second file, that the manifest describes."""
    is_old = manifest["format"] == 1
    manifest = format_1.as_format_2(manifest, data) if is_old else manifest
    if set(manifest["settings"]) - {setting.name for setting in fields(Settings)}:
        raise InputError(_NEWER)
    if manifest["format"] < 3:  # some settings were text, such as "Age=10"
        set_aside = {subject: parsed(made) for subject, made in dict(manifest.get("set_aside", {})).items()}
        manifest = manifest | {"settings": parsed(manifest["settings"]), "set_aside": set_aside}
    analysis = Analysis(
        data,
        load(data, name=str(manifest["name"]), reading=Reading.from_dict(manifest["reading"])),
        Settings(**manifest["settings"]),
        {patient: _review(review) for patient, review in dict(manifest["reviews"]).items()},
        None if second is None else Upload(**manifest["new_patients"], data=second),
        tuple(map(str, manifest["planted"])),
        tuple(Unplaced(str(patient), _review(review)) for patient, review in manifest["unplaced"]),
        source="saved",
        set_aside=dict(manifest["set_aside"]),
    )
    for settings in analysis.set_aside.values():
        Settings(**settings)  # so that a damaged file is refused now
    found = format_1.fingerprints(analysis) if is_old else file_fingerprints(analysis) | fingerprints(analysis.cohort)
    if changed := [part for part, digest in dict(manifest["fingerprints"]).items() if found.get(part) != digest]:
        _distrust(analysis, changed)
    if is_old:
        format_1.complete_reviews(analysis)
    return format_1.with_offer(analysis, manifest["newer_reading"]) if manifest["newer_reading"] else analysis


def _review(stored: dict[str, Any]) -> Review:
    review = Review(**stored)
    texts = [review.note, review.time, review.mark, *dict.values(review.values)]
    if review.decision not in (*DECISIONS, "note") or not all(isinstance(text, str) for text in texts):
        raise InputError(_DAMAGED)
    if review.time:
        datetime.fromisoformat(review.time)
    return review


def _distrust(analysis: Analysis, changed: list[str]) -> None:
    """Say what differs. A row's number may now be someone else's, so such decisions are placed by their marks."""
    text = f"Not as when this analysis was saved: the {listing(changed)}. Its results may differ from those you had."
    analysis.cohort = replace(analysis.cohort, notes=(Note(text, "warning"), *analysis.cohort.notes))
    records, reviews = analysis.records, analysis.reviews
    named = {patient: patient for patient in reviews if patient in records.ids and patient not in records.marks}
    unsure = [Unplaced(patient, review) for patient, review in reviews.items() if patient not in named]
    sure = {patient: reviews[patient] for patient in named}
    analysis.reviews, analysis.unplaced = pairing.carry(sure, [*analysis.unplaced, *unsure], named, records)
