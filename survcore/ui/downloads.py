"""A file that takes a while to write."""

from typing import Any

import streamlit as st

from survcore.runtime import Result
from survcore.ui import jobs


def offer_file(file: Result[Any], what: str, name: str, start: bool = True, **options: Any) -> bool:
    """Its progress, and then its button. Without `start` it waits, say for a file whose results it shares."""
    label, icon = f"Download {what}", ":material/download:"
    if not start:
        st.caption(f"The {what} comes next.")
        return False
    if (content := jobs.request(file, f"Writing the {what}")) is None:
        return False
    kind = "text/html" if name.endswith(".html") else "application/octet-stream"
    # Not as a callable, whose address changes with each run: a click as another job ends would then fail.
    st.download_button(label, content, name, kind, icon=icon, on_click="ignore", **options)
    return True
