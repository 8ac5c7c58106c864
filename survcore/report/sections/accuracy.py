"""How well the models predict over follow-up."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.analysis.steps.predicting import scorable_patients
from survcore.analysis.steps.scoring import new_censoring_dependence
from survcore.cohort.wording import count, listing, percent, with_limits
from survcore.figures.accuracy import over_time_figure
from survcore.report.blocks import Block, Chart, Method, Metric, Metrics, Request, Table, Text
from survcore.report.sections import validation
from survcore.report.sections.validation import Subject, against_chance, decimals_to_part, late_entry
from survcore.runtime import InputError
from survcore.stats.influence import Estimate
from survcore.stats.outcome import Outcome
from survcore.validation.cross_validation import ADDITIVE_COX, COX, FOLDS, FOREST, KAPLAN_MEIER, why_no_random_forest
from survcore.validation.scores import Evaluation


class Measure(NamedTuple):
    name: str
    style: str
    meaning: str


MEASURES = {
    "ipa": Measure("Integrated IPA", ".1%", "The share of the integrated Brier score that the predictors remove."),
    "harrell_c": Measure("Harrell's C", ".3f", "How often the riskier of two has the event first. 0.5 is chance."),
    "uno_c": Measure("Uno's C", ".3f", "The same up to the horizon, corrected for censoring."),
    "brier": Measure("Integrated Brier score", ".3f", "The risks' squared error, averaged over time to the horizon."),
    "direct": Measure("Explained variation, direct", ".1%", "The share of absolute error that the predictors remove."),
    "indirect": Measure("Explained variation, indirect", ".1%", "The same, if the curves were exactly right."),
}  # fmt: skip
IF_COMPETING = {"harrell_c": "Wolbers' C", "uno_c": "Wolbers' C, weighted"}
OVER_TIME = {
    "model": "Model", "brier": "Brier score", "brier_lower": "Brier score, lower limit",
    "brier_upper": "Brier score, upper limit", "auc": "AUC", "auc_lower": "AUC, lower limit",
    "auc_upper": "AUC, upper limit", "direct_error": "Direct error", "indirect_error": "Indirect error",
}  # fmt: skip


def measures(outcome: Outcome) -> dict[str, Measure]:
    names = {} if outcome.competing is None else IF_COMPETING
    return {key: measure._replace(name=names.get(key, measure.name)) for key, measure in MEASURES.items()}


def verdict(found: Evaluation, subject: Subject) -> str:
    """The forest is better than Cox only if it clearly beats both Cox models."""
    opening, ipa = f"{subject.among(found.n_patients)}, {subject.forest}", found.estimate("ipa")
    coxes = sorted((COX, ADDITIVE_COX), key=lambda name: -found.estimate("ipa", name).value)
    if not ipa.lower > 0:
        useful = [name for name in coxes if found.estimate("ipa", name).lower > 0]
        cox = "Nor does either Cox model"
        if useful:
            theirs = with_limits(*found.estimate("ipa", useful[0]), ".1%")
            ahead = found.lead("ipa", over=useful[0]).upper < 0
            cox = f"{useful[0]} {'does better' if ahead else 'is not clearly better than the forest'}, at {theirs}"
        own = with_limits(*ipa, ".1%")
        return f"{opening} does not clearly beat having no predictors: its integrated IPA is {own}. {cox}."
    unbeaten = [name for name in coxes if not found.lead("ipa", over=name).lower > 0]
    if not unbeaten:
        apart, ending = coxes, ", clearly more than {}."
    elif found.lead("ipa", over=unbeaten[0]).upper < 0:
        apart, ending = unbeaten[:1], ", but {} does better."
    else:
        apart, ending = [], ". That is not clearly different from {}."
    shares = {name: found.estimate("ipa", name).value for name in apart or unbeaten[:1]}
    decimals = decimals_to_part(ipa.value, [shares[name] for name in apart], 1)
    named = " and ".join(f"{name} ({percent(share, decimals)})" for name, share in shares.items())
    removes = f"{opening} removes {percent(ipa.value, decimals)} of the prediction error (integrated IPA)"
    return removes + ending.format(named)


def overview(found: Evaluation, subject: Subject) -> list[Block]:
    outcome, scale = found.scored.outcome, subject.scale
    named = measures(outcome)
    rows = [
        {"Measure": name} | {model: with_limits(*found.estimate(measure, model), style) for model in found.models}
        for measure, (name, style, _) in named.items()
    ]
    if outcome.competing is None:
        shares = {name: percent(scores.medians_not_reached) for name, scores in found.models.items()}
        rows.append({"Measure": "Medians not reached"} | shares)
    numbers = [
        Metric(name, format(found.estimate(measure).value, f"z{style}"), meaning)
        for measure, (name, style, meaning) in named.items()
        if measure in ("ipa", "harrell_c", "direct", "indirect")
    ]
    exact = found.table.assign(horizon=scale.show(found.horizon), unit=scale.name)
    exact["measure"] = [named[measure].name for measure in exact["measure"]]
    leads = [
        f"over {cox} is {with_limits(*found.lead('ipa', over=cox), '.1%')} in integrated IPA and "
        f"{with_limits(*found.lead('harrell_c', over=cox), '.3f')} in {named['harrell_c'].name}"
        for cox in (COX, ADDITIVE_COX)
    ]
    return [
        Text(verdict(found, subject), "finding"),
        Text(_how_scored(found, subject)),
        Chart("brier-score", over_time_figure(found, "brier", scale), "Brier score"),
        Metrics(numbers),
        Table("Accuracy", pd.DataFrame(rows), exact),
        Text(f"Brackets hold 95% limits. The forest's lead {'; its lead '.join(leads)}."),
        *_shifted(found, subject),
        *(Text(note) for note in dict.fromkeys(note for scores in found.models.values() for note in scores.notes)),
    ]


def _how_scored(found: Evaluation, subject: Subject) -> str:
    outcome, folds = found.scored.outcome, found.scored.n_folds
    if subject.external:
        how = "Every model was fitted to the whole cohort in use."
    elif folds == FOLDS:
        how = f"Patients were split into {FOLDS} parts (folds), and each part was scored by models fitted to the rest."
    else:
        how = f"So large a cohort is scored on {folds} of its {FOLDS} parts, each by models fitted to the rest."
    competing = "" if outcome.competing is None else " Risks are absolute: a competing event counts as no event."
    capped = ", which is as late as enough patients were followed" if found.horizon_was_capped else ""
    return (
        f"{how} There are {count(found.n_patients, 'patient')} with {count(found.n_events, 'event')}, and "
        f"{percent((~outcome.ended).mean())} are censored. The horizon is {subject.scale.format(found.horizon)}"
        f"{capped}.{competing}{late_entry(found.start, subject.scale)}"
    )


def _shifted(found: Evaluation, subject: Subject) -> list[Block]:
    """Absolute error rewards risks that lie further from one half, even if they are the same for everyone."""
    null = found.estimate("direct", KAPLAN_MEIER).value
    if not subject.external or abs(null) < 0.005:
        return []
    return [
        Text(
            f"The two cohorts differ in overall risk, which alone gives a direct explained variation of "
            f"{percent(null, 1)} with no predictors. Beyond that, the forest's is "
            f"{with_limits(*found.lead('direct', over=KAPLAN_MEIER), '.1%')}."
        )
    ]


def caveats(analysis: Analysis, external: bool) -> list[Block]:
    """The new patients who were not scored, censoring that may bias the scores, and a rival asked for in vain."""
    notes = list(scorable_patients(analysis).get().notes) if external else []
    with suppress(InputError):  # too few were censored to tell, or to matter
        check = new_censoring_dependence if external else steps.censoring_dependence
        if causes := check(analysis).get().predictors:
            notes.append(
                f"How long patients were followed depends on {listing(causes)}. The scores allow for that only as far "
                "as it goes with the forest's predicted risk, and Harrell's C does not at all."
            )
    if analysis.settings.compare_random_forest and (reason := why_no_random_forest(analysis.analysed.outcome)):
        notes.append(reason)
    return [Text(note, "info") for note in notes]


def file_warnings(analysis: Analysis, external: bool) -> list[Block]:
    """What is doubtful in how the new patients' file was read. It goes before their scores."""
    return [Text(text, "warning") for text in scorable_patients(analysis).get().warnings] if external else []


