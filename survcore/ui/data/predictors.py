"""Confirming the predictors."""

from typing import cast

import numpy as np
import pandas as pd
import streamlit as st

from survcore.cohort import Cohort
from survcore.cohort.wording import count, listing
from survcore.importer import Attempt, Reading
from survcore.ui.data.draft import Draft
from survcore.ui.text import aside
from survcore.ui.widgets import listed

_DETAILS = "Values, or why it is left out"


def show_predictors(draft: Draft, attempt: Attempt, cohort: Cohort) -> None:
    """A table in which each column is ticked or not, and the controls for one column's type."""
    reading = cast(Reading, cohort.reading)
    st.subheader("Predictors", anchor=False)
    aside(
        f"{count(cohort.X.shape[1], 'column')} in use. Untick any that was not known at time zero: "
        "a column filled in during follow-up makes a model look better than it is."
    )
    if draft.overview is None:
        draft.overview = _overview(attempt, cohort, reading)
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
    _retype(draft, attempt, reading)


def _overview(attempt: Attempt, cohort: Cohort, reading: Reading) -> pd.DataFrame:
    sources, own = reading.sources, reading.own_columns
    used = {sources.get(str(name), name): values for name, values in cohort.X.items()}
    rows: list[tuple[bool, str, str, int | None]] = []
    for name in attempt.sheet.columns:
        if name in used:
            rows.append((True, name, _describe(used[name], name), pd.isna(used[name].array).sum()))
        elif name not in own:
            rows.append((False, name, f"Left out: {cohort.left_out[name]}", None))
    return pd.DataFrame(rows, columns=["Use", "Column", _DETAILS, "Missing"]).astype({"Missing": "Int64"})


def _describe(values: pd.Series, column: str) -> str:
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = list(values.cat.categories)
        return listing([f"{level} (reference)" for level in levels[:1]] + levels[1:], 4)
    low, high = np.fmin.reduce(values.to_numpy()), np.fmax.reduce(values.to_numpy())
    return f"{'Numbers' if values.name == column else values.name}, {low:.7g} to {high:.7g}"


def _tick(draft: Draft, reading: Reading, names: list[str], key: str) -> None:
    """Only the ticked columns change, so one that a subgroup has set aside comes back with the other patients."""
    edits = {names[int(row)]: edit["Use"] for row, edit in st.session_state[key]["edited_rows"].items()}
    usual = draft.keywords.get("predictors", set(names) - {*reading.left_out, *reading.doubtful})
    include, exclude = (
        [name for name in draft.keywords.get(keyword, []) if name not in edits] for keyword in ("include", "exclude")
    )
    include += [name for name in edits if edits[name] and name not in usual]
    exclude += [name for name in edits if not edits[name] and (name in usual or name in reading.doubtful)]
    edition = draft.edition
    draft.change(include=include or None, exclude=exclude or None)
    draft.edition = edition  # the table already shows this change, and keeps its scroll position


def _retype(draft: Draft, attempt: Attempt, reading: Reading) -> None:
    left, middle, right = st.columns(3)
    name = left.selectbox(
        "Change a type", **listed(reading.predictors), index=None, placeholder="Predictor", key=draft.key("retyped"),
        help="Set number or category, and the reference level. Groups coded 0, 1, 2 are a category, not a number.",
    )  # fmt: skip
    if not (rule := reading.predictors.get(name)):
        return
    types, references = (draft.keywords.get(key, {}) for key in ("types", "references"))
    others = {column: level for column, level in references.items() if column != name}
    draft.widget(
        middle.radio, "Read as", "category" if rule.levels else "number",
        lambda kind: draft.change(types=types | {name: kind}, references=others or None),
        options=["number", "category"], format_func=str.capitalize, horizontal=True,
        disabled=rule.changed or bool(rule.levels and np.isnan(attempt.sheet[name].numbers.values).all()),
    )  # fmt: skip
    if rule.levels:
        draft.widget(
            right.selectbox, "Reference level", rule.levels[0],
            lambda level: draft.change(references=others | {name: level}), options=rule.levels,
            help="Hazard ratios compare every other level with this one.",
        )  # fmt: skip
