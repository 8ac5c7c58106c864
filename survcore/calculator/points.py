"""A Cox model as one table of points and risks. The nomogram, the printed tables and the calculator only read it.

A patient's log hazard ratio is a sum over predictors, so each predictor's part can be given in points (Harrell 2015,
section 5.5). A predictor in an interaction has its points for each level of the other. A competing event has a log
hazard ratio of its own, and so a second scale of points; the absolute risk depends on both totals.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.calculator import Calculator, Card
from survcore.calculator.making import calculator_of
from survcore.cohort import Cohort
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.time_scale import round_times
from survcore.regression.prediction import SurvivalModel
from survcore.runtime import InputError
from survcore.runtime.display import Plotted
from survcore.stats.absolute_risk import CauseHazards, as_times
from survcore.stats.arrays import roundest

MOST_ROWS = 30  # of predictors, and of strata
MOST_SPLITS = 40  # of the gap between two values
# How far a straight line between two rows may stray: from the log hazard ratio, and from the risk.
RATIO_TOLERANCE = 0.004
RISK_TOLERANCE = 0.0025
THIRDS = [[0.31, 0.35], [0.65, 0.69]]  # the quantiles between which a round cut is sought
SCALES = ["points", "competing points"]


@dataclass(frozen=True, eq=False, repr=False)
class PointsTable(Plotted):
    """What `survcore.nomogram` gives. `plot()` draws the nomogram.

    Attributes
    ----------
    table : the points of each `value` of each `predictor`, for the patients of `where`. A value is a level, as text, or
        a number. Between two numbers the points are in proportion.
    risk_table : the absolute `risk` for each total, `time` and stratum. Between two totals it is in proportion.
    cuts : where the risk groups part. They are total points or, if `group_time` is given, per cent risks by then.
    groups : each training patient's risk group. An opened model has none, nor has a cohort with too few in a group.
    """

    card: Card
    table: pd.DataFrame
    risk_table: pd.DataFrame
    group_time: float | None
    cuts: list[float]
    groups: pd.Categorical

    drawn_by = "nomogram:nomogram_figure"

    @property
    def heading(self) -> str:
        return f"Points for the risk of {self.card.endpoint}. Add up a patient's, and look the total up in risk_table."


def value_words(value: str | float | None) -> str:
    return "unknown" if value is None else value if isinstance(value, str) else f"{value:.10g}"


def nomogram(model: SurvivalModel, cohort: Cohort | None = None, times: ArrayLike | None = None) -> PointsTable:
    """A Cox model's nomogram, points table and risk groups. `survcore.make_calculator` makes a web page of them.

    Parameters
    ----------
    model : a fitted `CoxModel` or `AdditiveCoxModel`, or one that was saved and opened.
    cohort : the one it was fitted to, for the names of the endpoint and the unit.
    times : by which risks are given. The default is up to four round times.

    Raises
    ------
    InputError : for a model that is not a sum of points: a forest, or one in which two continuous numbers interact.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> model = survcore.CoxModel(splines=["Positive nodes"]).fit(cohort.X, cohort.y)
    >>> float(survcore.nomogram(model, cohort).table["points"].max())
    100.0

    References
    ----------
    Iasonos, Schrag, Raj and Panageas (2008), How to build and interpret a nomogram for cancer prognosis.
    """
    made = calculator_of(model, cohort)
    if "forest" in made.card.model:
        raise InputError(
            "A forest has no nomogram, since its risk is not a sum of points. Use a Cox model (--predict-with cox)."
        )
    strata = _strata(made)
    if made.private or max(len(strata), len(made.typical)) > MOST_ROWS:
        too_many = f"It has over {MOST_ROWS} predictors or strata. Choose fewer, or let the lasso select predictors."
        raise InputError(f"This model has no nomogram. {made.private or too_many}")

    typical = pd.DataFrame([made.typical | where for where in strata])
    scales = SCALES if made.card.competing else SCALES[:1]
    table = pd.DataFrame(_parts(made), columns=["predictor", "where", "value", *scales])
    by_predictor = table.groupby("predictor")[scales]
    at_no_points = _log_ratios(made, pd.DataFrame([made.typical]))[0] + by_predictor.min().sum().to_numpy()
    table[scales] -= by_predictor.transform("min")
    per_point = table[scales].max(axis=None) / 100
    if per_point < 1e-9:
        raise InputError("This model has no nomogram, since no predictor in it changes the hazard. Add one.")
    table[scales] = (table[scales] / per_point).round(1)

    wanted = np.unique(as_times(made.card.times if times is None else times))
    totals = [_round_values(0, most // 10 * 10 + 10) for most in table.groupby("predictor")[scales].max().sum()]

    def risks(scale: int, values: np.ndarray) -> np.ndarray:
        """With these totals on one scale, which becomes the first axis."""
        grid = np.stack(np.meshgrid(*totals[:scale], values, *totals[scale + 1 :], indexing="ij"), axis=-1)
        return _risks(made, typical, at_no_points + per_point * grid, wanted).swapaxes(0, scale)

    for scale in range(len(scales)):
        totals[scale] = _refined(totals[scale], partial(risks, scale), RISK_TOLERANCE)
    found = np.where(made.outlook(typical, wanted).risk >= 0, risks(0, totals[0]), np.nan)
    index = pd.MultiIndex.from_product([*totals, map(_condition, strata), wanted], names=[*scales, "where", "time"])
    risk_table = pd.Series(found.ravel().round(5), index).dropna().reset_index(name="risk")
    if risk_table.empty:
        raise InputError("Too few patients were followed for a risk to be given by these times. Choose others.")

    X = getattr(model, "X_", typical[:1]) if cohort is None else cohort.X
    if len(scales) == len(strata) == 1:
        scores = (_log_ratios(made, X) - at_no_points)[:, 0] / per_point
        return PointsTable(made.card, table, risk_table, None, *_groups(scores, " points"))
    time = min(risk_table["time"].unique(), key=lambda each: abs(each - made.usual_time))
    return PointsTable(made.card, table, risk_table, time, *_groups(100 * made.predict_incidence(X, time)[:, 0], "%"))


def _log_ratios(model: Calculator, X: pd.DataFrame) -> np.ndarray:
    """Patients by causes."""
    values = model.patients(X).values
    return np.hstack([cause.log_ratios(values) for cause in model.formula.causes])  # type: ignore[union-attr]


def _condition(where: dict[str, Any]) -> str:
    """Such as "Sex is F and Grade is 2". The calculator reads it, and needs the predictors in their order."""
    return " and ".join(f"{name} is {value_words(level)}" for name, level in where.items())


def _strata(model: Calculator) -> list[dict[str, str]]:
    """Each stratum's levels."""
    features = model.features
    predictors = [model.encoder.predictors[owner] for owner in features.owners]
    rows = model.formula.event.strata.features  # type: ignore[union-attr]
    return [{predictors[at].name: predictors[at].levels[features.levels[at]] for at in row} for row in rows]


