import streamlit as st

from survcore.ui import widgets
from survcore.ui.simulations import experiments

st.title("Simulations")
views = {
    "Censoring and the forest": experiments.censoring_experiment,
    "Censoring your cohort": experiments.own_cohort_experiment,
    "Finding outliers": experiments.outlier_experiment,
}
views[widgets.tabs("simulations", list(views))]()
