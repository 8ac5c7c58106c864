"""The dashboard's navigation. Start it with `survcore` or `streamlit run app.py`."""

import streamlit as st

from survcore.ui.server import visitors
from survcore.ui.shell import show_failure, show_page

STEPS = {
    "data": "upload_file",
    "censoring": "timeline",
    "groups": "compare_arrows",
    "forest": "forest",
    "accuracy": "target",
    "outliers": "person_search",
    "report": "description",
}
APART = {"simulations": "science"}


def main() -> None:
    st.set_page_config(page_title="Survcore", page_icon="🌲", layout="wide", initial_sidebar_state=210)
    show_page({"Analyse": STEPS, "Learn": APART})


app = st.App(main, lifespan=visitors.lifespan, on_script_error=show_failure)
