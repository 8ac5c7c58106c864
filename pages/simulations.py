import streamlit as st

from survcore.ui import simulation_views, widgets

st.title("Simulations")
views = {
    "Censoring and the forest": simulation_views.censoring_experiment,
    "Censoring your cohort": simulation_views.own_cohort_experiment,
    "Finding outliers": simulation_views.outlier_experiment,
}
views[widgets.tabs("simulations", list(views))]()
