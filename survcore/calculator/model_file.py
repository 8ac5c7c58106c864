"""Write and read a saved model, in the format of docs/reference/model-file.md. Anything else is refused."""

import zipfile
import zlib
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from survcore.calculator.archive import DAMAGED, LARGEST, ModelArchive, check_size, pack, require
from survcore.calculator.calculator import Calculator
from survcore.calculator.card import Card
from survcore.calculator.formula import BareCause, BareGrove, CoxPart, Formula, RatioVariance, bare_trees
from survcore.calculator.making import Fitted, calculator_of, with_out_of_bag_scores
from survcore.cohort import Cohort, Encoder, Predictor
from survcore.cohort.reading import Reading
from survcore.forest import Forest
from survcore.forest.default.growth import STRETCHES
from survcore.forest.default.uncertainty import Uncertainty
from survcore.forest.support import FollowUp
from survcore.regression.features import Features
from survcore.runtime import InputError
from survcore.runtime.from_json import from_json
from survcore.stats.smooth_baseline import SmoothBaseline

SUFFIX = ".survmodel"
Arrays = dict[str, np.ndarray]
MEASURES = ("auc", "brier", "ici", "ipa", "oe", "slope")
MOST_REFERENCES, MOST_KNOTS, MOST_TREES, MOST_NODES, MOST_FURTHER_COLUMNS = 256, 10_000, 50_000, 2_000_000, 5000
ANY = {"low": -1e300, "high": 1e300}  # for numbers in the user's own units


def save_model(model: Fitted | Calculator, cohort: Cohort | None = None) -> bytes:
    """A file that predicts and explains, and holds no ID and no training row.

    Parameters
    ----------
    model : a fitted forest or Cox model, or a calculator.
    cohort : the one it was fitted to. It gives the card its endpoint and unit, and lets the model read outcomes.

    Raises
    ------
    InputError : if the model cannot be saved without giving patients away, or within 10 MB.
    """
    made = model if isinstance(model, Calculator) else calculator_of(model, cohort)
    if made.private or not isinstance(formula := made.formula, Formula):
        raise InputError(f"This model cannot be saved. {made.private}")
    if isinstance(model, Forest):
        made = with_out_of_bag_scores(made, model)
    used, causes = {each.name: each for each in made.encoder.predictors}, {}
    arrays = _within(
        "features", _written_features(made.features, made.names) | _floats(reference=made.reference, use=made.use)
    )
    for name, cause in vars(formula).items():
        if cause is not None:
            groves = [
                {"prior": each.prior_share, "overall": each.overall, "over_time": each.over_time}
                for each in cause.groves
            ]
            causes[name] = {
                "weight": cause.weight,
                "variance": cause.spread.constant,
                "correction": cause.spread.correction,
                "groves": groves,
            }
            arrays |= _within(name, _written_cause(cause))
    manifest = {
        "card": asdict(made.card),
        "predictors": [{"name": name} | _described(used.get(name), made.codes.get(name, ())) for name in made.names],
        "constants": [{"name": each.name, "levels": each.levels, "typical": each.median} for each in made.constants],
        "with_rare_levels": made.with_rare_levels,
        "causes": causes,
        "reading": made.reading and made.reading.to_dict(),
    }
    return pack(manifest, arrays)


def _described(predictor: Predictor | None, codes: tuple[float, ...]) -> dict[str, Any]:
    if predictor is None:
        return {}
    if predictor.levels:
        return {"levels": predictor.levels, "shares": predictor.shares}
    return {"low": predictor.low, "typical": predictor.median, "high": predictor.high} | (
        {"codes": codes} if codes else {}
    )


