"""Settings for curves, groups and hazard ratios."""

import math
from dataclasses import dataclass

from survcore.analysis.settings.kinds import COLUMN, NUMBER, SWITCH, TIME, Kind, setting, several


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
