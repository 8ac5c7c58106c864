"""One patient: the form, the risk with its reasons, and the sheet to print."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from html import escape
from typing import Any

import numpy as np
import streamlit as st

from survcore.analysis import Analysis, naming, pairing, steps
from survcore.analysis.records import Records
from survcore.calculator.consultation import Consultation, Value, as_record, consult
from survcore.cohort import Cohort, Predictor
from survcore.cohort.levels import as_text
from survcore.cohort.wording import count
from survcore.forest.aggregation import aggregated_curves
from survcore.report.blocks import Text, sentences
from survcore.report.sections import card, forest, patient
from survcore.report.sections.card import experience
from survcore.report.sections.outliers import why_absent
from survcore.report.sections.patient import value_words
from survcore.runtime import InputError
from survcore.ui import render, state, widgets
from survcore.ui.predict.source import Source, ask_time_zero
from survcore.ui.text import alert, aside, finding, literal

MOST_FIELDS, FIRST_FIELDS, MOST_CHOSEN = 40, 12, 100
EMPTY = "Enter a patient's values to see their risk. Leave empty any that is unknown."
NO_EFFECT = "This compares patients who differ in one value. It is not the effect of changing it."
PRINTABLE = """<button onclick="frames[0].print()" style="margin-bottom: 8px; padding: 8px 16px; font: 15px sans-serif;
color: white; background: #1a6ca8; border: 0; border-radius: 8px; cursor: pointer">
Print</button><iframe title="The sheet" srcdoc="%s" style="display: block; width: 100%%; height: 1000px;
border: 1px solid #868e96; box-sizing: border-box; background: white"></iframe>"""


@dataclass
class Typed:
    """Times are in the training file's unit."""

    values: dict[str, Value] = field(default_factory=dict)
    time: float | None = None
    given: float | None = None
    changed: str | None = None  # the predictor of the what-if
    instead: Value = None
    copied: str | None = None  # the ID of the cohort's patient whose values these are
    fields: list[str] | None = None  # those shown, if there are too many for all
    # What all that was typed for.
    clock: tuple[str, ...] = ()
    cohort: Cohort | None = None
    records: Records | None = None  # in which the copied patient has that ID


def typed_for(source: Source) -> Typed:
    """What was typed, brought up to date with the file, its names and the model, any of which may have changed."""
    name = f"typed for {source.name}"
    typed = state.recall(name) or Typed()
    state.remember(name, typed)
    if isinstance(analysis := source.owner, Analysis):
        _follow_analysis(source, analysis, typed)
    predictors = source.predictors
    typed.values = {name: value for name, value in typed.values.items() if _fits(predictors.get(name), value)}
    if typed.changed not in predictors:
        typed.changed = typed.instead = None
    return typed


def _fits(predictor: Predictor | None, value: Value) -> bool:
    return predictor is not None and isinstance(value, str if predictor.levels else float)


def _follow_analysis(source: Source, analysis: Analysis, typed: Typed) -> None:
    before, typed.cohort = typed.cohort, analysis.cohort
    if before is not analysis.cohort:
        clock = analysis.subjects["clock"], analysis.subjects["endpoint"]
        if typed.clock != clock:
            typed.time, typed.given, typed.clock = None, None, clock
        if before is not None:
            typed.values = naming.translated(typed.values, before, analysis.cohort)
            shown = naming.translated(dict.fromkeys(typed.fields or ()), before, analysis.cohort)
            typed.fields, typed.changed, typed.instead = list(shown) or None, None, None
    if typed.copied is None or typed.records is None:
        return
    # A copied patient's values are never kept: they are always those of their record as it now is.
    patient = pairing.follow(typed.copied, typed.records, analysis.records)
    if len(rows := np.flatnonzero(analysis.analysed.ids == patient)):
        record = source.model.as_measured(source.model.frame(analysis.analysed.X.iloc[rows])).iloc[0].dropna()
        kinds = {name: as_text if each.levels else float for name, each in source.predictors.items()}
        typed.values = {name: kinds[name](value) for name, value in record.items() if name in kinds}
        typed.copied, typed.records = patient, analysis.records
    else:
        st.toast("The patient that was copied is no longer among those analysed, so the form was cleared.")
        _fill(typed, {})


def consultation(source: Source, typed: Typed) -> Consultation:
    asked = source.model, typed.values, typed.time or source.model.usual_time, typed.given
    return source.owner.results.of("consultation", lambda: consult(*asked)).get()


def times(source: Source, typed: Typed) -> None:
    scale = source.scale

    def ask(place: Any, name: str, label: str, value: float | None, **options: Any) -> None:
        widgets.bound(
            place.number_input, f"{label} ({scale.name})", source.key(f"{name}-{scale.unit}"),
            value and scale.show(value), lambda shown: setattr(typed, name, shown / scale.factor if shown else None),
            min_value=0.0, value=None, step=1.0, format="%g", **options,
        )  # fmt: skip

    left, right = _side_by_side()
    ask(left, "time", "Risk by", typed.time or source.model.usual_time)
    help = "For a patient who has already come this far without the event. Both times count from the same start."
    ask(right, "given", "Event-free at", typed.given, placeholder="The start", help=help)


