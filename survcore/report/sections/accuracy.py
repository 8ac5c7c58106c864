"""How well the models predict over follow-up, and whether there were enough events to develop one."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analysis import steps
from survcore.analysis.steps.modelling import cox_spec
from survcore.cohort.wording import count, percent, with_limits
from survcore.figures.accuracy import over_time_figure
from survcore.regression.estimates import Sample
from survcore.report.blocks import Block, Chart, Method, Metric, Metrics, Request, Table, Text, catalogued
from survcore.report.sections.validation import (
    MODEL_SETTINGS,
    WORDS,
    Subject,
    against_chance,
    decimals_to_part,
    for_both,
    stacked,
    too_late,
)
from survcore.stats.influence import Estimate
from survcore.stats.outcome import Outcome
from survcore.validation.cross_validation import ADDITIVE_COX, COX, FOREST, KAPLAN_MEIER
from survcore.validation.scores import Evaluation

GRAF = (
    "Graf E, Schmoor C, Sauerbrei W, Schumacher M. Assessment and comparison of prognostic classification schemes for "
    "survival data. Stat Med 1999;18:2529-45."
)
SCHEMPER = (
    "Schemper M, Henderson R. Predictive accuracy and explained variation in Cox regression. "
    "Biometrics 2000;56:249-55.",
    "Schemper M. Predictive accuracy and explained variation. Stat Med 2003;22:2299-308.",
)
RILEY = (
    "Riley RD, Snell KIE, Ensor J, et al. Minimum sample size for developing a multivariable prediction model: "
    "part II - binary and time-to-event outcomes. Stat Med 2019;38:1276-96."
)


def measures(outcome: Outcome) -> dict[str, list[str]]:
    """Each measure's name, format and meaning."""
    return WORDS["over_follow_up"] | ({} if outcome.competing is None else WORDS["if_competing"])


def rivals_of(found: Evaluation) -> list[str]:
    return [name for name in (FOREST, COX, ADDITIVE_COX) if name in found.models and name != found.main]


def verdict(found: Evaluation, subject: Subject) -> str:
    """The main model is called better only if it clearly beats every rival."""
    opening = f"{subject.among(found.n_patients)}, {subject.model}"
    ipa = found.estimate("ipa")
    rivals = sorted(rivals_of(found), key=lambda name: -found.estimate("ipa", name).value)
    claim = "removes {} of the prediction error (integrated IPA)"
    if not ipa.lower > 0:
        claim = f"does not clearly beat having no predictors: its integrated IPA is {with_limits(*ipa, '.1%')}"
        rivals = [name for name in rivals if found.estimate("ipa", name).lower > 0]
    if not rivals:
        return f"{opening} {claim.format(percent(ipa.value, 1))}."
    rival = max(rivals, key=lambda name: not found.lead("ipa", over=name).lower > 0)  # the best that is unbeaten
    _, lower, upper = found.lead("ipa", over=rival)
    relation = "clearly more than" if lower > 0 else "clearly less than" if upper < 0 else "not clearly different from"
    theirs = found.estimate("ipa", rival).value
    decimals = decimals_to_part(ipa.value, theirs, 1) if lower > 0 or upper < 0 else 1
    claim = claim.format(percent(ipa.value, decimals))
    return f"{opening} {claim}. That is {relation} {rival} ({percent(theirs, decimals)})."


