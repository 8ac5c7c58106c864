"""Risk groups, importance and patients' curves."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analysis import steps
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import listing, percent, short_number
from survcore.describe.groups import Comparison
from survcore.figures.curves import patients_figure, survival_figure
from survcore.figures.effects import importance_figure
from survcore.forest import DipolarForest
from survcore.forest.importance import MAX_PREDICTORS
from survcore.forest.patient import PatientCurve
from survcore.forest.predictions import Predictions
from survcore.report.blocks import Block, Chart, Method, Table, Text, narrow
from survcore.report.request import Request
from survcore.report.sections.groups import band_columns, survival_table
from survcore.stats.kaplan_meier import Band

TRUSTED_EVENTS = 50
NEIGHBOURS, NEIGHBOUR_COLUMNS = 8, 30


def summary(
    cohort: Cohort, forest: DipolarForest, groups: Comparison, times: np.ndarray, scale: TimeScale
) -> list[Block]:
    low, high = (groups.arms[place].band.at(times)[0] for place in (0, -1))
    known = np.flatnonzero(~np.isnan(low + high))
    if len(groups.arms) < 2 or not len(known):
        finding = "The forest gives each patient a survival curve."
    else:
        at = known[len(known) // 2]
        finding = (
            f"At {scale.format_horizon(times[at])}, {percent(low[at])} of the forest's low-risk patients were still "
            f"free of the event, against {percent(high[at])} of its high-risk patients."
        )
    blocks: list[Block] = [
        Text(finding, "finding"),
        Text(
            f"The {forest.recipe} forest: {forest.n_estimators_:,} trees, split down to {forest.min_events_:,} events. "
            "Each patient is predicted out of bag, that is, only by trees that never saw them."
        ),
    ]
    if cohort.n_events < TRUSTED_EVENTS:
        few = f"There are too few events to trust a forest: {cohort.n_events}, where it needs about {TRUSTED_EVENTS}."
        blocks.append(Text(f"{few} Treat its curves as a sketch, and prefer the curves by group.", "warning"))
    if forest.recipe == "published":
        blocks.append(Text("The published recipe is overconfident. Use the default forest for predictions.", "warning"))
    return blocks


def risk_groups(groups: Comparison, times: np.ndarray, scale: TimeScale) -> list[Block]:
    return [
        Chart("risk-groups", survival_figure(groups.arms, scale)),
        Text("Patients in thirds by their out-of-bag risk, and what was then observed in each third."),
        survival_table("Risk groups", groups.arms, times, scale),
    ]


def importance(cohort: Cohort, table: pd.DataFrame) -> list[Block]:
    clear = table[table["lower"] > 0]["predictor"]
    finding = f"The forest relies most on {listing(clear[:3])}." if len(clear) else "No one predictor clearly matters."
    cut = f" Only the {MAX_PREDICTORS} most used were tried." if cohort.X.shape[1] > MAX_PREDICTORS else ""
    return [
        Text(finding, "finding"),
        Chart("importance", importance_figure(table)),
        Text(
            "How much accuracy is lost when one predictor is shuffled among patients. Related predictors share their "
            f"credit, importance is not cause, and among many predictors a few will look useful by chance.{cut}"
        ),
        Table("Importance", pd.DataFrame(), table),
    ]


def patient_curves(
    name: str, patients: dict[str, PatientCurve], cohort: Band, times: np.ndarray, scale: TimeScale, shaded: bool
) -> list[Block]:
    bands, end = {label: curve.band for label, curve in patients.items()}, times[-1]
    mean = f"Mean within {scale.format_horizon(end)} ({scale.name})"
    rows = [
        {"Curve": label}
        | band_columns(band, times, scale)
        | {mean: "–" if np.isnan(band.at(end)[0]) else short_number(scale.show(band.curve.area(end)))}
        for label, band in (bands | {"Whole cohort": cohort}).items()
    ]
    return [
        Chart(name, patients_figure(bands, cohort, scale, shaded)),
        Table(name, narrow(rows)),
        Text(
            "Each curve stops where its similar patients' follow-up does. The mean is the time free of the event "
            "(restricted mean survival). Limits aim at 95%, but hold less often for patients of extreme risk."
        ),
    ]


def neighbours(cohort: Cohort, curve: PatientCurve, scale: TimeScale) -> list[Block]:
    rows = np.argsort(-curve.shares, kind="stable")[:NEIGHBOURS]
    outcome = [f"{'Event' if event else 'Censored'} at {scale.format(time)}" for event, time in cohort.y[rows].tolist()]
    lead = {
        "Patient": cohort.ids[rows],
        "Weight": [percent(share, 1) for share in curve.shares[rows]],
        "Outcome": outcome,
    }
    values = cohort.X.iloc[rows, :NEIGHBOUR_COLUMNS].reset_index(drop=True)
    values = values.rename(columns=lambda name: f"{name} " if name in lead else name)
    return [
        Text("Who weighs most in this curve", "heading"),
        Text(
            f"The curve pools similar patients. It is as steady as one from a group of {curve.effective_patients:,.0f}."
        ),
        Table("Neighbours", pd.DataFrame(lead).join(values)),
    ]


def predictions_table(found: Predictions, scale: TimeScale) -> pd.DataFrame:
    """A row a patient. An infinite median is one that is not reached."""
    table = pd.DataFrame({"Patient ID": found.ids, "Risk score": found.curves.risk})
    for time, survival in zip(found.times, found.curves.survival.T, strict=True):
        table[f"Survival at {scale.format_horizon(time)}"] = survival
    table[f"Median ({scale.name})"] = scale.show(found.curves.median)
    return table if found.flags is None else table.assign(Flags=found.flags)


def chapter(request: Request) -> Iterator[Block]:
    thirds = request.get(steps.risk_groups(request.analysis), 0, 0.6)
    yield from summary(request.cohort, steps.forest(request.analysis).get(), thirds, request.times, request.scale)
    yield from risk_groups(thirds, request.times, request.scale)
    yield Text("Importance", "heading")
    yield from importance(request.cohort, request.get(steps.importance(request.analysis), 0.6, 1))
    trained = steps.forest(request.analysis).get()
    recipe = "as published" if trained.recipe == "published" else "with Survcore's default recipe"
    yield Method(
        f"A dipolar survival forest {{}} of {trained.n_estimators_:,} trees was grown {recipe}, splitting nodes of "
        f"{trained.min_events_:,} or more events, and predicted by pooled Kaplan-Meier curves.",
        ("Krętowska M. The influence of censoring for the performance of survival tree ensemble. ICAISC 2010.",),
    )
