"""Tables whose cells and headings are never read as Markdown."""

from typing import Any

import pandas as pd
import streamlit as st

from survcore.report.html_table import html_table

MAX_PLAIN_CELLS = 600


def table(frame: pd.DataFrame) -> None:
    """A small table is plain text, which wraps, pastes into a manuscript, and draws faster than a grid."""
    if frame.size <= MAX_PLAIN_CELLS:
        st.html(html_table(frame))
    else:
        grid(frame)


def grid(frame: pd.DataFrame, **options: Any) -> None:
    """A table that can be searched, sorted and selected from. `options` go to st.dataframe."""
    options.setdefault("height", "content" if len(frame) <= 25 else 500)
    st.dataframe(frame, hide_index=True, placeholder="–", **options)
