"""Cutting a predictor into groups, merging or renaming its levels, and taking its logarithm."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from survcore.importer import Attempt
from survcore.importer.cells.column import Column
from survcore.importer.prepare.changes import group_names
from survcore.importer.prepare.keywords import typed_cuts
from survcore.ui.data.draft import Draft
from survcore.ui.data.subgroup import with_entry
from survcore.ui.text import aside, literal

CUTS_HELP = (
    "Numbers with spaces between. 20 50 gives: up to 20, over 20 to 50, over 50. <65 gives: under 65, 65 or more."
)
_MOST_LEVELS, _FEW_NUMBERS, _SIDE_BY_SIDE = 60, 8, 4


def show_changes(draft: Draft, attempt: Attempt) -> None:
    """The changes are listed even if one has failed, so that it can be undone."""
    changed = [name for key in ("cuts", "relabel", "log") for name in draft.keywords.get(key, ())]
    names = [name for name in (draft.reading.predictors if draft.reading else changed) if name in attempt.sheet.columns]
    left, middle, right = st.columns([2, 1, 1], vertical_alignment="bottom")
    key = draft.key("being-prepared")  # not a widget's, which would be forgotten whenever the file is read again
    name = st.session_state.get(key) if st.session_state.get(key) in names else None
    with left:
        pick = partial(st.session_state.__setitem__, key)
        draft.select("Group, rename or transform a predictor", name, pick, names, nothing="Choose a predictor")
    with st.container():
        if name:
            _controls(draft, attempt.sheet[name], middle, right)
    made = st.container(gap=None)
    for each in dict.fromkeys(changed):
        with made.container(horizontal=True, vertical_alignment="center", gap="small"):
            st.text(f"{each}: {_summary(draft, attempt, each)}")
            st.button(
                "Undo", key=draft.key(f"unprepare-{each}"), on_click=partial(_set, draft, each), type="tertiary",
                icon=":material/undo:",
            )  # fmt: skip


def _controls(draft: Draft, column: Column, middle: Any, right: Any) -> None:
    name = column.name
    cuts, logged = draft.keywords.get("cuts", {}).get(name, []), name in draft.keywords.get("log", ())
    if column.kind != "text":
        with middle:
            draft.widget(
                st.text_input, "Cut at", " ".join(cuts), partial(_cut, draft, name), key=f"cuts-{name}",
                placeholder="Such as 20 50", help=CUTS_HELP,
            )  # fmt: skip
    if column.kind == "number":
        with right:
            draft.widget(
                st.checkbox, "Take the logarithm", logged, lambda log: _set(draft, name, log=log), key=f"log-{name}",
                help="The natural logarithm. If the column has zeros, 1 is added first.",
            )  # fmt: skip
    draft.widget(
        st.text_input, f"Name of {literal(name)}", draft.keywords.get("rename", {}).get(name, ""),
        partial(_rename, draft, name), key=f"name-{name}", placeholder=name,
        help="It is used on every page, in the report, on the patient's sheet and in a saved model.",
    )  # fmt: skip
    if cuts:
        _labels(draft, name, group_names(cuts))
    elif not logged and column.n_values <= (_MOST_LEVELS if column.kind == "text" else _FEW_NUMBERS):
        _labels(draft, name, column.labels.levels)


def _rename(draft: Draft, name: str, typed: str) -> None:
    draft.change(rename=with_entry(draft, "rename", name, typed.strip()))


def _labels(draft: Draft, name: str, levels: list[str]) -> None:
    labels = draft.keywords.get("relabel", {}).get(name, {})

    def rename(level: str, typed: str) -> None:
        now = {old: new for old, new in (labels | {level: typed.strip()}).items() if new and new != old}
        # The reference is kept by the level's name in the file, which no renaming changes.
        reference = draft.keywords.get("references", {}).get(name)
        reference = next((old for old, new in labels.items() if new == reference), reference)
        _set(draft, name, cuts=draft.keywords.get("cuts", {}).get(name), relabel=now, reference=reference)

    aside("Type a new name for any level. Levels with the same name are merged.")
    for first in range(0, len(levels), _SIDE_BY_SIDE):
        for place, level in zip(st.columns(_SIDE_BY_SIDE, vertical_alignment="bottom"), levels[first:], strict=False):
            with place:
                draft.widget(
                    st.text_input, f"{literal(level)} becomes", labels.get(level, ""), partial(rename, level),
                    key=f"label-{name}-{level}", placeholder=level,
                )  # fmt: skip


def _cut(draft: Draft, name: str, typed: str) -> None:
    try:
        _set(draft, name, cuts=typed_cuts(typed))
    except ValueError:
        st.toast(f"That was not taken. {CUTS_HELP}")


def _set(
    draft: Draft, name: str, cuts: list[str] | None = None, relabel: dict[str, str] | None = None, log: bool = False,
    reference: str | None = None,
) -> None:  # fmt: skip
    """All that is done to this column. Without a `reference`, one is chosen afresh."""
    logged = [key for key in draft.keywords.get("log", []) if key != name] + [name] * log
    own = {"cuts": cuts, "relabel": relabel, "references": reference}
    draft.change(log=logged or None, **{key: with_entry(draft, key, name, value) for key, value in own.items()})


def _summary(draft: Draft, attempt: Attempt, name: str) -> str:
    if name in draft.keywords.get("log", ()):
        return "its logarithm"
    name = draft.keywords.get("rename", {}).get(name, name)
    if attempt.cohort is None or name not in attempt.cohort.X:
        return "in groups, but not in use"
    return level_sizes(attempt.cohort.X[name])


def level_sizes(values: pd.Series) -> str:
    sizes = values.value_counts(sort=False)
    return "; ".join(f"{level} ({size:,})" for level, size in sizes[:_FEW_NUMBERS].items()) + "; …" * (
        len(sizes) > _FEW_NUMBERS
    )
