"""The file of a saved model: a zip of one JSON file and raw arrays, as docs/reference/model-file.md describes it.

The JSON holds a `Calculator` field by field, and each array is a member that is named by its path among those fields.
Nothing in a file is trusted: the kernels check no index, so every type, shape and index is checked here.
"""

import json
import math
import tomllib
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from io import BytesIO
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from survcore.calculator.calculator import Calculator
from survcore.calculator.formula import CoxPart, SavedCause, SavedGrove
from survcore.calculator.making import calculator_of, with_out_of_bag_scores
from survcore.cohort import Cohort, Encoder
from survcore.forest import Forest
from survcore.forest.default.uncertainty import Uncertainty
from survcore.regression.features import N_KNOTS
from survcore.regression.prediction import SurvivalModel
from survcore.runtime import InputError
from survcore.runtime.from_json import from_json
from survcore.stats.smooth_baseline import SmoothBaseline

SUFFIX = ".survmodel"
MANIFEST = "model.json"
KIND = "survcore model"
VERSION = 3
TYPES = {"int32": "<i4", "float16": "<f2", "float32": "<f4", "float64": "<f8"}
MEASURES = ("auc", "brier", "ici", "ipa", "oe", "slope")

MAX_BYTES = 10_000_000
MAX_UNPACKED = 150_000_000
MAX_MANIFEST = 20_000_000
MAX_MEMBERS = 2000
LARGEST = 1e12  # of any number that is not in the user's own units
HUGE = 1e300  # of one that is

DAMAGED = "This is not a saved Survcore model, or it is damaged. Ask for another copy."
TOO_LARGE = "This file is too large to be a saved model, which is under 10 MB."


class Array(NamedTuple):
    """What an array must be, as model_arrays.toml gives it."""

    axes: str
    low: float = -LARGEST
    high: float | str = LARGEST  # or, for whole numbers, the axis along which they are places
    rising: bool = False  # along its last axis


_RULES = tomllib.loads(Path(__file__).with_name("model_arrays.toml").read_text(encoding="utf-8"))
LONGEST = _RULES["longest"]
MOST_FURTHER_COLUMNS = 20_000  # beyond the features


def save_model(model: SurvivalModel, cohort: Cohort | None = None) -> bytes:
    """A file that predicts and explains, and holds no ID and no training row.

    Parameters
    ----------
    model : a fitted forest or Cox model, or a model that was opened.
    cohort : the one it was fitted to. It gives the card its endpoint and unit, and lets the model read outcomes.

    Raises
    ------
    InputError : if the model cannot be saved without giving patients away, or within 10 MB.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> saved = survcore.save_model(survcore.CoxModel().fit(cohort.X, cohort.y), cohort)
    >>> survcore.open_model(saved).card.patients
    686
    """
    made = calculator_of(model, cohort)
    if made.private:
        raise InputError(f"This model cannot be saved. {made.private}")
    if isinstance(model, Forest):
        made = with_out_of_bag_scores(made, model)
    arrays: dict[str, np.ndarray] = {}
    manifest = {"kind": KIND, "format": VERSION} | _written(made, "", arrays)
    manifest["arrays"] = {name: {"type": array.dtype.name, "shape": array.shape} for name, array in arrays.items()}

    saved = BytesIO()
    with zipfile.ZipFile(saved, "w") as archive:
        members = {name: array.tobytes() for name, array in arrays.items()}
        for name, content in (
            {MANIFEST: json.dumps(manifest, allow_nan=False, default=vars).encode()} | members
        ).items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 4)
    if saved.tell() >= MAX_BYTES or _unpacks_too_large(archive):
        raise InputError("This model would take over 10 MB. Use fewer trees, predictors or strata.")
    return saved.getvalue()


def _written(part: Any, folder: str, arrays: dict[str, np.ndarray]) -> Any:
    """`part` as plain values, with its arrays moved to `arrays`. Only those in the user's units need every digit."""
    inner = _parts(part)
    if inner is None:
        return part
    for name, rule in _arrays_of(part).items():
        kind = "<i4" if isinstance(rule.high, str) else "<f8" if rule.high == HUGE else "<f4"
        arrays[folder + name] = inner.pop(name).astype(kind)
    written = {name: _written(item, f"{folder}{name}/", arrays) for name, item in inner.items()}
    return list(written.values()) if type(part) is tuple else written


def _arrays_of(part: Any) -> dict[str, Array]:
    return {name: Array(**rule) for name, rule in _RULES["arrays"].get(type(part).__name__, {}).items()}


