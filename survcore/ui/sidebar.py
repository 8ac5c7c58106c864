"""What is in use, and how times and figures are shown."""

import streamlit as st

from survcore.analysis import Analysis
from survcore.cohort.time_scale import DAYS_IN
from survcore.cohort.wording import count
from survcore.ui import state
from survcore.ui.server import warm_up
from survcore.ui.text import aside
from survcore.ui.widgets import setting, time_setting


def show_sidebar() -> None:
    with st.sidebar:
        if (analysis := state.current()) is not None:
            _in_use(analysis)
            _display(analysis)
        if warm_up.compiling():
            _compiling_notice()
        st.caption("A research tool, not a medical device.")


def _in_use(analysis: Analysis) -> None:
    cohort = analysis.cohort
    with st.container(gap="xxsmall", key="in-use"):
        st.markdown("**In use**")
        aside(cohort.name)
        aside(f"Endpoint: {cohort.endpoint}")
        aside(f"{count(len(cohort), 'patient')}, {count(cohort.n_events, 'event')}")
    if excluded := len(analysis.excluded_ids):
        setting(
            analysis, "apply_exclusions", st.toggle, f"Leave out the {excluded:,} excluded",
            help="Applies to every page but Outliers, which always shows the whole cohort.",
        )  # fmt: skip


def _display(analysis: Analysis) -> None:
    with st.expander("Display"):
        if analysis.cohort.unit in DAYS_IN:
            setting(
                analysis, "shown_unit", st.selectbox, "Show time in", options=list(DAYS_IN), index=None,
                placeholder=analysis.cohort.unit,
            )  # fmt: skip
        time_setting(analysis, "axis_end", "Axis end", "Where time axes stop. It changes no result.")
        st.radio(
            "Save figures as", ["SVG", "PNG"], key="image_format", horizontal=True,
            help="To save a figure, point at it and press its camera button.",
        )  # fmt: skip


@st.fragment(run_every=1)
def _compiling_notice() -> None:
    if warm_up.compiling():
        st.caption(":material/hourglass_top: Preparing the statistical routines. You can carry on meanwhile.")
