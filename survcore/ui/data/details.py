"""What was read: the notes, the excluded rows and the first cells."""

import pandas as pd
import streamlit as st

from survcore.cohort import Cohort
from survcore.cohort.wording import count
from survcore.importer import Attempt
from survcore.ui import tables
from survcore.ui.text import aside
from survcore.ui.widgets import folded

_SHOWN_ROWS, _SHOWN_COLUMNS = 1000, 60


def show_record(cohort: Cohort) -> None:
    with st.expander("How the file was read"):
        for note in cohort.notes:
            aside(note.text)
    if n_rows := len(cohort.excluded):
        with st.expander(f"Rows left out ({n_rows:,})"):
            rows = cohort.excluded.set_axis(["Row", "ID", "Reason"], axis=1)
            # Rows outside a subgroup can be many, and must not hide the few with faults.
            shown = rows.groupby("Reason").head(_SHOWN_ROWS)
            tables.table(shown)
            if len(shown) < n_rows:
                aside(f"The first {_SHOWN_ROWS:,} for each reason. The command survcore inspect --json lists all.")


def show_cells(attempt: Attempt) -> None:
    sheet, unread = attempt.sheet, attempt.cohort is None

    def draw() -> None:
        names = list(sheet.columns)[:_SHOWN_COLUMNS]
        tables.table(pd.DataFrame({name: sheet[name].cells[:8].to_pylist() for name in names}))
        aside(f"The file has {count(len(sheet), 'row')} and {count(len(sheet.columns), 'column')}.")

    folded("The first rows of the file", draw, unread, f"first-rows-{unread}")
