"""The saved analysis: a zip of the original upload and a JSON manifest. Results are computed again on opening."""

import hashlib
import json
import zipfile
import zlib
from dataclasses import asdict, replace
from io import BytesIO
from pathlib import PurePath
from typing import Any

from survcore import __version__
from survcore.analysis.analysis import Analysis, Upload
from survcore.analysis.review import DECISIONS, Review
from survcore.analysis.settings import Settings
from survcore.cohort import Cohort, Note
from survcore.importer import load
from survcore.runtime import InputError

SUFFIX = ".survcore"
FORMAT_VERSION = 1
WARNING = "This file contains patient data: the original upload and the review notes. Keep it as you would keep them."
MANIFEST, UPLOAD, NEW_PATIENTS = "analysis.json", "upload", "new_patients"
MAX_MEMBER_BYTES = 200 * 2**20
MAX_BYTES = 2 * MAX_MEMBER_BYTES + 20 * 2**20

_DAMAGED = "This is not a saved analysis, or it is damaged. Open another copy, or start again from the data file."


def save_analysis(analysis: Analysis) -> bytes:
    cohort, new = analysis.cohort, analysis.new_patients
    manifest = {
        "warning": WARNING,
        "format": FORMAT_VERSION,
        "survcore": __version__,
        "name": cohort.name,
        "choices": cohort.choices,
        "predictors": list(cohort.X),
        "outcomes": _fingerprint(cohort),
        "settings": asdict(analysis.settings),
        "reviews": {patient: asdict(review) for patient, review in analysis.reviews.items()},
        "new_patients": new and new.name,
        "planted": analysis.planted,
    }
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
                raise InputError("This analysis was saved by a newer Survcore. Upgrade to open it.")
            return _restore(manifest, archive)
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


def _restore(manifest: dict[str, Any], archive: zipfile.ZipFile) -> Analysis:
    reviews = {patient: Review(**review) for patient, review in dict(manifest["reviews"]).items()}
    if not all(review.decision in (*DECISIONS, "note") and isinstance(review.note, str) for review in reviews.values()):
        raise InputError(_DAMAGED)
    settings, data, name = Settings(**manifest["settings"]), _member(archive, UPLOAD), str(manifest["name"])
    cohort = load(data, name=name, **manifest["choices"])
    if list(cohort.X) != manifest["predictors"]:  # a later version may choose other predictors by default
        pinned = {key: value for key, value in manifest["choices"].items() if key not in ("include", "exclude")}
        cohort = load(data, name=name, **pinned | {"predictors": manifest["predictors"]})
    if _fingerprint(cohort) != manifest["outcomes"]:
        note = Note("The patients or outcomes are not read as they were when this analysis was saved.", "warning")
        cohort = replace(cohort, notes=(note, *cohort.notes))
    new_name = manifest["new_patients"]
    new = None if new_name is None else Upload(str(new_name), _member(archive, NEW_PATIENTS))
    return Analysis(data, cohort, settings, reviews, new, tuple(map(str, manifest["planted"])), source="saved")


def _fingerprint(cohort: Cohort) -> str:
    content = [cohort.ids.tolist(), cohort.y["time"].round(9).tolist(), cohort.y["event"].tolist()]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
