"""The forest's risk groups, what it relies on, and its predictions as a table."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from survcore.analysis import steps
from survcore.analysis.steps.training import effect
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, listing, percent
from survcore.describe.groups import Comparison
from survcore.figures.curves import CurveStyle, survival_figure
from survcore.figures.effects import effect_figure, importance_figure
from survcore.forest import Forest
from survcore.forest.effects import Effect
from survcore.forest.importance import MAX_PREDICTORS
from survcore.forest.predictions import Predictions
from survcore.report.blocks import Block, Chart, Method, Table, Text
from survcore.report.request import Request
from survcore.report.sections.curves import curve_label, event_name, late_entry_note, least_shown, survival_table
from survcore.runtime import InputError
from survcore.validation.estimates import Estimate

TRUSTED_EVENTS = 50
REPORTED_EFFECTS = 4
OVERCONFIDENT = "The published recipe is overconfident. Use the default forest for predictions."
KRETOWSKA = "Krętowska M. The influence of censoring for the performance of survival tree ensemble. ICAISC 2010."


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


def importance(cohort: Cohort, table: pd.DataFrame) -> list[Block]:
    clear = table[table["lower"] > 0]["predictor"]
    most = f"The forest relies most on {listing(clear[:3])}." if len(clear) else "No one predictor clearly matters."
    cut = f" Only the {MAX_PREDICTORS} most used were tried." if cohort.X.shape[1] > MAX_PREDICTORS else ""
    return [
        Text(most, "finding"),
        Chart("importance", importance_figure(table), "What the forest relies on"),
        Text(
            "The accuracy (integrated IPA) that is lost when one predictor is shuffled among patients. The 95% limits "
            f"allow for the number of predictors. Related ones share their credit, and importance is not cause.{cut}"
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
    analysis, cohort, times, scale = request.analysis, request.cohort, request.times, request.scale
    least, trained = least_shown(request), request.get(steps.forest(analysis), 0, 0.2)
    groups = request.get(steps.risk_groups(analysis), 0.2, 0.7)
    if all(len(arm.outcome) >= least for arm in groups.arms):
        yield finding(cohort, trained, groups, steps.ranking(analysis).get(), times, scale)
        yield from [description(trained), *cautions(cohort, trained, scale)]
        yield from risk_groups(cohort, groups, times, scale)
    else:
        yield Text(f"The risk groups are not shown, as one has fewer than {least} patients.", "info")
        yield from cautions(cohort, trained, scale)
    yield Text("Importance", "heading")
    table = request.get(steps.importance(analysis), 0.7, 0.95)
    yield from importance(cohort, table)
    found = []
    for name in table["predictor"][table["lower"] > 0][:REPORTED_EFFECTS]:
        with suppress(InputError):  # too few patients differ in it
            found.append(request.get(effect(analysis, name), 0.95, 0.95))
    yield from [Text("Effects", "heading")] * bool(found) + effects(cohort, found, scale)
    yield _method(trained)


def _method(forest: Forest) -> Method:
    opening = f"A dipolar survival forest {{}} of {forest.n_estimators_:,} trees was grown"
    if forest.recipe == "published":
        pooled = "Aalen-Johansen curves, with each tree counted equally" if forest.competes_ else "Kaplan-Meier curves"
        return Method(f"{opening} as published, and predicted by pooled {pooled}.", (KRETOWSKA,))
    causes = " One was grown for each cause, and their hazards gave the absolute risks." * forest.competes_
    return Method(
        f"{opening} with Survcore's default recipe: half on the outcomes, and half on the residuals of a penalised Cox "
        "model with splines. The pooled hazards were combined with that model by weights learned out of bag."
        f"{causes} Importance was the out-of-bag fall in integrated IPA on permuting a predictor.",
        (KRETOWSKA,),
    )
