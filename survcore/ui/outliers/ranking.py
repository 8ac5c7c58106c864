"""The three ways to choose a patient on the Outliers page: the overview, the ranked table and the ID."""

import numpy as np
import pandas as pd
import streamlit as st

from survcore.analysis import Analysis, Review
from survcore.cohort.wording import p_value
from survcore.figures.outliers import overview_figure, overview_rows
from survcore.outliers import METHODS, Outliers, ranked_table
from survcore.report.sections.outliers import dbht_ranks
from survcore.ui.state import widget_key
from survcore.ui.tables import grid, table
from survcore.ui.text import alert, aside
from survcore.ui.widgets import chart

PAGE_SIZE = 100
COLUMNS = {
    "Rank": st.column_config.NumberColumn(width=50, help="By the combined score, which weighs outcome and values."),
    "Status": st.column_config.TextColumn(
        width=115, help="Flagged at a false discovery rate of 10%, and your decision."
    ),
    "DBHT rank": st.column_config.TextColumn(
        help="By the published bootstrap test. A range holds the ranks that resampling noise cannot tell apart."
    ),
    "DBHT p": st.column_config.TextColumn(
        help="A ranking, not a false-alarm rate: it is below 0.05 for about a quarter of sound patients."
    ),
    "Why": st.column_config.TextColumn(help="Similar patients are those to whom the Cox model gives the same risk."),
}


def selected_row(found: Outliers) -> int:
    return st.session_state.get(widget_key("outlier-row"), int(found.order[0]))


def _select(row: int) -> None:
    st.session_state[widget_key("outlier-row")] = int(row)


def show_overview(analysis: Analysis, found: Outliers) -> None:
    def choose() -> None:
        if points := st.session_state[widget_key("outlier-overview")]["selection"]["points"]:
            _select(points[0]["customdata"][0])

    cohort = analysis.cohort
    figure = overview_figure(found, cohort, analysis.time_scale, selected_row(found))
    chart(figure, "outlier-overview", on_select=choose, selection_mode="points")
    drawn = len(overview_rows(found))
    aside(
        "Click a point to review that patient below. Early events at low risk lie at the bottom left, and long "
        "survivors at high risk at the top right."
        + (f" {drawn:,} of {len(cohort):,} patients are drawn, the most unusual among them." * (drawn < len(cohort)))
    )


def show_ranking(analysis: Analysis, found: Outliers) -> None:
    rows, key = _choose_rows(analysis, found), widget_key("outlier-table")

    def choose() -> None:
        selection = st.session_state[key]["selection"]
        if places := [place for place, _ in selection.get("cells", [])] or selection.get("rows"):
            _select(rows[places[0]])

    st.session_state[key] = {"selection": {"rows": np.flatnonzero(rows == selected_row(found)).tolist(), "cells": []}}
    grid(
        _in_words(analysis, found, rows), key=key, on_select=choose, selection_mode=["single-row", "single-cell"],
        column_config=COLUMNS, height=320 if len(rows) > 8 else "content",
    )  # fmt: skip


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


def _choose_rows(analysis: Analysis, found: Outliers) -> np.ndarray:
    ids, search = analysis.cohort.ids, widget_key("outlier-search")

    def matches() -> np.ndarray:
        return np.flatnonzero(ids == st.session_state[search].strip())

    def find() -> None:
        for row in matches():
            _select(row)

    left, middle, right = st.columns([3, 2, 3])
    orders = {METHODS["combined"]: "combined", METHODS["dbht"]: "dbht", "Flagged first": None}
    method = orders[left.selectbox("Order by", list(orders), key=widget_key("outlier-order"))]
    pages = -(-len(ids) // PAGE_SIZE)
    page = middle.number_input(f"Page (of {pages:,})", 1, pages, key=widget_key("outlier-page"))
    if right.text_input("Find a patient by ID", key=search, on_change=find).strip() and not len(matches()):
        alert("No patient has that ID. Type it exactly as it is in the file.", "warning")
    score = found.table["flagged"] if method is None else found.scores[method]
    order = found.order[np.argsort(-score.to_numpy(float)[found.order], kind="stable")]
    return order[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]


def _status(flagged: bool, review: Review | None) -> str:
    return ", ".join(["flagged"] * flagged + ([review.decision] if review else [])).capitalize()


def _in_words(analysis: Analysis, found: Outliers, rows: np.ndarray) -> pd.DataFrame:
    ranked = ranked_table(found, analysis.cohort, analysis.time_scale, rows).reset_index(drop=True)
    reviews = [analysis.reviews.get(patient) for patient in ranked["id"]]
    return pd.DataFrame({
        "Rank": ranked["rank"],
        "Patient": ranked["id"],
        "Status": [_status(*status) for status in zip(ranked["flagged"], reviews, strict=True)],
        "DBHT rank": dbht_ranks(ranked),
        "DBHT p": ranked["dbht_p"].map(p_value),
        "Why": ranked["reason"],
        "Unusual values": ranked["unusual_values"],
    })  # fmt: skip
