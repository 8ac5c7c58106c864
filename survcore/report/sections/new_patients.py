"""Predictions for a second file, and their accuracy."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from survcore.analysis.steps import predicting
from survcore.calculator import Card
from survcore.calculator.patient_files import FilePredictions
from survcore.cohort import Cohort, Predictor
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.reading import ColumnRule
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, listing, percent, short_number
from survcore.describe.table_one import HIDDEN, Quartiles, summarise
from survcore.importer import NewPatients, Question
from survcore.importer.second_file.new_patients import Matching
from survcore.importer.second_file.target import as_filed
from survcore.report.blocks import NOT_REACHED, Block, Method, Request, Table, Text, catalogued
from survcore.report.sections import validation
from survcore.report.sections.curves import event_name
from survcore.report.sections.patient import early_time, risk_words
from survcore.runtime import InputError
from survcore.validation.at_time import Validation

MOST_ROWS, MOST_LEVELS = 100, 8
LEGEND = "Numbers are medians with quartiles, and shares are of those with a value."
MOST_NAMED = 200


def distribution(values: pd.Series, request: Request | None = None) -> str:
    """For a report, counts are rounded to five, or the baseline table's could be subtracted from them."""
    found = summarise(values, [np.arange(len(values))], MOST_LEVELS)
    known = found.known[0]
    found = request.shown(found) if request else found
    if not known:
        return "Unknown"
    gaps = f"; {len(values) - known:,} missing" if known < len(values) else ""
    if isinstance(found, Quartiles):
        return found.rows[0][1] + gaps
    step = SMALLEST_SHARED if request and not request.with_patients else 1
    shares = ((found.counts[:, 0] / step).round() * step / known).clip(max=1)
    cells = (HIDDEN if np.isnan(share) else percent(share) for share in shares)
    return "; ".join(f"{name}: {cell}" for name, cell in zip(found.names, cells, strict=True)) + gaps


def in_cohort(cohort: Cohort, name: str, rule: ColumnRule) -> pd.Series:
    """Before any logarithm."""
    values = cohort.X[rule.name_for(name)]
    return values if rule.log_shift is None else pd.Series(as_filed(values.to_numpy(), rule))


def in_saved_model(predictor: Predictor, rule: ColumnRule) -> str:
    if predictor.levels:
        pairs = zip(predictor.levels[:MOST_LEVELS], predictor.shares, strict=False)
        return "; ".join(f"{level}: {percent(share)}" for level, share in pairs)
    typical, low, high = map(short_number, as_filed([predictor.median, predictor.low, predictor.high], rule))
    return f"Typically {typical}; range {low} to {high}"


def follow_up(y: np.ndarray, scale: TimeScale) -> str:
    if len(y) < SMALLEST_SHARED:
        return "Unknown" if not len(y) else "Too few values to show"
    events = count(y["event"].sum(), "event")
    if "competing" in (y.dtype.names or ()):
        events += f" and {y['competing'].sum():,} competing"
    return (
        f"{events} in {count(len(y), 'patient')}; half were observed for {scale.format(np.median(y['time']))} or more"
    )


def outcomes_of(matching: Matching) -> np.ndarray:
    patients = matching.patients
    return np.empty(0) if patients.y is None else patients.y[patients.has_outcome]


def side_by_side(request: Request, matching: Matching) -> Iterator[Block]:
    cohort = request.cohort
    rules = list(matching.training.rules.items())
    rows = [
        (
            rule.label or name,
            distribution(in_cohort(cohort, name, rule), request),
            distribution(pd.Series(matching.predictors[name].values), request),
        )
        for name, rule in rules[:MOST_ROWS]
    ]
    rows.append(("Outcome", follow_up(cohort.y, request.scale), follow_up(outcomes_of(matching), request.scale)))
    columns = ["", f"Training cohort (n = {len(cohort):,})", f"New patients (n = {len(matching.patients.X):,})"]
    cut = f" Only the first {MOST_ROWS} predictors are listed." if len(rules) > MOST_ROWS else ""
    yield Table("The two cohorts", pd.DataFrame(rows, columns=columns), note=LEGEND + cut)
    answers = matching.answers
    done: dict[str, Iterable[str]] = {
        "converted to the training unit": answers.scale,
        "grouped or recoded to the training levels": answers.recode,
        "unknown for every patient": answers.unknown,
    }
    for how, names in done.items():
        if used := [repr(name) for name in names if name in matching.predictors]:
            yield Method(f"In the second file, the values of {listing(used, 30)} were {how}.")


