import streamlit as st

from survcore.ui import state, widgets
from survcore.ui.predict import many, one, source

VIEWS = {
    "One patient": one.show_patient,
    "Sheet to print": one.show_sheet,
    "Nomogram and calculator": source.show_nomogram,
    "Many patients": many.show_file,
    "Model card and saving": source.show_card,
}

st.title("Predict")
top = st.container()
source.controls()
if state.current() is not None:
    widgets.next_step("outliers", "Next: review outliers")
with top:
    owner = source.require_owner()
    view = VIEWS[widgets.tabs("predict", list(VIEWS))]
    view(source.require_source(owner))
