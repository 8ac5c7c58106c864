import streamlit as st

from survcore.report.sections import curves
from survcore.ui import describe, render, widgets

analysis = render.begin("Survival and censoring")
render.result(analysis, curves.survival)
for entry in curves.exits, curves.missing, curves.dependence:
    st.subheader(entry.title, anchor=False)
    render.result(analysis, entry)
widgets.folded("Settings", lambda: describe.curve_settings(analysis))
widgets.next_step("groups", "Next: compare groups")
