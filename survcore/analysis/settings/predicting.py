"""Settings for a second file of patients."""

from dataclasses import dataclass

from survcore.analysis.settings.kinds import SWITCH, setting


@dataclass(frozen=True, kw_only=True)
class PredictingSettings:
    score_matches: bool = setting(False, SWITCH, "also score new patients who seem to be in the cohort")
