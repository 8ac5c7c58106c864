"""Validation at one time, of the models or of a column of the user's own risks; and whose patients a score is of."""

import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.analysis.steps import scoring
from survcore.analysis.steps.modelling import TIME_ZERO_ONLY, CoxSpec
from survcore.analysis.steps.scoring import Validated
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale, round_times
from survcore.cohort.wording import count, listing, percent, with_limits
from survcore.figures.accuracy import calibration_figure, decision_figure, roc_figure
from survcore.report.blocks import Block, Chart, Entry, Method, Request, Table, Text, catalogued
from survcore.runtime import InputError, Result
from survcore.stats.influence import Estimate
from survcore.validation.at_time import Validation
from survcore.validation.cross_validation import ADDITIVE_COX, COX, FOLDS, FOREST, Scored
from survcore.validation.scores import SAME_TIME

BACKWARDS = 0.45  # for an AUC's upper limit; under 0.5 alone comes by chance in cross-validating noise
FEW_EVENTS = 100  # the usual least for a validation study
MANY_UNUSED = 5  # predictors that were passed over, from which the choice may flatter the scores
WORDS = tomllib.loads(Path(__file__).with_name("scores.toml").read_text(encoding="utf-8"))
MEASURES = WORDS["at_one_time"]
HEADERS = WORDS["headers"]
MODEL_SETTINGS = (*CoxSpec._fields, "predict_with", "recipe", "n_trees", "test_set", "compare_random_forest")
IPA_REFERENCE = (
    "Kattan MW, Gerds TA. The index of prediction accuracy: an intuitive measure useful for evaluating risk "
    "prediction models. Diagn Progn Res 2018;2:7."
)
GUIDE = (
    "McLernon DJ, Giardiello D, Van Calster B, et al. Assessing performance and clinical usefulness in prediction "
    "models with survival outcomes: practical guidance for Cox proportional hazards models. "
    "Ann Intern Med 2023;176:105-14."
)
COMPETING_GUIDE = (
    "van Geloven N, Giardiello D, Bonneville EF, et al. Validation of prediction models in the presence of "
    "competing risks: a guide through modern methods. BMJ 2022;377:e069249."
)


