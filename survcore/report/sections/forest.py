"""The forest's risk groups, what it relies on, and its predictions as a table."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.analysis.steps.scoring import scored_patients
from survcore.analysis.steps.training import effect
from survcore.cohort import Cohort
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, listing, percent
from survcore.describe.groups import Comparison
from survcore.figures.curves import CurveStyle, survival_figure
from survcore.figures.effects import effect_figure, importance_figure
from survcore.figures.patient_curves import (
    REFINED,
    WHOLE,
    aggregated_name,
    groups_figure,
    patients_figure,
    stacked_figure,
)
from survcore.forest import Forest
from survcore.forest.aggregation import Aggregation
from survcore.forest.importance import MAX_PREDICTORS
from survcore.forest.partial_dependence import Effect
from survcore.forest.patient import PatientCurve, Predictions
from survcore.report.blocks import Block, Chart, Method, Request, Table, Text, narrow
from survcore.report.sections.curves import (
    band_columns,
    competing_name,
    curve_label,
    event_name,
    late_entry_note,
    risk_text,
    risks_at,
    survival_table,
)
from survcore.runtime import InputError
from survcore.stats.influence import Estimate
from survcore.stats.kaplan_meier import Band, outcome_band

TRUSTED_EVENTS = 50
REPORTED_EFFECTS = 4
OVERCONFIDENT = "The published recipe is overconfident. Use the default forest for predictions."
KRETOWSKA = "Krętowska M. The influence of censoring for the performance of survival tree ensemble. ICAISC 2010."
NEIGHBOURS, NEIGHBOUR_COLUMNS = 8, 30
WHY_REFINED = (
    "The refined curve is the forest's prediction, and differs because the default recipe smooths the pool's steps and "
    "blends it with a Cox model of the whole cohort."
)


def finding(
    cohort: Cohort, forest: Forest, groups: Comparison, ranking: Estimate, times: np.ndarray, scale: TimeScale
) -> Text:
    return Text(_headline(cohort, forest.recipe, groups, ranking, times, scale), "finding")


def description(forest: Forest) -> Text:
    recipe = "grown as published" if forest.recipe == "published" else "that refine a Cox model with curved effects"
    trees = count(forest.n_estimators_, "tree")
    return Text(f"The forest has {trees} {recipe}. Each patient here is predicted without their own outcome.")


def cautions(cohort: Cohort, forest: Forest, scale: TimeScale) -> list[Block]:
    blocks: list[Block] = []
    if forest.start_:
        start = scale.format(forest.start_)
        blocks.append(
            Text(f"Too few had entered earlier, so curves are for those free of any event at {start}.", "info")
        )
    if cohort.n_events < TRUSTED_EVENTS:
        few = f"There are too few events to trust a forest: {cohort.n_events}, where it needs about {TRUSTED_EVENTS}."
        blocks.append(Text(f"{few} Treat its curves as a sketch, and prefer the curves by group.", "warning"))
    if forest.recipe == "published":
        blocks.append(Text(OVERCONFIDENT, "warning"))
    return blocks


def _headline(
    cohort: Cohort, recipe: str, groups: Comparison, ranking: Estimate, times: np.ndarray, scale: TimeScale
) -> str:
    opening = "Cross-validated in this cohort,"
    if len(groups.arms) < 2 or not ranking.lower > 0.5:
        return f"{opening} the {recipe} forest cannot clearly tell high-risk from low-risk patients."
    low, high = (groups.arms[place].band.at(times)[0] for place in (0, -1))
    known = np.flatnonzero(~np.isnan(low + high))
    if not len(known) or low[at := known[len(known) // 2]] <= high[at]:
        return f"{opening} the {recipe} forest ranks patients by risk better than chance."
    time, theirs = scale.format(times[at]), f"the {recipe} forest's low-risk patients"
    if cohort.n_competing:
        return (
            f"{opening} the risk of {event_name(cohort)} by {time} was {percent(1 - low[at])} in {theirs}, "
            f"against {percent(1 - high[at])} in its high-risk ones."
        )
    state = "alive" if cohort.endpoint == "death" else "free of the event"
    return (
        f"{opening} {percent(low[at])} of {theirs} were {state} at {time}, against {percent(high[at])} of its "
        "high-risk ones."
    )


def risk_groups(cohort: Cohort, groups: Comparison, times: np.ndarray, scale: TimeScale) -> list[Block]:
    grouped = sum(len(arm.outcome) for arm in groups.arms)
    who = "Patients" if grouped == len(cohort) else f"{grouped:,} of the {len(cohort):,} patients,"
    style = CurveStyle(curve_label=curve_label(cohort))
    return [
        Chart("risk-groups", survival_figure(groups.arms, scale, style), "What happened in each risk group"),
        Text(f"{who} grouped by a forest that was trained without them (cross-validation), and what then happened."),
        *late_entry_note(groups.arms, scale),
        survival_table("Risk groups", groups.arms, times, scale),
    ]


def whole_cohort(forest: Forest, competing: bool = False) -> Band:
    """The cohort's own curve, from the same start as the forest's."""
    outcome = forest.model_.outcome
    return outcome_band(outcome.swapped() if competing else outcome, forest.start_)


def aggregated(analysis: Analysis) -> list[Block]:
    """The risk groups' aggregated curves. The forest and the groups must be ready, and this is then quick."""
    cohort, forest, scale = analysis.analysed, steps.forest(analysis).get(), analysis.time_scale
    aggregation, scored = Aggregation.of(forest.model_), scored_patients(analysis).get().rows
    arms, name = steps.risk_groups(analysis).get().arms, aggregated_name(forest.competes_)
    groups = {arm.name: (aggregation.of_group(scored[arm.rows]), arm.band.end) for arm in arms}
    figure = groups_figure(groups, whole_cohort(forest), scale, curve_label(cohort), forest.competes_)
    return [
        Chart("aggregated-curves", figure, f"{name} of each risk group"),
        Text(
            f"Each group's a{name[1:]} pools the leaves that its patients reach, in the trees that left them out. "
            "Leaves also hold patients of other groups, so these curves are the forest's estimates, not what happened."
        ),
    ]


