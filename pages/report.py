from pathlib import PurePath

import streamlit as st

from survcore.analysis import storage
from survcore.cli.load_options import as_flags
from survcore.report import reproduce
from survcore.report.files import make_report, make_workbook
from survcore.ui import jobs, render, state
from survcore.ui.text import alert, aside, finding

analysis = render.begin("Report")
stem = PurePath(analysis.cohort.name).stem
finding("Take the whole analysis away as a report, a workbook, or a file that opens it again.")

st.subheader("Save analysis", anchor=False)
aside("Holds the upload, your choices and your review notes. Open it on the Data page to carry on.")
alert(storage.WARNING, "warning")
st.download_button(
    "Save analysis", lambda: storage.save_analysis(analysis), stem + storage.SUFFIX, "application/octet-stream",
    icon=":material/save:", on_click="ignore",
)  # fmt: skip

st.subheader("Report and workbook", anchor=False)
aside(
    "The report is one file that opens offline and prints, with a methods paragraph and each figure as SVG or PNG. "
    "The workbook holds every table at full precision, and always has a row for each patient."
)
with_patients = st.checkbox(
    "List single patients in the report", key=state.widget_key("with-patients"), persist_state="session",
    help="Adds the most unusual patients, excluded rows and your review notes, by ID.",
)  # fmt: skip
downloads = st.container()

st.subheader("The same without a browser", anchor=False)
aside(
    "Run either in the folder of your data file. For a sample, or to keep review notes too, give the command a saved "
    "analysis."
)
st.code(reproduce.command_line(analysis, as_flags(analysis.cohort.choices), with_patients), "bash", wrap_lines=True)
st.code(reproduce.python_lines(analysis, with_patients), "python", wrap_lines=True)

with downloads:
    report = analysis.written(
        "report", with_patients, lambda copy, progress: make_report(copy, with_patients, progress)
    )
    page = jobs.require(report, "Writing the report")
    st.download_button(
        "Download report", lambda: page, f"{stem}-report.html", "text/html", type="primary",
        icon=":material/download:", on_click="ignore",
    )  # fmt: skip
    book = jobs.require(analysis.written("workbook", None, make_workbook), "Writing the workbook")
    st.download_button("Download workbook", lambda: book, f"{stem}.xlsx", icon=":material/table:", on_click="ignore")
