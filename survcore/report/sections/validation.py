"""Validation at one time: of the models, and of a column of the user's own risks."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from survcore.analysis import Analysis
from survcore.analysis.steps import scoring
from survcore.analysis.steps.scoring import OwnRisks, Validated
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, percent, with_limits
from survcore.figures.accuracy import calibration_figure, decision_figure
from survcore.report.blocks import Block, Chart, Method, Request, Table, Text
from survcore.runtime import InputError
from survcore.stats.influence import Estimate
from survcore.validation.at_time import Validation
from survcore.validation.cross_validation import FOREST
from survcore.validation.scores import SAME_TIME

BACKWARDS = 0.45  # for an AUC's upper limit; under 0.5 alone comes by chance in cross-validating noise
MEASURES = {
    "observed": ("Observed risk", ".1%"),
    "predicted": ("Mean predicted risk", ".1%"),
    "oe": ("Observed over expected", ".2f"),
    "slope": ("Calibration slope", ".2f"),
    "ici": ("ICI", ".3f"),
    "auc": ("AUC", ".3f"),
    "brier": ("Brier score", ".3f"),
    "ipa": ("IPA", ".1%"),
}
MEANINGS = {
    "Observed over expected": "The observed risk over the mean predicted risk. Above 1, predictions are too low.",
    "Calibration slope": "Below 1, high risks are too high and low ones too low; above 1, they differ too little.",
    "ICI": "The integrated calibration index, or mean distance between predicted risk and the calibration curve.",
    "AUC": "How often a patient who has had the event by then was given a higher risk than one who has not.",
    "Brier score and IPA": "The squared error of the risks at one time, and the share that the predictors remove.",
    "Net benefit": "True positives a patient, less false ones weighed by the odds of the threshold for treating.",
}
HEADERS = {
    "patients": "Patients", "predicted": "Predicted risk", "observed": "Observed risk", "lower": "Lower 95% limit",
    "upper": "Upper 95% limit", "threshold": "Threshold", "net_benefit": "Net benefit", "value": "Value",
    "treat_all": "Net benefit of treating all", "measure": "Measure",
}  # fmt: skip
FEW_EVENTS = 100  # the usual least for a validation study
IPA_REFERENCE = (
    "Kattan MW, Gerds TA. The index of prediction accuracy: an intuitive measure useful for evaluating risk "
    "prediction models. Diagn Progn Res 2018;2:7."
)


class Subject(NamedTuple):
    cohort: Cohort
    scale: TimeScale
    recipe: str
    new_file: str | None  # None for the cohort's own patients

    @classmethod
    def of(cls, analysis: Analysis, external: bool = False) -> "Subject":
        upload = analysis.new_patients if external else None
        return cls(analysis.analysed, analysis.time_scale, analysis.settings.recipe, upload and upload.name)

    @property
    def external(self) -> bool:
        return self.new_file is not None

    @property
    def forest(self) -> str:
        return f"the {self.recipe} forest"

    def among(self, n_patients: int, held_out: bool = True) -> str:
        """The opening of a headline, such as "In cross-validation on this cohort's 686 patients"."""
        subgroup, whole = f" ({self.cohort.subgroup})" if self.cohort.subgroup else "", len(self.cohort)
        if self.external:
            return f"On {count(n_patients, 'new patient')} in {self.new_file}{subgroup}"
        opening = "In cross-validation on" if held_out else "On"
        part = f"{n_patients:,} of " if n_patients < whole else ""
        return f"{opening} {part}this cohort's {count(whole, 'patient')}{subgroup}"


def late_entry(start: float, scale: TimeScale) -> str:
    """A sentence with a space before it, or nothing if risks are from time zero."""
    return f" Patients entered late, so risks are for those event-free at {scale.format(start)}." if start else ""


def against_chance(auc: Estimate) -> str:
    """The end of a sentence on an AUC, or nothing if it is clearly above 0.5."""
    if auc.upper < 0.5:
        return ", which is worse than chance" if auc.upper < BACKWARDS else ", no better than chance"
    return "" if auc.lower > 0.5 else ", not clearly better than chance"


def decimals_to_part(share: float, others: list[float], least: int) -> int:
    """Enough that percentages which a sentence calls different do not read alike."""
    for decimals in least, least + 1:
        if all(percent(share, decimals) != percent(other, decimals) for other in others):
            return decimals
    return least + 2


def verdict(found: Validation, opening: str, model: str, scale: TimeScale) -> str:
    """It speaks of a fault only where the limits show one, and never calls the risks right."""
    predicted, observed, ratio, slope, auc = map(found.estimate, ("predicted", "observed", "oe", "slope", "auc"))
    # Censoring that depends on risk moves the observed risk but not the curve, so both must show the fault.
    off = found.estimate("ici").lower > 0 and (ratio.lower > 1 or ratio.upper < 1)
    level = f", so the risks are too {'low' if ratio.value > 1 else 'high'}" if off else ""
    spread = " High and low risks are too extreme." if slope.upper < 1 else ""
    spread = " The risks differ too little between patients." if slope.lower > 1 else spread
    ranks = f"{against_chance(auc)}.{spread if auc.lower > 0.5 else ''}"
    decimals = decimals_to_part(observed.value, [predicted.value] * bool(off), int(observed.value < 0.1))
    return (
        f"{opening}, {model} gives a mean risk of {percent(predicted.value, decimals)} by "
        f"{scale.format(found.time)}, and {percent(observed.value, decimals)} was observed{level}. "
        f"Its AUC is {with_limits(*auc, '.2f')}{ranks}"
    )


def of_models(found: dict[str, Validated], subject: Subject, wanted: float | None) -> list[Block]:
    forest = found[FOREST].validation
    blocks: list[Block] = [
        Text(verdict(forest, subject.among(forest.n_patients), subject.forest, subject.scale), "finding")
    ]
    if wanted is not None and SAME_TIME * forest.time < wanted:
        asked, used = map(subject.scale.format, (wanted, forest.time))
        blocks.append(
            Text(f"Too few patients were followed to {asked}, so the models are validated at {used}.", "info")
        )
    blocks += details(found, subject.scale)
    if not subject.external:
        blocks.append(
            Text("A model's own cohort nearly always gives observed over expected near 1. New patients test it.")
        )
    return blocks


def of_column(found: OwnRisks, column: str, subject: Subject) -> list[Block]:
    checked = found.validated.validation
    opening = subject.among(checked.n_patients, held_out=False)
    blocks: list[Block] = [Text(verdict(checked, opening, f"the column {column}", subject.scale), "finding")]
    if checked.estimate("auc").upper < 0.5:
        text = f"Patients with higher values of {column} did better. If it holds survival, give one minus it instead."
        blocks.append(Text(text, "warning"))
    if found.n_missing:
        blocks.append(Text(f"Not scored, having no value of {column}: {count(found.n_missing, 'patient')}.", "info"))
    if found.n_impossible:
        text = f"Not scored, having a value above 1 among risks from 0 to 1: {count(found.n_impossible, 'patient')}."
        blocks.append(Text(text, "warning"))
    read = "Its values were read as percentages. " if found.in_percent else ""
    return [
        *blocks,
        *details({column: found.validated}, subject.scale, "Own "),
        Text(f"{read}If these patients were used to make the column, its scores are too good."),
    ]


def details(found: dict[str, Validated], scale: TimeScale, prefix: str = "") -> list[Block]:
    """`prefix` keeps the names of a column's charts and tables apart from the models'."""
    checks = {name: each.validation for name, each in found.items()}
    decisions = {name: each.decisions for name, each in found.items()}
    first = next(iter(checks.values()))
    when = scale.format(first.time)
    shown = pd.DataFrame({
        name: [with_limits(*each.estimate(measure), style=style) for measure, (_, style) in MEASURES.items()]
        for name, each in checks.items()
    })  # fmt: skip
    shown.insert(0, f"At {when}", [name for name, _ in MEASURES.values()], allow_duplicates=True)

    def stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
        table = pd.concat(tables, names=["Model", None]).reset_index("Model").reset_index(drop=True)
        table.insert(1, scale.label, scale.show(first.time))
        return table.replace({"measure": {key: name for key, (name, _) in MEASURES.items()}}).rename(columns=HEADERS)

    def named(name: str) -> str:
        return f"{prefix}{name}".capitalize()

    few = " That is few for a validation, so the limits are wide." if first.n_events < FEW_EVENTS else ""
    return [
        Chart(
            f"{prefix}calibration".lower().replace(" ", "-"), calibration_figure(checks, when), f"Calibration at {when}"
        ),
        Text(
            "Risks on the dotted line are right. The band, and the points for groups of like risk, hold 95% limits"
            f"{' for the forest' if len(found) > 1 else ''}. There were {count(first.n_events, 'event')} by {when}."
            f"{few}{late_entry(first.start, scale)}{_strata(first)}"
        ),
        Table(named("validation"), shown, stacked({name: each.table for name, each in checks.items()})),
        Chart(
            f"{prefix}decisions".lower().replace(" ", "-"),
            decision_figure(decisions, when),
            f"Decision curve at {when}",
        ),
        Text(
            "Choose the risk above which you would treat. A model helps there only if its line is above those for "
            "treating everyone and treating nobody."
        ),
        Table(named("calibration"), pd.DataFrame(), stacked({name: each.groups for name, each in checks.items()})),
        Table(named("calibration curve"), pd.DataFrame(), stacked({name: each.curve for name, each in checks.items()})),
        Table(named("net benefit"), pd.DataFrame(), stacked(decisions)),
    ]


def _strata(found: Validation) -> str:
    """A sentence with a space before it, or nothing if the censoring weights are the usual ones."""
    if found.n_strata == 1:
        return ""
    return (
        " Entry or censoring depended on the predicted risk, so censoring weights and the observed risk were "
        f"estimated within {found.n_strata} strata of it."
    )


def chapter(request: Request, subject: Subject) -> Iterator[Block]:
    yield Text("Validation at one time", "heading")
    found = request.get(scoring.validation(request.analysis, subject.external), 0.8, 1)
    yield from of_models(found, subject, request.analysis.settings.calibration_time)
    yield _method(found[FOREST].validation, subject)


def own_chapter(request: Request, subject: Subject) -> Iterator[Block]:
    """It needs no model, so it comes first. A column that is only in the other file is told of there."""
    analysis, column = request.analysis, request.analysis.settings.risk_column
    if column is None:
        return
    if not _holds(analysis, column, subject.external) and _holds(analysis, column, not subject.external):
        return
    yield Text("Your own predicted risks", "heading")
    try:
        found = request.get(scoring.own_risks(analysis, subject.external), 0, 0)
    except InputError as problem:
        yield Text(f"Not validated. {problem}", "warning")
    else:
        yield from of_column(found, column, subject)
        yield _method(found.validated.validation, subject)
    yield Text("The forest and the Cox models", "heading")


def _holds(analysis: Analysis, column: str, external: bool) -> bool:
    try:
        return column in scoring.risk_columns(analysis, external)
    except InputError:  # there is no second file, or it cannot be read yet
        return False


def _method(found: Validation, subject: Subject) -> Method:
    guide = (
        "McLernon DJ, Giardiello D, Van Calster B, et al. Assessing performance and clinical usefulness in prediction "
        "models with survival outcomes: practical guidance for Cox proportional hazards models. "
        "Ann Intern Med 2023;176:105-14."
        if subject.cohort.outcome.competing is None
        else "van Geloven N, Giardiello D, Bonneville EF, et al. Validation of prediction models in the presence of "
        "competing risks: a guide through modern methods. BMJ 2022;377:e069249."
    )
    return Method(
        f"Risks at {subject.scale.format(found.time)} were validated {{}} by observed over expected risk, the "
        "calibration slope, a spline calibration curve with its integrated calibration index, the AUC, the Brier "
        f"score, IPA {{}} and net benefit.{_strata(found)}",
        (guide, IPA_REFERENCE),
    )