def _written_features(features: Features, names: tuple[str, ...]) -> Arrays:
    places = {name: place for place, name in enumerate(names)}
    owners, knots = np.array([places[name] for name in features.encoder.names])[features.owners], features.knots
    # Single precision halves the file of a model of thousands of genes, but would merge the knots of a date.
    with np.errstate(over="ignore"):
        short = knots.astype(np.float32)
    fits = np.abs(short - knots) <= 1e-6 * (knots[:, -1:] - knots[:, :1])
    arrays = _integers(predictor=owners, level=features.levels) | _floats(heights=features.heights)
    return arrays | {"centre": features.centre, "scale": features.scale, "knots": short if fits.all() else knots}


def _written_cause(cause: BareCause) -> Arrays:
    cox_part, spread = cause.cox_part, cause.spread
    arrays = {"baseline": np.column_stack(cause.smooth), "ends": cause.ends, "levels": cause.levels.astype(float)}
    arrays |= _integers(bent=cox_part.bent, pairs=cox_part.pairs)
    arrays |= _floats(
        grid=cox_part.grid, shapes=cox_part.shapes, bend_means=cox_part.bend_means, coefficients=cox_part.coefficients
    )
    arrays |= _floats(centre=cox_part.centre, root=spread.root, errors=spread.errors)
    if cause.uncertainty is not None:
        arrays["uncertainty"] = np.array(cause.uncertainty)
    if cause.follow_up is not None:
        arrays |= _within("follow_up", cause.follow_up._asdict())
    for place, grove in enumerate(cause.groves):
        arrays |= _within(f"grove{place}", _written_grove(grove))
    return arrays


def _written_grove(grove: BareGrove) -> Arrays:
    trees, splits = grove.trees, grove.trees.child > 0
    arrays = _integers(roots=trees.root, child=trees.child, features=trees.features[splits])
    arrays |= _floats(weights=trees.weights[splits], thresholds=trees.threshold[splits], smoother=grove.smoother)
    return arrays | {"rates": grove.rates[~splits, :, : len(grove.smoother)].astype(np.float16)}


def _within(folder: str, arrays: Arrays) -> Arrays:
    return {f"{folder}/{name}": array for name, array in arrays.items()}


def _integers(**arrays: np.ndarray) -> Arrays:
    return {name: array.astype(np.int32) for name, array in arrays.items()}


def _floats(**arrays: np.ndarray) -> Arrays:
    return {name: array.astype(np.float32) for name, array in arrays.items()}


@dataclass(frozen=True)
class _ListedPredictor:
    name: str
    levels: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()
    low: float | None = None
    typical: float | None = None
    high: float | None = None
    codes: tuple[float, ...] = ()


@dataclass(frozen=True)
class _ListedGrove:
    prior: float
    overall: float
    over_time: float


@dataclass(frozen=True)
class _ListedCause:
    weight: float
    variance: float
    correction: float
    groves: tuple[_ListedGrove, ...]


@dataclass(frozen=True)
class _Manifest:
    kind: str
    format: int
    card: Card
    predictors: tuple[_ListedPredictor, ...]
    causes: dict[str, _ListedCause]
    reading: Reading | None
    arrays: dict
    constants: tuple[_ListedPredictor, ...] = ()
    with_rare_levels: tuple[str, ...] = ()


def open_model(saved: bytes | str | PathLike[str]) -> Calculator:
    """The model in these bytes, or at this path. Nothing in the file is run.

    Raises
    ------
    InputError : if the file is damaged, too large, or from a newer Survcore.
    """
    if isinstance(saved, str | PathLike):
        check_size(Path(saved).stat().st_size)
        saved = Path(saved).read_bytes()
    try:
        return _calculator(ModelArchive(saved))
    except InputError:
        raise
    except (
        zipfile.BadZipFile, zlib.error, ArithmeticError, AttributeError, EOFError, LookupError, OSError, RuntimeError,
        TypeError, ValueError,
    ):  # fmt: skip
        raise InputError(DAMAGED) from None