@for_both("accuracy", "Accuracy over follow-up", ("horizon",))
def overview(request: Request, subject: Subject) -> Iterator[Block]:
    found = request.get(steps.accuracy(request.analysis, subject.external))
    outcome = found.scored.outcome
    scale = request.scale
    horizon = scale.format(found.horizon)
    named = measures(outcome)
    yield Text(verdict(found, subject), "finding")
    yield from too_late(request.analysis.settings.horizon, found.horizon, scale)
    competing = "" if outcome.competing is None else " Risks are absolute: a competing event counts as no event."
    yield Chart(
        "brier-score", over_time_figure(found, "brier", scale), "Brier score",
        f"{subject.design} There are {count(found.n_patients, 'patient')} with {count(found.n_events, 'event')}, and "
        f"{percent((~outcome.ended).mean())} are censored. Scores are up to {horizon}{scale.condition(found.start)}."
        f"{competing}",
    )  # fmt: skip
    yield Metrics([
        Metric(name, format(found.estimate(measure).value, f"z{style}"), meaning)
        for measure, (name, style, meaning) in named.items()
        if measure not in ("uno_c", "brier")
    ])  # fmt: skip
    rows = [
        {"Measure": name} | {model: with_limits(*found.estimate(measure, model), style) for model in found.models}
        for measure, (name, style, _) in named.items()
    ]
    exact = found.table.assign(horizon=scale.show(found.horizon), unit=scale.name)
    exact["measure"] = [named[measure][0] for measure in exact["measure"]]
    leads = "".join(
        f" The lead of {subject.model} over {rival} is {with_limits(*found.lead('ipa', over=rival), '.1%')} in "
        f"integrated IPA and {with_limits(*found.lead('harrell_c', over=rival), '.3f')} in {named['harrell_c'][0]}."
        for rival in rivals_of(found)
    )
    note = f"{subject.among(found.n_patients)}. Brackets hold 95% limits.{leads}"
    yield Table("Accuracy", pd.DataFrame(rows), exact, title=f"Accuracy up to {horizon}", note=note)
    yield from _shifted(found, subject)
    yield from map(Text, dict.fromkeys(note for each in found.models.values() for note in each.notes))
    yield from subject.caveats()
    ranks = "Harrell's and Uno's C" if outcome.competing is None else "Wolbers' C for competing risks"
    widened = ", widened for the overlap of training sets" if found.scored.n_folds > 1 else ""
    yield Method(
        f"Models were scored on {ranks}, and on the Brier score and its index of prediction accuracy (IPA), both "
        f"integrated over time up to {horizon} {{}}. Limits came from influence functions{widened}.",
        (GRAF,),
    )
    if outcome.entry is not None:
        yield Method("Censoring weights allowed for late entry, and patients were compared only while at risk.")


def _shifted(found: Evaluation, subject: Subject) -> Iterator[Block]:
    """Absolute error rewards risks that lie further from one half, even if they are the same for everyone."""
    null = found.estimate("direct", KAPLAN_MEIER).value
    if (subject.external or found.scored.test_set) and abs(null) >= 0.005:
        yield Text(
            f"The two sets of patients differ in overall risk, which alone gives a direct explained variation of "
            f"{percent(null, 1)} with no predictors. Beyond that, {subject.model} has "
            f"{with_limits(*found.lead('direct', over=KAPLAN_MEIER), '.1%')}."
        )


@for_both("explained-variation", "Explained variation", ("horizon",))
def variation(request: Request, subject: Subject) -> Iterator[Block]:
    found = request.get(steps.accuracy(request.analysis, subject.external))
    direct = found.variations[found.main].direct
    outcome = found.scored.outcome
    explained = found.estimate("direct")
    explains = "explains {} of the variation"
    if not (explained.lower > 0 and found.estimate("ipa").lower > 0):  # wrong risks can raise V, but never IPA
        explains = "has an explained variation of {}, but does not clearly beat having no predictors"
    yield Text(
        f"{subject.among(found.n_patients)}, {subject.model} {explains.format(with_limits(*explained, '.1%'))}. "
        f"The mean error is D = {direct.null_error:.3f} without the predictors and Dx = {direct.model_error:.3f} "
        "with them.",
        "finding",
    )
    yield Chart(
        "error-over-time", over_time_figure(found, "direct_error", request.scale), "Mean absolute error over time"
    )
    exact = pd.concat({model: each.table for model, each in found.variations.items()}).reset_index(0)
    exact.columns = ["Model", "Estimator", "D", "Dx", "Explained variation"]
    exact["Estimator"] = exact["Estimator"].str.capitalize()
    shown = exact.assign(D=exact["D"].map("{:.3f}".format), Dx=exact["Dx"].map("{:.3f}".format))
    shown["Explained variation"] = [percent(value, 1) for value in exact["Explained variation"]]
    weighted = "" if outcome.competing is None and outcome.entry is None else (
        " Schemper and Henderson's own form allows for neither competing events nor late entry, so errors here are "
        "weighted for censoring."
    )  # fmt: skip
    yield Table(
        "Explained variation", shown, exact,
        note="The error is the distance between a patient's predicted risk and their status, averaged over event times "
        f"up to {request.scale.format(found.limit)}. The direct estimator uses the observed status; the indirect one "
        "trusts the curves. Overconfident curves raise both, so read them beside integrated IPA "
        f"({percent(found.estimate('ipa').value, 1)}).{weighted}",
    )  # fmt: skip
    yield from _shifted(found, subject)
    yield from subject.caveats()
    yield Method("Explained variation was estimated directly {} and indirectly {}.", SCHEMPER)


