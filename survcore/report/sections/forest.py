"""The forest's risk groups, aggregated curves, importance and effects, and its predictions as a table."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.analysis.steps.scoring import scored_patients
from survcore.calculator.making import time_zero_notes
from survcore.cohort import Cohort
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, listing, percent
from survcore.describe.groups import Arm
from survcore.figures.curves import CurveStyle, survival_figure
from survcore.figures.effects import effect_figure, importance_figure
from survcore.figures.patient_curves import WHOLE, groups_figure, patients_figure
from survcore.forest import Forest
from survcore.forest.aggregation import AggregatedCurves, Aggregation, PatientCurve, aggregated_name, whole_cohort
from survcore.forest.importance import MAX_PREDICTORS
from survcore.report.blocks import Block, Chart, Method, Request, Table, Text, catalogued, narrow, sentences
from survcore.report.sections.curves import (
    band_columns,
    competing_name,
    curve_label,
    event_name,
    late_entry_note,
    survival_table,
)
from survcore.report.sections.outliers import MOST_COLUMNS, records
from survcore.runtime import InputError
from survcore.stats.kaplan_meier import Band

TRUSTED_EVENTS = 50
USUAL_EFFECTS = 4
NEIGHBOURS = 8
SHAPED_BY = "recipe", "n_trees", "survival_times"
OVERCONFIDENT = "The published recipe is overconfident. Use the default forest for predictions."
CLUSTERED = "Its curves have no limits here, since those would assume that the patients of a cluster are independent."
KRETOWSKA = "Krętowska M. The influence of censoring for the performance of survival tree ensemble. ICAISC 2010."
WHY_REFINED = (
    "The refined curve is the forest's prediction, and differs because the default recipe smooths the pool's steps and "
    "blends it with a Cox model of the whole cohort."
)


@catalogued("risk-groups", "The forest's risk groups", SHAPED_BY)
def risk_groups(request: Request) -> Iterator[Block]:
    cohort, scale = request.cohort, request.scale
    arms = _arms(request)
    grouped = sum(len(arm.outcome) for arm in arms)
    who = "Patients" if grouped == len(cohort) else f"{grouped:,} of the {len(cohort):,} patients,"
    note = f"{who} grouped by a forest that was trained without them (cross-validation), and what then happened."
    figure = survival_figure(arms, scale, CurveStyle(curve_label=curve_label(cohort)))
    yield from headline(request)
    yield Chart("risk-groups", figure, "What happened in each risk group", note)
    yield from late_entry_note(arms, scale)
    yield survival_table("Risk groups", arms, request.times, scale)
    yield _method(request)


def _forest(request: Request) -> Forest:
    request.shown(request.cohort)  # it refuses a handful of patients
    return request.get(steps.forest(request.analysis))


def _arms(request: Request) -> list[Arm]:
    _forest(request)
    groups = request.get(steps.risk_groups(request.analysis))
    if request.shown(groups).n_hidden:
        raise InputError(f"The risk groups are not shown, as one has fewer than {SMALLEST_SHARED} patients.")
    return groups.arms


def headline(request: Request) -> list[Block]:
    """How far apart the risk groups were, and what to bear in mind."""
    return [Text(f"Cross-validated in this cohort, {_separation(request)}.", "finding"), *cautions(request)]


def _separation(request: Request) -> str:
    arms = _arms(request)
    forest = f"the {request.analysis.settings.recipe} forest"
    if len(arms) < 2 or not steps.ranking(request.analysis).get().lower > 0.5:
        return f"{forest} cannot clearly tell high-risk from low-risk patients"
    survival = np.c_[request.times, arms[0].band.at(request.times)[0], arms[-1].band.at(request.times)[0]]
    known = survival[~np.isnan(survival).any(axis=1)]
    time, low, high = known[len(known) // 2] if len(known) else np.zeros(3)
    if low <= high:
        return f"{forest} ranks patients by risk better than chance"
    return (
        f"the risk of {event_name(request.cohort)} by {request.scale.format(time)} was {percent(1 - low)} in "
        f"{forest}'s low-risk patients, against {percent(1 - high)} in its high-risk ones"
    )


def cautions(request: Request) -> list[Block]:
    cohort, forest = request.cohort, _forest(request)
    notes = time_zero_notes(cohort)
    if forest.start_:
        start = request.scale.format(forest.start_)
        notes.append(f"Too few had entered earlier, so curves are for those free of any event at {start}.")
    if cohort.cluster is not None:
        notes.append(CLUSTERED)
    blocks: list[Block] = [Text(note, "info") for note in notes]
    if cohort.n_events < TRUSTED_EVENTS:
        few = f"There are too few events to trust a forest: {cohort.n_events}, where it needs about {TRUSTED_EVENTS}."
        blocks.append(Text(f"{few} Treat its curves as a sketch, and prefer the curves by group.", "warning"))
    if forest.recipe == "published":
        blocks.append(Text(OVERCONFIDENT, "warning"))
    return blocks


def description(forest: Forest) -> str:
    recipe = "grown as published" if forest.recipe == "published" else "that refine a Cox model with curved effects"
    trees = count(forest.n_estimators_, "tree")
    return f"The forest has {trees} {recipe}. Each patient here is predicted without their own outcome."


@catalogued("aggregated-curves", "Aggregated curves", SHAPED_BY)
def aggregated(request: Request) -> Iterator[Block]:
    arms, forest = _arms(request), _forest(request)
    aggregation, name = Aggregation.of(forest), aggregated_name(forest)
    scored = scored_patients(request.analysis).get().rows
    curves = {arm.name: (aggregation.of_group(scored[arm.rows]), arm.band.end) for arm in arms}
    note = (
        f"{description(forest)} Each group's a{name[1:]} pools the leaves that its patients reach, in the trees that "
        "left them out. Leaves also hold patients of other groups, so these curves are the forest's estimates, not "
        "what happened."
    )
    figure = groups_figure(curves, forest, request.scale, curve_label(request.cohort))
    yield Chart("aggregated-curves", figure, f"{name} of each risk group", note)
    yield _method(request)


@catalogued("importance", "Importance", SHAPED_BY)
def importance(request: Request) -> Iterator[Block]:
    forest = _forest(request)
    found = request.get(steps.importance(request.analysis))
    yield Text(found.heading, "finding")
    if gaps := listing(forest.features_.gap_names):
        yield Text(
            f"The forest also uses whether there is a value at all for {gaps}. That is not counted here.", "info"
        )
    note = sentences(
        "The fit (out-of-bag log-likelihood per event) that is lost when one predictor is shuffled among the patients "
        "who have a value for it. The 95% limits allow for the number of predictors. Related ones share their credit, "
        "and importance is not cause",
        "Predictors of the competing event count too, as they change the absolute risk" if forest.competes_ else "",
        f"Only the {MAX_PREDICTORS} most used were tried" if forest.n_features_in_ > MAX_PREDICTORS else "",
    )
    yield Chart("importance", importance_figure(found), "What the forest relies on", note)
    exact = found.table.set_axis(["Predictor", "Importance", "Lower limit", "Upper limit"], axis=1)
    yield Table("Importance", pd.DataFrame(), exact)
    yield _method(request)
    yield Method("Importance was the out-of-bag fall in log-likelihood per event on permuting a predictor's values.")


@catalogued("effects", "Effects", (*SHAPED_BY, "effects"))
def effects(request: Request) -> Iterator[Block]:
    """Of the predictors that the user chose, or else of those that clearly matter. All share one scale of risk."""
    analysis = request.analysis
    if not request.with_patients and request.cohort.n_events < SMALLEST_SHARED:
        return
    found = [request.get(steps.effect(analysis, name)) for name in analysis.settings.effects]
    for name in [] if found else request.get(steps.importance(analysis)).clear[:USUAL_EFFECTS]:
        with suppress(InputError):  # too few patients differ in it
            found.append(request.get(steps.effect(analysis, name)))
    if not found:
        yield Text("No one predictor clearly matters. Choose some to see their effects all the same.")
        return
    widest = max(found, key=lambda each: np.ptp(each.risk))
    low, high, time = percent(widest.risk.min()), percent(widest.risk.max()), request.scale.format(widest.time)
    change = f"stays near {low} for any value" if low == high else f"runs from {low} to {high} over the values"
    event = event_name(request.cohort)
    yield Text(f"The forest's average risk of {event} by {time} {change} of {widest.predictor}.", "finding")
    top = max(each.risk.max() for each in found)
    for place, each in enumerate(found, 1):
        yield Chart(f"effect-{place}", effect_figure(each, request.scale, top), f"Risk by {each.predictor}")
    yield Text(
        "Each line is the average predicted risk if every patient had that value and nothing else changed (partial "
        "dependence). Grey bars count the patients, and rare values are left off. It describes the forest, not what "
        "treatment would do, and a predictor that is not clearly important may slope by chance.",
        "info",
    )
    yield _method(request)


def _method(request: Request) -> Method:
    forest = _forest(request)
    opening = f"A dipolar survival forest {{}} of {forest.n_estimators_:,} trees was grown"
    if forest.recipe == "published":
        pooled = "Aalen-Johansen curves, with each tree counted equally" if forest.competes_ else "Kaplan-Meier curves"
        return Method(f"{opening} as published, and predicted by aggregated {pooled}.", (KRETOWSKA,))
    causes = " One was grown for each cause, and their hazards gave the absolute risks." if forest.competes_ else ""
    return Method(
        f"{opening} with Survcore's default recipe: half on the outcomes, and half on the residuals of a penalised Cox "
        "model with splines. The pooled hazards were combined with that model by weights learned out of bag."
        f"{causes} {aggregated_name(forest)}s pooled the leaves of the first half.",
        (KRETOWSKA,),
    )


def predictions_table(analysis: Analysis) -> pd.DataFrame:
    """A row a patient, out of bag. A time past the end of their curve is blank; an infinite median is not reached."""
    forest, times, scale = steps.forest(analysis).get(), steps.tabulated_times(analysis), analysis.time_scale
    table = pd.DataFrame({"Patient ID": analysis.analysed.ids, "Risk score": steps.out_of_bag(analysis).get()})
    ends = forest.model_.ends(forest.patients(None))
    measures = {"Survival at": forest.oob_survival(times)}
    if forest.competes_:
        measures = {"Risk by": 1 - measures["Survival at"], "Competing risk by": forest.oob_incidence(times, True)}
    for place, time in enumerate(times):
        for name, values in measures.items():
            table[f"{name} {scale.format(time)}"] = pd.Series(values[:, place]).where(
                (ends >= time) & (time >= forest.start_)
            )
    if not forest.competes_:
        median = forest.predict_median(None)
        table[f"Median ({scale.name})"] = scale.show(np.where(median <= ends, median, np.inf))
    return table


def patient_curves(name: str, found: AggregatedCurves, request: Request) -> Iterator[Block]:
    """Single patients' curves, which only a page shows."""
    cohort, forest = request.cohort, found.forest
    refined = forest.recipe == "default"
    pooled = f"An a{aggregated_name(forest)[1:]} pools the patients who share a patient's leaves"
    pools = (f"{who}'s {_rests_on(curve)}" for who, curve in found.patients.items())
    figure = patients_figure(found, request.scale, curve_label(cohort), competing_name(cohort))
    yield Chart(name, figure, f"{aggregated_name(forest)}s", sentences(pooled, *pools, WHY_REFINED if refined else ""))

    bands = {who: curve[:2] for who, curve in found.patients.items()}
    bands[WHOLE] = whole_cohort(forest), whole_cohort(forest, True) if forest.competes_ else None
    rows = [{"Curve": who} | _columns(*own, request.times, request.scale) for who, own in bands.items()]
    note = sentences(
        f"The table gives the {'refined' if refined else 'aggregated'} curves, with 95% limits in brackets. A curve "
        "stops, and the table shows a dash, where too few similar patients were still followed",
        f"The competing risk is that of {competing_name(cohort)} coming first"
        if forest.competes_
        else "The mean is the time free of the event (restricted mean survival)",
        description(forest),
    )
    yield Table(name, narrow(rows), note=note)


