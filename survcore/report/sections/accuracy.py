"""How well the models predict."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analysis import steps
from survcore.analysis.steps.scoring import Calibration
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import percent, with_limits
from survcore.figures.accuracy import calibration_figure, over_time_figure
from survcore.report.blocks import Block, Chart, Method, Metric, Metrics, Table, Text
from survcore.report.request import Request
from survcore.validation.held_out import COX, FOREST, fold_count
from survcore.validation.scores import Evaluation

# For each measure: its name, its number format and its meaning.
MEASURES = {
    "ipa": ("IPA", ".1%", "The share of the Brier score that the predictors remove. Overconfidence lowers it."),
    "harrell_c": ("Harrell's C", ".3f", "How often the riskier of two patients fails first. 0.5 is chance."),
    "uno_c": ("Uno's C", ".3f", "The same up to the horizon, corrected for censoring."),
    "brier": ("Brier score", ".3f", "The mean squared error of the curves up to the horizon. Lower is better."),
    "direct": ("Explained variation, direct", ".1%", "The share of absolute error that the predictors remove."),
    "indirect": ("Explained variation, indirect", ".1%", "The same, if the predicted curves were exactly right."),
}  # fmt: skip


def verdict(found: Evaluation) -> str:
    ipa, lead = found.estimate("ipa"), found.lead("ipa")
    if not ipa.lower > 0:
        cox = "Cox does" if found.estimate("ipa", COX).lower > 0 else "Nor does Cox"
        return f"The forest does not clearly beat having no predictors (IPA {percent(ipa.value, 1)}). {cox}."
    removes = f"The forest removes {percent(ipa.value, 1)} of the prediction error"
    cox = percent(found.estimate("ipa", COX).value, 1)
    if lead.lower > 0:
        return f"{removes}, clearly more than Cox ({cox})."
    if lead.upper < 0:
        return f"{removes}, but Cox does better ({cox})."
    return f"{removes}. Cox ({cox}) is as good, as far as these patients can show."


def overview(found: Evaluation, scale: TimeScale, external: bool) -> list[Block]:
    how = (
        "All models were fitted to the cohort in use, and are scored on the new patients."
        if external
        else f"The forest is scored out of bag, the others by {fold_count(found.n_patients)}-fold cross-validation."
    )
    capped = ", which is as late as enough patients were followed" if found.horizon_was_capped else ""
    rows = [
        {"Measure": name} | {model: with_limits(*found.estimate(measure, model), style) for model in found.models}
        for measure, (name, style, _) in MEASURES.items()
    ]
    rows.append(
        {"Measure": "Medians not reached"} | {name: percent(s.medians_not_reached) for name, s in found.models.items()}
    )
    numbers = [
        Metric(name, format(found.estimate(measure).value, f"z{style}"), meaning)
        for measure, (name, style, meaning) in MEASURES.items()
        if measure in ("ipa", "harrell_c", "direct", "indirect")
    ]
    return [
        Text(verdict(found), "finding"),
        Text(
            f"{how} There are {found.n_patients:,} patients, {percent(1 - found.n_events / found.n_patients)} of them "
            f"censored. The horizon is {scale.format(found.horizon)}{capped}."
        ),
        Chart("brier-score", over_time_figure(found, "brier", "Brier score (lower is better)", scale)),
        Metrics(numbers),
        Table("Accuracy", pd.DataFrame(rows), found.table.assign(horizon=scale.show(found.horizon), unit=scale.name)),
        Text(
            "Brackets hold 95% bootstrap limits. The forest's lead over Cox is "
            f"{with_limits(*found.lead('ipa'), '.1%')} in IPA and "
            f"{with_limits(*found.lead('harrell_c'), '.3f')} in Harrell's C."
        ),
        *(Text(note) for scores in found.models.values() for note in scores.notes),
    ]


def glossary() -> list[Block]:
    return [Text(f"{name}: {meaning[0].lower()}{meaning[1:]}") for name, _, meaning in MEASURES.values()]


def variation(found: Evaluation, scale: TimeScale) -> list[Block]:
    direct = found.models[FOREST].variation.direct
    exact = pd.DataFrame(
        [
            (model, name.capitalize(), errors.null_error, errors.model_error, errors.explained)
            for model, scores in found.models.items()
            for name, errors in scores.variation._asdict().items()
        ],
        columns=["Model", "Estimator", "D", "Dx", "Explained variation"],
    )
    shown = exact.assign(D=exact["D"].map("{:.3f}".format), Dx=exact["Dx"].map("{:.3f}".format))
    shown["Explained variation"] = [percent(value, 1) for value in exact["Explained variation"]]
    return [
        Text(
            f"The mean error is D = {direct.null_error:.3f} without the predictors and Dx = {direct.model_error:.3f} "
            f"with the forest, so it explains {percent(direct.explained, 1)} of the variation.",
            "finding",
        ),
        Chart("error-over-time", over_time_figure(found, "direct_error", "Mean absolute error, direct", scale)),
        Table("Explained variation", shown, exact),
        Text(
            "The error is the distance between a patient's predicted survival and their status, averaged over all "
            "event times. The direct estimator uses the observed status; the indirect one trusts the curves. "
            f"Overconfident curves raise both, so read them beside IPA ({percent(found.estimate('ipa').value, 1)})."
        ),
    ]


def discrimination(found: Evaluation, scale: TimeScale) -> list[Block]:
    tables = [scores.over_time.assign(model=name) for name, scores in found.models.items()]
    over_time = pd.concat(tables).assign(time=lambda table: scale.show(table["time"]), unit=scale.name)
    return [
        Chart("auc", over_time_figure(found, "auc", "AUC (0.5 is chance)", scale)),
        Text(
            "How often a patient who has had the event by each time was given a higher risk than one who has not. "
            "The band is the forest's 95% bootstrap interval."
        ),
        Table("Scores over time", pd.DataFrame(), over_time),
    ]


def calibration(found: Calibration, scale: TimeScale) -> list[Block]:
    (time, tables), forest = found, found[1][FOREST].dropna(subset="observed")
    when, gap = scale.format_horizon(time), np.abs(forest["predicted"] - forest["observed"])
    exact = pd.concat(
        [table.assign(model=name, time=scale.show(time), unit=scale.name) for name, table in tables.items()]
    )
    mean_gap = 100 * (gap * forest["patients"]).sum() / max(1, forest["patients"].sum())
    return [
        Text(
            f"By {when}, the forest's predicted risks are on average {mean_gap:.1f} points from those observed.",
            "finding",
        ),
        Chart("calibration", calibration_figure(tables, when)),
        Text(
            "Each point is a group of patients with similar predictions, with 95% limits for what was observed. "
            "Points on the dotted line are right. Some distance from it is chance alone."
        ),
        Table("Calibration", pd.DataFrame(), exact),
    ]


def chapter(request: Request, external: bool = False) -> Iterator[Block]:
    found = request.get(steps.accuracy(request.analysis, external), 0, 0.8)
    yield from overview(found, request.scale, external)
    yield from () if external else glossary()
    yield Text("Explained variation", "heading")
    yield from variation(found, request.scale)
    yield Text("AUC over time", "heading")
    yield from discrimination(found, request.scale)
    yield Text("Calibration", "heading")
    yield from calibration(request.get(steps.calibration(request.analysis, external), 0.8, 1), request.scale)
    if not external:
        yield Method(
            f"It was scored out of bag, and Cox by {fold_count(found.n_patients)}-fold cross-validation, on explained "
            "variation {} {}, Harrell's and Uno's C, the Brier score and its index of prediction accuracy, IPA {}, "
            "with percentile bootstrap limits.",
            (
                "Schemper M, Henderson R. Predictive accuracy and explained variation in Cox regression. "
                "Biometrics 2000;56:249-55.",
                "Schemper M. Predictive accuracy and explained variation. Stat Med 2003;22:2299-308.",
                "Kattan MW, Gerds TA. The index of prediction accuracy. Diagn Progn Res 2018;2:7.",
            ),
        )
