"""One visitor's analysis. Module globals are shared among visitors, so all of it lives in the session's state."""

import streamlit as st

from survcore.analysis import Analysis
from survcore.runtime.paths import page_path
from survcore.ui import jobs
from survcore.ui.server import memory
from survcore.ui.text import alert


def current() -> Analysis | None:
    return st.session_state.get("analysis")


def use(analysis: Analysis) -> None:
    """Make this the analysis that every page shows, and end the work on the previous one."""
    jobs.cancel_all()
    memory.forget_old_widgets()
    st.session_state["analysis"] = analysis
    st.session_state["analysis_number"] = st.session_state.get("analysis_number", 0) + 1


def widget_key(name: str) -> str:
    """A key for a widget whose value must not outlive the analysis."""
    return f"{name}-{st.session_state.get('analysis_number', 0)}"


def require_analysis() -> Analysis:
    """The analysis; without one, say so, link to the Data page and stop."""
    analysis = current()
    if analysis is None:
        alert("No data is open yet. Upload a file or open a sample first.")
        st.page_link(page_path("data"), label="Go to Data", icon=":material/arrow_forward:")
        st.stop()
    return analysis
