"""The patient's sheet, to print or download."""

from html import escape

import streamlit as st

from survcore.ui.predict import form
from survcore.ui.predict.source import Source
from survcore.ui.text import alert

PRINTABLE = """<button onclick="frames[0].print()" style="margin-bottom: 8px; padding: 8px 16px; font: 15px sans-serif;
color: white; background: #1a6ca8; border: 0; border-radius: 8px; cursor: pointer">
Print</button><iframe title="The sheet" srcdoc="%s" style="display: block; width: 100%%; height: 1000px;
border: 1px solid #868e96; box-sizing: border-box; background: white"></iframe>"""


def show_sheet(source: Source) -> None:
    from survcore.report.sheet import patient_sheet  # it imports Matplotlib, which is slow

    typed = form.typed_for(source)
    if not typed.values:
        alert("Enter a patient's values first, under One patient.")
        return
    found = form.consultation(source, typed)
    if (model := source.validated()) is not None:
        sheet = patient_sheet(model, found, source.scale)
        st.download_button(
            "Download the sheet", sheet, "risk-estimate.html", "text/html", on_click="ignore",
            icon=":material/download:",
        )  # fmt: skip
        st.iframe(PRINTABLE % escape(sheet), height=1080, alt="The sheet, with a button to print it")