class Subject(NamedTuple):
    """Whose patients are scored, the cohort's or the second file's, and the words for that."""

    analysis: Analysis
    external: bool = False

    @property
    def scored(self) -> Scored:
        return scoring.scored_patients(self.analysis, self.external).get()

    @property
    def model(self) -> str:
        """The main model, as it stands in a sentence."""
        forest = f"the {self.analysis.settings.recipe} forest"
        names = {FOREST: forest, COX: "the Cox model", ADDITIVE_COX: "the Cox model with curves"}
        return names[scoring.main_model(self.analysis)]

    def among(self, n_patients: int, held_out: bool = True) -> str:
        """The opening of a headline, such as "In cross-validation on this cohort's 686 patients"."""
        cohort = self.analysis.analysed
        subgroup = f" ({cohort.subgroup})" if cohort.subgroup else ""
        if self.external and self.analysis.new_patients:
            return f"On {count(n_patients, 'new patient')} in {self.analysis.new_patients.name}{subgroup}"
        opening = "In cross-validation on" if held_out else "On"
        if held_out and cohort.split is not None:
            opening = "In the test set," if self.scored.test_set else f"In cross-validation by {cohort.split.name} on"
        part = f"{n_patients:,} of " if n_patients < len(cohort) else ""
        return f"{opening} {part}this cohort's {count(len(cohort), 'patient')}{subgroup}"

    @property
    def design(self) -> str:
        """How patients were held out, in the past tense."""
        cohort = self.analysis.analysed
        scored = self.scored
        if self.external:
            return "Models fitted to the whole cohort were scored on a second cohort."
        if cohort.split is None:
            part = f" ({scored.n_folds} of them scored)" if scored.alike and scored.n_folds < FOLDS else ""
            together = "" if scored.alike else ", with each cluster in one"
            how = f"Patients were split into {FOLDS if scored.alike else scored.n_folds} folds{part}{together}"
        elif scored.test_set:
            return (
                f"The test set was the {count(len(scored.rows), 'patient')} whose {cohort.split.name} is "
                f"{listing(scored.test_set)}. They were scored by models fitted to the other "
                f"{len(cohort) - len(scored.rows):,}. The final model was then fitted to both sets."
            )
        else:
            how = f"Patients were split by {cohort.split.name} into {scored.n_folds} folds, each left out in turn"
        return f"{how}. Each fold was scored by models fitted afresh to the rest, and ranked under those models alone."

    def holds_column(self) -> bool:
        with suppress(InputError):  # there is no second file, or it cannot be read yet
            return self.analysis.settings.risk_column in scoring.risk_columns(self.analysis, self.external)
        return False

    def validated(self, request: Request) -> tuple[Result[Validated], str]:
        """The user's column if these patients have it, or else the models; and a footnote that says which."""
        own = self.holds_column()
        result = (scoring.own_risks if own else scoring.validation)(self.analysis, self.external)
        main = request.get(result).main
        model = f"the column {self.analysis.settings.risk_column}" if own else self.model
        return result, f"{self.among(main.n_patients, not own)}{request.scale.condition(main.start)}, by {model}."

    def caveats(self) -> Iterator[Block]:
        """What limits every score of the models, and how they were held out."""
        analysis = self.analysis
        cohort = analysis.analysed
        terms = analysis.settings.terms
        yield Method(
            f"The main model was {self.model}. The Cox model had {listing(terms or cohort.X, 30)} as predictors. Any "
            "additive Cox model (with curves) and dipolar survival forest used all the predictors."
        )
        yield Method(self.design)
        if self.external:
            new = steps.scorable_patients(analysis).get()
            yield from (Text(text, "warning") for text in new.warnings)
            yield from (Text(text, "info") for text in new.notes)
        used = len(terms) or cohort.X.shape[1]
        offered = cohort.X.shape[1] + list(cohort.left_out.values()).count("it was not chosen")
        if not self.external and offered - used >= max(used, MANY_UNUSED):
            yield Text(
                f"The {'Cox model' if terms else 'models'} had {count(used, 'predictor')} picked by hand from "
                f"{offered:,}. If they were picked for how they did in these patients, the scores are too good, and "
                "cannot allow for that: even noise then seems to predict. Only new patients, or a lasso inside every "
                "fold, give a fair score.",
                "warning",
            )
        if terms:
            yield Text(f"Cox is the model of {listing(terms)}. Any other model here uses all the predictors.", "info")
        yield from time_zero_only(cohort)
        if not self.external and cohort.outcome.is_sampled:
            yield Method("Scores took any sampling weights, and their limits allowed for any clusters.")
            if cohort.split is not None and cohort.cluster is not None:
                yield Text("If the split divides a cluster, the scores may be too good for a new one.", "info")
        with suppress(InputError):  # too few were censored to tell, or to matter
            check = steps.new_censoring_dependence if self.external else steps.censoring_dependence
            if causes := check(analysis).get().predictors:
                yield Text(
                    f"How long patients were followed depends on {listing(causes)}. The scores allow for that only as "
                    f"far as it goes with the risk that {self.model} predicts, and Harrell's C does not at all.",
                    "info",
                )


Scoring = Callable[[Request, Subject], Iterator[Block]]


def for_both(key: str, title: str, own: tuple[str, ...]) -> Callable[[Scoring], tuple[Entry, Entry]]:
    """Enter a result in the catalogue twice: for the cohort's own patients, and for a second file with outcomes."""

    def enter(write: Scoring) -> tuple[Entry, Entry]:
        def internal(request: Request) -> Iterator[Block]:
            return write(request, Subject(request.analysis))

        def external(request: Request) -> Iterator[Block]:
            if has_new_outcomes(request.analysis):
                yield from prefixed("External", write(request, Subject(request.analysis, True)))

        entry = partial(catalogued, own=MODEL_SETTINGS + own)
        external_key = f"external-{key.removeprefix('internal-')}"
        return entry(key, title)(internal), entry(external_key, f"{title}, in new patients")(external)

    return enter


def prefixed(word: str, blocks: Iterator[Block]) -> Iterator[Block]:
    """The blocks, with their charts and tables named apart from others of their kind."""
    for each in blocks:
        yield each._replace(name=f"{word} {each.name.lower()}") if isinstance(each, Chart | Table) else each


def has_new_outcomes(analysis: Analysis) -> bool:
    with suppress(InputError):  # the predictions for the second file tell why
        return bool(steps.new_patients(analysis).get().has_outcome.any())
    return False


@for_both("internal-validation", "Validation at one time", ("calibration_time",))
def of_models(request: Request, subject: Subject) -> Iterator[Block]:
    found = request.get(scoring.validation(request.analysis, subject.external))
    wanted = request.analysis.settings.calibration_time
    yield from details(found.models, subject.among(found.main.n_patients), subject.model, request.scale, wanted)
    if not subject.external and subject.scored.alike:
        yield Text("A model's own cohort nearly always gives observed over expected near 1. New patients test it.")
    yield from subject.caveats()


