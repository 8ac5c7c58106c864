"""Confirming the predictors."""

import numpy as np
import pandas as pd
import streamlit as st

from survcore.cohort import Cohort
from survcore.cohort.wording import count, listing
from survcore.importer import Attempt
from survcore.ui.data.draft import Draft
from survcore.ui.text import aside
from survcore.ui.widgets import listed

_DETAILS = "Values, or why it is left out"


def show_predictors(draft: Draft, attempt: Attempt, cohort: Cohort) -> None:
    st.subheader("Predictors", anchor=False)
    aside(
        f"{count(cohort.X.shape[1], 'column')} in use. Untick any that was not known at time zero: "
        "a column filled in during follow-up makes a model look better than it is."
    )
    if draft.overview is None:
        draft.overview = _overview(attempt, cohort)
    overview = draft.overview
    if overview.empty:
        return
    key = draft.key(f"predictors-{draft.edition}")
    widths = {"Use": 60, "Column": 200, _DETAILS: 430, "Missing": 70}
    st.data_editor(
        overview, key=key, on_change=_tick, args=(draft, list(overview["Column"]), key), hide_index=True,
        disabled=list(overview.columns[1:]), height="content" if len(overview) <= 20 else 500, placeholder="",
        column_config={name: st.column_config.Column(width=width) for name, width in widths.items()},
    )  # fmt: skip
    with st.container(horizontal=True):
        st.button("Untick all", on_click=lambda: draft.change(predictors=[], include=None, exclude=None))
        st.button("Use the defaults", on_click=lambda: draft.change(predictors=None, include=None, exclude=None))
    if cohort.X.shape[1]:
        _retype(draft, attempt, cohort)


def _overview(attempt: Attempt, cohort: Cohort) -> pd.DataFrame:
    own = set(cohort.reading.own_columns if cohort.reading else ()) - set(cohort.X)
    sources = cohort.reading.sources if cohort.reading else {}
    used = {sources.get(str(name), name): values for name, values in cohort.X.items()}
    rows: list[tuple[bool, str, str, int | None]] = []
    for name in attempt.sheet.columns:
        if name in used:
            rows.append((True, name, _describe(used[name], name), int(pd.isna(used[name].array).sum())))
        elif name not in own:
            rows.append(
                (False, name, f"{'In doubt' if name in cohort.doubtful else 'Left out'}: {cohort.left_out[name]}", None)
            )
    return pd.DataFrame(rows, columns=["Use", "Column", _DETAILS, "Missing"]).astype({"Missing": "Int64"})


def _describe(values: pd.Series, column: str) -> str:
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = list(values.cat.categories)
        return listing([f"{level} (reference)" for level in levels[:1]] + levels[1:], 4)
    low, high = (
        np.format_float_positional(end.reduce(values.to_numpy()), 5, fractional=False, trim="-")
        for end in (np.fmin, np.fmax)
    )
    return f"{'Numbers' if values.name == column else values.name}, {low} to {high}"


def _tick(draft: Draft, names: list[str], key: str) -> None:
    """Only the ticked columns change, so one that a subgroup has set aside comes back with the other patients."""
    edits = {names[int(row)]: edit["Use"] for row, edit in st.session_state[key]["edited_rows"].items()}
    edition, reading = draft.edition, draft.reading

    def edited(keyword: str, added: list[str]) -> list[str]:
        return [name for name in draft.keywords.get(keyword, []) if name not in edits] + added

    on, off = ([name for name, used in edits.items() if used == wanted] for wanted in (True, False))
    if reading:
        usual = draft.keywords.get("predictors", set(names) - {*reading.left_out, *reading.doubtful})
        include = [name for name in on if name not in usual]
        exclude = [name for name in off if name not in reading.left_out or name in usual]
        draft.change(include=edited("include", include) or None, exclude=edited("exclude", exclude) or None)
    draft.edition = edition  # the table already shows this change, and keeps its scroll position


def _retype(draft: Draft, attempt: Attempt, cohort: Cohort) -> None:
    left, middle, right = st.columns(3)
    rules = cohort.reading.predictors if cohort.reading else {}
    X = cohort.X.rename(columns={rule.label: name for name, rule in rules.items() if rule.label}, copy=False)
    name = left.selectbox(
        "Change a type",
        **listed([name for name in X if name in attempt.sheet.columns]),
        index=None,
        placeholder="Predictor",
        key=draft.key("retyped"),
        help="Set number or category, and the reference level. Groups coded 0, 1, 2 are a category, not a number.",
    )
    if name not in X:
        return
    is_category = isinstance(X[name].dtype, pd.CategoricalDtype)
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
            disabled=bool(is_category and np.isnan(attempt.sheet[name].numbers.values).all())
            or any(name in draft.keywords.get(key, ()) for key in ("cuts", "relabel")),
        )
    if is_category and (levels := list(X[name].cat.categories)):
        with right:
            draft.widget(
                st.selectbox,
                "Reference level",
                levels[0],
                lambda level: draft.change(references=others | {name: level}),
                options=levels,
                help="Hazard ratios compare every other level with this one.",
            )
