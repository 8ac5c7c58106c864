"""Single patients' curves, and the patients behind them. Only pages show these."""

import numpy as np
import pandas as pd

from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, percent, short_number
from survcore.describe.arms import Arm
from survcore.figures.patient_curves import patients_figure, stacked_figure
from survcore.forest.patient import PatientCurve
from survcore.report.blocks import Block, Chart, Table, Text, narrow
from survcore.report.sections.curves import band_columns, competing_name, curve_label, risk_text, risks_at
from survcore.stats.kaplan_meier import Band

NEIGHBOURS, NEIGHBOUR_COLUMNS = 8, 30
WHOLE = "Whole cohort"


def patient_curves(
    name: str, patients: dict[str, PatientCurve], cohort: Cohort, everyone: Arm, times: np.ndarray, scale: TimeScale
) -> list[Block]:
    bands, competes = {label: curve.band for label, curve in patients.items()}, cohort.n_competing > 0
    label, other = curve_label(cohort), f"Stacked on it: {competing_name(cohort)}"
    first = next(iter(patients.values()), None)
    if first is not None and first.competing is not None and len(patients) == 1:
        chart = stacked_figure(first.band, first.competing, (label, other), everyone.band, scale)
    else:
        chart = patients_figure(bands, everyone.band, scale, label, len(bands) <= 3, competes)
    whole = PatientCurve(everyone.band, np.empty(0), everyone.swapped().band if competes else None)
    rows = [{"Curve": who} | _columns(curve, times, scale) for who, curve in (patients | {WHOLE: whole}).items()]
    meaning = (
        f"The competing risk is that of {competing_name(cohort)} coming first."
        if competes
        else "The mean is the time free of the event (restricted mean survival)."
    )
    ending = "A curve stops, and the table shows a dash, where too few similar patients were still followed."
    return [Chart(name, chart), Table(name, narrow(rows)), Text(f"In brackets are 95% limits. {ending} {meaning}")]


def neighbours(cohort: Cohort, curve: PatientCurve, scale: TimeScale) -> list[Block]:
    rows = np.argsort(-curve.shares, kind="stable")[: min(NEIGHBOURS, np.count_nonzero(curve.shares))]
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
    worth = count(round(curve.effective_patients), "patient")
    return [
        Text("Who weighs most in this curve", "heading"),
        Text(f"The trees pool similar patients, who together weigh as much as {worth} counted equally."),
        Table("Neighbours", pd.DataFrame(lead).join(values)),
    ]


def _columns(curve: PatientCurve, times: np.ndarray, scale: TimeScale) -> dict[str, str]:
    if curve.competing is None:
        return band_columns(curve.band, times, scale) | _mean(curve.band, times[-1], scale)
    risks = zip(times, risks_at(curve.competing, times).T, strict=True)
    competing = {f"Competing risk by {scale.format(time)}": risk_text(values) for time, values in risks}
    return band_columns(curve.band, times, scale, as_risk=True) | competing


def _mean(band: Band, end: float, scale: TimeScale) -> dict[str, str]:
    span = f"from {scale.format(band.start)} to" if band.start else "within"
    mean = "–" if np.isnan(band.at(end)[0]) else short_number(scale.show(band.curve.area(end) - band.start))
    return {f"Mean {span} {scale.format(end)} ({scale.name})": mean}
