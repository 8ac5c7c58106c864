import streamlit as st

from survcore.analysis import steps
from survcore.report.sections.outliers import CAUTION, dual_bootstrap, what_is_reviewed
from survcore.ui import jobs, render
from survcore.ui.outliers import patient, ranking, review
from survcore.ui.state import require_analysis, widget_key
from survcore.ui.text import aside, finding
from survcore.ui.widgets import folded, next_step, tabs

heading, control = st.columns([3, 2], vertical_alignment="bottom")
heading.title("Outliers and DBHT")
analysis = require_analysis()
with control:
    by_dbht = ranking.ranks_by_dbht()

with st.container():
    found = jobs.request(steps.outlier_ranking(analysis), "The outlier search")
    test = patient.request_dbht(analysis) if by_dbht and found is not None else None
    if found is not None and (test is not None or not by_dbht):
        finding(found.finding)
        render.show(what_is_reviewed(analysis.cohort))
        selection = review.Selection(analysis.cohort.ids, found.order if test is None else test.order)
        form = review.ReviewForm(analysis, selection)
        left, right = st.columns(2, gap="medium")
        with left:
            ranking.show_ranking(analysis, found, test, form)
        with right:
            patient.show_patient(analysis, found, selection.row, form)
        aside(f"{CAUTION} This page always uses the whole cohort.")
        if tabs("outliers", ["The evidence", "The whole cohort"]) == "The evidence":
            patient.show_evidence(analysis, found, selection.row)
        else:
            ranking.show_overview(analysis, found, selection)
        render.offer(analysis, dual_bootstrap)
        folded("Other rankings", lambda: ranking.show_other_rankings(analysis, selection), key=widget_key("others"))
        ranking.show_planted(analysis)

review.show_decisions(analysis)

folded("Settings", lambda: ranking.show_settings(analysis, with_ranges=found is not None))
next_step("report", "Next: the report")