def _parts(part: Any) -> dict[Any, Any] | None:
    """The fields of a dataclass or named tuple, or the items of a tuple. Anything else is a plain value."""
    if is_dataclass(part):
        return {field.name: getattr(part, field.name) for field in fields(part)}
    return dict(zip(getattr(part, "_fields", count()), part, strict=False)) if isinstance(part, tuple) else None


def open_model(saved: bytes | str | PathLike[str]) -> Calculator:
    """The model that `save_model` wrote, from its bytes or its path. Nothing in the file is run.

    Raises
    ------
    InputError : if the file is damaged, too large, or from a newer Survcore.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> saved = survcore.save_model(survcore.CoxModel().fit(cohort.X, cohort.y), cohort)
    >>> survcore.open_model(saved).outlook(cohort.X[:3], [1826]).upper.shape
    (3, 1)
    """
    if isinstance(saved, str | PathLike):
        with Path(saved).open("rb") as file:
            saved = file.read(MAX_BYTES)
    if len(saved) >= MAX_BYTES:
        raise InputError(TOO_LARGE)
    try:
        model: Calculator = from_json(Calculator, _read(zipfile.ZipFile(BytesIO(saved))))
        _check(model)
    except InputError:
        raise
    except (
        zipfile.BadZipFile, zlib.error, ArithmeticError, AttributeError, EOFError, LookupError, OSError, RuntimeError,
        TypeError, ValueError,
    ):  # fmt: skip
        raise InputError(DAMAGED) from None
    return model


def _read(archive: zipfile.ZipFile) -> dict[str, Any]:
    """The calculator's fields as plain values, with each array in its place."""
    if "analysis.json" in archive.namelist():
        raise InputError("This is a saved analysis, not a saved model. Open it on the Data page.")
    if _unpacks_too_large(archive):
        raise InputError(TOO_LARGE)
    manifest = json.loads(_member(archive, MANIFEST), parse_float=_finite, parse_constant=_finite)
    version = manifest.pop("format")
    _require(manifest.pop("kind") == KIND and type(version) is int and version > 0)
    if version > VERSION:
        raise InputError("This model was saved by a newer Survcore. Upgrade to open it.")

    listed = manifest.pop("arrays")
    _require(sorted(archive.namelist()) == sorted([MANIFEST, *listed]))
    for path, each in listed.items():
        array = np.frombuffer(_member(archive, path), TYPES[each["type"]]).reshape(each["shape"])
        _require(max(array.shape) <= MAX_UNPACKED)
        *folders, name = path.split("/")
        part = manifest
        for folder in folders:
            part = part[int(folder)] if isinstance(part, list) else part.setdefault(folder, {})
        part[name] = array.astype(np.int64 if array.dtype.kind == "i" else float)
    return manifest if version == VERSION else _upgraded(manifest)


def _unpacks_too_large(archive: zipfile.ZipFile) -> bool:
    sizes = [member.file_size for member in archive.infolist()]
    return len(sizes) > MAX_MEMBERS or sum(sizes) > MAX_UNPACKED or archive.getinfo(MANIFEST).file_size > MAX_MANIFEST


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    _require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED))
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)  # bounded, whatever the stream would unpack to


def _finite(text: str) -> float:
    _require(math.isfinite(float(text)))
    return float(text)


def _require(*conditions: object) -> None:
    if not all(np.all(condition) for condition in conditions):  # type: ignore[call-overload]
        raise InputError(DAMAGED)


def _check(model: Calculator) -> None:
    card, features = model.card, model.features
    predictors = features.encoder.predictors
    n_levels = np.array([len(predictor.levels) for predictor in predictors])
    sizes = {"predictors": len(predictors), "codes": n_levels.max() + 1, "knots": N_KNOTS * features.evened, "two": 2}
    _check_parts(model, sizes)

    _require(0 < card.events <= card.patients, 0 <= card.start <= card.end < HUGE)
    _require(len(card.times) <= 20, 0 < min(card.times) <= max(card.times) < HUGE)
    _require(len(card.scores) <= 100, [score.measure in MEASURES for score in card.scores])
    _require(bool(card.competing) == bool(model.formula.competing))  # type: ignore[union-attr]
    _require(len(set(model.names)) == len(model.names), set(features.encoder.names) <= set(model.names))
    _require(model.reading is None or set(features.encoder.names) <= set(model.reading.sources))
    for each in predictors:
        _require(len(set(each.levels)) == len(each.levels) == len(each.shares))
        _require(len(each.levels) or (-HUGE < each.low <= each.median <= each.high < HUGE and each.low < each.high))
    _require([np.all(np.diff(cuts) > 0) for cuts in model.cuts.values()])
    is_level = features.levels >= 0
    _require(features.levels <= n_levels[features.owners], is_level | (n_levels[features.owners] == 0))
    _require(np.abs(features.centre[is_level]) <= 1, features.scale[is_level] >= 1e-6)