@for_both("own-risks", "Your own predicted risks", ("calibration_time", "risk_column"))
def of_column(request: Request, subject: Subject) -> Iterator[Block]:
    """It needs no model. A column that is only in the other file is told of there."""
    column = request.analysis.settings.risk_column
    if column is None or subject._replace(external=not subject.external).holds_column() > subject.holds_column():
        return
    found = request.get(scoring.own_risks(request.analysis, subject.external))
    opening = subject.among(found.main.n_patients, held_out=False)
    yield from prefixed("Own", details(found.models, opening, f"the column {column}", request.scale))
    if found.main.estimate("auc").upper < 0.5:
        text = f"Patients with higher values of {column} did better. If it holds survival, give one minus it instead."
        yield Text(text, "warning")
    yield from (Text(note, "info") for note in found.notes)
    yield Text("If these patients were used to make the column, its scores are too good.")


@for_both("roc", "ROC curve and net benefit", ("calibration_time", "risk_column"))
def thresholds(request: Request, subject: Subject) -> Iterator[Block]:
    result, whose = subject.validated(request)
    found = result.get()
    main = found.main
    when = request.scale.format(main.time)
    note = f"{whose} The AUC is {with_limits(*main.estimate('auc'), '.2f')}, weighted for censoring."
    yield Chart("roc", roc_figure(found.models, when), f"ROC curve at {when}", note)
    table = main.decision_curve(round_times(main.decisions["threshold"].max(), 9, (1, 2, 2.5, 5)))
    shown = table[["threshold", "treated", "sensitivity", "specificity"]].map(partial(percent, decimals=1))
    shown["net_benefit"] = [with_limits(row.net_benefit, row.lower, row.upper, ".3f") for row in table.itertuples()]
    shown["treat_all"] = table["treat_all"].map("{:z.3f}".format)
    yield Table(
        "Thresholds", shown.rename(columns=HEADERS), table.rename(columns=HEADERS),
        title=f"Net benefit of treating by the risk at {when}",
        note=f"{whose} Net benefit is in true positives a patient, with 95% limits.",
    )  # fmt: skip


@for_both("scores-by-subgroup", "Scores by subgroup", ("calibration_time", "risk_column", "score_by"))
def by_subgroup(request: Request, subject: Subject) -> Iterator[Block]:
    name = request.analysis.settings.score_by
    if name is None:
        if subject.external or request.cohort.split is None or subject.scored.test_set:
            return
        name = str(request.cohort.split.name)
    result, whose = subject.validated(request)
    groups = request.get(scoring.by_subgroup(request.analysis, result, subject.external))
    if not groups:
        raise InputError(
            f"No group of {name} has five events, and five patients followed that long. Validate at an earlier time, "
            "or choose another."
        )
    shown = measures_table(groups).drop(["Mean predicted risk", "ICI", "Brier score"]).T
    shown.insert(0, "Events / patients", [f"{each.n_events:,} / {each.n_patients:,}" for each in groups.values()])
    yield Table(
        "Scores by subgroup", shown.reset_index(names="Group"), exact_table(groups, "table", request.scale, "Group"),
        title=f"Validation at {request.scale.format(result.get().main.time)}, by {name}",
        note=f"{whose} Brackets hold 95% limits, so one in twenty misses by chance. An AUC is lower within a group "
        "whose patients are alike. "
        "Patients with no value, and any group with too few events or too short a follow-up, are not listed.",
    )  # fmt: skip


def details(
    models: dict[str, Validation], opening: str, model: str, scale: TimeScale, wanted: float | None = None
) -> Iterator[Block]:
    """The finding, calibration, scores and decision curves. `model` names the first, and `wanted` is the time asked."""
    main = next(iter(models.values()))
    when = scale.format(main.time)
    where = opening[0].lower() + opening[1:]
    yield Text(verdict(main, opening, model, scale), "finding")
    auc, slope, ratio = (with_limits(*main.estimate(measure), ".2f") for measure in ("auc", "slope", "oe"))
    yield Text(
        f"{opening}, {model} had an AUC at {when} of {auc}, a calibration slope of {slope}, and a ratio of observed to "
        f"expected risk of {ratio}{scale.condition(main.start)}.",
        "lead",
    )
    yield from too_late(wanted, main.time, scale)
    few = " That is few for a validation, so the limits are wide." if main.n_events < FEW_EVENTS else ""
    strata = "" if main.n_strata == 1 else (
        " Entry or censoring depended on the predicted risk, so censoring weights and the observed risk were "
        f"estimated within {main.n_strata} strata of it."
    )  # fmt: skip
    whose = f"{opening}{scale.condition(main.start)}, with {count(main.n_events, 'event')} by {when}.{few}{strata}"
    yield Chart(
        "calibration", calibration_figure(models, when), f"Calibration at {when}, {where}",
        f"Risks on the dotted line are right. The band, and the points for groups of like risk, hold 95% limits for "
        f"{model}. The bars show the spread of its risks. {whose}",
    )  # fmt: skip
    shown = measures_table(models).reset_index(names=f"At {when}", allow_duplicates=True)
    yield Table(
        "Validation", shown, exact_table(models, "table", scale),
        title=f"Validation at {when}, {where}",
        note=f"{opening}. Brackets hold 95% limits.",
    )  # fmt: skip
    yield Chart(
        "decisions", decision_figure(models, when), f"Decision curve at {when}, {where}",
        "At the risk above which one would treat, a model helps only if its line is above those for treating everyone "
        f"and treating nobody. The band holds 95% limits for {model}.",
    )  # fmt: skip
    for title, part in ("Calibration", "groups"), ("Calibration curve", "curve"), ("Net benefit", "decisions"):
        yield Table(title, pd.DataFrame(), exact_table(models, part, scale))
    yield Method(
        f"Risks at {when} were validated {{}} by observed over expected risk, the calibration slope, a spline "
        f"calibration curve with its integrated calibration index, the AUC, the Brier score, IPA {{}} and net "
        f"benefit.{strata}",
        (GUIDE if main.status.outcome.competing is None else COMPETING_GUIDE, IPA_REFERENCE),
    )


