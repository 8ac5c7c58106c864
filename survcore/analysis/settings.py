"""What the user decides, apart from how the file is read."""

import argparse
import json
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

import numpy as np

from survcore.cohort.time_scale import DAYS_IN
from survcore.runtime import InputError

RECIPES = ("default", "published")
MAX_TREES = 5_000
MODELS = {"forest": "Forest", "additive": "Cox with curved effects", "cox": "Cox"}
MAX_BOOTSTRAP = 100_000
MAX_SEED = 2**31 - 1


class Kind(NamedTuple):
    accepts: Callable[[Any], bool]
    wanted: str  # completes "The setting must be"
    flag: dict[str, Any]  # keywords of argparse's add_argument
    # What it describes, and loses its meaning without. See `survcore.analysis.subjects`.
    tied_to: Literal["predictors", "clock", "endpoint", "time axis", "grouping"] | None = None


def setting(default: Any, kind: Kind, help: str) -> Any:
    """A field of `Settings`, and so a flag of `survcore report`. One that defaults to None may be None."""
    return field(default=default, metadata={"kind": kind, "help": help})


def whole(low: int, high: int) -> Kind:
    wanted = f"a whole number from {low} to {high}"
    return Kind(lambda value: isinstance(value, int) and low <= value <= high, wanted, {"type": int})


def one_of(options: Collection[str]) -> Kind:
    return Kind(lambda value: value in tuple(options), "one of " + ", ".join(options), {"choices": tuple(options)})


def several(kind: Kind, wanted: str) -> Kind:
    flag = kind.flag | {"nargs": "+", "action": "extend"}
    return Kind(lambda values: isinstance(values, tuple) and all(map(kind.accepts, values)), wanted, flag, kind.tied_to)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


NUMBER = Kind(_is_number, "a number", {"type": float, "metavar": "VALUE"})
TIME = Kind(
    lambda value: _is_number(value) and value > 0, "a positive time", {"type": float, "metavar": "TIME"}, "clock"
)
SWITCH = Kind(lambda value: isinstance(value, bool), "true or false", {"action": argparse.BooleanOptionalAction})
COLUMN = Kind(lambda value: isinstance(value, str), "a column's name", {"metavar": "COLUMN"}, "predictors")


def _is_unit(entry: object) -> bool:
    try:
        return isinstance(entry, str) and "=" in entry and 0 < float(entry.rpartition("=")[2]) < math.inf
    except ValueError:
        return False


COLUMNS = several(COLUMN, "names of columns")
START = TIME._replace(accepts=lambda value: value == 0 or TIME.accepts(value), wanted="a time of zero or more")
TEXT = Kind(lambda value: isinstance(value, str), "text", {"metavar": "TEXT"})
CUTS = several(NUMBER, "numbers")._replace(tied_to="grouping")
UNITS = several(Kind(_is_unit, "", {"metavar": "COLUMN=SIZE"}), "a list such as Age=10")
RENAMINGS = several(
    Kind(lambda entry: isinstance(entry, str) and "=" in entry, "", {"metavar": "GROUP=LABEL"}, "grouping"),
    "a list such as Obs=Observation",
)


@dataclass(frozen=True, kw_only=True)
class DescribingSettings:
    group: str | None = setting(None, COLUMN, "the predictor to compare curves by")
    cut_points: tuple[float, ...] = setting((), CUTS, "where to cut a numeric group")
    survival_times: tuple[float, ...] = setting((), several(TIME, "positive times"), "when to tabulate survival")
    compare_at: float | None = setting(None, TIME, "the time of restricted means and differences in survival")
    curves_from: float | None = setting(None, START, "draw and compare curves for those still event-free at this time")

    bands: bool = setting(True, SWITCH, "shade the 95%% limits of curves (the default)")
    full_risk_table: bool = setting(False, SWITCH, "count censorings and events too, under curves by group")
    group_labels: tuple[str, ...] = setting((), RENAMINGS, "your own names for groups in the figure")
    curve_label: str | None = setting(None, TEXT._replace(tied_to="endpoint"), "the title of the curves' vertical axis")
    time_label: str | None = setting(None, TEXT._replace(tied_to="time axis"), "the title of the curves' time axis")

    terms: tuple[str, ...] = setting((), COLUMNS, "the predictors of the hazard ratios; by default all")
    strata: tuple[str, ...] = setting((), COLUMNS, "predictors to stratify the hazard ratios by")
    splines: tuple[str, ...] = setting((), COLUMNS, "numbers whose hazard ratio may curve")
    per: tuple[str, ...] = setting((), UNITS, "the unit of a number's hazard ratio")
    complete_cases: bool = setting(False, SWITCH, "leave patients with gaps out of hazard ratios; do not impute")
    subgroups: tuple[str, ...] = setting((), COLUMNS, "predictors to repeat the groups' comparison within")
    treated: str | None = setting(
        None,
        TEXT._replace(tied_to="grouping"),
        "the group compared with the reference in subgroups; by default the last",
    )

    @property
    def units(self) -> dict[str, float]:
        return {name: float(size) for name, _, size in (entry.rpartition("=") for entry in self.per)}

    def label_of(self, group: str) -> str:
        given = (entry.removeprefix(f"{group}=") for entry in self.group_labels if entry.startswith(f"{group}="))
        return next(given, "") or group


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    recipe: str = setting("default", one_of(RECIPES), "which forest")
    n_trees: int | None = setting(None, whole(20, MAX_TREES), "default 100 to 500, by the cohort's size")


