"""The container of a saved model: a zip of one JSON file and raw arrays. Nothing in it is trusted."""

import json
import math
import zipfile
from io import BytesIO
from typing import Any

import numpy as np

from survcore.runtime import InputError

MANIFEST, KIND, VERSION = "model.json", "survcore model", 2
MAX_BYTES, MAX_UNPACKED, MAX_MANIFEST, MAX_MEMBERS = 10_000_000, 150_000_000, 20_000_000, 200
TYPES = {"int32": "<i4", "float16": "<f2", "float32": "<f4", "float64": "<f8"}
LARGEST = 1e12  # of any number that is not in the user's own units

DAMAGED = "This is not a saved Survcore model, or it is damaged. Ask for another copy."
TOO_LARGE = "This file is too large to be a saved model, which is under 10 MB."


def pack(manifest: dict[str, Any], arrays: dict[str, np.ndarray]) -> bytes:
    listed = {name: {"type": array.dtype.name, "shape": array.shape} for name, array in arrays.items()}
    manifest = {"kind": KIND, "format": VERSION} | manifest | {"arrays": listed}
    members = {MANIFEST: json.dumps(manifest, allow_nan=False).encode()}
    members |= {name: array.astype(TYPES[array.dtype.name]).tobytes() for name, array in arrays.items()}
    saved, fits = BytesIO(), sum(map(len, members.values())) <= MAX_UNPACKED and len(members[MANIFEST]) <= MAX_MANIFEST
    with zipfile.ZipFile(saved, "w") as archive:
        for name, content in members.items() if fits else ():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 4)
    if not fits or saved.tell() >= MAX_BYTES:
        raise InputError("This model would take over 10 MB. Use fewer trees or predictors, or a Cox model.")
    return saved.getvalue()


def check_size(n_bytes: int) -> None:
    if n_bytes >= MAX_BYTES:
        raise InputError(TOO_LARGE)


def require(holds: object) -> None:
    if not holds:
        raise InputError(DAMAGED)


class ModelArchive:
    def __init__(self, saved: bytes) -> None:
        check_size(len(saved))
        self._zip = zipfile.ZipFile(BytesIO(saved))
        members = self._zip.infolist()
        if "analysis.json" in self._zip.namelist():
            raise InputError("This is a saved analysis, not a saved model. Open it on the Data page.")
        if (
            sum(each.file_size for each in members) > MAX_UNPACKED
            or self._zip.getinfo(MANIFEST).file_size > MAX_MANIFEST
        ):
            raise InputError(TOO_LARGE)
        self.manifest = json.loads(self._read(MANIFEST), parse_float=_finite, parse_constant=_finite)
        require(self.manifest["kind"] == KIND and type(self.manifest["format"]) is int and self.manifest["format"] > 0)
        if self.manifest["format"] > VERSION:
            raise InputError("This model was saved by a newer Survcore. Upgrade to open it.")
        require(len(members) <= MAX_MEMBERS)
        require(sorted(self._zip.namelist()) == sorted([MANIFEST, *self.manifest["arrays"]]))
        self.unread = set(self.manifest["arrays"])

    def numbers(self, name: str, *shape: int | None, low: float = -LARGEST, high: float = LARGEST) -> np.ndarray:
        """A size of None may be any."""
        return self._array(name, "f", shape, low, high).astype(float)

    def places(self, name: str, *shape: int | None, below: int, low: int = 0) -> np.ndarray:
        return self._array(name, "i", shape, low, below - 1).astype(np.int64)

    def _array(self, name: str, kind: str, shape: tuple[int | None, ...], low: float, high: float) -> np.ndarray:
        self.unread.remove(name)
        listed = self.manifest["arrays"][name]
        require(all(type(size) is int and 0 <= size <= MAX_UNPACKED for size in listed["shape"]))
        array = np.frombuffer(self._read(name), TYPES[listed["type"]]).reshape(listed["shape"])
        require(array.dtype.kind == kind and array.ndim == len(shape))
        require(all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)))
        require(
            not array.size or (np.isfinite(array).all() and low <= float(array.min()) and float(array.max()) <= high)
        )
        return array

    def _read(self, name: str) -> bytes:
        member = self._zip.getinfo(name)
        require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED))
        with self._zip.open(member) as stream:
            return stream.read(member.file_size + 1)  # bounded, whatever the stream would unpack to


def _finite(text: str) -> float:
    require(math.isfinite(number := float(text)))
    return number
