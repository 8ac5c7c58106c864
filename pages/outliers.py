import streamlit as st

from survcore.analysis import steps
from survcore.report.sections.outliers import CAUTION
from survcore.ui import jobs
from survcore.ui.outliers import patient, ranking, review
from survcore.ui.outliers.selection import Selection
from survcore.ui.state import require_analysis
from survcore.ui.text import aside, finding
from survcore.ui.widgets import folded, next_step, tabs

st.title("Outliers")
analysis = require_analysis()

with st.container():
    found = jobs.request(steps.outlier_ranking(analysis), "The outlier search")
    if found is not None:
        finding(found.finding)
        selection = Selection(analysis.cohort.ids, found.order)
        left, right = st.columns(2, gap="medium")
        with left:
            ranking.show_ranking(analysis, found, selection)
        with right:
            patient.show_patient(analysis, found, selection.row)
        aside(f"{CAUTION} This page always uses the whole cohort.")
        if tabs("outliers", ["The evidence", "The whole cohort"]) == "The evidence":
            patient.show_evidence(analysis, found, selection.row)
        else:
            ranking.show_overview(analysis, found, selection)
        ranking.show_other_rankings(analysis, selection)
        ranking.show_planted(analysis)

review.show_decisions(analysis)

folded("Settings", lambda: ranking.show_settings(analysis, with_ranges=found is not None))
next_step("report", "Next: the report")
