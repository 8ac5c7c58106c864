"""Curves by group, the baseline table and competing events."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analysis import steps
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import p_clause, short_number, with_limits
from survcore.describe.baseline import MAX_PREDICTORS
from survcore.describe.groups import Arm, Comparison, Incidence
from survcore.figures.curves import incidence_figure, survival_figure
from survcore.report.blocks import Block, Chart, Method, Table, Text, narrow
from survcore.report.request import Request
from survcore.stats.kaplan_meier import Band


def competing_warning(cohort: Cohort) -> list[Block]:
    if cohort.competing is None or not (count := int((cohort.competing != "").sum())):
        return []
    return [
        Text(
            f"{count:,} patients had a competing event and count as censored here, so one minus this curve overstates "
            "the risk. Competing events, under Groups, gives the cumulative incidence.",
            "info",
        )
    ]


def median_text(band: Band, scale: TimeScale) -> str:
    if not np.isfinite(band.curve.median):
        return "not reached"
    middle, low, high = (
        short_number(scale.show(curve.median)) if np.isfinite(curve.median) else "not reached"
        for curve in (band.curve, band.lower, band.upper)
    )
    return f"{middle} ({low} to {high})"


def band_columns(band: Band, times: np.ndarray, scale: TimeScale) -> dict[str, str]:
    """Survival at each time and the median, with their limits."""
    columns = {
        f"At {scale.format_horizon(time)}": with_limits(*values)
        for time, values in zip(times, band.at(times).T, strict=True)
    }
    return columns | {f"Median ({scale.name})": median_text(band, scale)}


def survival_table(name: str, arms: list[Arm], times: np.ndarray, scale: TimeScale) -> Table:
    shown, exact = [], []
    for arm in arms:
        band, counts = arm.band, {"Group": arm.name, "Patients": len(arm.time), "Events": int(arm.event.sum())}
        shown.append(counts | band_columns(band, times, scale))
        estimates = {f"Survival at {scale.format(time)}": at for time, at in zip(times, band.at(times).T, strict=True)}
        estimates[f"Median ({scale.name})"] = scale.show(
            np.array([band.curve.median, band.lower.median, band.upper.median])
        )
        exact += [
            counts | {"Measure": measure} | dict(zip(("Value", "Lower", "Upper"), values, strict=True))
            for measure, values in estimates.items()
        ]
    return Table(name, narrow(shown), pd.DataFrame(exact))


def curves(cohort: Cohort, found: Comparison, times: np.ndarray, scale: TimeScale) -> list[Block]:
    blocks: list[Block] = [
        Text(_verdict(found), "finding"),
        *competing_warning(cohort),
        Chart("curves-by-group", survival_figure(found.arms, scale)),
        survival_table("Survival by group", found.arms, times, scale),
        Text("Brackets hold 95% limits. A dash is a time past that group's follow-up. Nothing is adjusted for."),
    ]
    if found.test:
        test = pd.DataFrame([{"predictor": found.predictor} | found.test._asdict()])
        blocks.append(Table("Log-rank test", pd.DataFrame(), test))
    if found.n_missing:
        blocks.append(
            Text(f"Left out of this comparison for having no value of {found.predictor}: {found.n_missing:,}.")
        )
    return blocks


def _verdict(found: Comparison) -> str:
    if found.test is None:
        why = "there is only one group" if len(found.arms) == 1 else "no event happened while two groups were followed"
        return f"Survival cannot be compared by {found.predictor}, because {why}."
    verb = "differs" if found.test.p < 0.05 else "does not clearly differ"
    return (
        f"Survival {verb} by {found.predictor}: log-rank {p_clause(found.test.p)} "
        f"(χ² = {found.test.chi_squared:.1f}, {found.test.degrees} df)."
    )


def baseline(cohort: Cohort, found: Comparison, table: pd.DataFrame) -> list[Block]:
    cut = f" Only the first {MAX_PREDICTORS} predictors are listed." if cohort.X.shape[1] > MAX_PREDICTORS else ""
    return [
        Text(f"Patients at time zero, in all and by {found.predictor}. Shares are of those with a value.{cut}"),
        Table("Baseline", table),
    ]


def competing_events(found: list[Incidence], times: np.ndarray, scale: TimeScale) -> list[Block]:
    shown, exact = [], []
    for each in found:
        row, values = {"Group": each.group, "Event": each.cause}, (1 - each.free.at(times))[[0, 2, 1]].T
        shown.append(
            row | {f"By {scale.format_horizon(t)}": with_limits(*v) for t, v in zip(times, values, strict=True)}
        )
        exact += [
            row | {scale.label: scale.show(time), "Incidence": value, "Lower": lower, "Upper": upper}
            for time, (value, lower, upper) in zip(times, values, strict=True)
        ]
    return [
        Text("The share who have had each event, allowing for the other that prevents it.", "finding"),
        Chart("cumulative-incidence", incidence_figure(found, scale)),
        Table("Cumulative incidence", pd.DataFrame(shown), pd.DataFrame(exact)),
        Text(
            "Aalen-Johansen estimates with 95% limits. Report these, not one minus Kaplan-Meier, as the absolute risk."
        ),
    ]


def chapter(request: Request) -> Iterator[Block]:
    found = steps.comparison(request.analysis).get()
    yield from curves(request.cohort, found, request.times, request.scale)
    if incidences := steps.incidences(request.analysis).get():
        yield Text("Competing events", "heading")
        yield from competing_events(incidences, request.times, request.scale)
    yield Text("Baseline table", "heading")
    yield from baseline(request.cohort, found, steps.baseline(request.analysis).get())
    yield Method("Groups were compared by the log-rank test.")
    if incidences:
        yield Method("Cumulative incidence was estimated by Aalen-Johansen; elsewhere competing events were censored.")
