"""Single patients' curves, and the patients behind them. Only pages show these."""

import numpy as np
import pandas as pd

from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, percent
from survcore.figures.patient_curves import REFINED, WHOLE, aggregated_name, patients_figure, stacked_figure
from survcore.forest import Forest
from survcore.forest.patient import PatientCurve
from survcore.report.blocks import Block, Chart, Table, Text, narrow
from survcore.report.sections.curves import band_columns, competing_name, curve_label, event_name, risk_text, risks_at
from survcore.report.sections.forest import whole_cohort
from survcore.stats.kaplan_meier import Band

NEIGHBOURS, NEIGHBOUR_COLUMNS = 8, 30
WHY_REFINED = (
    "The refined curve is the forest's prediction, and differs because the default recipe smooths the pool's steps and "
    "blends it with a Cox model of the whole cohort."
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
