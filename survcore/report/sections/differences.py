"""How far apart the groups are: hazard ratios, and differences in survival and in restricted means."""

import numpy as np
import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.cohort.wording import p_clause, p_value, with_limits
from survcore.describe import restricted
from survcore.describe.groups import Comparison
from survcore.regression.ratio_wording import ratio_text
from survcore.report.blocks import Block, Table, Text

HEADERS = ["Groups", "Measure", "Estimate", "Lower limit", "Upper limit", "p"]

Rows = list[tuple]  # under HEADERS, and then the estimate in words


def differences(analysis: Analysis, found: Comparison, reference: int) -> list[Block]:
    """Each group against the one at `reference`; a group alone has its restricted mean."""
    arms, rising = found.arms, found.arms[0].outcome.competing is not None
    pairs = [f"{arm.name} against {arms[reference].name}" for place, arm in enumerate(arms) if place != reference]
    rows: Rows = []
    ratios = {"Cause-specific hazard ratio" if rising else "Hazard ratio": found.ratios}
    for measure, model in (ratios | {"Fine-Gray hazard ratio": found.fine_gray}).items():
        if model is not None:
            numbers = model.table[["hazard_ratio", "lower", "upper", "p"]].to_numpy()
            cells = zip(pairs, numbers, ratio_text(model.table), strict=True)
            rows += [(pair, measure, *values, text) for pair, values, text in cells]
    time, notes = _time(analysis, found)
    if time > arms[0].band.start:
        rows += _at_time(analysis, found, reference, pairs, time)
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
        Text("How far apart are the groups?" if pairs else "Restricted mean", "heading"),
        Table("Differences between groups", shown, table[HEADERS]),
        Text(meaning),
        *notes,
        *_changing(found),
    ]


def _time(analysis: Analysis, found: Comparison) -> tuple[float, list[Block]]:
    """The chosen time, or the last tabulated one at which every curve is known."""
    start, chosen, scale = found.arms[0].band.start, analysis.settings.compare_at, analysis.time_scale
    end = min(restricted.common_end(found.arms), max(arm.band.end for arm in found.arms))
    if chosen is not None and start < chosen <= end:
        return chosen, []
    times = steps.tabulated_times(analysis)
    usual = max(times[(start < times) & (times <= end)], default=end)
    if chosen is None:
        return usual, []
    span = f"from {scale.format(start)} to {scale.format(end)}" if start else f"until {scale.format(end)}"
    return usual, [Text(f"{scale.format(chosen)} was not used: all groups are followed only {span}.", "info")]


def _at_time(analysis: Analysis, found: Comparison, reference: int, pairs: list[str], time: float) -> Rows:
    arms, scale = found.arms, analysis.time_scale
    survival, means, at = (
        restricted.survival_at(arms, time),
        restricted.mean_table(arms, time),
        scale.format(time),
    )
    names = f"survival at {at}", f"Restricted mean to {at}", "restricted mean"
    if arms[0].outcome.competing is not None:
        survival, means = _complement(survival, 1), _complement(means, time)
        names = f"risk by {at}", f"Time lost by {at}", "time lost"
    decimals = max(0, 3 - int(np.floor(np.log10(scale.show(time)))) - 1)
    parts = [
        (f"Difference in {names[0]} (% points)", pairs, restricted.differences(survival, reference), 100, 1),
        (f"{names[1]} ({scale.name})", [arm.name for arm in arms], means.assign(p=np.nan), scale.factor, decimals),
        (
            f"Difference in {names[2]} ({scale.name})",
            pairs,
            restricted.differences(means, reference),
            scale.factor,
            decimals,
        ),
    ]
    rows: Rows = []
    for measure, groups, table, factor, places in parts:
        for group, (value, _, lower, upper, p) in zip(groups, table.to_numpy(), strict=True):
            value, lower, upper = factor * value, factor * lower, factor * upper
            rows.append((group, measure, value, lower, upper, p, with_limits(value, lower, upper, f",.{places}f")))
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
