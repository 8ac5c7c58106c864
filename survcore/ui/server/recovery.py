"""Choices, decisions and notes are sealed on disk, and come back when the same browser opens the same file again.

Each file is encrypted with AES-256-GCM, under a key that HKDF derives from the browser's cookie and the SHA-256 of the
upload. The server stores neither. A file is called BROWSER-WORK-UPLOAD: the middle part is random, and the others are
derived as the key is, so they tell nothing without the cookie.
"""

import hashlib
import json
import os
import secrets
import time
import zlib
from contextlib import suppress
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from survcore.analysis import Upload, storage
from survcore.ui.server.workspace import Work, Workspace, snapshot

FOLDER_VARIABLE, OFF_VARIABLE = "SURVCORE_RECOVERY_FOLDER", "SURVCORE_MEMORY_ONLY"
KEEP_DAYS = 7
RENEW_SECONDS = 3600  # work that is in use is written this often even if unchanged, so that it does not expire
NONCE_BYTES = 12
SUFFIX = ".sealed"

_BACK = "Your choices, decisions and notes on this file have come back. To start afresh, close this analysis."
_WENT_ON = " You later went on with a corrected or joined file: open that to get what you did since."
_NO_SECOND_FILE = " The file of new patients was not kept: add it again on the Predict page."

_lock = RLock()


class _Seal(NamedTuple):
    """What one browser needs to find and open its work on one upload."""

    browser: str
    upload: str
    cipher: AESGCM

    @classmethod
    def of(cls, token: str, data: bytes) -> "_Seal":
        digest = hashlib.sha256(data).digest()
        return cls(_browser(token), _derived(token, b"name" + digest).hex(), AESGCM(_derived(token, b"key" + digest)))

    def path(self, work_key: str) -> Path:
        return folder() / f"{self.browser}-{work_key}-{self.upload}{SUFFIX}"

    def close(self, contents: dict[str, Any]) -> bytes:
        nonce = secrets.token_bytes(NONCE_BYTES)
        return nonce + self.cipher.encrypt(nonce, zlib.compress(json.dumps(contents).encode(), 1), None)

    def open(self, sealed: bytes) -> dict[str, Any]:
        return json.loads(zlib.decompress(self.cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], None)))


def is_on() -> bool:
    return not os.environ.get(OFF_VARIABLE)


def folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or os.path.expanduser("~/.survcore/recovery"))


def keep(token: str, workspace: Workspace) -> None:
    """Write whatever has changed in this browser's work."""
    with _lock:
        for work in workspace.works if is_on() else ():
            state = snapshot(work.analysis), work.saved_as, time.time() // RENEW_SECONDS
            # A sample or a saved analysis that is unchanged can simply be opened again.
            if state == work.sealed or not (work.sealed or work.unsaved or work.is_upload):
                continue
            seal = _Seal.of(token, work.analysis.data)
            try:
                _write(seal.path(work.key), seal.close(_contents(work)))
                work.sealed, work.sealing_failed = state, False
            except OSError:
                work.sealing_failed = True


def bring_back(token: str, workspace: Workspace, data: bytes, second: Upload | None = None) -> list[tuple[Work, str]]:
    """This browser's work on this upload that is no longer in memory, and what to say of it, with the latest last."""
    sweep()
    seal, found = _Seal.of(token, data), []
    for path in _by_age(seal.path("*").stem) if is_on() else ():
        key = path.name.split("-")[1]
        if any(work.key == key for work in workspace.works):
            continue
        with suppress(OSError, InvalidTag, ValueError):  # damaged, or from a newer Survcore
            work, words = _work_from(seal.open(path.read_bytes()), data, second)
            if _by_age(f"*-{key}-*")[-1] == path:
                work.key = key
                found.append((work, words))
            else:  # from now on it is work of its own
                path.replace(seal.path(work.key))
                found.insert(0, (work, words + _WENT_ON))
    return found


def holds_any(token: str) -> bool:
    return is_on() and any(_by_age(f"{_browser(token)}-*"))


def remove(work: Work) -> None:
    """Delete what was kept of this work, on every file that it has been through."""
    with _lock:
        for path in _by_age(f"*-{work.key}-*"):
            path.unlink(missing_ok=True)


def sweep() -> None:
    """Delete what has expired."""
    for path in _by_age("*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > KEEP_DAYS * 24 * 3600:
                path.unlink()


def _contents(work: Work) -> dict[str, Any]:
    """Of a reviewed patient's cells, only those that the upload no longer has."""
    analysis = work.analysis
    manifest = storage.manifest_of(analysis)
    for patient, review in manifest["reviews"].items():
        if patient in analysis.records.ids:
            review["values"] = {name: then for name, (then, _) in analysis.changed_since_review(patient).items()}
    return manifest | {
        "second": _digest(analysis.new_patients),
        "source": analysis.source,
        "saved_name": analysis.saved_name,
        "saved_as": work.saved_as,
        "unsaved": work.unsaved,
        "unsaved_notes": work.unsaved_notes,
    }


def _digest(upload: Upload | None) -> str | None:
    return upload and hashlib.sha256(upload.data).hexdigest()


def _work_from(contents: dict[str, Any], data: bytes, second: Upload | None) -> tuple[Work, str]:
    analysis, words = storage.restore(contents, data), _BACK
    analysis.source, analysis.saved_name = contents["source"], contents["saved_name"]
    if contents["second"] == _digest(second):
        analysis.new_patients = second
    elif contents["second"]:
        analysis.change(new_file_choices={}, score_matches=False)  # they were answers about a file that is gone
        words += _NO_SECOND_FILE
    work = Work(analysis, contents["saved_as"], sealed=True)
    if contents["unsaved"]:
        work.saved = None
    if contents["unsaved_notes"]:
        work.saved_reviews = None
    return work, words


def _write(path: Path, sealed: bytes) -> None:
    """The file is whole or as it was, even if the power fails."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = path.with_name(f"partial{secrets.token_hex(8)}{SUFFIX}")
    with partial.open("wb") as file:
        file.write(sealed)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _by_age(pattern: str) -> list[Path]:
    """Our own files of such a name, oldest first."""
    with _lock, suppress(OSError):
        return sorted(folder().glob(pattern + SUFFIX), key=os.path.getmtime)
    return []


def _browser(token: str) -> str:
    return _derived(token, b"browser").hex()[:16]


def _derived(token: str, purpose: bytes) -> bytes:
    return HKDF(SHA256(), 32, None, b"survcore recovery " + purpose).derive(token.encode())