def verdict(found: Validation, opening: str, model: str, scale: TimeScale) -> str:
    """It speaks of a fault only where the limits show one, and never calls the risks right."""
    predicted, observed, ratio, slope, auc = map(found.estimate, ("predicted", "observed", "oe", "slope", "auc"))
    # Censoring that depends on risk moves the observed risk but not the curve, so both must show the fault.
    off = found.estimate("ici").lower > 0 and (ratio.lower > 1 or ratio.upper < 1)
    level = f", so the risks are too {'low' if ratio.value > 1 else 'high'}" if off else ""
    spread = ""
    if auc.lower > 0.5 and slope.upper < 1:
        spread = " High and low risks are too extreme."
    elif auc.lower > 0.5 and slope.lower > 1:
        spread = " The risks differ too little between patients."
    decimals = decimals_to_part(observed.value, predicted.value if off else -1, int(observed.value < 0.1))
    return (
        f"{opening}, {model} gives a mean risk of {percent(predicted.value, decimals)} by "
        f"{scale.format(found.time)}, and {percent(observed.value, decimals)} was observed{level}. "
        f"Its AUC is {with_limits(*auc, '.2f')}{against_chance(auc)}.{spread}"
    )


def measures_table(validations: dict[str, Validation]) -> pd.DataFrame:
    """Measures by validations, as text with limits."""
    return pd.DataFrame({
        name: {label: with_limits(*each.estimate(measure), style) for measure, (label, style) in MEASURES.items()}
        for name, each in validations.items()
    })  # fmt: skip


def exact_table(validations: dict[str, Validation], part: str, scale: TimeScale, of: str = "Model") -> pd.DataFrame:
    """This table of each validation, for a workbook."""
    table = stacked({name: getattr(each, part).assign(time=each.time) for name, each in validations.items()}, scale, of)
    return table.replace({"Measure": {measure: label for measure, (label, _) in MEASURES.items()}})


def stacked(tables: dict[str, pd.DataFrame], scale: TimeScale, of: str = "Model") -> pd.DataFrame:
    """The tables one under another, with their names and times first."""
    table = pd.concat(tables, names=[of, None]).reset_index(of).reset_index(drop=True)
    table.insert(1, scale.label, scale.show(table.pop("time")))
    return table.rename(columns=HEADERS)


def too_late(wanted: float | None, time: float, scale: TimeScale) -> Iterator[Block]:
    if wanted and SAME_TIME * time < wanted:
        yield Text(
            f"Too few patients were followed to {scale.format(wanted)}, so this stops at {scale.format(time)}.", "info"
        )


def time_zero_only(cohort: Cohort) -> Iterator[Block]:
    if cohort.intervals or cohort.during.size:
        yield Text(TIME_ZERO_ONLY, "info")


def against_chance(auc: Estimate) -> str:
    """The end of a sentence on an AUC, or nothing if it is clearly above 0.5."""
    if auc.upper < 0.5:
        return ", which is worse than chance" if auc.upper < BACKWARDS else ", no better than chance"
    return "" if auc.lower > 0.5 else ", not clearly better than chance"


def decimals_to_part(share: float, other: float, least: int) -> int:
    """Enough that percentages which a sentence calls different do not read alike."""
    return next((count for count in (least, least + 1) if percent(share, count) != percent(other, count)), least + 2)
