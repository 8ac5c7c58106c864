"""The ranking, the overview and the table of all methods. A click in any of them selects a patient."""

import numpy as np
import pandas as pd
import streamlit as st

from survcore.analysis import Analysis, steps
from survcore.analysis.settings import MAX_BOOTSTRAP
from survcore.figures.outliers import overview_figure, overview_rows
from survcore.outliers import METHODS, Dbht, Ranking, ranked_table
from survcore.outliers.published.other_methods import DELETIONS
from survcore.report.sections.outliers import dbht_verdict
from survcore.ui import jobs
from survcore.ui.outliers.review import ReviewForm, Selection, start_at_the_top
from survcore.ui.outliers.values import show_ranges
from survcore.ui.state import recall, remember, widget_key
from survcore.ui.text import alert, aside, grid, literal, table
from survcore.ui.widgets import bound, chart, setting

TOP_OF_EACH = 500  # in a large cohort, the table of all methods holds this many from the top of each
ORDERS = "All the evidence", "DBHT alone"
# The ranking is a list of buttons, since a grid would cut its sentences off.
STYLE = """<style>
.st-key-outlier-list button {padding: 0.35rem 0.6rem}
.st-key-outlier-list button > div {justify-content: flex-start; text-align: left}
.st-key-outlier-list button p {font-size: 0.875rem; line-height: 1.35}
.st-key-outlier-list button code {white-space: normal; overflow-wrap: anywhere}
.st-key-outlier-patient .finding {font-size: 1rem; line-height: 1.35; font-weight: 600}
[class*="st-key-outlier-shown-"] {display: none}
</style>"""


def ranks_by_dbht() -> bool:
    """The control that chooses the list's order. A new order starts at its top."""

    def choose(order: str) -> None:
        remember("outlier-order", order)
        start_at_the_top()

    order = recall("outlier-order", ORDERS[0])
    bound(
        st.radio, "Rank by", widget_key("outlier-order"), order, choose, options=ORDERS, horizontal=True,
        help="All the evidence is the record's values and its outcome. DBHT is the dual bootstrap hypothesis test of "
        "Pinto, Carvalho and Vinga: how much better a Cox model orders the cohort without the patient than with them.",
    )  # fmt: skip
    return order == ORDERS[1]


def show_ranking(analysis: Analysis, found: Ranking, test: Dbht | None, form: ReviewForm) -> None:
    """With a `test`, the list gives its ranks."""
    st.html(STYLE)
    selection = form.selection
    with st.container(gap="xsmall"):
        rows = selection.show_controls(analysis, form.take_typing)
    ranked = ranked_table(found, analysis.cohort, analysis.time_scale.as_recorded, rows)
    with st.container(key="outlier-list", height=430, border=False, gap="xxsmall"):
        for row, rank, why, patient, flag in ranked.itertuples():
            marks = " · ".join(filter(None, [f"Patient {patient}", flag, _decision(analysis, patient)]))
            if test is not None:
                rank, why = test.table["dbht_rank"][row], dbht_verdict(test, row)
            st.button(
                f"**{rank:,}.** {literal(why)}  \n**{literal(marks)}**", key=widget_key(f"outlier-row-{row}"),
                on_click=selection.choose, args=(row,), width="stretch", wrap=True,
                type="primary" if row == selection.row else "secondary",
            )  # fmt: skip


def _decision(analysis: Analysis, patient: str) -> str:
    if (review := analysis.reviews.get(patient)) is None:
        return ""
    return f"Marked: {review.words.lower()}{', look again' if analysis.changed_since_review(patient) else ''}"


def show_overview(analysis: Analysis, found: Ranking, selection: Selection) -> None:
    cohort, name = analysis.cohort, f"outlier-overview-{selection.row + 1}"  # a fresh chart forgets its last click

    def choose() -> None:
        if points := st.session_state[widget_key(name)]["selection"]["points"]:
            selection.choose(points[0]["customdata"][0])

    figure = overview_figure(found, cohort.ids, analysis.time_scale.as_recorded, selection.row)
    chart(figure, name, on_select=choose, selection_mode="points")
    drawn = len(overview_rows(found))
    sampled = f" {drawn:,} of {len(cohort):,} patients are drawn, the most unusual among them."
    aside(
        "Click a point to select that patient. Early events at low risk lie at the bottom left, and long survivors at "
        "high risk at the top right. A triangle is a patient off the scale." + (sampled if drawn < len(cohort) else "")
    )


def show_other_rankings(analysis: Analysis, selection: Selection) -> None:
    """The table of every method's ranks."""
    found = jobs.request(steps.outliers(analysis), "The other rankings")
    if not found:
        return
    aside(
        "Each number is a rank; click a heading to sort. The published methods use one straight-line Cox model, and "
        f"flag nobody. One-step deletion ranks only {DELETIONS} patients."
    )
    key, near_a_top = widget_key("outlier-table"), found.ranks.min(axis=1).to_numpy() <= TOP_OF_EACH
    rows = pd.unique(np.r_[found.order[near_a_top[found.order]], selection.row])  # last, so that no other row moves
    names = {method: name.removesuffix(" residual") for method, name in METHODS.items()} | {"dbht": "DBHT rank"}
    shown = found.ranks.iloc[rows].rename(columns=names)
    shown.insert(0, "Patient", analysis.cohort.ids[rows])
    shown.insert(0, "Review", np.where(rows == selection.row, "Selected", "Select"))
    button = st.column_config.ButtonColumn(
        on_click=lambda: selection.choose(rows[st.session_state[key]["row"]]), key=key, pinned=True
    )
    grid(shown, key=widget_key("outlier-methods"), column_config={"Review": button}, height=390)
    if not near_a_top.all():
        aside(f"These are the first {TOP_OF_EACH} by each method. The workbook on the Report page has everyone.")
    if found.ph_warning:
        alert(found.ph_warning)
    for note in found.notes:
        aside(note)


def show_planted(analysis: Analysis) -> None:
    """In a simulated cohort, on request: where each method puts the outliers that were planted."""
    if not analysis.planted or not st.toggle("Reveal the planted outliers", key=widget_key("outlier-planted")):
        return
    found = jobs.request(steps.outliers(analysis), "Ranking the planted outliers")
    if not found:
        return
    ids = analysis.cohort.ids
    rows = found.order[np.isin(ids[found.order], analysis.planted)]
    ranks = found.ranks.iloc[rows]
    aside(
        f"{(ranks['combined'] <= len(rows)).sum()} of the {len(rows)} planted outliers are among the first "
        f"{len(rows)}, and {found.table['flagged'].iloc[rows].sum()} are flagged. Their ranks by each method:"
    )
    table(ranks.astype("Int64").rename(columns=METHODS).set_index(ids[rows]).reset_index(names="Patient"))


def show_settings(analysis: Analysis, with_ranges: bool) -> None:
    setting(
        analysis, "n_bootstrap", st.number_input, "Bootstrap samples a side", min_value=20, max_value=MAX_BOOTSTRAP,
        value=None, step=500, placeholder="Automatic",
        help="More samples steady DBHT's ranks and histograms. They do not change the flags.",
    )  # fmt: skip
    if with_ranges:
        show_ranges(analysis)