def _parts(model: Calculator) -> Iterator[tuple[Any, ...]]:
    """The rows of the table of points, with log hazard ratios against the predictor's typical value for the points.

    An interaction counts under the continuous one of its two predictors, or else under the later.
    """
    predictors = model.measured.predictors
    levels = {each.name: each.levels or model.codes.get(each.name) for each in predictors}
    owners = np.array(list(levels), object)[model.features.owners]
    pairs = owners[model.formula.event.cox.pairs].tolist()  # type: ignore[union-attr]
    earlier = sorted(levels, key=lambda name: not levels[name])
    for predictor in predictors:
        name = predictor.name
        partners = [each for each in earlier[: earlier.index(name)] if [each, name] in pairs or [name, each] in pairs]
        if partners and not levels[partners[-1]]:
            raise InputError(
                f"This model has no nomogram, since {partners[-1]} and {name} interact and both are continuous. Cut "
                "one of them into groups."
            )
        for combination in product(*map(levels.get, partners)):  # type: ignore[arg-type]
            where = dict(zip(partners, combination, strict=True))
            along = partial(_along, model, where, name)
            values = levels[name] or _refined(_round_values(predictor.low, predictor.high), along, RATIO_TOLERANCE)
            for value, parts in zip(values, along(values) - along([model.typical[name]]), strict=True):
                yield name, _condition(where), value_words(value) if levels[name] else value, *parts


def _along(model: Calculator, where: dict[str, Any], name: str, values: Any) -> np.ndarray:
    """Values by causes: the log hazard ratios of a patient who is typical but for these values and `where`."""
    return _log_ratios(model, pd.DataFrame(model.typical | where | {name: values}))


def _risks(model: Calculator, strata: pd.DataFrame, log_ratios: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The axis of causes, which `log_ratios` has last, becomes strata by times. `strata` has a patient of each."""
    shifts = log_ratios[..., None, :] - _log_ratios(model, strata)
    shifted = []
    for place, cause in enumerate(model.formula.causes):  # type: ignore[union-attr]
        own = cause.hazards(model.patients(strata))
        ratios = own.log_ratios + shifts[..., [place]]
        shifted.append(own._replace(log_ratios=ratios.reshape(-1, ratios.shape[-1])))
    return CauseHazards(*shifted).risk(times).reshape(*shifts.shape[:-1], -1)


def _round_values(low: float, high: float) -> np.ndarray:
    """The two ends, and up to ten evenly spaced round numbers between them."""
    step = round_times(high - low, 10)[0]
    inner = step * np.arange(np.floor(low / step + 1.01), high / step - 0.01)
    return np.array([float(f"{value:.10g}") for value in (low, *inner, high)])


def _refined(values: np.ndarray, function: Callable[[np.ndarray], np.ndarray], tolerance: float) -> np.ndarray:
    """With a round value added between any two from which a straight line strays from `function`, until none does."""
    for _ in range(MOST_SPLITS):
        thirds = np.interp(np.arange(3 * len(values) - 2) / 3, range(len(values)), values)
        # A parabola's greatest distance from its chord is 9/8 of its second difference over thirds.
        distances = 9 / 8 * np.abs(np.diff(function(thirds).reshape(len(thirds), -1), 2, axis=0)).max(axis=1)
        strays = np.maximum(distances[::3], distances[1::3]) > tolerance
        if not strays.any():
            break
        values = np.union1d(values, list(map(roundest, thirds[1::3][strays], thirds[2::3][strays])))
    return values


def _groups(scores: np.ndarray, unit: str) -> tuple[list[float], pd.Categorical]:
    """Round cuts near the thirds, and each patient's group. No cut falls on a score that many patients share."""
    bounds = [(low, scores[scores > high].min(initial=np.inf)) for low, high in np.quantile(scores, THIRDS)]
    cuts = sorted({roundest(0.9 * low + 0.1 * high, 0.1 * low + 0.9 * high) for low, high in bounds if high < np.inf})
    codes = np.searchsorted(cuts, scores, "right")
    if not cuts or np.bincount(codes).min() < SMALLEST_SHARED:
        return [], pd.Categorical([])
    middle = [f"Middle risk: {cuts[0]:g} to under {cut:g}{unit}" for cut in cuts[1:]]
    names = [f"Low risk: under {cuts[0]:g}{unit}", *middle, f"High risk: {cuts[-1]:g}{unit} or more"]
    return cuts, pd.Categorical.from_codes(codes, names)
