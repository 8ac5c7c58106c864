"""What the user decides, apart from how the file is read."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from survcore.cohort.time_scale import DAYS_IN
from survcore.runtime import InputError

Decision = Literal["keep", "check", "exclude"]
DECISIONS = get_args(Decision)
RECIPES = ("default", "published")
MAX_TREES = 5_000
MAX_BOOTSTRAP = 100_000
MAX_SEED = 2**31 - 1


class Review(NamedTuple):
    decision: Decision
    note: str = ""


@dataclass(frozen=True)
class Settings:
    """Times are in the file's unit. None means the default."""

    seed: int = 0
    recipe: str = "default"
    n_trees: int | None = None
    n_bootstrap: int = 1000
    horizon: float | None = None  # scores cover time zero to this
    calibration_time: float | None = None
    compare_random_forest: bool = False
    apply_exclusions: bool = True
    group: str | None = None  # the predictor that curves are compared by
    cut_points: tuple[float, ...] = ()  # where a numeric grouping is cut
    survival_times: tuple[float, ...] = ()  # when survival is tabulated
    shown_unit: str | None = None
    axis_end: float | None = None

    def __post_init__(self) -> None:
        rules = {
            "seed": (_whole(self.seed, 0, MAX_SEED), f"a whole number from 0 to {MAX_SEED}"),
            "recipe": (self.recipe in RECIPES, " or ".join(RECIPES)),
            "n_trees": (self.n_trees is None or _whole(self.n_trees, 20, MAX_TREES), f"from 20 to {MAX_TREES}"),
            "n_bootstrap": (_whole(self.n_bootstrap, 20, MAX_BOOTSTRAP), f"from 20 to {MAX_BOOTSTRAP}"),
            "horizon": (_time(self.horizon), "a positive time"),
            "calibration_time": (_time(self.calibration_time), "a positive time"),
            "compare_random_forest": (isinstance(self.compare_random_forest, bool), "true or false"),
            "apply_exclusions": (isinstance(self.apply_exclusions, bool), "true or false"),
            "group": (isinstance(self.group, str | None), "a predictor's name"),
            "cut_points": (all(map(_number, self.cut_points)), "numbers"),
            "survival_times": (all(_number(time) and time > 0 for time in self.survival_times), "positive times"),
            "shown_unit": (self.shown_unit in (None, *DAYS_IN), "one of " + ", ".join(DAYS_IN)),
            "axis_end": (_time(self.axis_end), "a positive time"),
        }
        for name, (valid, wanted) in rules.items():
            if not valid:
                raise InputError(f"The setting {name} must be {wanted}.")
        for name in "cut_points", "survival_times":
            object.__setattr__(self, name, tuple(getattr(self, name)))


def _whole(value: object, low: int, high: int) -> bool:
    return isinstance(value, int) and low <= value <= high


def _number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _time(value: float | None) -> bool:
    return value is None or (_number(value) and value > 0)