def glossary(outcome: Outcome) -> list[Block]:
    meanings = {name: meaning for name, _, meaning in measures(outcome).values()}
    meanings["IPA"] = "The index of prediction accuracy. 0% is no better than having no predictors."
    meanings["Horizon"] = "The time up to which scores over follow-up are taken."
    meanings[ADDITIVE_COX] = (
        "An additive Cox model, in which each number's effect may bend. Plain Cox keeps it straight."
    )
    return [
        Text(f"{name}: {meaning[0].lower()}{meaning[1:]}") for name, meaning in (meanings | validation.MEANINGS).items()
    ]


def variation(found: Evaluation, subject: Subject) -> list[Block]:
    direct, outcome, scale = found.models[FOREST].variation.direct, found.scored.outcome, subject.scale
    exact = pd.DataFrame(
        [
            (model, name.capitalize(), errors.null_error, errors.model_error, errors.explained)
            for model, scores in found.models.items()
            for name, errors in scores.variation.estimators.items()
        ],
        columns=["Model", "Estimator", "D", "Dx", "Explained variation"],
    )
    shown = exact.assign(D=exact["D"].map("{:.3f}".format), Dx=exact["Dx"].map("{:.3f}".format))
    shown["Explained variation"] = [percent(value, 1) for value in exact["Explained variation"]]
    explained = found.estimate("direct")
    explains = "explains {} of the variation"
    if not (explained.lower > 0 and found.estimate("ipa").lower > 0):  # wrong risks can raise V, but never IPA
        explains = "has an explained variation of {}, but does not clearly beat having no predictors"
    weighted = (
        ""
        if outcome.competing is None and outcome.entry is None
        else " Schemper and Henderson's own form allows for neither competing events nor late entry, so errors here "
        "are weighted for censoring."
    )
    figure = over_time_figure(found, "direct_error", scale)
    return [
        Text(
            f"{subject.among(found.n_patients)}, {subject.forest} {explains.format(with_limits(*explained, '.1%'))}. "
            f"The mean error is D = {direct.null_error:.3f} without the predictors and Dx = {direct.model_error:.3f} "
            "with them.",
            "finding",
        ),
        Chart("error-over-time", figure, "Mean absolute error over time"),
        Table("Explained variation", shown, exact),
        *_shifted(found, subject),
        Text(
            "The error is the distance between a patient's predicted risk and their status, averaged over event times "
            f"up to {scale.format(found.limit)}. The direct estimator uses the observed status; the indirect one "
            "trusts the curves. Overconfident curves raise both, so read them beside integrated IPA "
            f"({percent(found.estimate('ipa').value, 1)}).{weighted}"
        ),
    ]


