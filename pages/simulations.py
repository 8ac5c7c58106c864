import streamlit as st

from survcore.ui import simulations, widgets

st.title("Simulations")
views = {
    "Censoring and the forest": simulations.censoring_experiment,
    "Censoring your cohort": simulations.own_cohort_experiment,
    "Finding outliers": simulations.outlier_experiment,
}
views[widgets.tabs("simulations", list(views))]()
