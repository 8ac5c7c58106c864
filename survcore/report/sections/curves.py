"""The whole cohort's curve, follow-up and gaps; and the table, words and caveats that all pages of curves share."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from survcore.analysis import steps
from survcore.calculator import Card
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, listing, percent, with_limits
from survcore.describe.groups import Arm, at_risk_after, first_start
from survcore.figures.curves import RISK, SURVIVAL, CurveStyle, exits_figure, survival_figure
from survcore.report.blocks import (
    NOT_REACHED,
    Block,
    Chart,
    Method,
    Request,
    Table,
    Text,
    catalogued,
    narrow,
    sentences,
)
from survcore.stats.kaplan_meier import Band
from survcore.stats.risk_sets import ENOUGH_AT_START

DRAWING = ("survival_times", "curves_from", "bands", "full_risk_table", "curve_label", "time_label")
KAPLAN_MEIER = Method(
    "Survival was estimated by the Kaplan-Meier method {} with log-log 95% limits.",
    ("Kaplan EL, Meier P. Nonparametric estimation from incomplete observations. J Am Stat Assoc 1958;53:457-81.",),
)
AALEN_JOHANSEN = Method(
    "Absolute risks were estimated by the Aalen-Johansen method {} with log-log 95% limits.",
    (
        "Aalen OO, Johansen S. An empirical transition matrix for non-homogeneous Markov chains based on censored "
        "observations. Scand J Stat 1978;5:141-50.",
    ),
)
FOLLOW_UP = Method("Median follow-up was estimated by the reverse Kaplan-Meier method.")
MOST_GAPS = 25
LIMITS = ("Value", "Lower limit", "Upper limit")


def event_name(of: Cohort | Card) -> str:
    return "the event" if of.endpoint == "event" else of.endpoint


def competing_name(cohort: Cohort) -> str:
    return cohort.competing_name or "a competing event"


def curve_label(cohort: Cohort) -> str:
    if cohort.outcome.competing is not None:
        return f"Risk of {event_name(cohort)}"
    return {"death": "Survival", "event": SURVIVAL}.get(cohort.endpoint, f"Free of {cohort.endpoint}")


def risk_text(risk: float, lower: float, upper: float) -> str:
    """A small risk gets a decimal."""
    return with_limits(risk, lower, upper, ".1%" if 0 < risk < 0.095 else ".0%")


def band_columns(band: Band, times: np.ndarray, scale: TimeScale, as_risk: bool = False) -> dict[str, str]:
    """Survival at each time and the median, or else the absolute risks, with their limits."""
    if as_risk:
        return {f"Risk by {scale.format(time)}": risk_text(*1 - band.at(time)[[0, 2, 1]]) for time in times}
    columns = {f"At {scale.format(time)}": with_limits(*band.at(time)) for time in times}
    median = "{} ({} to {})".format(*(scale.number(curve.median) for curve in band[:3]))
    return columns | {f"Median ({scale.name})": median if np.isfinite(band.curve.median) else NOT_REACHED}


def survival_table(
    name: str, arms: Sequence[Arm], times: np.ndarray, scale: TimeScale, follow_up: Sequence[float] = ()
) -> Table:
    """A row for each group, with any median `follow_up`. With competing events it holds risks, and no median."""
    shown, exact = [], []
    together = len({arm.band.start for arm in arms}) == 1
    for place, arm in enumerate(arms):
        given = scale.condition(arm.band.start)
        group, given = (arm.name, given) if together else (arm.name + given, "")
        counts = {"Patients": len(arm.outcome), "Events": arm.outcome.event.sum()}
        if arm.outcome.competing is not None:
            counts["Competing events"] = arm.outcome.competing.sum()
        in_words = {"Group": group} | {key: f"{value:,}" for key, value in counts.items()}
        if follow_up:
            in_words[f"Median follow-up ({scale.name})"] = scale.number(follow_up[place])
        cells = band_columns(arm.band, times, scale, arm.outcome.competing is not None)
        estimates = [*arm.estimates(times).T, [scale.show(curve.median) for curve in arm.band[:3]]]
        for (measure, cell), values in zip(cells.items(), estimates, strict=False):
            in_words[measure + given] = cell
            exact.append([group, *counts.values(), measure.replace("At", "Survival at") + given, *values])
        shown.append(in_words)
    numbers = pd.DataFrame(exact, columns=["Group", *counts, "Measure", *LIMITS])
    note = "Brackets hold 95% limits. Any dash is a time outside a group's follow-up."
    return Table(name, narrow(shown), numbers, NOT_REACHED, note=note)


def late_entry_note(arms: Sequence[Arm], scale: TimeScale, chosen: float | None = None) -> list[Block]:
    """What must be said of when these curves start. `chosen` is the start that was set for them."""
    start = first_start(arms)
    words = []
    if start:
        why = "This" if start == chosen else "Too few had entered earlier, so this"
        words.append(f"{why} estimate is for those who were still free of the event at {scale.format(start)}.")
        if earlier := sum(arm.outcome.event[arm.outcome.time <= start].sum() for arm in arms):
            of_what = "it" if chosen else "it, but not of hazard ratios"
            words.append(f"Left out of {of_what}: {count(earlier, 'earlier event')}.")
    if late := [f"{arm.name} at {scale.format(arm.band.start)}" for arm in arms if arm.band.start > start]:
        words.append(f"A group that had not entered by then starts later, and is compared from there: {listing(late)}.")
    thin = [
        arm.name for arm in arms if arm.band.start == chosen and at_risk_after(arm.outcome, chosen) < ENOUGH_AT_START
    ]
    if thin:
        words.append(f"Few are at risk then in {listing(thin)}, so one early event can move a whole curve.")
    return [Text(sentences(*words), "info")] if words else []


def ignored_times_note(chosen: tuple[float, ...], times: np.ndarray, scale: TimeScale) -> list[Block]:
    ignored = [scale.format(time) for time in sorted(set(chosen)) if not np.isclose(times, time, 3e-3, 0).any()]
    return [Text(f"Not tabulated, because the curve does not cover it: {listing(ignored)}.")] if ignored else []


def curve_chart(request: Request, arms: list[Arm], name: str, title: str, note: str, **style: Any) -> Iterator[Block]:
    """These curves as the user has styled them, unless `style` says otherwise; and the methods that gave them."""
    settings = request.analysis.settings
    cohort = request.shown(request.cohort)
    usual = CurveStyle(
        settings.bands, settings.full_risk_table, settings.curve_label or curve_label(cohort), settings.time_label
    )
    conditions = {
        "Each patient counted until their first event, with the values of their first row.": (
            cohort.intervals if "counted" not in style else None
        ),
        "Each patient counted as at risk only from their entry.": cohort.outcome.entry,
        "Estimates took the sampling weights, with robust limits and tests; counts are patients.": cohort.weights,
        "Limits and tests allowed for the clusters.": cohort.cluster,
    }
    said = [words for words, held in conditions.items() if held is not None]
    notes = [note, "Any ticks mark censoring, and any shading the 95% limits", *said]
    yield from map(Method, said)
    yield Chart(name, survival_figure(arms, request.scale, usual._replace(**style)), title, sentences(*notes))
    yield KAPLAN_MEIER if cohort.outcome.competing is None else AALEN_JOHANSEN
    if start := first_start(arms):
        yield Method(f"Curves were for those event-free at {request.scale.format(start)}.")


def table_notes(request: Request, arms: list[Arm], times: np.ndarray) -> Iterator[Block]:
    """What a `survival_table` leaves unsaid. Where a curve rests at exactly 50%, any time on that flat is a median."""
    for arm in arms:
        reached, passed = arm.band.curve.at_half
        if arm.outcome.competing is None and reached < passed:
            until = f"to {request.scale.format(passed)}" if np.isfinite(passed) else "until follow-up ends"
            yield Text(
                f"The curve of {arm.name} rests at exactly 50% from {request.scale.format(reached)} {until}. The "
                "median given is the middle of that interval, or its start if the curve falls no further. Other "
                "programs differ, and the true median may be much later."
            )
    yield from ignored_times_note(request.analysis.settings.survival_times, times, request.scale)


@catalogued("survival", "Survival of all patients", DRAWING)
def survival(request: Request) -> Iterator[Block]:
    analysis, cohort, scale = request.analysis, request.cohort, request.scale
    found = steps.follow_up(analysis).get()
    arms = [found.everyone]
    times = steps.tabulated_times(analysis, first_start(arms))
    given = scale.condition(first_start(arms))
    if cohort.outcome.competing is None:
        median = found.everyone.band.curve.median
        reached = f"Half had the event by {scale.format_both(median)}{given}"
        finding = reached if np.isfinite(median) else "The median was not reached"
        table = survival_table("Survival", arms, times, scale)
        chart = curve_chart(request, arms, "cohort-curve", "Kaplan-Meier curve of all patients", "")
    else:
        names = event_name(cohort), competing_name(cohort)
        own, other = (name[0].upper() + name[1:] for name in names)
        both = [found.everyone._replace(name=own), found.everyone.swapped()._replace(name=other)]
        risk, rival = (risk_text(*arm.estimates(times[-1])) for arm in both)
        finding = f"By {scale.format(times[-1])} the risk of {names[0]} is {risk}, and of {names[1]} {rival}{given}"
        # The rows are kinds of event, and not groups of patients.
        table = survival_table("Absolute risk", both, times, scale)
        shown = table.shown[~table.shown[""].isin(["Patients", "Competing events"])]
        table = table._replace(shown=shown, exact=table.full.drop(columns="Competing events"))
        chart = curve_chart(
            request, both, "cohort-curve", "Absolute risks of all patients",
            "Each curve is the share who have had that event first (its cumulative incidence). One minus a "
            "Kaplan-Meier curve would overstate it",
            same_patients=True, curve_label=analysis.settings.curve_label or RISK,
        )  # fmt: skip
    followed = f"Median follow-up was {scale.format(found.median_follow_up())}"
    yield Text(sentences(cohort.summary, finding, followed), "finding")
    yield from late_entry_note(arms, scale, analysis.settings.curves_from)
    yield from chart
    yield from (table, FOLLOW_UP)
    yield from table_notes(request, arms, times)
    yield Text(
        "Censored patients' follow-up ended with no event. The median follow-up is how long half would have been "
        "followed after entry, had no event cut that short. An end of follow-up that you set does not shorten it."
    )


@catalogued("exits", "When patients left follow-up")
def exits(request: Request) -> Iterator[Block]:
    figure = exits_figure(request.shown(request.cohort).outcome, request.scale)
    yield Chart("events-and-censoring", figure, "When patients left follow-up")


@catalogued("missing", "Missing values", by_endpoint=False)
def missing(request: Request) -> Iterator[Block]:
    cohort = request.shown(request.cohort)
    gaps = steps.follow_up(request.analysis).get().gaps
    if gaps.empty:
        yield Text("No predictor has a missing value.")
        return
    exact = gaps.rename_axis("Predictor").reset_index(name="Patients with no value")
    shown = exact.assign(Share=[percent(number / len(cohort), 1) for number in gaps])[:MOST_GAPS]
    note = (
        f"Values are missing in {len(gaps):,} of {count(cohort.X.shape[1], 'predictor')}; at most {MOST_GAPS} are "
        "listed. Patients with a gap still count: hazard ratios use multiple imputation unless you choose complete "
        "cases, and predictions allow for gaps too."
    )
    yield Table("Missing values", shown, exact, note=note)


@catalogued("censoring", "Does censoring depend on the predictors?")
def dependence(request: Request) -> Iterator[Block]:
    if predictors := request.get(steps.censoring_dependence(request.analysis)).predictors:
        yield Text(
            f"How long patients were followed depends on {listing(predictors)}. That does not bias hazard ratios that "
            "are adjusted for it. But the cohort's curve treats censored patients as typical of everyone, so it may be "
            "biased at late times if the same predictors affect the outcome. A year of entry is a common cause.",
            "warning",
        )
    else:
        yield Text(
            "No predictor is clearly related to when patients were censored. Curves and scores assume that censored "
            "patients are like those who stayed, which no check can show for what was not recorded.",
            "info",
        )