def clearly_important(table: pd.DataFrame) -> list[str]:
    return table["predictor"][table["lower"] > 0].tolist()


def importance(cohort: Cohort, forest: Forest, table: pd.DataFrame) -> list[Block]:
    clear = clearly_important(table)
    most = f"The forest relies most on {listing(clear[:3])}." if len(clear) else "No one predictor clearly matters."
    cut = f" Only the {MAX_PREDICTORS} most used were tried." if cohort.X.shape[1] > MAX_PREDICTORS else ""
    rival = " Predictors of the competing event count too, as they change the absolute risk." * forest.competes_
    gaps = forest.features_.gap_names
    unshown = f"The forest also uses whether there is a value at all for {listing(gaps)}. That is not counted here."
    return [
        Text(most, "finding"),
        *([Text(unshown, "info")] if gaps else []),
        Chart("importance", importance_figure(table), "What the forest relies on"),
        Text(
            "The fit (out-of-bag log-likelihood per event) that is lost when one predictor is shuffled among the "
            "patients who have a value for it. The 95% limits allow for the number of predictors. Related ones share "
            f"their credit, and importance is not cause.{rival}{cut}"
        ),
        Table(
            "Importance",
            pd.DataFrame(),
            table.set_axis(["Predictor", "Importance", "Lower limit", "Upper limit"], axis=1),
        ),
    ]


