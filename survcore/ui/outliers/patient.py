"""Everything about the selected patient."""

import numpy as np
import pandas as pd
import streamlit as st

from survcore.analysis import Analysis
from survcore.cohort.wording import p_value
from survcore.figures.outliers import histogram_figure, patient_curve_figure
from survcore.outliers import METHODS, Outliers, ranked_table
from survcore.outliers.findings import DELETIONS
from survcore.report.sections.outliers import dbht_ranks
from survcore.ui.outliers.review import show_review
from survcore.ui.tables import table
from survcore.ui.text import aside, finding
from survcore.ui.widgets import chart


def show_patient(analysis: Analysis, found: Outliers, row: int) -> None:
    cohort, scale = analysis.cohort, analysis.time_scale
    patient = ranked_table(found, cohort, scale, np.array([row])).iloc[0]
    shift = np.format_float_positional(found.table["dbht_shift"].iloc[row], 2, fractional=False, sign=True)
    st.subheader("Selected patient", anchor=False)
    finding(f"Patient {patient['id']}: {patient['reason']}")
    aside(
        f"{'Flagged' if patient['flagged'] else 'Not flagged'} (q-value {p_value(patient['q_value'])})."
        + (f" Unusual values: {patient['unusual_values']}." if patient["unusual_values"] else "")
    )
    show_review(analysis, patient["id"])

    with st.container(horizontal=True):
        with st.container(width=640):
            chart(histogram_figure(found, cohort, row), "outlier-histograms")
            aside(
                "C is how well the model orders patients. If blue lies to the right of red, it does better without "
                f"this patient. Here the difference is {shift} (DBHT p-value {p_value(patient['dbht_p'])})."
            )
        with st.container(width=320, height=420 if cohort.X.shape[1] > 10 else "content", border=False):
            table(_record(analysis, row))
    with st.container(horizontal=True):
        with st.container(width=640):
            chart(patient_curve_figure(found, cohort, row, scale), "outlier-curve")
        with st.container(width=320):
            table(_ranks(found, row))
    for note in found.approximations:
        aside(note)


def _record(analysis: Analysis, row: int) -> pd.DataFrame:
    cohort = analysis.cohort
    values = [
        "missing" if pd.isna(value) else f"{value:.10g}" if isinstance(value, float) else str(value)
        for value in cohort.X.iloc[row]
    ]
    outcome = [analysis.time_scale.format(cohort.y["time"][row]), "Event" if cohort.y["event"][row] else "Censored"]
    return pd.DataFrame({"Record": ["Time", "Outcome", *cohort.X.columns], "Value": outcome + values})


def _ranks(found: Outliers, row: int) -> pd.DataFrame:
    ranks = {
        method: f"not in the first {DELETIONS}" if np.isnan(rank) else f"{rank:,.0f}"
        for method, rank in found.ranks.iloc[row].items()
    }
    ranks["dbht"] = dbht_ranks(found.table.iloc[[row]])[0]
    return pd.DataFrame({"Method": METHODS, f"Rank of {len(found.table):,}": ranks})
