"""Settings for curves, groups and hazard ratios."""

from dataclasses import dataclass

from survcore.analysis.settings.kinds import COLUMN, NUMBER, TIME, setting, several


@dataclass(frozen=True, kw_only=True)
class DescribingSettings:
    group: str | None = setting(None, COLUMN, "the predictor to compare curves by")
    cut_points: tuple[float, ...] = setting((), several(NUMBER, "numbers"), "where to cut a numeric group")
    survival_times: tuple[float, ...] = setting((), several(TIME, "positive times"), "when to tabulate survival")
