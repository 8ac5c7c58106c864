"""One patient: the risk and the reasons."""

from html import escape

import pandas as pd
import streamlit as st

from survcore.analysis import Analysis, steps
from survcore.calculator.consultation import Consultation, consult
from survcore.forest.aggregation import aggregated_curves
from survcore.report.blocks import Block, Text
from survcore.report.reason_bars import reason_bars
from survcore.report.sections import card, forest, patient
from survcore.runtime import InputError
from survcore.ui import render, state
from survcore.ui.predict import form
from survcore.ui.predict.source import Source
from survcore.ui.text import alert, aside, finding

EMPTY = "Enter a patient's values to see their risk. Leave empty any that is unknown."
PRINTABLE = """<button onclick="frames[0].print()" style="margin-bottom: 8px; padding: 8px 16px; font: 15px sans-serif;
color: white; background: #1a6ca8; border: 0; border-radius: 8px; cursor: pointer">
Print</button><iframe title="The sheet" srcdoc="%s" style="display: block; width: 100%%; height: 1000px;
border: 1px solid #868e96; box-sizing: border-box; background: white"></iframe>"""


def show_patient(source: Source) -> None:
    typed, top = form.typed_for(source), st.container()
    left, right = st.columns([4, 7], gap="medium")
    with left.container(gap="xsmall"):
        form.times(source, typed)
        form.values(source, typed)
        if typed.values:
            form.what_if(source, typed)
    with top:
        found = _consult(source, typed)
    in_cohort = None if found is None else _forest_record(source, found)
    with right:
        render.show([] if found is None else patient.warnings(found))  # here, so that the fields do not move
        caution = st.container()
        if found is not None:
            compared = _what_if(source, typed, found)
            render.show(patient.curve(found, compared, source.model.card, source.scale))
            render.show(_comparison(found, compared))
            _why(found)
    with st.container():
        if in_cohort:
            _similar_patients(*in_cohort)
    with st.container():
        model = source.validated() or source.model
        lines = card.validation_lines(model.card, source.scale) if model.card.scores else []
        aside(" ".join([card.summary(model.card), *(f"{where}: {scores}." for where, scores in lines)]))
    with caution:
        render.show(card.cautions(model.card))


def _consult(source: Source, typed: form.Typed) -> Consultation | None:
    if not typed.values:
        finding(EMPTY)
        return None
    try:
        found = form.consultation(source, typed)
    except InputError as problem:
        alert(str(problem), "error")
        return None
    finding(patient.finding(found, source.model.card, source.scale))
    return found


def _why(found: Consultation) -> None:
    if (told := patient.reasons(found)) is not None:
        render.show([Text("Why", "heading"), Text(told.sentence, "finding")])
        st.html(f'<div style="line-height: 1.9">{reason_bars(told)}</div>')
        aside(patient.NOT_CAUSES)


def _what_if(source: Source, typed: form.Typed, found: Consultation) -> dict[str, Consultation]:
    if typed.changed is None or typed.instead == typed.values.get(typed.changed):
        return {}
    altered = consult(source.model, typed.values | {typed.changed: typed.instead}, found.time, found.given, False)
    return {f"If {typed.changed} were {patient.value_words(typed.instead)}": altered}


def _comparison(found: Consultation, compared: dict[str, Consultation]) -> list[Block]:
    blocks: list[Block] = []
    for label, altered in compared.items():
        risk = "cannot be given" if pd.isna(altered.risk[0]) else f"would be {patient.risk_words(*altered.risk)}"
        flag = f" {altered.at_time.flags[0]}." if altered.at_time.flags[0] not in ("", *found.at_time.flags) else ""
        compares = "This compares patients who differ in one value. It is not the effect of changing it."
        blocks.append(Text(f"{label}, the risk {risk}.{flag} {compares}", "info"))
    return blocks


def _forest_record(source: Source, found: Consultation) -> tuple[Analysis, pd.DataFrame] | None:
    """The patient as a row of the cohort, if the model is a forest with its cohort at hand."""
    analysis = source.owner
    if not isinstance(analysis, Analysis) or analysis.settings.predict_with != "forest" or found.at_time.withheld[0]:
        return None
    return analysis, source.model.frame(found.record).reindex(columns=analysis.analysed.X.columns)


def _similar_patients(analysis: Analysis, record: pd.DataFrame) -> None:
    if st.toggle("Show similar patients in the cohort", key=state.widget_key("similar")):
        curve = aggregated_curves(steps.forest(analysis).get(), record)
        render.show(forest.neighbours(analysis.analysed, curve, analysis.time_scale))


def show_sheet(source: Source) -> None:
    from survcore.report.sheet import patient_sheet  # it imports Matplotlib, which is slow

    typed = form.typed_for(source)
    if not typed.values:
        alert("Enter a patient's values first, under One patient.")
        return
    found = form.consultation(source, typed)
    if (model := source.validated()) is not None:
        sheet = patient_sheet(model, found, source.scale)
        st.download_button(
            "Download the sheet", sheet, "risk-estimate.html", "text/html", on_click="ignore",
            icon=":material/download:",
        )  # fmt: skip
        st.iframe(PRINTABLE % escape(sheet), height=1080, alt="The sheet, with a button to print it")
