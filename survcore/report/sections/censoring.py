"""Follow-up, censoring and gaps."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analysis import steps
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import listing, percent, with_limits
from survcore.describe.censoring import CensoringSummary, Dependence
from survcore.figures.censoring import MAX_BARS, exits_figure, gaps_figure, pairs_figure
from survcore.figures.curves import survival_figure
from survcore.report.blocks import Block, Chart, Method, Metric, Metrics, Table, Text
from survcore.report.request import Request
from survcore.report.sections.groups import competing_warning, survival_table


def overview(cohort: Cohort, found: CensoringSummary, times: np.ndarray, scale: TimeScale) -> list[Block]:
    censored, median = 1 - cohort.n_events / len(cohort), found.everyone.band.curve.median
    half = f"Half had the event by {scale.format(median)}." if np.isfinite(median) else "The median was not reached."
    numbers = [
        Metric("Patients", f"{len(cohort):,}", "Everyone in the analysis."),
        Metric("Events", f"{cohort.n_events:,}", "Patients seen to have the event."),
        Metric("Censored", percent(censored), "Patients whose follow-up ended before any event was seen."),
        Metric(
            "Median follow-up",
            scale.format(found.median_follow_up),
            "By reverse Kaplan-Meier: how long half would have been followed, had no event cut that short.",
        ),
    ]
    return [
        Text(f"{cohort.summary} ({percent(censored)}). {half}", "finding"),
        *competing_warning(cohort),
        Chart("cohort-curve", survival_figure([found.everyone], scale)),
        Text("The Kaplan-Meier curve with its 95% band. Each tick is a censored patient."),
        Metrics(numbers),
        survival_table("Survival", [found.everyone], times, scale),
        Text("When patients left follow-up", "heading"),
        Chart("events-and-censoring", exits_figure(found.everyone, scale)),
    ]


def dependence(found: Dependence) -> list[Block]:
    score = f"cross-validated C {with_limits(*found.concordance, '.2f')}, where 0.5 is chance"
    if not found.found:
        return [
            Text(f"The predictors do not clearly foretell who is censored: {score}.", "info"),
            Text(
                "That supports the scores on the Accuracy page, which assume that censoring is unrelated to the "
                "predictors. No check can show that it is unrelated to the outcome itself."
            ),
        ]
    through = f", most clearly through {listing(found.predictors)}" if found.predictors else ""
    return [
        Text(f"Censoring depends on the predictors{through}: {score}.", "warning"),
        Text(
            "Models with those predictors allow for this. But the cohort's curve, explained variation, Uno's C, "
            "AUC, the Brier score and IPA treat censored patients as typical of everyone, so they may be biased, more "
            "so at late times. Prefer an early horizon. A year of entry is a common and harmless cause."
        ),
    ]


def pairs(found: CensoringSummary, scale: TimeScale) -> list[Block]:
    shares = found.pairs
    names = ["pure", "mixed", "neither close nor far", "none, because of censoring"]
    return [
        Text("Pairs of patients that the forest can learn from", "heading"),
        Text(
            f"Censoring leaves {percent(shares.censored)} of pairs without a dipole, as the paper defines them. A pure "
            f"dipole is two events less than {scale.format(shares.eta)} apart, which a split should keep together. In "
            f"a mixed one a patient outlasts the other's event by over {scale.format(shares.zeta)}, and a split "
            "should part them."
        ),
        Chart("dipoles", pairs_figure(shares)),
        Table("Dipoles", pd.DataFrame(), pd.DataFrame({"pairs": names, "share": shares[:4]})),
    ]


def gaps(cohort: Cohort, found: CensoringSummary) -> list[Block]:
    heading = Text("Missing values", "heading")
    if found.gaps.empty:
        return [heading, Text("No predictor has a missing value.")]
    shown = f" The {MAX_BARS} with the most are shown." if len(found.gaps) > MAX_BARS else ""
    return [
        heading,
        Text(
            f"Values are missing in {len(found.gaps):,} of {cohort.X.shape[1]:,} predictors.{shown} No patient is "
            "dropped for that: models fill each gap with a typical value from their training patients."
        ),
        Chart("missing-values", gaps_figure(found.gaps, len(cohort))),
        Table("Missing values", pd.DataFrame(), found.gaps.rename_axis("predictor").reset_index(name="missing")),
    ]


def chapter(request: Request) -> Iterator[Block]:
    found = steps.follow_up(request.analysis).get()
    yield from overview(request.cohort, found, request.times, request.scale)
    yield from pairs(found, request.scale)
    yield from gaps(request.cohort, found)
    yield Text("Does censoring depend on the predictors?", "heading")
    yield from dependence(request.get(steps.censoring_dependence(request.analysis)))
    yield Method(
        "Survival was estimated by the Kaplan-Meier method {} with log-log 95% limits, and median follow-up by its "
        "reverse. A median is the time at which a curve falls to one half, or the middle of a stretch at exactly one "
        "half.",
        ("Kaplan EL, Meier P. Nonparametric estimation from incomplete observations. J Am Stat Assoc 1958;53:457-81.",),
    )