RISKS = COLUMN._replace(tied_to="clock")  # they need not be a predictor, and are for one time


@dataclass(frozen=True, kw_only=True)
class ScoringSettings:
    horizon: float | None = setting(None, TIME, "the time up to which predictions are scored")
    calibration_time: float | None = setting(None, TIME, "the time at which predicted risks are validated")
    risk_column: str | None = setting(None, RISKS, "your own predicted risks by --calibration-time, to validate")
    compare_random_forest: bool = setting(False, SWITCH, "score scikit-survival's forest too")


def _is_json_object(text: Any) -> bool:
    try:
        return text == "" or isinstance(json.loads(text), dict)
    except (TypeError, ValueError):
        return False


@dataclass(frozen=True, kw_only=True)
class PredictingSettings:
    predict_with: str = setting("forest", one_of(MODELS), "the model for new patients, and the one that is saved")
    score_matches: bool = setting(False, SWITCH, "also score new patients who seem to be in the cohort")
    new_file_choices: str = setting(
        "", Kind(_is_json_object, "a JSON object", {"metavar": "JSON"}), "keywords of load_new_patients"
    )


def read_range(text: str) -> tuple[str, tuple[float | None, float | None]]:
    """As in "Age=18:100", or "Age=18:" for no upper limit. Anything else is a ValueError."""
    name, _, ends = text.rpartition("=")
    low, high = (float(end) if end.strip() else None for end in ends.split(":"))
    given = [end for end in (low, high) if end is not None]
    if not (name and given and all(map(math.isfinite, given)) and given[0] <= given[-1]):
        raise ValueError(text)
    return name, (low, high)


def write_range(name: str, low: float | None, high: float | None) -> str:
    return f"{name}=" + ":".join("" if end is None else f"{end:.15g}" for end in (low, high))


def _is_range(value: object) -> bool:
    try:
        return isinstance(value, str) and bool(read_range(value))
    except ValueError:
        return False


RANGE = Kind(_is_range, "a range", {"metavar": "COLUMN=LOW:HIGH"})


@dataclass(frozen=True, kw_only=True)
class ScreeningSettings:
    n_bootstrap: int = setting(1000, whole(20, MAX_BOOTSTRAP), "DBHT's samples a side; default 1000")
    allowed_ranges: tuple[str, ...] = setting(
        (),
        several(RANGE, "a list of ranges such as Age=18:100 or Weight=30:, with the lower limit first"),
        "values outside these look wrong, and those inside do not; either limit may be left out",
    )


@dataclass(frozen=True, kw_only=True)
class Settings(ScreeningSettings, PredictingSettings, ScoringSettings, TrainingSettings, DescribingSettings):
    """Times are in the file's unit. None means the default. Each value is plain enough for JSON."""

    seed: int = setting(0, whole(0, MAX_SEED), "default 0")
    apply_exclusions: bool = setting(True, SWITCH, "leave excluded patients out of curves and models (the default)")
    shown_unit: str | None = setting(None, one_of(DAYS_IN), "the unit to show times in")
    axis_end: float | None = setting(None, TIME, "where time axes stop")

    def __post_init__(self) -> None:
        for described in fields(self):
            value, kind = _plain(getattr(self, described.name)), described.metadata["kind"]
            if not ((value is None and described.default is None) or kind.accepts(value)):
                raise InputError(f"The setting {described.name} must be {kind.wanted}.")
            object.__setattr__(self, described.name, value)


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's, and any sequence as a tuple."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    return tuple(map(_plain, value)) if isinstance(value, list | tuple | range) else value
