"""A model's card, in words."""

from itertools import groupby
from operator import attrgetter

import pandas as pd

from survcore.analysis import steps
from survcore.calculator import Calculator, Card, Score
from survcore.cohort import Predictor
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, listing, with_limits
from survcore.report.blocks import Block, Request, Table, Text, catalogued
from survcore.report.sections.curves import event_name
from survcore.report.sections.forest import OVERCONFIDENT, TRUSTED_EVENTS
from survcore.report.sections.patient import competing_words, early_time, value_words
from survcore.report.sections.validation import BACKWARDS, MEASURES, MODEL_SETTINGS

SOURCES = {
    "cross-validation": "In cross-validation",
    "out of bag": "Out of bag, for the forest that it copies",
    "new patients": "On new patients",
}
SHAPED_BY = *MODEL_SETTINGS, "survival_times", "recalibrate"
MOST_LEVELS = 30
UNUSED = "Not used: too few patients differ in it"


def summary(card: Card) -> str:
    subgroup = f" ({card.subgroup})" if card.subgroup else ""
    return (
        f"{card.model}, for {event_name(card)}. It was trained on {count(card.patients, 'patient')}{subgroup} with "
        f"{count(card.events, 'event')}."
    )


def time_zero(card: Card) -> str:
    origin = card.time_zero or "the start of follow-up in the training data; what that was has not been stated"
    if card.landmark:
        return f"Time zero is the landmark, {early_time(card.landmark, card.time_scale)} after {origin}."
    return f"Time zero is {origin}."


def cautions(card: Card) -> list[Text]:
    """What a user must know beside any prediction."""
    texts = [f"This model is only for patients in this subgroup: {card.subgroup}."] if card.subgroup else []
    texts += card.notes
    if card.events < TRUSTED_EVENTS:
        texts.append(f"The model rests on only {count(card.events, 'event')}, so treat its risks as a sketch.")
    if "published" in card.model:
        texts.append(OVERCONFIDENT)
    # As on the Accuracy page, the calibration curve must bear out a fault in the mean risk.
    calibrated = {score.source for score in card.scores if score.measure == "ici" and not score.lower}
    for score in card.scores:
        where = SOURCES.get(score.source, score.source)
        lower, upper = score.limits
        if score.measure == "auc" and upper < BACKWARDS:
            texts.append(f"{where}, the model ranked patients worse than chance.")
        elif score.measure == "auc" and not lower > 0.5:
            texts.append(f"{where}, the model did not clearly tell higher-risk from lower-risk patients.")
        if score.measure == "slope" and upper < 1:
            texts.append(f"{where}, its high and low risks were too extreme.")
        if score.measure == "oe" and (lower > 1 or upper < 1) and score.source not in calibrated:
            texts.append(f"{where}, its risks were too {'low' if score.value > 1 else 'high'}.")
    return [Text(" ".join(texts), "warning")] if texts else []


def validation_lines(card: Card, scale: TimeScale) -> list[tuple[str, str]]:
    lines = []
    for (source, patients, time), scores in groupby(card.scores, attrgetter("source", "patients", "time")):
        listed = "; ".join(map(_score, scores))
        lines.append((SOURCES.get(source, source), f"{count(patients, 'patient')}, at {scale.format(time)}: {listed}"))
    if card.warnings:
        lines.append(("Doubts about the new patients' file", " ".join(card.warnings)))
    if not any(score.source == "new patients" for score in card.scores):
        lines.append(("On new patients", "Not validated") if lines else ("Validation", "None"))
    return lines


def facts(card: Card, scale: TimeScale) -> list[tuple[str, str]]:
    trained = f"{count(card.patients, 'patient')} with {count(card.events, 'event')}"
    if card.competing:
        number = "fewer than 5" if card.competing_events is None else f"{card.competing_events:,}"
        trained += f"; {number} had {competing_words(card)}"
    if card.excluded:
        trained += f"; {card.excluded:,} more had been excluded as outliers, which flatters its scores"
    since = f"From {early_time(card.start, scale)}, for those event-free then, to" if card.start else "Up to"
    unit = f"was recorded in {card.unit}" if card.unit else "was in a unit that the file did not state"
    versions = ", ".join(f"{name} {number}" for name, number in card.versions.items())
    return [
        ("Model", card.model),
        ("Endpoint", card.endpoint),
        *([("Subgroup", card.subgroup)] if card.subgroup else []),
        ("Trained on", trained),
        ("Gives risks", f"{since} {scale.format(card.end)}; follow-up {unit}"),
        *validation_lines(card, scale),
        ("Made", f"{card.made}, with {versions}"),
    ]


def experience(predictor: Predictor) -> str:
    if predictor.levels:
        return listing(predictor.levels, MOST_LEVELS)
    return f"{value_words(predictor.low)} to {value_words(predictor.high)}"


def blocks(model: Calculator, scale: TimeScale) -> list[Block]:
    used = dict(zip(model.encoder.names, model.measured.predictors, strict=True))
    rows = [(used[name].name, experience(used[name])) if name in used else (name, UNUSED) for name in model.names]
    note = (
        "Ranges are rounded, and leave out the most extreme. A level that under five patients had gets no prediction, "
        "unless the predictor has ten or more levels."
    )
    about = pd.DataFrame(facts(model.card, scale), columns=["Model card", ""])
    return [
        Text(summary(model.card), "finding"),
        *cautions(model.card),
        Table("Model card", about, note=time_zero(model.card)),
        Table("Model predictors", pd.DataFrame(rows, columns=["Predictor", "Usual range, or levels"]), note=note),
    ]


@catalogued("model-card", "Model card", SHAPED_BY)
def model_card(request: Request) -> list[Block]:
    return blocks(request.get(steps.validated_calculator(request.analysis)), request.scale)


def _score(score: Score) -> str:
    name, style = MEASURES[score.measure]
    lower, upper = score.limits
    return f"{name} {with_limits(score.value, lower, upper, style)}"
