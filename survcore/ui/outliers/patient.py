"""Everything about the selected patient."""

import numpy as np
import pandas as pd
import streamlit as st

from survcore.analysis import Analysis, steps
from survcore.cohort.wording import count
from survcore.figures.outliers import histogram_figure, patient_curve_figure
from survcore.outliers import Dbht, Ranking, ranked_table
from survcore.outliers.ranking import outcome_sentences
from survcore.report.document import cell_text
from survcore.report.sections.outliers import HISTOGRAMS, MOST_COLUMNS, dbht_verdict, records
from survcore.ui import jobs
from survcore.ui.outliers.review import ReviewForm
from survcore.ui.state import widget_key
from survcore.ui.text import aside, finding, grid, table
from survcore.ui.widgets import chart, folded

UNUSUAL = 1.0  # a value is mentioned if a sound cohort would hold fewer like it


def request_dbht(analysis: Analysis) -> Dbht | None:
    return jobs.request(steps.dual_bootstrap(analysis), "Resampling with and without each patient")


def show_patient(analysis: Analysis, found: Ranking, row: int, form: ReviewForm) -> None:
    """The reason, the histograms and the decision, in one narrow column."""
    cohort = analysis.cohort
    patient = ranked_table(found, cohort, analysis.time_scale.as_recorded, np.array([row])).iloc[0]
    with st.container(key="outlier-patient", gap="xsmall"):
        finding(f"Patient {patient['Patient']}: {patient['Why']}")
        histograms = st.container(gap="xsmall")
        form.show()
    with histograms:  # last, so that nothing waits for the bootstrap
        if test := request_dbht(analysis):
            chart(histogram_figure(test, row, f"Patient {patient['Patient']}", 245), "outlier-histograms")
            rank = f"Rank by this bootstrap test (DBHT): {test.table['dbht_rank'][row]:,} of {len(test.table):,}."
            aside(f"{HISTOGRAMS} {rank} {dbht_verdict(test, row)}")


def show_evidence(analysis: Analysis, found: Ranking, row: int) -> None:
    """The two questions, each with what it rests on."""
    cohort, scale, verdict = analysis.cohort, analysis.time_scale.as_recorded, found.table.iloc[row]
    doubts = found.values.table[(found.values.table["row"] == row) & (found.values.table["chance"] < UNUSUAL)]
    left, right = st.columns([2, 3], gap="medium")
    with left:
        st.subheader("Is the record possible?", anchor=False)
        answer = "A value looks wrong." if verdict["wrong_value"] else "No value looks wrong."
        lead = "Unusual:" if len(doubts) and not verdict["wrong_value"] else ""
        aside(" ".join(filter(None, [answer, lead, *doubts["reason"][:5]])))
        record = records(cohort, np.array([row]), scale).iloc[0]
        with st.container(height=380 if cohort.X.shape[1] > 8 else "content", border=False):
            table(pd.DataFrame({"Record": record.index, "Value": list(map(cell_text, record))}))
    with right:
        st.subheader("Is the outcome surprising?", anchor=False)
        answer = "Yes, beyond chance." if verdict["surprising_outcome"] else "Chance could explain it."
        aside(f"{answer} {outcome_sentences(found, scale, np.array([row]))[0]}")
        chart(patient_curve_figure(found, row, scale), "outlier-curve")

    def show_similar() -> None:
        similar = found.similar.rows(row)
        if not len(similar):
            aside("No other patient has a similar predicted risk.")
            return
        aside(f"The {count(len(similar), 'patient')} whose predicted risk is nearest to this one's, in order of time.")
        by_time = similar[np.argsort(found.similar.outcome.time[similar], kind="stable")]
        grid(records(cohort, by_time, scale).iloc[:, :MOST_COLUMNS])

    folded("The similar patients", show_similar, key=widget_key("outlier-similar"))