def effects(cohort: Cohort, found: list[Effect], scale: TimeScale) -> list[Block]:
    """A sentence, a chart for each predictor on one scale of risk, and a note."""
    if not found:
        return []
    widest, time = max(found, key=lambda each: np.ptp(each.risk)), scale.format(found[0].time)
    low, high, top = percent(widest.risk.min()), percent(widest.risk.max()), max(each.risk.max() for each in found)
    change = f"stays near {low} for any value" if low == high else f"runs from {low} to {high} over the values"
    return [
        Text(f"The forest's average risk of {event_name(cohort)} by {time} {change} of {widest.predictor}.", "finding"),
        *(
            Chart(f"effect-{place}", effect_figure(each, f"Risk by {time}", top), f"Risk by {each.predictor}")
            for place, each in enumerate(found, 1)
        ),
        Text(
            "Each line is the average predicted risk if every patient had that value and nothing else changed. Grey "
            "bars count the patients, and rare values are left off. It describes the forest, not what treatment would "
            "do, and a predictor that is not clearly important may slope by chance."
        ),
    ]


def predictions_table(found: Predictions, scale: TimeScale) -> pd.DataFrame:
    """A row a patient. A time past the end of their curve is blank, and an infinite median is not reached."""
    table = pd.DataFrame({"Patient ID": found.ids, "Risk score": found.curves.risk})
    for place, time in enumerate(map(scale.format, found.times)):
        if found.competing is None:
            table[f"Survival at {time}"] = found.curves.survival[:, place]
        else:
            table[f"Risk by {time}"] = 1 - found.curves.survival[:, place]
            table[f"Competing risk by {time}"] = found.competing[:, place]
    if found.competing is None:
        table[f"Median ({scale.name})"] = scale.show(found.curves.median)
    return table


def chapter(request: Request) -> Iterator[Block]:
    analysis, times, scale = request.analysis, request.times, request.scale
    cohort = request.shown(request.cohort)
    trained = request.get(steps.forest(analysis), 0, 0.2)
    groups = request.get(steps.risk_groups(analysis), 0.2, 0.7)
    if not request.shown(groups).n_hidden:
        yield finding(cohort, trained, groups, steps.ranking(analysis).get(), times, scale)
        yield from [description(trained), *cautions(cohort, trained, scale)]
        yield from risk_groups(cohort, groups, times, scale)
        yield from aggregated(analysis)
    else:
        yield Text(f"The risk groups are not shown, as one has fewer than {SMALLEST_SHARED} patients.", "info")
        yield from cautions(cohort, trained, scale)
    yield Text("Importance", "heading")
    table = request.get(steps.importance(analysis), 0.7, 0.95)
    yield from importance(cohort, trained, table)
    found = []
    shown = REPORTED_EFFECTS if request.with_patients or cohort.n_events >= SMALLEST_SHARED else 0
    for name in clearly_important(table)[:shown]:
        with suppress(InputError):  # too few patients differ in it
            found.append(request.get(effect(analysis, name), 0.95, 0.95))
    yield from [Text("Effects", "heading")] * bool(found) + effects(cohort, found, scale)
    yield _method(trained)


def _method(forest: Forest) -> Method:
    opening = f"A dipolar survival forest {{}} of {forest.n_estimators_:,} trees was grown"
    if forest.recipe == "published":
        pooled = "Aalen-Johansen curves, with each tree counted equally" if forest.competes_ else "Kaplan-Meier curves"
        return Method(f"{opening} as published, and predicted by aggregated {pooled}.", (KRETOWSKA,))
    causes = " One was grown for each cause, and their hazards gave the absolute risks." * forest.competes_
    return Method(
        f"{opening} with Survcore's default recipe: half on the outcomes, and half on the residuals of a penalised Cox "
        "model with splines. The pooled hazards were combined with that model by weights learned out of bag."
        f"{causes} {aggregated_name(forest.competes_)}s pooled the leaves of the first half. Importance was the "
        "out-of-bag fall in log-likelihood per event on permuting a predictor's recorded values.",
        (KRETOWSKA,),
    )


