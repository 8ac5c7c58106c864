"""The controls of the Cox model."""

from functools import partial
from itertools import combinations

import streamlit as st

from survcore.analysis import Analysis, steps
from survcore.cohort.wording import listing
from survcore.regression.design import product_name
from survcore.ui import widgets
from survcore.ui.describe import columns_setting
from survcore.ui.state import widget_key
from survcore.ui.text import literal

MOST_PAIRED = 60  # predictors whose pairs are listed


def offer_curves(analysis: Analysis, names: list[str]) -> None:
    splines = [*analysis.settings.splines, *names]
    label = f"Use {'curves' if len(names) > 1 else 'a curve'} for {literal(listing(names, 4))}"
    st.button(label, type="primary", on_click=lambda: analysis.change(splines=splines))


def model_settings(analysis: Analysis) -> None:
    X, settings = analysis.analysed.X, analysis.settings
    numbers = [name for name, dtype in X.dtypes.items() if dtype.kind == "f"]
    with st.container(horizontal=True):
        with st.expander("Predictors, strata, units and curves (also interactions and the lasso)"):
            help = "The forest keeps the predictors of the Data page, where reference levels are set."
            columns_setting(analysis, "terms", "Predictors", X.columns, "All", help)
            help = "It chooses among those predictors, even thousands, and again inside every fold on Accuracy."
            widgets.setting(analysis, "select", st.toggle, "Let the lasso select", help=help)
            help = "Each stratum, such as a centre, has its own baseline hazard. It is adjusted for, and has no ratio."
            columns_setting(analysis, "strata", "Stratify by", X.columns, "Nothing", help)
            help = "A spline lets a number's effect bend, and draws it."
            columns_setting(analysis, "splines", "Let the effect curve for", numbers, "No number", help)
            _interactions(analysis)
            _cuts(analysis)
            _units(analysis, [name for name in numbers if name not in (*settings.strata, *settings.splines)])
        if settings.complete_cases or not steps.follow_up(analysis).get().gaps.empty:
            help = "Leave out every patient with a gap in this model's predictors. By default gaps are imputed."
            widgets.setting(analysis, "complete_cases", st.toggle, "Complete cases only", help=help)


def _interactions(analysis: Analysis) -> None:
    pairs = analysis.settings.interactions
    names = (analysis.settings.terms or analysis.analysed.X.columns)[:MOST_PAIRED]
    others = [pair for pair in combinations(names, 2) if pair[::-1] not in pairs]
    widgets.setting(
        analysis, "interactions", st.multiselect, "Interactions", options=list(dict.fromkeys([*pairs, *others])),
        format_func=product_name, placeholder="None",
        help="Each one's ratio is then given within the levels of the other, with a test. Choose them beforehand.",
    )  # fmt: skip


def _cuts(analysis: Analysis) -> None:
    """The model's cuts, and any that is in use on Groups."""
    settings = analysis.settings
    cuts = settings.model_cuts | (
        {settings.group: settings.cut_points} if settings.group and settings.cut_points else {}
    )
    widgets.bound(
        st.multiselect, "Use ranges of", widget_key("model_cuts"), list(settings.model_cuts),
        lambda names: analysis.change(model_cuts={name: cuts[name] for name in names}), options=list(cuts),
        placeholder="No number", help="Cut a number on Groups first. A curve keeps more information than a cut.",
    )  # fmt: skip


def _units(analysis: Analysis, numbers: list[str]) -> None:
    units = analysis.settings.per

    def resize(name: str, size: float | None) -> None:
        analysis.change(per=units | {name: size or 1.0})

    chosen = [name for name in units if name in numbers]
    widgets.bound(
        st.multiselect, "Change the unit of", widget_key(f"per-{len(chosen)}-numbers"), chosen,
        lambda names: analysis.change(per={name: units.get(name, 10.0) for name in names if name in numbers}),
        placeholder="No number", help="By default it suits the spread.", **widgets.listed(numbers, chosen),
    )  # fmt: skip
    with st.container(horizontal=True):
        for name in chosen:
            widgets.bound(
                st.number_input, f"{literal(name)} per", widget_key(f"per-{name}"), units[name], partial(resize, name),
                min_value=0.0, step=1.0, format="%g", width=220,
            )  # fmt: skip
