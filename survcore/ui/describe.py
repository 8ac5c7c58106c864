"""The controls of curves, groups, subgroups and treatments."""

from collections.abc import Collection, Sequence
from functools import partial

import streamlit as st

from survcore.analysis import Analysis, naming, steps
from survcore.describe.grouping import usual_grouping
from survcore.describe.groups import two_groups
from survcore.describe.subgroups import USUAL_PREDICTORS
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
    filed = {name: level for level, name in naming.level_names(cohort, column).items()}
    subjects, drawn = analysis.subjects, analysis.settings.group_labels

    def rename(group: str | None, typed: str) -> None:
        name = typed.strip()
        try:
            if group is None:
                analysis.change(group=analysis.settings.group or predictor)  # the default goes by the columns' names
                analysis.rename(column, name)
                return
            # A page that is behind the server may send a name after the grouping has changed.
            labels = dict(analysis.settings.group_labels if analysis.subjects == subjects else drawn)
            labels.pop(group, None)
            if group in filed:
                analysis.rename_level(column, filed[group], name)
            elif name not in ("", group):
                labels[group] = name
            analysis.change_for(subjects, "group_labels", labels)
        except InputError as problem:
            st.toast(literal(f"That name was not taken. {problem}"))

    def field(group: str | None, what: str, shown: str) -> None:
        widgets.bound(
            st.text_input, f"Name of {literal(what)}", widget_key(f"name-{(column, group is None, what)}"), shown,
            partial(rename, group), width=220, help=EVERYWHERE if group in (None, *filed) else IN_GROUPS,
        )  # fmt: skip

    with st.container(horizontal=True):
        if rule := cohort.reading.predictors.get(column):
            field(None, column, rule.label or column)
        for group in groups:
            field(group, filed.get(group, group), analysis.settings.label_of(group))


def grouping(analysis: Analysis, label: str = "Group by") -> str:
    """Choose what makes the groups: a predictor, or something that happens during follow-up."""
    cohort = analysis.analysed
    names = [*cohort.X, *cohort.during]
    group = analysis.settings.group or ""
    if group not in names:
        group = usual_grouping(cohort.X)

    def choose(name: str) -> None:
        if name in names:
            analysis.change(group=analysis.settings.group or group)  # what was typed for the default stays its own
            analysis.change(group=name)

    widgets.bound(st.selectbox, label, widget_key("group"), group, choose, **widgets.listed(names, [group]))
    if group in cohort.X and cohort.X[group].dtype.kind == "f":
        help = "Separate them with spaces. Choose them beforehand: trying several makes the p-value too small."
        widgets.numbers_setting(analysis, "cut_points", "Cut at", help)
    return group


def curve_settings(analysis: Analysis, predictor: str = "", groups: Sequence[str] = ()) -> None:
    with st.container(horizontal=True):
        widgets.survival_times_setting(analysis)
        if groups:
            help = "For restricted means and the difference in survival. Choose it beforehand."
            widgets.time_setting(analysis, "compare_at", "Compare at", help)
        help = "Curves and their comparisons are then for those who were still free of the event at this time."
        start_setting(analysis, "Start curves at", help)
    with st.container(horizontal=True):
        widgets.setting(analysis, "bands", st.toggle, "Shade the 95% limits")
        if len(groups) > 1:
            widgets.setting(analysis, "full_risk_table", st.toggle, "Count censorings and events under the curves")
    with st.container(horizontal=True):
        widgets.text_setting(analysis, "curve_label", "Title of the vertical axis")
        widgets.text_setting(analysis, "time_label", "Title of the time axis")
    if groups:
        name_fields(analysis, predictor, groups)


def start_setting(analysis: Analysis, label: str, help: str) -> None:
    """Zero is a choice, and a time that no patient reaches is not taken."""
    scale, start = analysis.time_scale, analysis.settings.curves_from

    def store(typed: float | None) -> None:
        if typed is None or typed / scale.factor < analysis.analysed.outcome.time.max():
            analysis.change(curves_from=typed and typed / scale.factor)
        else:
            st.toast("That was not taken. Curves must start before follow-up ends.")

    widgets.bound(
        st.number_input, f"{label} ({scale.name})", widget_key(label), start and scale.show(start),
        store, min_value=0.0, value=None, step=1.0, format="%g", placeholder="Automatic", help=help,
    )  # fmt: skip


def arm_choices(analysis: Analysis, label: str = "Group by") -> str:
    """Choose the groups and the two to compare."""
    settings = analysis.settings
    with st.container(horizontal=True):
        group = grouping(analysis, label)
        members = {} if group in analysis.analysed.during else steps.comparison(analysis).get().members
        if len(members) > 1:
            reference, treated = two_groups(members, settings.treated, settings.against)
            others = [name for name in members if name != treated]
            for name, words, arm, options in [
                ("treated", "Compare", treated, list(members)),
                ("against", "Against", reference, others),
            ]:
                store = partial(analysis.change_for, analysis.subjects, name)
                widgets.bound(st.selectbox, words, widget_key(name), arm, store, options=options)
    return group


def randomised(analysis: Analysis) -> None:
    help = "Only then is a difference between the groups an effect. Otherwise, use the Treatments page."
    widgets.setting(analysis, "randomised", st.toggle, "The groups were randomised", help=help)


def subgroup_choices(analysis: Analysis) -> None:
    """Choose the predictors whose levels are subgroups, and where each chosen number is cut."""
    X, cuts = analysis.analysed.X, analysis.settings.subgroup_cuts

    def cut(name: str, value: float | None) -> None:
        analysis.change(subgroup_cuts={each: at for each, at in (cuts | {name: value}).items() if at is not None})

    with st.container(horizontal=True):
        usual = f"The first {USUAL_PREDICTORS} predictors"
        columns_setting(analysis, "subgroups", "Subgroups by", X.columns, usual, "Choose them beforehand.")
        for name in X.filter(analysis.settings.subgroups).select_dtypes(float):
            widgets.bound(
                st.number_input, f"Cut {literal(name)} at", widget_key(f"cut-{name}"), cuts.get(name),
                partial(cut, name), value=None, step=1.0, format="%g", placeholder="Its median", width=160,
            )  # fmt: skip


def columns_setting(analysis: Analysis, name: str, label: str, options: Collection[str], usual: str, help: str) -> None:
    chosen = [column for column in getattr(analysis.settings, name) if column in options]
    widgets.bound(
        st.multiselect, label, widget_key(name), chosen, lambda columns: analysis.change(**{name: columns}),
        placeholder=usual, help=help, **widgets.listed(options, chosen),
    )  # fmt: skip
