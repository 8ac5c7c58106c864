import streamlit as st

from survcore.analysis import steps
from survcore.analysis.settings.screening import MAX_BOOTSTRAP
from survcore.ui import jobs
from survcore.ui.outliers import ranking, review, selection
from survcore.ui.outliers.patient import show_patient
from survcore.ui.state import require_analysis
from survcore.ui.text import alert, aside, finding
from survcore.ui.widgets import next_step, setting

st.title("Outliers")
analysis = require_analysis()

with st.container():
    found = jobs.request(steps.outliers(analysis), "The outlier search")
    if found is not None:
        finding(found.finding)
        aside(
            "Patients are listed from the most unusual down, and someone always comes first. A flag is a reason to "
            "check the record, not to remove it. This page always uses the whole cohort."
        )
        if found.ph_warning:
            alert(found.ph_warning, "warning")
        for note in found.dbht.notes:
            alert(note)

        ranking.show_ranking(analysis, found)
        ranking.show_overview(analysis, found)
        with st.expander("Other rankings"):
            ranking.show_all_methods(analysis, found)
        ranking.show_planted(analysis, found)
        show_patient(analysis, found, selection.selected_row(found.order))

review.show_decisions(analysis)

with st.expander("Settings"):
    setting(
        analysis, "n_bootstrap", st.number_input, "Bootstrap samples a side", min_value=20, max_value=MAX_BOOTSTRAP,
        step=500, help="More samples steady DBHT's ranks. They change neither the combined score nor the flags.",
    )  # fmt: skip
next_step("report", "Next: the report")
