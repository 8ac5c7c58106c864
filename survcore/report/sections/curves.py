"""What the pages of curves share: their table, their words and their caveats."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survcore.analysis import Settings
from survcore.calculator import Card
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, listing, with_limits
from survcore.describe.groups import Arm, at_risk_after, first_start
from survcore.figures.curves import SURVIVAL, CurveStyle
from survcore.report.blocks import NOT_REACHED, Block, Table, Text, narrow
from survcore.stats.kaplan_meier import Band
from survcore.stats.risk_sets import ENOUGH_AT_START

LIMITS = ("Value", "Lower limit", "Upper limit")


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
    middle, low, high = (scale.number(curve.median) for curve in (band.curve, band.lower, band.upper))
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
    shown, exact, together = [], [], len({arm.band.start for arm in arms}) == 1
    for arm in arms:
        band, outcome, given = arm.band, arm.outcome, scale.condition(arm.band.start)
        group, given = (arm.name, given) if together else (arm.name + given, "")
        counts = {"Group": group, "Patients": len(outcome), "Events": int(outcome.event.sum())}
        if outcome.competing is None:
            estimates = [*band.at(times).T, [scale.show(part.median) for part in band[:3]]]
        else:
            counts["Competing events"] = int(outcome.competing.sum())
            estimates = [*risks_at(band, times).T]
        in_words = {key: value if key == "Group" else f"{value:,}" for key, value in counts.items()}
        cells = band_columns(band, times, scale, outcome.competing is not None)
        for (measure, cell), values in zip(cells.items(), estimates, strict=False):
            in_words[measure + given] = cell
            named = {"Measure": measure.replace("At", "Survival at") + given}
            exact.append(counts | named | dict(zip(LIMITS, values, strict=True)))
        shown.append(in_words)
    return Table(name, narrow(shown), pd.DataFrame(exact), NOT_REACHED)


def late_entry_note(arms: Sequence[Arm], scale: TimeScale, chosen: float | None = None) -> list[Block]:
    """`chosen` is the start that the user set."""
    start = first_start(arms)
    words = ["Each patient counts as at risk only from their entry."] * (arms[0].outcome.entry is not None)
    if start:
        where = "in every group " * (len(arms) > 1)
        why = "As you chose," if start == chosen else f"Too few had entered {where}earlier, so"
        words.append(f"{why} this estimate is for those who were still free of the event at {scale.format(start)}.")
        if earlier := sum(int(arm.outcome.event[arm.outcome.time <= start].sum()) for arm in arms):
            words.append(
                f"Left out of it{', but not of hazard ratios' * (not chosen)}: {count(earlier, 'earlier event')}."
            )
    late = [f"{arm.name} at {scale.format(arm.band.start)}" for arm in arms if arm.band.start > start]
    if late:
        words.append(f"A group that had not entered by then starts later, and is compared from there: {listing(late)}.")
    thin = [
        arm.name for arm in arms if arm.band.start == chosen and at_risk_after(arm.outcome, chosen) < ENOUGH_AT_START
    ]
    if thin:
        words.append(f"Few are at risk then in {listing(thin)}, so one early event can move a whole curve.")
    return [Text(" ".join(words), "info" if start or late or thin else "aside")] if words else []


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
    ignored = [scale.format(time) for time in sorted(set(chosen)) if not np.isclose(times, time, 3e-3, 0).any()]
    return [Text(f"Not tabulated, because the curve does not cover it: {listing(ignored)}.")] if ignored else []


def risk_text(values: np.ndarray) -> str:
    """A small risk gets a decimal."""
    risk, lower, upper = values
    return with_limits(risk, lower, upper, ".1%" if 0 < risk < 0.095 else ".0%")
