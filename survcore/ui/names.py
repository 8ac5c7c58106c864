"""Typing names for the column that groups are made from, and for its groups."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from survcore.analysis import Analysis, naming
from survcore.runtime import InputError
from survcore.ui import widgets
from survcore.ui.state import widget_key
from survcore.ui.text import literal

EVERYWHERE = "It is used on every page, in the report, on the patient's sheet and in a saved model."
IN_GROUPS = "It is used where these groups are compared."


def name_fields(analysis: Analysis, predictor: str, groups: Sequence[str]) -> None:
    """A level's name belongs to the reading. A group that is no level, such as a range, is named in the settings."""
    cohort = analysis.cohort
    if cohort.reading is None:
        return
    column = naming.column_of(cohort, predictor)

    def name_column(name: str) -> None:
        if analysis.settings.group is None:  # the default grouping goes by the columns' names
            analysis.change(group=predictor)
        analysis.rename(column, name)

    filed = {name: level for level, name in naming.level_names(cohort, column).items()}

    def field(role: str, what: str, shown: str, rename: Callable[[str], None], help: str) -> None:
        widgets.bound(
            st.text_input, f"Name of {literal(what)}", widget_key(f"name-{(column, role, what)}"), shown,
            partial(_store, rename), width=220, help=help,
        )  # fmt: skip

    with st.container(horizontal=True):
        if rule := cohort.reading.predictors.get(column):
            field("column", column, rule.label or column, name_column, EVERYWHERE)
        for group in groups:
            rename = _group_namer(analysis, column, filed.get(group), group)
            help = EVERYWHERE if group in filed else IN_GROUPS
            field("group", filed.get(group, group), analysis.settings.label_of(group), rename, help)


def _store(rename: Callable[[str], None], name: str) -> None:
    try:
        rename(name.strip())
    except InputError as problem:
        st.toast(literal(f"That name was not taken. {problem}"))


def _group_namer(analysis: Analysis, column: str, level: str | None, group: str) -> Callable[[str], None]:
    subjects, drawn = analysis.subjects, analysis.settings.group_labels

    def rename(name: str) -> None:
        still_grouped = analysis.subjects["grouping"] == subjects["grouping"]
        labels = analysis.settings.group_labels if still_grouped else drawn
        others = [entry for entry in labels if not entry.startswith(f"{group}=")]
        if level is not None:
            analysis.rename_level(column, level, name)
        elif name not in ("", group):
            others.append(f"{group}={name}")
        analysis.change_for(subjects, "group_labels", others)

    return rename