def values(source: Source, typed: Typed) -> None:
    predictors = source.predictors
    names = list(predictors)
    if len(names) > MOST_FIELDS:
        names = [name for name in typed.fields or source.model.by_use[:FIRST_FIELDS] if name in predictors]
        widgets.bound(
            st.multiselect, "Predictors to type in", source.key(f"fields-{len(names)}"), names,
            partial(_show_fields, typed), max_selections=MOST_CHOSEN,
            options=widgets.listed(source.model.by_use, names)["options"],
            help="Those that count most come first. For all of a patient's values, upload a file.",
        )  # fmt: skip
    for start in range(0, len(names), 2):
        for place, name in zip(_side_by_side(), names[start : start + 2], strict=False):
            with place:
                store = partial(_type_value, typed, names, name)
                _field(source, predictors[name], literal(name), "value", typed.values.get(name), store)
    with st.container(horizontal=True):
        st.button("Typical values", on_click=_fill, args=(typed, source.model.typical), help="To try the model out.")
        st.button("Clear", on_click=_fill, args=(typed, {}))
    if isinstance(source.owner, Analysis):
        _copy_patient(source, source.owner, typed)
    if hidden := len(typed.values.keys() - set(names)):
        aside(f"This also uses {count(hidden, 'value')} not shown here. Typing any value makes those unknown.")


def what_if(source: Source, typed: Typed) -> None:
    predictors = source.predictors

    def choose(name: str | None) -> None:
        typed.changed, typed.instead = name, typed.values.get(name or "")

    options = widgets.listed(source.model.by_use, [typed.changed])["options"]
    widgets.bound(
        st.selectbox, "What if this", source.key("changed"), typed.changed, choose, options=options, index=None,
        placeholder="Choose a predictor",
    )  # fmt: skip
    if typed.changed is not None:
        store = partial(setattr, typed, "instead")
        _field(source, predictors[typed.changed], "were instead", "instead", typed.instead, store)


def _copy_patient(source: Source, analysis: Analysis, typed: Typed) -> None:
    cohort = analysis.analysed

    def copy(patient: str | None) -> None:
        if patient is not None and patient not in cohort.ids:
            st.toast(literal(why_absent(analysis, patient)))
            return
        _fill(typed, {})
        typed.copied, typed.records = patient, analysis.records

    widgets.bound(
        st.selectbox, "Or copy a patient of the cohort", source.key("copied"), typed.copied, copy, index=None,
        placeholder="Patient ID", **widgets.listed(cohort.ids, [typed.copied]),
    )  # fmt: skip
    if typed.copied is not None:
        aside("The model was trained on this patient. The Forest page shows their curve as if it had not been.")


def _fill(typed: Typed, values: dict[str, Value]) -> None:
    """Start on another patient, who keeps nothing of the last."""
    typed.values, typed.given = values, None
    typed.copied = typed.records = typed.changed = typed.instead = None


def _type_value(typed: Typed, shown: list[str], name: str, value: Value) -> None:
    """A typed patient has only the values that can be seen."""
    typed.copied = typed.records = None
    typed.values = typed.values | {name: value}
    _show_fields(typed, shown)


def _show_fields(typed: Typed, shown: list[str]) -> None:
    typed.fields = shown
    if typed.copied is None:
        typed.values = {name: typed.values[name] for name in shown if name in typed.values}


def _field(
    source: Source, predictor: Predictor, label: str, role: str, value: Value, store: Callable[[Value], None]
) -> None:
    """Left empty, the value is unknown."""
    key, codes = source.key(f"{role}-{predictor.name}"), source.model.codes.get(predictor.name, ())
    if choices := predictor.levels or (codes if codes == (predictor.low, predictor.high) and len(codes) == 2 else ()):
        options = list(dict.fromkeys([*choices, *([] if value is None else [value])]))
        widgets.bound(
            st.selectbox, label, key + "-level", value, store, options=options, index=None, format_func=value_words,
            placeholder="Unknown",
        )  # fmt: skip
    else:
        step = 1.0 if codes else 10.0 ** math.floor(math.log10((predictor.high - predictor.low) / 10 or 1))
        widgets.bound(
            st.number_input, label, key, value, store, value=None, step=step, format="%.10g",
            placeholder=experience(predictor),
        )  # fmt: skip


def _side_by_side() -> Sequence[Any]:
    return st.columns(2, gap="xsmall", vertical_alignment="bottom")


def show_patient(source: Source) -> None:
    typed, top = typed_for(source), st.container()
    left, right = st.columns([4, 7], gap="medium")
    with left.container(gap="xsmall"):
        times(source, typed)
        values(source, typed)
        if typed.values:
            what_if(source, typed)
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


def _consult(source: Source, typed: Typed) -> Consultation | None:
    try:
        found = consultation(source, typed) if typed.values else None
    except InputError as problem:
        alert(str(problem), "error")
        return None
    finding(patient.finding(found, source.model.card, source.scale) if found else EMPTY)
    return found


def _show_risk(source: Source, typed: Typed, found: Consultation) -> None:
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

    typed = typed_for(source)
    if not typed.values:
        alert("Enter a patient's values first, under One patient.")
        return
    found = consultation(source, typed)
    ask_time_zero(source)
    if (model := source.validated()) is not None:
        sheet = patient_sheet(model, found, source.scale)
        st.download_button(
            "Download the sheet", sheet, "risk-estimate.html", "text/html", on_click="ignore",
            icon=":material/download:",
        )  # fmt: skip
        st.iframe(PRINTABLE % escape(sheet), height=1080, alt="The sheet, with a button to print it")