def _calculator(archive: ModelArchive) -> Calculator:
    manifest: _Manifest = from_json(_Manifest, archive.manifest)
    card, names = manifest.card, tuple(each.name for each in manifest.predictors)
    require(len(set(names)) == len(names) and 0 < card.events <= card.patients and 0 <= card.start <= card.end < 1e300)
    require(0 < len(card.times) <= 20 and all(0 < time < 1e300 for time in card.times))
    require(len(card.scores) <= 100 and all(score.measure in MEASURES for score in card.scores))
    require(set(manifest.causes) == ({"event", "competing"} if card.competing else {"event"}))

    features = _features(archive, manifest.predictors)
    width = len(features.owners)
    causes = {name: _cause(archive, name, cause, width) for name, cause in manifest.causes.items()}
    reference = archive.numbers("features/reference", None, width).astype(np.float32)
    use = archive.numbers("features/use", width, low=0)
    require(0 < len(reference) <= MOST_REFERENCES and not archive.unread)
    require(manifest.reading is None or set(features.encoder.names) <= set(manifest.reading.sources))
    formula = Formula(causes["event"], causes.get("competing"))
    codes = {each.name: tuple(map(float, each.codes)) for each in manifest.predictors if each.codes}
    constants = tuple(Predictor(each.name, each.levels, median=each.typical or 0.0) for each in manifest.constants)
    return Calculator(
        card, names, features, formula, reference, use, codes, constants, manifest.reading, manifest.with_rare_levels
    )


def _features(archive: ModelArchive, listed: tuple[_ListedPredictor, ...]) -> Features:
    used, owners = np.unique(archive.places("features/predictor", None, below=len(listed)), return_inverse=True)
    predictors, width = tuple(_predictor(listed[place]) for place in used), len(owners)
    n_levels = np.array([len(predictor.levels) for predictor in predictors])[owners]
    levels = archive.places("features/level", width, low=-1, below=n_levels.max() + 1)
    require(((levels <= n_levels) & ((levels >= 0) | (n_levels == 0))).all())
    knots = archive.numbers("features/knots", width, None, **ANY)
    heights = archive.numbers("features/heights", *knots.shape)
    require((np.diff(knots) >= 0).all())
    centre = archive.numbers("features/centre", width, **ANY)
    scale = archive.numbers("features/scale", width, low=1e-300, high=1e300)
    require((np.abs(centre[levels >= 0]) <= 1).all() and (scale[levels >= 0] >= 1e-6).all())
    return Features(Encoder(predictors), knots.size > 0, owners, levels, centre, scale, levels < 0, knots, heights)


def _predictor(listed: _ListedPredictor) -> Predictor:
    if listed.levels:
        require(len(set(listed.levels)) == len(listed.levels) == len(listed.shares))
        return Predictor(listed.name, listed.levels, listed.shares)
    low, typical, high = np.array([listed.low, listed.typical, listed.high], float).tolist()
    require(-1e300 < low <= typical <= high < 1e300 and low < high)
    return Predictor(listed.name, median=typical, low=low, high=high)