def summary(found: FilePredictions, patients: NewPatients, name: str, named: bool = True) -> list[Block]:
    """Without `named`, it holds no ID and no cell."""
    withheld = found.outlook.withheld
    flagged = np.count_nonzero(np.array(found.outlook.flags)[~withheld])
    finding = f"Predictions for {count(np.sum(~withheld), 'patient')} in {name}"
    finding += f", {flagged:,} of them flagged for a missing or unusual value." if flagged else "."
    if withheld.any():
        finding += f" No prediction for {count(withheld.sum(), 'patient')} with no usable value, or an impossible one."
    blocks: list[Block] = [Text(finding, "finding")]
    if patients.subgroup:
        outside = f"{count(patients.n_outside, 'other row')} left out" if patients.n_outside else "every row is in it"
        blocks.append(
            Text(f"The model is for a subgroup ({patients.subgroup}), so only that is used: {outside}.", "info")
        )
    notes = {note.text if named else note.shareable: note.level for note in patients.notes}
    blocks += [Text(text, level) for text, level in notes.items() if level == "warning"]
    return [*blocks, Text(" ".join(text for text in notes if notes[text] == "info"))]


def matches(ids: list[str], scored: bool) -> list[Block]:
    if not ids:
        return []
    fate = "They are scored at your request, which flatters every model" if scored else "They are not scored"
    return [Text(f"Seemingly in the training cohort too: {listing(ids, MOST_NAMED)}. {fate}.", "warning")]


def shown_table(found: FilePredictions, scale: TimeScale, rows: np.ndarray) -> pd.DataFrame:
    outlook = found.outlook
    table = pd.DataFrame({"Patient ID": found.ids[rows]})
    for place, time in enumerate(outlook.times):
        limits = (part[rows, place] for part in (outlook.risk, outlook.lower, outlook.upper))
        table[f"Risk by {scale.format(time)}"] = list(map(risk_words, *limits))
    table["Median"] = ["–" if np.isnan(median) else scale.format(median) for median in found.median[rows]]
    return table.assign(Flags=[outlook.flags[row] for row in rows])


def exact_table(found: FilePredictions, card: Card, scale: TimeScale, matched: Sequence[str] = ()) -> pd.DataFrame:
    """The same numbers as the screen's, with gaps where it has them. An infinite median is one that is not reached."""
    outlook = found.outlook
    columns = {"Patient ID": found.ids, "Risk score": found.score}
    for place, time in enumerate(outlook.times):
        when = scale.format(time) + _condition(found, card, scale)
        columns[f"Risk by {when}"] = outlook.risk[:, place]
        if not np.isnan(outlook.lower).all():
            columns[f"Risk by {when}, lower 95% limit"] = outlook.lower[:, place]
            columns[f"Risk by {when}, upper 95% limit"] = outlook.upper[:, place]
        if found.competing is None:
            columns[f"Survival at {when}"] = 1 - outlook.risk[:, place]
        else:
            columns[f"Competing risk by {when}"] = found.competing[:, place]
    if found.given:  # these two are for the start of follow-up
        del columns["Risk score"]
    else:
        columns[f"Median ({scale.name})"] = scale.show(found.median)
    if matched:
        columns["Seemingly in the cohort too"] = np.where(np.isin(found.ids, matched), "yes", "").astype(object)
    return pd.DataFrame(columns).assign(Flags=outlook.flags)


