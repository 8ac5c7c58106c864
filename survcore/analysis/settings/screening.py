"""Settings for the search for outliers."""

from dataclasses import dataclass

from survcore.analysis.settings.kinds import setting, whole

MAX_BOOTSTRAP = 100_000


@dataclass(frozen=True, kw_only=True)
class ScreeningSettings:
    n_bootstrap: int = setting(1000, whole(20, MAX_BOOTSTRAP), "DBHT's samples a side; default 1000")
