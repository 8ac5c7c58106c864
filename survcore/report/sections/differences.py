"""How far apart the groups are: hazard ratios, and differences in survival and in restricted means."""

import numpy as np
import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.cohort.wording import p_clause, p_value, with_limits
from survcore.describe import restricted
from survcore.describe.arms import Arm, first_start
from survcore.describe.censoring import with_anniversary
from survcore.describe.groups import Comparison
from survcore.regression.ratio_wording import ratio_text
from survcore.report.blocks import Block, Table, Text

HEADERS = ["Groups", "Measure", "Estimate", "Lower limit", "Upper limit", "p"]

Rows = list[tuple]  # under HEADERS, and then the estimate in words


def differences(analysis: Analysis, found: Comparison, arms: list[Arm]) -> list[Block]:
    """Each group against the reference; a group alone has its restricted mean. `arms` have the user's names."""
    rising, scale = arms[0].outcome.competing is not None, analysis.time_scale
    names = {own.name: arm.name for own, arm in zip(found.arms, arms, strict=True)}
    ratios = [
        ("Cause-specific hazard ratio" if rising else "Hazard ratio", found.ratios, analysis.settings.curves_from or 0),
        ("Fine-Gray hazard ratio", found.fine_gray, found.fine_gray.start if found.fine_gray else 0),
    ]
    rows: Rows = []
    for measure, model, start in ratios:
        if model is not None:
            pairs = [f"{names[row.level]} against {names[row.reference]}" for row in model.rows]
            numbers = model.table[["hazard_ratio", "lower", "upper", "p"]].to_numpy()
            cells = zip(pairs, numbers, ratio_text(model.table), strict=True)
            rows += [(pair, measure + scale.condition(start), *values, text) for pair, values, text in cells]
    time, notes = _time(analysis, arms)
    if time > first_start(arms):
        rows += _at_time(analysis, arms, found.reference, time)
    if not rows:
        return []
    table = pd.DataFrame(rows, columns=[*HEADERS, "Estimate (95% limits)"])
    shown = table[["Measure", "Groups", "Estimate (95% limits)"]].assign(p=table["p"].map(p_value))
    shown["Measure"] = shown["Measure"].mask(shown["Measure"].duplicated(), "")
    meaning = (
        "Time lost is the area under the risk curve: the mean time, within that period, that comes after the event."
        if rising
        else "The restricted mean is the area under the curve: the mean time free of the event within that period."
    )
    return [
        Text("How far apart are the groups?" if len(arms) > 1 else "Restricted mean", "heading"),
        Table("Differences between groups", shown, table[HEADERS]),
        Text(meaning + " A dash is a time outside a small group's follow-up." * ("–" in table.iloc[:, -1].tolist())),
        *notes,
        *_changing(found),
    ]


def _time(analysis: Analysis, arms: list[Arm]) -> tuple[float, list[Block]]:
    """The chosen time, or the last tabulated one at which the curves are known."""
    start, chosen, scale = first_start(arms), analysis.settings.compare_at, analysis.time_scale
    ends = sorted(arm.band.end for arm in arms)
    end = min(restricted.common_end(arms), ends[-1])
    if chosen is not None and start < chosen <= end:
        return min(with_anniversary(analysis.analysed, chosen), end), []
    times = steps.tabulated_times(analysis, start)
    times = times[(start < times) & (times <= end)]
    # Where the only other group is a small one, a time that it reaches is better than no comparison.
    usual = max(times[times <= ends[-2:][0]], default=max(times, default=end))
    if chosen is None:
        return usual, []
    span = f"from {scale.format(start)} to {scale.format(end)}" if start else f"until {scale.format(end)}"
    return usual, [Text(f"{scale.format(chosen)} was not used: all groups are followed only {span}.", "info")]


def _at_time(analysis: Analysis, arms: list[Arm], reference: int, time: float) -> Rows:
    scale, rising = analysis.time_scale, arms[0].outcome.competing is not None
    survival, means = (restricted.compare_at(arms, time, by_area, reference) for by_area in (False, True))
    at, groups = scale.format(time), [arm.name for arm in arms]
    pairs = [f"{name} against {groups[reference]}" for place, name in enumerate(groups) if place != reference]
    names = f"survival at {at}", f"Restricted mean to {at}", "restricted mean"
    tables = [survival.differences, means.table.assign(p=np.nan), means.differences]
    if rising:
        names = f"risk by {at}", f"Time lost by {at}", "time lost"
        tables = [_complement(table, whole) for table, whole in zip(tables, (0, time, 0), strict=True)]
    decimals = max(0, 3 - int(np.floor(np.log10(scale.show(time)))) - 1)
    parts = [
        (f"Difference in {names[0]} (% points)", pairs, 100, 1),
        (f"{names[1]} ({scale.name})", groups, scale.factor, decimals),
        (f"Difference in {names[2]} ({scale.name})", pairs, scale.factor, decimals),
    ]
    rows: Rows = []
    for (measure, labels, factor, places), table in zip(parts, tables, strict=True):
        numbers = factor * table.iloc[:, [0, 2, 3]].to_numpy()
        for label, values, p, start in zip(labels, numbers, table["p"], table["start"], strict=True):
            words = with_limits(values[0], values[1], values[2], f",.{places}f")
            rows.append((label, measure + scale.condition(start), *values, p, words))
    return rows


def _complement(table: pd.DataFrame, whole: float) -> pd.DataFrame:
    flipped = {table.columns[0]: whole - table.iloc[:, 0], "lower": whole - table["upper"]}
    return table.assign(**flipped, upper=whole - table["lower"])


def _changing(found: Comparison) -> list[Block]:
    if found.ratios is None or not found.ratios.changing:
        return []
    return [
        Text(
            f"The hazard ratio changes over time ({p_clause(found.ratios.ph_p)}), so it is an average over follow-up. "
            "The differences do not assume a constant ratio.",
            "info",
        )
    ]
