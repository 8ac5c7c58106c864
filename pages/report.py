from pathlib import PurePath

import streamlit as st

from survcore.analysis import storage
from survcore.report import reproduce
from survcore.report.contents import make_report, make_word, make_workbook
from survcore.report.queries import make_query_list
from survcore.ui import downloads, render, state
from survcore.ui.downloads import offer_file
from survcore.ui.text import alert, aside, finding

analysis = render.begin("Report")
stem = PurePath(analysis.cohort.name).stem
finding("The report holds every result and a methods paragraph, in one file that opens offline and prints.")
the_report = st.container()
with_patients = st.checkbox(
    "List single patients in the report", key=state.widget_key("with-patients"), persist_state="session",
    help="Adds the most unusual patients, rows left out, and your decisions and notes, by ID.",
)  # fmt: skip

st.subheader("Files that hold patient data", anchor=False)
workbook, queries, saved = (column.container(gap="small") for column in st.columns(3, border=True))
with saved:
    downloads.save_button("save-on-page")
    aside("The upload, your choices and your notes. Open it on the Data page to carry on.")

with st.expander("The same without a browser"):
    choices = reproduce.choices_of(analysis)
    where, command, python = reproduce.recipe(analysis, with_patients, bool(choices))
    if choices:
        st.download_button("Download choices file", choices, reproduce.choices_name(analysis), on_click="ignore")
        aside("How the file is read, the endpoints and every setting. It holds no ID, but quotes the values you named.")
    elif (work := state.work()) and (work.unsaved or not analysis.saved_name):
        alert(f"Save the analysis first, as {storage.file_name(analysis)}.")
    aside(where)
    st.code(command, None, wrap_lines=True)
    st.code(python, "python", wrap_lines=True)

with the_report, st.container(horizontal=True):
    report = analysis.written("report", with_patients, lambda copy, tell: make_report(copy, with_patients, tell))
    ready = offer_file(report, "report", f"{stem}-report.html", type="primary")
    word = analysis.written("word", with_patients, lambda copy, tell: make_word(copy, with_patients, tell))
    ready = offer_file(word, "Word file", f"{stem}-report.docx", start=ready)
with workbook:
    offer_file(analysis.written("workbook", None, make_workbook), "workbook", f"{stem}.xlsx", start=ready)
    aside("Every table at full precision, and a row for each patient.")
with queries:
    offer_file(analysis.written("queries", None, make_query_list), "query list", f"{stem}-queries.xlsx")
    aside('For the data manager: each row left out, warning and patient marked "check", with its row in the sheet.')
