"""Write a saved model, in the format of docs/model-file.md."""

from dataclasses import asdict
from typing import Any

import numpy as np

from survcore.calculator.archive import pack
from survcore.calculator.calculator import Calculator
from survcore.calculator.formula import BareCause, BareGrove, Formula
from survcore.calculator.making import Fitted, calculator_of, with_out_of_bag_scores
from survcore.cohort import Cohort, Predictor
from survcore.forest import Forest
from survcore.regression.features import Features
from survcore.runtime import InputError

SUFFIX = ".survmodel"
Arrays = dict[str, np.ndarray]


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
    arrays = _within("features", _features(made.features, made.names) | _floats(reference=made.reference, use=made.use))
    for name, cause in formula._asdict().items():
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
            arrays |= _within(name, _cause(cause))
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


def _features(features: Features, names: tuple[str, ...]) -> Arrays:
    places = {name: place for place, name in enumerate(names)}
    owners, knots = np.array([places[name] for name in features.encoder.names])[features.owners], features.knots
    # Single precision halves the file of a model of thousands of genes, but would merge the knots of a date.
    with np.errstate(over="ignore"):
        short = knots.astype(np.float32)
    fits = np.abs(short - knots) <= 1e-6 * (knots[:, -1:] - knots[:, :1])
    arrays = _integers(predictor=owners, level=features.levels) | _floats(heights=features.heights)
    return arrays | {"centre": features.centre, "scale": features.scale, "knots": short if fits.all() else knots}


def _cause(cause: BareCause) -> Arrays:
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
        arrays |= _within(f"grove{place}", _grove(grove))
    return arrays


def _grove(grove: BareGrove) -> Arrays:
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