def patient_curves(
    name: str, patients: dict[str, PatientCurve], cohort: Cohort, forest: Forest, times: np.ndarray, scale: TimeScale
) -> list[Block]:
    competes, refined = forest.competes_, forest.recipe == "default"
    label, whole = curve_label(cohort), whole_cohort(forest)
    first = next(iter(patients.values()), None)
    if first is not None and first.competing is not None and len(patients) == 1:
        kind = REFINED if refined else aggregated_name(True)
        names = f"{kind}: {event_name(cohort)}", f"Stacked on it: {competing_name(cohort)}"
        chart = stacked_figure(first.band, first.competing, first.aggregated if refined else None, names, whole, scale)
    else:
        chart = patients_figure(patients, refined, whole, scale, label, competes)
    rows = [{"Curve": who} | _columns(curve.band, curve.competing, times, scale) for who, curve in patients.items()]
    rows.append({"Curve": WHOLE} | _columns(whole, whole_cohort(forest, True) if competes else None, times, scale))
    meaning = (
        f"The competing risk is that of {competing_name(cohort)} coming first."
        if competes
        else "The mean is the time free of the event (restricted mean survival)."
    )
    tabulated = f"The table gives the {'refined' if refined else 'aggregated'} curves, with 95% limits in brackets."
    ending = "A curve stops, and the table shows a dash, where too few similar patients were still followed."
    pools = [f"{who}'s {_rests_on(curve)}" for who, curve in patients.items()]
    pooled = f"An a{aggregated_name(competes)[1:]} pools the patients who share a patient's leaves."
    return [
        Chart(name, chart),
        Text(" ".join([pooled, *pools])),
        *([Text(WHY_REFINED)] if refined else []),
        Table(name, narrow(rows)),
        Text(f"{tabulated} {ending} {meaning}"),
    ]


def _rests_on(curve: PatientCurve) -> str:
    pooled = count(curve.n_pooled, "patient")
    return f"rests on {pooled}, worth {round(curve.effective_patients):,} counted equally."


def neighbours(cohort: Cohort, curve: PatientCurve, scale: TimeScale) -> list[Block]:
    rows = np.argsort(-curve.shares, kind="stable")[: min(NEIGHBOURS, curve.n_pooled)]
    outcome, recorded = cohort.outcome[rows], scale.as_recorded
    kinds = np.where(outcome.event, "Event", np.where(outcome.ended, "Competing event", "Censored"))
    lead = {
        "Patient": cohort.ids[rows],
        "Weight": [percent(share, 1) for share in curve.shares[rows]],
        "Outcome": [f"{kind} at {recorded.format(time)}" for kind, time in zip(kinds, outcome.time, strict=True)],
    }
    if outcome.entry is not None:
        lead["Entered at"] = [recorded.format(time) for time in outcome.entry]
    values = cohort.X.iloc[rows, :NEIGHBOUR_COLUMNS].reset_index(drop=True)
    values = values.rename(columns=lambda name: f"{name} " if name in lead else name)
    return [
        Text("Who weighs most in this curve", "heading"),
        Text(f"The trees pool similar patients. The aggregated curve {_rests_on(curve)}"),
        Table("Neighbours", pd.DataFrame(lead).join(values)),
    ]


def _columns(band: Band, competing: Band | None, times: np.ndarray, scale: TimeScale) -> dict[str, str]:
    if competing is None:
        return band_columns(band, times, scale) | _mean(band, times[-1], scale)
    risks = zip(times, risks_at(competing, times).T, strict=True)
    others = {f"Competing risk by {scale.format(time)}": risk_text(values) for time, values in risks}
    return band_columns(band, times, scale, as_risk=True) | others


def _mean(band: Band, end: float, scale: TimeScale) -> dict[str, str]:
    span = f"from {scale.format(band.start)} to" if band.start else "within"
    mean = "–" if np.isnan(band.at(end)[0]) else scale.number(band.curve.area(end) - band.start)
    return {f"Mean {span} {scale.format(end)} ({scale.name})": mean}
