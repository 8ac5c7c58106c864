"""Confirming the predictors."""

import numpy as np
import pandas as pd
import streamlit as st

from survcore.cohort import Cohort
from survcore.cohort.wording import count, listing
from survcore.importer import Reading
from survcore.ui.data.draft import Draft
from survcore.ui.text import aside
from survcore.ui.widgets import listed

_DETAILS = "Values, or why it is left out"


def show_predictors(draft: Draft, reading: Reading, cohort: Cohort) -> None:
    st.subheader("Predictors", anchor=False)
    aside(
        f"{count(cohort.X.shape[1], 'column')} in use. Please confirm that each was known at time zero, and untick any "
        "that was not: a column filled in during follow-up makes a model look better than it is."
    )
    if draft.overview is None:
        draft.overview = _overview(reading, cohort)
    overview = draft.overview
    if overview.empty:
        return
    key = draft.key(f"predictors-{draft.edition}")
    widths = {"Use": 60, "Column": 200, _DETAILS: 430, "Missing": 70}
    st.data_editor(
        overview, key=key, on_change=_tick, args=(draft, reading, list(overview["Column"]), key), hide_index=True,
        disabled=list(overview.columns[1:]), height="content" if len(overview) <= 20 else 500, placeholder="",
        column_config={name: st.column_config.Column(width=width) for name, width in widths.items()},
    )  # fmt: skip
    with st.container(horizontal=True):
        st.button("Untick all", on_click=lambda: draft.change(predictors=[], include=None, exclude=None))
        st.button("Use the defaults", on_click=lambda: draft.change(predictors=None, include=None, exclude=None))
    if cohort.X.shape[1]:
        _retype(draft, cohort)


def _overview(reading: Reading, cohort: Cohort) -> pd.DataFrame:
    own = {reading.id, *(reading.endpoint.columns if reading.endpoint else ())} - set(cohort.X)
    used = dict(cohort.X.items())
    rows: list[tuple[bool, str, str, int | None]] = []
    for name in reading.table.columns:
        if name in used:
            rows.append((True, name, _describe(used[name]), int(pd.isna(used[name].array).sum())))
        elif name not in own:
            rows.append((False, name, f"Left out: {cohort.left_out[name]}", None))
    return pd.DataFrame(rows, columns=["Use", "Column", _DETAILS, "Missing"]).astype({"Missing": "Int64"})


def _describe(values: pd.Series) -> str:
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = list(values.cat.categories)
        return listing([f"{level} (reference)" for level in levels[:1]] + levels[1:], 4)
    low, high = (
        np.format_float_positional(end.reduce(values.to_numpy()), 5, fractional=False, trim="-")
        for end in (np.fmin, np.fmax)
    )
    return f"Numbers, {low} to {high}"


def _tick(draft: Draft, reading: Reading, names: list[str], key: str) -> None:
    used = set(reading.cohort.X if reading.cohort else ())
    for row, edit in st.session_state[key]["edited_rows"].items():
        (used.add if edit["Use"] else used.discard)(names[int(row)])
    include = [name for name in names if name in used and name in reading.reasons]
    exclude = [name for name in names if name not in used and name not in reading.reasons]
    edition = draft.edition
    if len(exclude) > len(used):
        draft.change(predictors=[name for name in names if name in used], include=None, exclude=None)
    else:
        draft.change(predictors=None, include=include or None, exclude=exclude or None)
    draft.edition = edition  # the table already shows this change, and keeps its scroll position


def _retype(draft: Draft, cohort: Cohort) -> None:
    left, middle, right = st.columns(3)
    name = left.selectbox(
        "Change a type",
        **listed(cohort.X.columns),
        index=None,
        placeholder="Predictor",
        key=draft.key("retyped"),
        help="Set number or category, and the reference level. Groups coded 0, 1, 2 are a category, not a number.",
    )
    if name not in cohort.X:
        return
    is_category = isinstance(cohort.X[name].dtype, pd.CategoricalDtype)
    types, references = (draft.keywords.get(key, {}) for key in ("types", "references"))
    others = {column: level for column, level in references.items() if column != name}
    with middle:
        draft.widget(
            st.radio,
            "Read as",
            "category" if is_category else "number",
            lambda kind: draft.change(types=types | {name: kind}, references=others or None),
            options=["number", "category"],
            format_func=str.capitalize,
            horizontal=True,
        )
    if is_category and (levels := list(cohort.X[name].cat.categories)):
        with right:
            draft.widget(
                st.selectbox,
                "Reference level",
                levels[0],
                lambda level: draft.change(references=others | {name: level}),
                options=levels,
                help="Hazard ratios compare every other level with this one.",
            )