def discrimination(found: Evaluation, subject: Subject) -> list[Block]:
    scale, last = subject.scale, found.models[FOREST].over_time.iloc[-1]
    table = pd.concat([scores.over_time.assign(model=name) for name, scores in found.models.items()], ignore_index=True)
    exact = table[list(OVER_TIME)].rename(columns=OVER_TIME)
    exact.insert(1, scale.label, scale.show(table["time"].to_numpy()))
    auc = Estimate(last.auc, last.auc_lower, last.auc_upper)
    return [
        Text(
            f"{subject.among(found.n_patients)}, {subject.forest} has an AUC of "
            f"{with_limits(*auc, '.2f')} at {scale.format(found.horizon)}{against_chance(auc)}.",
            "finding",
        ),
        Chart("auc", over_time_figure(found, "auc", scale), "AUC over time"),
        Text(
            "How often a patient who has had the event by each time was given a higher risk than one who has not. "
            "The band holds the forest's 95% limits."
        ),
        Table("Scores over time", pd.DataFrame(), exact),
    ]


def chapter(request: Request, external: bool = False) -> Iterator[Block]:
    analysis, subject = request.analysis, Subject.of(request.analysis, external)
    yield from validation.own_chapter(request, subject)
    found = request.get(steps.accuracy(analysis, external), 0, 0.8)
    yield from overview(found, subject)
    yield from caveats(analysis, external)
    yield Text("Explained variation", "heading")
    yield from variation(found, subject)
    yield Text("AUC over time", "heading")
    yield from discrimination(found, subject)
    yield from _methods(found, subject)
    yield from validation.chapter(request, subject)
    if not external:
        yield Text("What the scores mean", "heading")
        yield from glossary(found.scored.outcome)


def _methods(found: Evaluation, subject: Subject) -> Iterator[Method]:
    outcome, folds, horizon = found.scored.outcome, found.scored.n_folds, subject.scale.format(found.horizon)
    if subject.external:
        yield Method(f"Models fitted to the whole cohort were scored on a second cohort, there up to {horizon}.")
        return
    part = "" if folds == FOLDS else f" ({folds} of them scored)"
    ranks = "Harrell's and Uno's C" if outcome.competing is None else "Wolbers' C for competing risks"
    yield Method(
        f"The forest, a Cox model and an additive Cox model were cross-validated on the same {FOLDS} folds{part}, with "
        f"patients ranked within folds. They were scored on {ranks}, "
        f"on the Brier score and its index of prediction accuracy (IPA), both integrated over time up to "
        f"{horizon} {{}}, and on explained variation {{}} {{}}. Limits came from influence "
        "functions, widened for the overlap of training sets.",
        (
            "Graf E, Schmoor C, Sauerbrei W, Schumacher M. Assessment and comparison of prognostic classification "
            "schemes for survival data. Stat Med 1999;18:2529-45.",
            "Schemper M, Henderson R. Predictive accuracy and explained variation in Cox regression. "
            "Biometrics 2000;56:249-55.",
            "Schemper M. Predictive accuracy and explained variation. Stat Med 2003;22:2299-308.",
        ),
    )
    if outcome.entry is not None:
        yield Method("Their censoring weights allowed for late entry, and patients were compared only while at risk.")
