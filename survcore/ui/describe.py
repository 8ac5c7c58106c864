"""The controls of curves, groups and subgroups."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import streamlit as st

from survcore.analysis import Analysis, naming, steps
from survcore.describe.grouping import usual_grouping
from survcore.describe.subgroups import USUAL_PREDICTORS, two_arms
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
        others = {other: label for other, label in labels.items() if other != group}
        if level is not None:
            analysis.rename_level(column, level, name)
        elif name not in ("", group):
            others[group] = name
        analysis.change_for(subjects, "group_labels", others)

    return rename


def grouping(analysis: Analysis) -> None:
    X = analysis.analysed.X
    group = analysis.settings.group if analysis.settings.group in X else usual_grouping(X)

    def choose(name: str) -> None:
        if name in X:
            analysis.change(group=analysis.settings.group or group)  # what was typed for the default stays its own
            analysis.change(group=name)

    widgets.bound(st.selectbox, "Group by", widget_key("group"), group, choose, **widgets.listed(X.columns, [group]))
    if X[group].dtype.kind == "f":
        help = "Separate them with spaces. Choose them beforehand: trying several makes the p-value too small."
        widgets.numbers_setting(analysis, "cut_points", "Cut at", help)


def curve_settings(analysis: Analysis, predictor: str = "", groups: Sequence[str] = ()) -> None:
    with st.container(horizontal=True):
        widgets.survival_times_setting(analysis)
        if groups:
            help = "For restricted means and the difference in survival. Choose it beforehand."
            widgets.time_setting(analysis, "compare_at", "Compare at", help)
        _start(analysis)
    with st.container(horizontal=True):
        widgets.setting(analysis, "bands", st.toggle, "Shade the 95% limits")
        if len(groups) > 1:
            widgets.setting(analysis, "full_risk_table", st.toggle, "Count censorings and events under the curves")
    with st.container(horizontal=True):
        widgets.text_setting(analysis, "curve_label", "Title of the vertical axis")
        widgets.text_setting(analysis, "time_label", "Title of the time axis")
    if groups:
        name_fields(analysis, predictor, groups)


def _start(analysis: Analysis) -> None:
    """Zero is a choice, and a time that no patient reaches is not taken."""
    scale, start = analysis.time_scale, analysis.settings.curves_from

    def store(typed: float | None) -> None:
        if typed is None or typed / scale.factor < analysis.analysed.outcome.time.max():
            analysis.change(curves_from=typed and typed / scale.factor)
        else:
            st.toast("That was not taken. Curves must start before follow-up ends.")

    widgets.bound(
        st.number_input, f"Start curves at ({scale.name})", widget_key("curves_from"), start and scale.show(start),
        store, min_value=0.0, value=None, step=1.0, format="%g", placeholder="Automatic",
        help="Curves and their comparisons are then for those who were still free of the event at this time.",
    )  # fmt: skip


def subgroup_choices(analysis: Analysis) -> None:
    with st.container(horizontal=True):
        grouping(analysis)
        found = steps.comparison(analysis).get()
        others = [arm.name for place, arm in enumerate(found.arms) if place != found.reference]
        treated = analysis.settings.treated
        if len(others) > 1 and found.ratios:
            widgets.bound(
                st.selectbox, f"Against {literal(found.arms[found.reference].name)}", widget_key("treated"),
                two_arms(found, treated)[1].name, lambda name: analysis.change(treated=name),
                options=others,
            )  # fmt: skip
        columns = analysis.analysed.X.columns
        usual = "All predictors" if len(columns) <= USUAL_PREDICTORS + 1 else f"The first {USUAL_PREDICTORS}"
        columns_setting(analysis, "subgroups", "Subgroups by", columns, usual, "Choose them beforehand.")


def columns_setting(analysis: Analysis, name: str, label: str, options: Collection[str], usual: str, help: str) -> None:
    chosen = [column for column in getattr(analysis.settings, name) if column in options]
    widgets.bound(
        st.multiselect, label, widget_key(name), chosen, lambda columns: analysis.change(**{name: columns}),
        placeholder=usual, help=help, **widgets.listed(options, chosen),
    )  # fmt: skip
