"""The patient's values, and the times asked about. They are kept apart from the widgets, which come and go."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from survcore.analysis import Analysis, naming, pairing
from survcore.analysis.records import Records
from survcore.calculator.consultation import Consultation, Value, consult
from survcore.cohort import Cohort, Predictor
from survcore.cohort.levels import as_text
from survcore.cohort.wording import count
from survcore.report.sections.card import experience
from survcore.report.sections.outliers import why_absent
from survcore.report.sections.patient import value_words
from survcore.ui import state, widgets
from survcore.ui.predict.source import Source
from survcore.ui.text import aside, literal

MOST_FIELDS, FIRST_FIELDS, MOST_CHOSEN = 40, 12, 100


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


def time_of(source: Source, typed: Typed) -> float:
    return typed.time or source.model.usual_time


def consultation(source: Source, typed: Typed) -> Consultation:
    asked = source.model, typed.values, time_of(source, typed), typed.given
    return source.owner.results.of("consultation", lambda _: consult(*asked)).get()


def times(source: Source, typed: Typed) -> None:
    scale = source.scale

    def ask(place: Any, name: str, label: str, value: float | None, **options: Any) -> None:
        widgets.bound(
            place.number_input, f"{label} ({scale.name})", source.key(f"{name}-{scale.unit}"),
            value and scale.show(value), lambda shown: setattr(typed, name, shown / scale.factor if shown else None),
            min_value=0.0, value=None, step=1.0, format="%g", **options,
        )  # fmt: skip

    left, right = _side_by_side()
    ask(left, "time", "Risk by", time_of(source, typed))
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