def legend(found: FilePredictions, card: Card, scale: TimeScale, gap: str = "A dash") -> str:
    outlook = found.outlook
    landmark = " Times count from the landmark." if card.landmark else ""
    limits = "" if np.isnan(outlook.lower).all() else ", with 95% limits"
    unreached = np.isnan(outlook.risk[~outlook.withheld]).any()
    gaps = f" {gap} is a time that too few similar patients reached." if unreached else ""
    return f"These are risks of {event_name(card)}{_condition(found, card, scale)}{limits}.{landmark}{gaps}"


def _condition(found: FilePredictions, card: Card, scale: TimeScale) -> str:
    since = max(found.given or 0, card.start)
    return f" if event-free at {early_time(since, scale)}" if since else ""


def saved_validation(found: Validation, wanted: float, scale: TimeScale) -> list[Block]:
    """The validation of a saved model, which knows none of its own patients."""
    opening = f"On {count(found.n_patients, 'patient')} with outcomes"
    return [
        *validation.details({"Saved model": found}, opening, "the saved model", scale, wanted),
        Text("A saved model cannot recognise its own patients. If any are here, these scores are too good."),
    ]


@catalogued("new-patients", "Predictions for new patients", validation.MODEL_SETTINGS)
def predictions(request: Request) -> Iterator[Block]:
    analysis = request.analysis
    if analysis.new_patients is None:
        return
    name = analysis.new_patients.name
    try:
        patients = predicting.new_patients(analysis).get()
    except InputError as problem:  # it may quote cells
        cause = problem.text if isinstance(problem, Question) else str(problem)
        why = cause if request.with_patients else "It is not written as the training file is."
        raise InputError(f"{name} was not used. {why} The Predict page says what to do.") from None
    found = request.get(predicting.new_predictions(analysis))
    card = predicting.calculator(analysis).get().card
    yield from summary(found, patients, name, request.with_patients)
    if request.with_patients:
        matched = predicting.matched_patients(analysis).get()
        yield from matches(matched, analysis.settings.score_matches)
        table = exact_table(found, card, request.scale, matched)
        yield Text(f"{card.model}. {legend(found, card, request.scale)}")
        yield Table("New patients", shown_table(found, request.scale, np.arange(len(found.ids))), table, NOT_REACHED)
    if not patients.has_outcome.any():
        yield Text("The file has no outcomes, so the models were not validated on it.")


@catalogued("cohorts", "The two cohorts")
def cohorts(request: Request) -> Iterator[Block]:
    with suppress(InputError):  # there is no second file, or its predictions tell why it was not used
        predicting.new_patients(request.analysis).get()
        yield from side_by_side(request, predicting.matching(request.analysis).get())


@catalogued("recalibration", "Recalibration", (*validation.MODEL_SETTINGS, "calibration_time", "recalibrate"))
def recalibration(request: Request) -> Iterator[Block]:
    analysis = request.analysis
    subject = validation.Subject(analysis, True)
    if not validation.has_new_outcomes(analysis):
        return
    found = request.get(predicting.before_recalibration(analysis))
    when = request.scale.format(found.time)
    factor = short_number(found.recalibration)
    ratio = found.estimate("oe")
    needed = ", though it is not clearly off" if ratio.lower <= 1 <= ratio.upper else ""
    used = " Predict and the saved model use the recalibrated hazard." if analysis.settings.recalibrate else ""
    yield Text(
        f"{subject.among(found.n_patients)}, {subject.model} matches the observed "
        f"risk at {when} once its hazard is multiplied by {factor}{needed}. "
        f"A risk r becomes about 1 − (1 − r)^{factor}.",
        "finding",
    )
    yield Text(
        "That changes neither the order of patients nor the calibration slope. These patients set the factor, so only "
        f"others can validate the recalibrated model, and every score here is from before it.{used}",
        "info",
    )
    if used:
        yield Method(
            f"The baseline hazard was recalibrated so that the second cohort's mean risk at {when} was as observed."
        )