def _check_parts(part: Any, outer: dict[str, int]) -> None:
    """Check this part and all within it. `outer` holds the lengths of the axes that are known already."""
    sizes = outer.copy()
    for name, rule in _arrays_of(part).items():
        array = getattr(part, name)
        for axis, size in zip(rule.axes.split(), array.shape, strict=True):
            _require(sizes.setdefault(axis, size) == size, axis not in LONGEST or 0 < size <= LONGEST[axis])
        is_place = isinstance(rule.high, str)
        high = sizes[str(rule.high)] - 1 if is_place else rule.high
        _require((array.dtype.kind == "i") == is_place, rule.low <= array, array <= high)
        _require(not rule.rising or np.diff(array) >= 0)

    match part:
        case SavedCause(baselines, _, strata, ends):
            _require(len(baselines) == len(strata.ends), len(baselines) == 1 or not part.groves)
            _require([baseline.hazard[0] == 0 and baseline.times[-1] <= ends[-1] for baseline in baselines])
            _require(0 < part.baseline.hazard[-1] < 1e100, abs(part.weight) <= LARGEST, 0 <= part.correction <= LARGEST)
        case CoxPart():
            n_single = sizes["features"] + sizes["splines"]
            _require(sizes["columns"] == n_single + sizes["products"] <= sizes["features"] + MOST_FURTHER_COLUMNS)
            _require(part.pairs < n_single, sizes["directions"] <= sizes["columns"], 0 <= part.variance <= LARGEST)
        case SavedGrove(roots, child):
            # Every step must lead forwards, and stay within its own tree.
            splits = np.flatnonzero(child)
            _require(roots[0] == 0, len(splits) == sizes["splits"], len(child) == len(roots) + 2 * len(splits))
            _require(splits + child[splits] + 1 < np.r_[roots, len(child)][np.searchsorted(roots, splits, "right")])
            _require(sizes["leaves"] == len(child) - len(splits), np.abs([part.overall, part.over_time]) <= 1000)
        case Uncertainty():
            _require(min(part[:2]) >= 0, np.abs(part) <= LARGEST)

    for inner in (_parts(part) or {}).values():
        if not isinstance(inner, Encoder):  # which holds no array, and may hold thousands of predictors
            _check_parts(inner, sizes)


def _upgraded(old: dict[str, Any]) -> dict[str, Any]:
    """The fields of a file in format 1 or 2, as format 3 has them."""
    listed, features = old.pop("predictors"), old["features"]
    old["names"] = [each["name"] for each in listed]
    old["codes"] = {each["name"]: each.pop("codes") for each in listed if "codes" in each}
    for each in *listed, *old.get("constants", ()):
        each["median"] = each.pop("typical", 0)
    used, features["owners"] = np.unique(features.pop("predictor"), return_inverse=True)
    features["encoder"] = {"predictors": [listed[place] for place in used]}
    features["levels"] = features.pop("level")
    features["graded"] = features["levels"] < 0
    features["evened"] = features["knots"].size > 0
    old["reference"] = features.pop("reference")
    old["use"] = features.pop("use")

    old["formula"] = {"follow_up": old["event"].pop("follow_up", None)}
    for name, listed_cause in old.pop("causes").items():
        cause = old["formula"][name] = listed_cause | old.pop(name)
        cause["baselines"] = [dict(zip(SmoothBaseline._fields, cause.pop("baseline").T.copy(), strict=True))]
        if "uncertainty" in cause:
            cause["uncertainty"] = dict(zip(Uncertainty._fields, cause["uncertainty"], strict=True))
        for place, grove in enumerate(cause["groves"]):
            grove |= cause.pop(f"grove{place}")
            del grove["prior"], grove["smoother"]  # every release has had the same
        _require(len(cause["bent"]) * cause["shapes"].size <= MAX_BYTES)
        cox = CoxPart.of_shared_splines(*map(cause.pop, ("bent", "grid", "shapes", "bend_means", "pairs")))
        cause["cox"] = cox._asdict() | {part: cause.pop(part) for part in CoxPart._fields[4:]}
    return old