@for_both("auc-over-time", "AUC over time", ("horizon",))
def discrimination(request: Request, subject: Subject) -> Iterator[Block]:
    found = request.get(steps.accuracy(request.analysis, subject.external))
    scale = request.scale
    auc = Estimate(*found.over_time[found.main].iloc[-1][["auc", "auc_lower", "auc_upper"]])
    yield Text(
        f"{subject.among(found.n_patients)}, {subject.model} has an AUC of {with_limits(*auc, '.2f')} at "
        f"{scale.format(found.horizon)}{against_chance(auc)}.",
        "finding",
    )
    yield Chart(
        "auc", over_time_figure(found, "auc", scale), "AUC over time",
        "How often a patient who has had the event by each time was given a higher risk than one who has not. "
        f"The band holds 95% limits for {subject.model}.",
    )  # fmt: skip
    yield Table("Scores over time", pd.DataFrame(), stacked(found.over_time, scale))
    yield from subject.caveats()


@catalogued("sample-size", "Were there enough events?", (*MODEL_SETTINGS, "calibration_time"))
def sample_size(request: Request) -> Iterator[Block]:
    found = request.get(steps.validation(request.analysis, False, COX)).main
    cohort = request.cohort
    # Every candidate counts, whether or not a lasso selects it.
    model = cox_spec(request.analysis.settings).model()
    n_parameters = Sample.unimputed(cohort.X, cohort.y, terms=model.terms or None, **model.shape()).x.shape[1]
    needed = found.sample_size(n_parameters)
    has = f"The Cox model has {count(n_parameters, 'candidate parameter')} for {cohort.summary}."
    if not (found.estimate("auc").lower > 0.5 and np.isfinite(needed).all()):
        yield Text(f"{has} It does not clearly predict, so Riley's criteria cannot be shown to be met.", "finding")
        return
    patients = needed.max()
    yield Text(
        f"{has} That is {'enough' if len(cohort) >= patients else 'too few'} by Riley's criteria, which ask for about "
        f"{patients:,.0f} patients with {patients * cohort.n_events / len(cohort):,.0f} events.",
        "finding",
    )
    yield Text(
        "It takes {:,.0f} patients for coefficients that need shrinking by under 10%, {:,.0f} for an R² that is under "
        "0.05 too high, and {:,.0f} to know the overall risk within 5 points. These rest on the model's own held-out "
        "R², so they are rough. Predictors that were dropped by hand count too, and are not counted.".format(*needed),
        "info",
    )
    yield Method("The sample size was judged by Riley's criteria {}, from the held-out Cox-Snell R².", (RILEY,))


@catalogued("score-meanings", "What the scores mean", by_endpoint=False)
def glossary(request: Request) -> Iterator[Block]:
    meanings = {name: meaning for name, _, meaning in measures(request.cohort.outcome).values()} | WORDS["meanings"]
    return (Text(f"{name}. {meaning}") for name, meaning in meanings.items())
