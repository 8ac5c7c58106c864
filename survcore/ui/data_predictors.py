"""Confirming the predictors."""

import numpy as np
import pandas as pd
import streamlit as st

from survcore.cohort import Cohort
from survcore.importer import Reading
from survcore.importer.messages import count, listing
from survcore.ui.data_draft import Draft
from survcore.ui.text import aside


def show_predictors(draft: Draft, reading: Reading, cohort: Cohort) -> None:
    st.subheader("Predictors", anchor=False)
    aside(
        f"{count(cohort.X.shape[1], 'column')} in use. Please confirm that each was known at time zero, and untick any "
        "that was not: a column filled in during follow-up makes a model look better than it is."
    )
    # The overview of a wide file takes a moment, so it is made once for each reading.
    if st.session_state.get("overview", (None,))[0] is not cohort:
        st.session_state["overview"] = cohort, _overview(reading, cohort)
    overview = st.session_state["overview"][1]
    if overview.empty:
        return
    key = f"data-{draft.number}-predictors-{hash(tuple(overview['Column']))}"
    st.data_editor(
        overview,
        key=key,
        on_change=_tick,
        args=(draft, reading, list(overview["Column"]), key),
        hide_index=True,
        disabled=list(overview.columns[1:]),
        height="content" if len(overview) <= 20 else 500,
        placeholder="",
        column_config={
            "Use": st.column_config.CheckboxColumn(width=50),
            "Missing": st.column_config.NumberColumn(width=70),
        },
    )
    if cohort.X.shape[1]:
        _retype(draft, cohort)


def _overview(reading: Reading, cohort: Cohort) -> pd.DataFrame:
    own = {reading.id, *(reading.endpoint.columns if reading.endpoint else ())} - set(cohort.X)
    used = dict(cohort.X.items())
    rows = []
    for name, column in reading.table.columns.items():
        doubt = reading.reasons.get(name, "")
        doubt = doubt[:1].upper() + doubt[1:]
        if name in used:
            rows.append((True, name, _describe(used[name]), int(pd.isna(used[name].array).sum()), doubt))
        elif name not in own:
            rows.append((False, name, listing(column.texts[:50].drop_null().unique().to_pylist()[:3]), None, doubt))
    overview = pd.DataFrame(rows, columns=["Use", "Column", "Values", "Missing", "Why left out by default"])
    return overview.astype({"Missing": "Int64"})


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
    draft.change(
        predictors=None,
        include=[name for name in names if name in used and name in reading.reasons] or None,
        exclude=[name for name in names if name not in used and name not in reading.reasons] or None,
    )


def _retype(draft: Draft, cohort: Cohort) -> None:
    left, middle, right = st.columns(3)
    name = left.selectbox(
        "Change how a predictor is read",
        list(cohort.X),
        index=None,
        placeholder="Choose a predictor",
        key=f"data-{draft.number}-retyped",
        help="For example, groups coded 0, 1, 2 are a category, not a number.",
    )
    if name is None:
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
