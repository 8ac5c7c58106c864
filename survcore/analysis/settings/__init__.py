"""What the user decides, apart from how the file is read."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from survcore.analysis.settings.describing import DescribingSettings
from survcore.analysis.settings.kinds import SWITCH, TIME, one_of, setting, whole
from survcore.analysis.settings.predicting import PredictingSettings
from survcore.analysis.settings.scoring import ScoringSettings
from survcore.analysis.settings.screening import ScreeningSettings
from survcore.analysis.settings.training import TrainingSettings
from survcore.cohort.time_scale import DAYS_IN
from survcore.runtime import InputError

MAX_SEED = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class Settings(ScreeningSettings, PredictingSettings, ScoringSettings, TrainingSettings, DescribingSettings):
    """Times are in the file's unit. None means the default. Each value is plain enough for JSON."""

    seed: int = setting(0, whole(0, MAX_SEED), "default 0")
    apply_exclusions: bool = setting(True, SWITCH, "leave excluded patients out of curves and models (the default)")
    shown_unit: str | None = setting(None, one_of(DAYS_IN), "the unit to show times in")
    axis_end: float | None = setting(None, TIME, "where time axes stop")

    def __post_init__(self) -> None:
        for field in fields(self):
            value, kind = _plain(getattr(self, field.name)), field.metadata["kind"]
            if not ((value is None and field.default is None) or kind.accepts(value)):
                raise InputError(f"The setting {field.name} must be {kind.wanted}.")
            object.__setattr__(self, field.name, value)


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's, and any sequence as a tuple."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    return tuple(map(_plain, value)) if isinstance(value, list | tuple | range) else value
