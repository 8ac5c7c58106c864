"""One patient: the risk and the reasons."""

from html import escape

import streamlit as st

from survcore.analysis import Analysis, steps
from survcore.calculator.consultation import Consultation, as_record, consult
from survcore.forest.aggregation import aggregated_curves
from survcore.report.blocks import Text, sentences
from survcore.report.sections import card, forest, patient
from survcore.runtime import InputError
from survcore.ui import render
from survcore.ui.predict import form
from survcore.ui.predict.source import Source, ask_time_zero
from survcore.ui.text import alert, aside, finding

EMPTY = "Enter a patient's values to see their risk. Leave empty any that is unknown."
NO_EFFECT = "This compares patients who differ in one value. It is not the effect of changing it."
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
    with right:
        render.show(patient.warnings(found) if found else [])  # here, so that the fields do not move
        caution = st.container()
        if found:
            _show_risk(source, typed, found)
    with st.container():
        if found and not found.outlook.withheld[0]:
            _similar_patients(source, found)
    with st.container():
        model = source.validated() or source.model
        lines = card.validation_lines(model.card, source.scale) if model.card.scores else []
        aside(sentences(card.summary(model.card), *map(": ".join, lines)))
    with caution:
        render.show(card.cautions(model.card))


def _consult(source: Source, typed: form.Typed) -> Consultation | None:
    try:
        found = form.consultation(source, typed) if typed.values else None
    except InputError as problem:
        alert(str(problem), "error")
        return None
    finding(patient.finding(found, source.model.card, source.scale) if found else EMPTY)
    return found


def _show_risk(source: Source, typed: form.Typed, found: Consultation) -> None:
    """The curve, with any what-if beside it, and the reasons."""
    compared, blocks = {}, []
    if typed.changed is not None and typed.instead != typed.values.get(typed.changed):
        label = f"If {typed.changed} were {patient.value_words(typed.instead)}"
        altered = consult(source.model, typed.values | {typed.changed: typed.instead}, found.time, found.given, False)
        risk = f"would be {patient.risk_words(*altered.risk)}" if altered.risk[0] >= 0 else "cannot be given"
        flag = "" if altered.flag == found.flag else altered.flag
        compared[label] = altered
        blocks.append(Text(sentences(f"{label}, the risk {risk}", flag, NO_EFFECT), "info"))
    render.show([*patient.curve(found, compared, source.model.card, source.scale), *blocks])
    if told := patient.reasons(found):
        render.show([Text("Why", "heading"), Text(told.sentence, "finding")])
        st.html(f'<div style="line-height: 1.9">{patient.reason_bars(told)}</div>')
        aside(patient.NOT_CAUSES)


def _similar_patients(source: Source, found: Consultation) -> None:
    """If the model is a forest with its cohort at hand."""
    analysis = source.owner
    if not isinstance(analysis, Analysis) or "forest" not in source.model.card.model:
        return
    if st.toggle("Show similar patients in the cohort", key=source.key("similar")):
        record = source.model.frame(as_record(found.values)).reindex(columns=analysis.analysed.X.columns)
        curves = aggregated_curves(steps.forest(analysis).get(), record)
        render.show(forest.neighbours(analysis.analysed, curves, source.scale))


def show_sheet(source: Source) -> None:
    from survcore.report.sheet import patient_sheet  # it imports Matplotlib, which is slow

    typed = form.typed_for(source)
    if not typed.values:
        alert("Enter a patient's values first, under One patient.")
        return
    found = form.consultation(source, typed)
    ask_time_zero(source)
    if (model := source.validated()) is not None:
        sheet = patient_sheet(model, found, source.scale)
        st.download_button(
            "Download the sheet", sheet, "risk-estimate.html", "text/html", on_click="ignore",
            icon=":material/download:",
        )  # fmt: skip
        st.iframe(PRINTABLE % escape(sheet), height=1080, alt="The sheet, with a button to print it")
