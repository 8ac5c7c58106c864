"""The whole cohort's survival, its follow-up and its gaps."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.cohort import Cohort
from survcore.cohort.wording import count, listing, percent
from survcore.describe.censoring import CensoringSummary, Dependence
from survcore.figures.curves import MAX_BARS, RISK, exits_figure, gaps_figure, survival_figure
from survcore.report.blocks import Block, Chart, Method, Metric, Metrics, Request, Table, Text
from survcore.report.sections import curves


def overview(analysis: Analysis) -> list[Block]:
    cohort, scale, chosen = analysis.analysed, analysis.time_scale, analysis.settings.curves_from
    found, style = steps.follow_up(analysis).get(), curves.curve_style(cohort, analysis.settings)
    arms, start = [found.everyone], found.everyone.band.start
    times, given = steps.tabulated_times(analysis, start), scale.condition(start)
    if cohort.outcome.competing is None:
        median, title = found.everyone.band.curve.median, "Kaplan-Meier curve"
        finding = (
            f"Half had the event by {scale.format_both(median)}{given}."
            if np.isfinite(median)
            else "The median was not reached."
        )
        legend = "The Kaplan-Meier curve. Each tick is a patient whose follow-up ended without the event."
    else:
        names = curves.event_name(cohort), curves.competing_name(cohort)
        own, other = (name[0].upper() + name[1:] for name in names)
        arms = [found.everyone._replace(name=own), found.everyone.swapped()._replace(name=other)]
        risk, rival = (curves.risk_text(curves.risks_at(arm.band, times)[:, -1]) for arm in arms)
        finding = f"By {scale.format(times[-1])} the risk of {names[0]} is {risk}, and of {names[1]} {rival}{given}."
        title, style = (
            "Absolute risks",
            style._replace(competing_name=other, curve_label=analysis.settings.curve_label or RISK),
        )
        legend = (
            "Each curve is the share who have had that event first (its cumulative incidence). One minus a "
            "Kaplan-Meier curve would overstate it."
        )
    table = curves.survival_table("Survival" if len(arms) == 1 else "Absolute risk", arms, times, scale)
    return [
        Text(f"{cohort.summary}. {finding}", "finding"),
        *curves.late_entry_note(arms[:1], scale, chosen),
        Chart("cohort-curve", survival_figure(arms[:1], scale, style), f"{title} of all patients"),
        Text(f"{legend} {'Shading and brackets' if style.bands else 'Brackets'} show 95% limits."),
        _numbers(analysis, found),
        table if len(arms) == 1 else _by_event(table),
        *curves.median_notes(arms, scale),
        *curves.ignored_times_note(analysis.settings.survival_times, times, scale),
        Text("When patients left follow-up", "heading"),
        Chart("events-and-censoring", exits_figure(found.everyone, scale), "When patients left follow-up"),
    ]


def _by_event(table: Table) -> Table:
    """The rows are kinds of event, not groups of patients."""
    shown, exact = table.shown, table.full.drop(columns="Competing events").rename(columns={"Group": "Event"})
    return table._replace(shown=shown[~shown[""].isin(["Patients", "Competing events"])], exact=exact)


def _numbers(analysis: Analysis, found: CensoringSummary) -> Metrics:
    cohort = analysis.analysed
    cut = " It is from before follow-up was cut at its end." * bool(cohort.reading and cohort.reading.outcome.end)
    competing = Metric("Competing events", f"{cohort.n_competing:,}", "Patients who had another event first.")
    return Metrics([
        Metric("Patients", f"{len(cohort):,}", "Everyone in the analysis."),
        Metric("Events", f"{cohort.n_events:,}", "Patients seen to have the event."),
        *[competing] * bool(cohort.n_competing),
        Metric("Censored", percent(cohort.n_censored / len(cohort)), "Patients whose follow-up ended with no event."),
        Metric(
            "Median follow-up",
            analysis.time_scale.format(found.median_follow_up),
            "How long half would have been followed after entry, had no event cut that short (reverse Kaplan-Meier)."
            + cut,
        ),
    ])  # fmt: skip


def dependence(found: Dependence) -> list[Block]:
    if not found.predictors:
        return [
            Text("No predictor is clearly related to when patients were censored.", "info"),
            Text(
                "Curves and scores assume that censored patients are like those who stayed. This supports that, but "
                "no check can show it for what was not recorded."
            ),
        ]
    return [
        Text(f"How long patients were followed depends on {listing(found.predictors)}.", "warning"),
        Text(
            "That does not bias hazard ratios that are adjusted for it. But the cohort's curve treats censored "
            "patients as typical of everyone, so it may be biased at "
            "late times if the same predictors affect the outcome. A year of entry is a common cause, since recent "
            "patients have had less time."
        ),
    ]


def gaps(cohort: Cohort, found: CensoringSummary) -> list[Block]:
    heading = Text("Missing values", "heading")
    if found.gaps.empty:
        return [heading, Text("No predictor has a missing value.")]
    shown = f" The {MAX_BARS} with the most are shown." if len(found.gaps) > MAX_BARS else ""
    exact = found.gaps.rename_axis("Predictor").reset_index(name="Patients with no value")
    return [
        heading,
        Text(
            f"Values are missing in {len(found.gaps):,} of {count(cohort.X.shape[1], 'predictor')}.{shown} Those "
            "patients still count: hazard ratios use multiple imputation unless you choose complete cases, and "
            "predictions allow for gaps too."
        ),
        Chart("missing-values", gaps_figure(found.gaps, len(cohort)), "Missing values"),
        Table("Missing values", pd.DataFrame(), exact),
    ]


def chapter(request: Request) -> Iterator[Block]:
    outcome, chosen = request.shown(request.cohort).outcome, request.analysis.settings.curves_from
    yield from overview(request.analysis)
    if not request.with_patients:
        yield Text(
            "Curves still show when events and censorings happened: a step, tick or count may be one patient's. "
            "Nothing here says whose, or gives their other values."
        )
    yield from gaps(request.cohort, steps.follow_up(request.analysis).get())
    if outcome.competing is None:
        yield Method("Survival was estimated by the Kaplan-Meier method {} with log-log 95% limits.", (KAPLAN_MEIER,))
    else:
        yield Method("Absolute risks were estimated by the Aalen-Johansen method {} with log-log 95% limits.", (AALEN,))
    if outcome.entry is not None:
        began = ", and curves began once enough of them were" * (chosen is None)
        yield Method(f"Patients were at risk from their entry{began}.")
    if chosen:
        yield Method(f"Curves and comparisons of groups were for those event-free at {request.scale.format(chosen)}.")
    yield Method("Median follow-up was estimated by the reverse Kaplan-Meier method.")
    yield Text("Does censoring depend on the predictors?", "heading")
    yield from dependence(request.get(steps.censoring_dependence(request.analysis)))


KAPLAN_MEIER = (
    "Kaplan EL, Meier P. Nonparametric estimation from incomplete observations. J Am Stat Assoc 1958;53:457-81."
)
AALEN = (
    "Aalen OO, Johansen S. An empirical transition matrix for non-homogeneous Markov chains based on censored "
    "observations. Scand J Stat 1978;5:141-50."
)
