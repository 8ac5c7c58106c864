"""The dashboard's navigation. Start it with `survcore` or `streamlit run app.py`."""

import streamlit as st

from survcore.ui.server import gate, visitors
from survcore.ui.shell import show_failure, show_page

# Each page's file, which is also its address, with its title and icon.
PAGES = {
    "": {"data": ("Data", "upload_file")},
    "Describe": {
        "censoring": ("Survival and censoring", "timeline"),
        "groups": ("Groups", "compare_arrows"),
        "hazard_ratios": ("Hazard ratios", "balance"),
    },
    "Model": {
        "forest": ("Forest", "forest"),
        "accuracy": ("Accuracy", "target"),
        "predict": ("Predict", "stethoscope"),
    },
    "Review and report": {"outliers": ("Outliers", "person_search"), "report": ("Report", "description")},
    "Learn": {"simulations": ("Simulations", "science")},
}


def main() -> None:
    st.set_page_config(page_title="Survcore", page_icon="🌲", layout="wide", initial_sidebar_state=244)
    show_page(PAGES)


app = st.App(main, lifespan=visitors.lifespan, middleware=gate.MIDDLEWARE, on_script_error=show_failure)
