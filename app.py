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
        "treatments": ("Treatments", "medication"),
    },
    "Model": {
        "forest": ("Forest", "forest"),
        "accuracy": ("Accuracy", "target"),
        "predict": ("Predict", "stethoscope"),
    },
    "Review and report": {"outliers": ("Outliers", "person_search"), "report": ("Report", "description")},
    "Learn": {"simulations": ("Simulations", "science")},
}
# Streamlit takes a fifth of a second to check an emoji, and would fetch a Material icon from Google.
ICON = '<svg viewBox="0 0 16 16"><path fill="#009e73" d="M8 0l5 7h-2l4 6H9v3H7v-3H1l4-6H3z"/></svg>'


def main() -> None:
    st.set_page_config(page_title="Survcore", page_icon=ICON, layout="wide", initial_sidebar_state=244)
    show_page(PAGES)


app = st.App(main, lifespan=visitors.lifespan, middleware=gate.MIDDLEWARE, on_script_error=show_failure)
