"""The ranking, the overview and the table of all methods. A click in any of them selects a patient."""

import numpy as np
import streamlit as st

from survcore.analysis import Analysis
from survcore.figures.outliers import overview_figure, overview_rows
from survcore.outliers import METHODS, Outliers, ranked_table
from survcore.ui.outliers import selection
from survcore.ui.outliers.selection import PAGE_SIZE
from survcore.ui.state import widget_key
from survcore.ui.tables import grid, table
from survcore.ui.text import aside, literal
from survcore.ui.widgets import bound, chart

TOP_OF_EACH = 200  # in a large cohort, the table of all methods holds this many from the top of each
# The ranking is a list of buttons, since a grid would cut its sentences off.
STYLE = """<style>
.st-key-outlier-list button {padding: 0.35rem 0.6rem}
.st-key-outlier-list button > div {justify-content: flex-start; text-align: left}
.st-key-outlier-list button p {font-size: 0.875rem; line-height: 1.35}
.st-key-outlier-list button code {white-space: normal; overflow-wrap: anywhere}
</style>"""


def show_ranking(analysis: Analysis, found: Outliers) -> None:
    ids, order = analysis.cohort.ids, found.order
    pages = -(-len(order) // PAGE_SIZE)
    left, right = st.columns(2)
    with left:
        selection.show_search(ids, order)
    with right:
        label, key = f"Page (of {pages:,})", widget_key("outlier-pager")
        bound(st.number_input, label, key, selection.page(), selection.turn_to, min_value=1, max_value=pages)
    rows = order[(selection.page() - 1) * PAGE_SIZE :][:PAGE_SIZE]
    st.html(STYLE)
    with st.container(key="outlier-list", height=430, border=False, gap="xxsmall"):
        for row, patient in ranked_table(found, analysis.cohort, analysis.time_scale, rows).iterrows():
            review = analysis.reviews.get(patient["id"])
            marks = [f"Patient {patient['id']}", *["Flagged"] * patient["flagged"]]
            marks += [f"Marked: {review.decision}"] if review else []
            st.button(
                f"**{patient['rank']:,}.** {literal(patient['reason'])} **{literal(' · '.join(marks))}**",
                key=widget_key(f"outlier-{row}"), on_click=selection.select, args=(order, row), width="stretch",
                type="primary" if row == selection.selected_row(order) else "secondary", wrap=True,
            )  # fmt: skip


def show_overview(analysis: Analysis, found: Outliers) -> None:
    cohort, selected = analysis.cohort, selection.selected_row(found.order)
    name = f"outlier-overview-{selected + 1}"  # a fresh chart forgets its last click

    def choose() -> None:
        if points := st.session_state[widget_key(name)]["selection"]["points"]:
            selection.select(found.order, points[0]["customdata"][0])

    chart(
        overview_figure(found, cohort, analysis.time_scale, selected), name, on_select=choose, selection_mode="points"
    )
    drawn = len(overview_rows(found))
    aside(
        "Click a point to select that patient. Early events at low risk lie at the bottom left, and long survivors at "
        "high risk at the top right."
        + (f" {drawn:,} of {len(cohort):,} patients are drawn, the most unusual among them." * (drawn < len(cohort)))
    )


def show_all_methods(analysis: Analysis, found: Outliers) -> None:
    ranks, key = found.ranks, widget_key("outlier-table")
    rows = found.order[(ranks.min(axis=1) <= TOP_OF_EACH).to_numpy()[found.order]]
    shown = ranks.iloc[rows].rename(columns={method: f"{name} rank" for method, name in METHODS.items()})
    shown.insert(0, "Patient", analysis.cohort.ids[rows])
    shown.insert(0, "Review", np.where(rows == selection.selected_row(found.order), "Selected", "Select"))

    def choose() -> None:
        selection.select(found.order, rows[st.session_state[key]["row"]])

    button = st.column_config.ButtonColumn(on_click=choose, key=key, pinned=True)
    grid(shown, key=widget_key("outlier-methods"), column_config={"Review": button}, height=390)


def show_planted(analysis: Analysis, found: Outliers) -> None:
    """In a simulated cohort, on request: where each method puts the outliers that were planted."""
    if not analysis.planted or not st.toggle("Reveal the planted outliers", key=widget_key("outlier-planted")):
        return
    ids = analysis.cohort.ids
    rows = found.order[np.isin(ids[found.order], analysis.planted)]
    ranks = found.ranks.iloc[rows]
    aside(
        f"{(ranks['combined'] <= len(rows)).sum()} of the {len(rows)} planted outliers are among the first "
        f"{len(rows)}, and {found.table['flagged'].iloc[rows].sum()} are flagged. Their ranks by each method:"
    )
    table(ranks.astype("Int64").rename(columns=METHODS).set_index(ids[rows]).reset_index(names="Patient"))
