"""Settings for measuring accuracy."""

from dataclasses import dataclass

from survcore.analysis.settings.kinds import COLUMN, SWITCH, TIME, setting

RISKS = COLUMN._replace(tied_to="clock")  # they need not be a predictor, and are for one time


@dataclass(frozen=True, kw_only=True)
class ScoringSettings:
    horizon: float | None = setting(None, TIME, "the time up to which predictions are scored")
    calibration_time: float | None = setting(None, TIME, "the time at which predicted risks are validated")
    risk_column: str | None = setting(None, RISKS, "your own predicted risks by --calibration-time, to validate")
    compare_random_forest: bool = setting(False, SWITCH, "score scikit-survival's forest too")