def _columns(band: Band, competing: Band | None, times: np.ndarray, scale: TimeScale) -> dict[str, str]:
    if competing is not None:
        others = band_columns(competing, times, scale, as_risk=True)
        return band_columns(band, times, scale, as_risk=True) | {f"Competing r{key[1:]}": others[key] for key in others}
    span = f"from {scale.format(band.start)} to" if band.start else "within"
    mean = "–" if np.isnan(band.at(times[-1])[0]) else scale.number(band.curve.area(times[-1]) - band.start)
    return band_columns(band, times, scale) | {f"Mean {span} {scale.format(times[-1])} ({scale.name})": mean}


def _rests_on(curve: PatientCurve) -> str:
    return f"rests on {count(curve.n_pooled, 'patient')}, worth {round(curve.effective_patients):,} counted equally."


def neighbours(cohort: Cohort, found: AggregatedCurves, scale: TimeScale) -> list[Block]:
    """The training patients who weigh most in one patient's pool."""
    (curve,) = found.patients.values()
    rows = np.argsort(-curve.shares, kind="stable")[: min(NEIGHBOURS, curve.n_pooled)]
    table = records(cohort, rows, scale).iloc[:, :MOST_COLUMNS]
    table.insert(1, "Share of the curve", [percent(share, 1) for share in curve.shares[rows]], allow_duplicates=True)
    return [
        Text("Who weighs most in this curve", "heading"),
        Text(f"The trees pool similar patients. The aggregated curve {_rests_on(curve)}"),
        Table("Neighbours", table),
    ]