def _cause(archive: ModelArchive, name: str, listed: _ListedCause, width: int) -> BareCause:
    knots = archive.numbers(f"{name}/baseline", None, 3, low=0, high=1e300)
    ends = archive.numbers(f"{name}/ends", None, low=0, high=1e300)
    require(2 <= len(knots) <= MOST_KNOTS and (np.diff(knots, axis=0) >= 0).all())
    require(knots[0, 1] == 0 < knots[-1, 1] < 1e100)
    require(all(0 <= number <= LARGEST for number in (abs(listed.weight), listed.variance, listed.correction)))
    require(0 < len(ends) <= STRETCHES and (np.diff(ends) >= 0).all() and ends[-1] >= knots[-1, 0])

    bent, grid = archive.places(f"{name}/bent", None, below=width), archive.numbers(f"{name}/grid", None)
    shapes, pairs = (
        archive.numbers(f"{name}/shapes", None, len(grid)),
        archive.places(f"{name}/pairs", None, 2, below=width),
    )
    n_columns = width + len(bent) * len(shapes) + len(pairs)
    require(
        len(grid) >= 2
        and (np.diff(grid) > 0).all()
        and n_columns - width <= MOST_FURTHER_COLUMNS
        and len(shapes) <= 100
    )
    means = archive.numbers(f"{name}/bend_means", len(bent), len(shapes))
    centre, beta, errors = (
        archive.numbers(f"{name}/{part}", n_columns) for part in ("centre", "coefficients", "errors")
    )
    cox_part = CoxPart(bent, grid, shapes, means, pairs, centre, beta)
    spread = RatioVariance(archive.numbers(f"{name}/root", n_columns, None), errors, listed.variance, listed.correction)
    require(spread.root.shape[1] <= n_columns)

    smooth, levels = SmoothBaseline(*knots.T.copy()), archive.numbers(f"{name}/levels", len(ends))
    groves = (
        _grove(archive, f"{name}/grove{place}", each, width, len(ends)) for place, each in enumerate(listed.groves)
    )
    uncertainty = None
    if f"{name}/uncertainty" in archive.unread:
        uncertainty = Uncertainty(*archive.numbers(f"{name}/uncertainty", 3).tolist())
        require(min(uncertainty.constant, uncertainty.trees) >= 0)
    follow_up = _follow_up(archive, f"{name}/follow_up", width)
    return BareCause(
        smooth, smooth.steps(), ends, levels, cox_part, spread, listed.weight, tuple(groves), uncertainty, follow_up
    )


def _follow_up(archive: ModelArchive, name: str, n_features: int) -> FollowUp | None:
    if f"{name}/slopes" not in archive.unread:
        return None
    scores = archive.numbers(f"{name}/scores", None)
    require(len(scores) and (np.diff(scores) >= 0).all())
    ends = archive.numbers(f"{name}/ends", len(scores), low=0, high=1e300)
    return FollowUp(archive.numbers(f"{name}/slopes", n_features), scores, ends)


def _grove(archive: ModelArchive, name: str, listed: _ListedGrove, n_features: int, n_stretches: int) -> BareGrove:
    """Kernels check no index, so every step must lead forwards, and stay within its own tree."""
    child = archive.places(f"{name}/child", None, below=MOST_NODES)
    roots, splits = archive.places(f"{name}/roots", None, below=len(child)), np.flatnonzero(child)
    require(len(child) == len(roots) + 2 * len(splits) <= MOST_NODES)
    require(0 < len(roots) <= MOST_TREES and roots[0] == 0 and (np.diff(roots) > 0).all())
    require((splits + child[splits] + 1 < np.r_[roots, len(child)][np.searchsorted(roots, splits, "right")]).all())
    require(0 < listed.prior <= 1 and max(abs(listed.overall), abs(listed.over_time)) <= 1000)

    tried = archive.places(f"{name}/features", len(splits), None, below=n_features)
    require(0 < tried.shape[1] <= 64)
    features, weights, threshold = (
        np.zeros((len(child), tried.shape[1]), np.uint32),
        np.zeros((len(child), tried.shape[1]), np.float32),
        np.zeros(len(child)),
    )
    features[splits], weights[splits] = tried, archive.numbers(f"{name}/weights", *tried.shape)
    threshold[splits] = archive.numbers(f"{name}/thresholds", len(splits))
    rates = np.zeros((len(child), 2, STRETCHES), np.float32)
    rates[child == 0, :, :n_stretches] = archive.numbers(
        f"{name}/rates", len(child) - len(splits), 2, n_stretches, low=0
    )
    smoother = archive.numbers(f"{name}/smoother", n_stretches, n_stretches, low=0, high=1).astype(np.float32)
    trees = bare_trees(roots, child, threshold, features, weights)
    return BareGrove(trees, rates, smoother, listed.prior, listed.overall, listed.over_time)
