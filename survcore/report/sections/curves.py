"""What the pages of curves share: their table, their words and their caveats."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survcore.analysis import Settings, steps
from survcore.calculator import Card
from survcore.cohort import Cohort
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, listing, short_number, with_limits
from survcore.describe.arms import Arm
from survcore.figures.curves import SURVIVAL, CurveStyle
from survcore.report.blocks import NOT_REACHED, Block, Table, Text, narrow
from survcore.report.request import Request
from survcore.runtime import InputError
from survcore.stats.kaplan_meier import Band


def least_shown(request: Request) -> int:
    """The fewest patients that a group in this report may have."""
    least = 0 if request.with_patients else SMALLEST_SHARED
    if len(request.cohort) < least:
        raise InputError(f"With under {least} patients these results would describe single ones.")
    return least


def least_in_groups(request: Request) -> int:
    """As `least_shown`, but zero if no group is that small, so that the results of the pages serve."""
    least, arms = least_shown(request), steps.comparison(request.analysis).get().arms
    return least if min(len(arm.outcome) for arm in arms) < least else 0


def event_name(of: Cohort | Card) -> str:
    return "the event" if of.endpoint == "event" else of.endpoint


def competing_name(cohort: Cohort) -> str:
    return cohort.competing_name or "a competing event"


def curve_label(cohort: Cohort) -> str:
    if cohort.outcome.competing is not None:
        return f"Risk of {event_name(cohort)}"
    return {"death": "Survival", "event": SURVIVAL}.get(cohort.endpoint, f"Free of {cohort.endpoint}")


def curve_style(cohort: Cohort, settings: Settings) -> CurveStyle:
    label = settings.curve_label or curve_label(cohort)
    return CurveStyle(settings.bands, settings.full_risk_table, label, settings.time_label)


def risks_at(band: Band, times: np.ndarray) -> np.ndarray:
    """The absolute risk, and its lower and upper limits, by times."""
    return (1 - band.at(times))[[0, 2, 1]]


def median_text(band: Band, scale: TimeScale) -> str:
    if not np.isfinite(band.curve.median):
        return NOT_REACHED
    middle, low, high = (
        short_number(scale.show(curve.median)) if np.isfinite(curve.median) else NOT_REACHED
        for curve in (band.curve, band.lower, band.upper)
    )
    return f"{middle} ({low} to {high})"


def band_columns(band: Band, times: np.ndarray, scale: TimeScale, as_risk: bool = False) -> dict[str, str]:
    """Survival at each time and the median, or else the absolute risks, with their limits."""
    if as_risk:
        risks = zip(times, risks_at(band, times).T, strict=True)
        return {f"Risk by {scale.format(time)}": risk_text(values) for time, values in risks}
    survival = zip(times, band.at(times).T, strict=True)
    columns = {f"At {scale.format(time)}": with_limits(*values) for time, values in survival}
    return columns | {f"Median ({scale.name})": median_text(band, scale)}


def survival_table(name: str, arms: Sequence[Arm], times: np.ndarray, scale: TimeScale) -> Table:
    """With competing events it holds absolute risks, and no median."""
    shown, exact = [], []
    for arm in arms:
        band, outcome = arm.band, arm.outcome
        counts = {"Group": arm.name, "Patients": len(outcome), "Events": int(outcome.event.sum())}
        if outcome.competing is None:
            estimates = dict(zip((f"Survival at {scale.format(t)}" for t in times), band.at(times).T, strict=True))
            estimates[f"Median ({scale.name})"] = scale.show(np.array([part.median for part in band[:3]]))
        else:
            counts["Competing events"] = int(outcome.competing.sum())
            estimates = dict(zip((f"Risk by {scale.format(t)}" for t in times), risks_at(band, times).T, strict=True))
        in_words = {key: value if key == "Group" else f"{value:,}" for key, value in counts.items()}
        shown.append(in_words | band_columns(band, times, scale, outcome.competing is not None))
        exact += [
            counts | {"Measure": measure} | dict(zip(("Value", "Lower limit", "Upper limit"), values, strict=True))
            for measure, values in estimates.items()
        ]
    return Table(name, narrow(shown), pd.DataFrame(exact), NOT_REACHED)


def late_entry_note(arms: Sequence[Arm], scale: TimeScale) -> list[Block]:
    if arms[0].outcome.entry is None:
        return []
    start, counted = arms[0].band.start, "Each patient counts as at risk only from their entry."
    if not start:
        return [Text(counted)]
    earlier = sum(int(arm.outcome.event[arm.outcome.time <= start].sum()) for arm in arms)
    where = "in every group " * (len(arms) > 1)
    left = f" Left out of it, but not of hazard ratios: {count(earlier, 'earlier event')}." if earlier else ""
    return [
        Text(
            f"{counted} Too few had entered {where}before {scale.format(start)}, so this estimate is for those who "
            f"were still free of the event then.{left}",
            "info",
        )
    ]


def median_notes(arms: Sequence[Arm], scale: TimeScale) -> list[Block]:
    """Where a curve rests at exactly 50%, any time in that stretch is a median."""
    notes: list[Block] = []
    for arm in arms:
        reached, passed = arm.band.curve.at_half
        if arm.outcome.competing is None and reached < passed:
            whose, first = f"The curve of {arm.name}" if len(arms) > 1 else "The curve", scale.format(reached)
            notes.append(
                Text(
                    f"{whose} rests at exactly 50% from {first} to {scale.format(passed)}. The median given is the "
                    "middle of that stretch; some programs give its start or its end."
                    if np.isfinite(passed)
                    else f"{whose} rests at exactly 50% from {first} until follow-up ends. The median given is the "
                    "start of that stretch, and the true one may be much later."
                )
            )
    return notes


def ignored_times_note(chosen: tuple[float, ...], times: np.ndarray, scale: TimeScale) -> list[Block]:
    ignored = [scale.format(time) for time in sorted(set(chosen) - set(times))]
    return [Text(f"Not tabulated, because the curve does not cover it: {listing(ignored)}.")] if ignored else []


def risk_text(values: np.ndarray) -> str:
    """A small risk gets a decimal."""
    risk, lower, upper = values
    return with_limits(risk, lower, upper, ".1%" if 0 < risk < 0.095 else ".0%")
