"""Widgets that several pages share."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from survcore.analysis import Analysis
from survcore.figures.theme import chart_config
from survcore.ui import privacy
from survcore.ui.state import page_path, widget_key
from survcore.ui.text import alert, aside


def chart(figure: go.Figure, name: str, **options: Any) -> Any:
    """Draw a figure. `name` is its key and the name of its download; `options` go to st.plotly_chart."""
    config = chart_config(name, st.session_state.get("image_format", "SVG").lower())
    return st.plotly_chart(figure, config=config, key=widget_key(name), **options)


def table(frame: pd.DataFrame, **options: Any) -> Any:
    """A table whose cells and headings are never read as Markdown."""
    options.setdefault("height", "content" if len(frame) <= 25 else 500)
    return st.dataframe(frame, hide_index=True, placeholder="–", **options)


def setting(analysis: Analysis, name: str, widget: Callable[..., Any], label: str, **options: Any) -> None:
    """A widget that shows and changes the setting `name`."""
    key = widget_key(f"setting-{name}")
    st.session_state[key] = getattr(analysis.settings, name)
    widget(label, key=key, on_change=lambda: analysis.change(**{name: st.session_state[key]}), **options)


def time_setting(analysis: Analysis, name: str, label: str, help: str) -> None:
    """As `setting`, for an optional time, typed in the unit that is shown."""
    scale, key = analysis.time_scale, widget_key(f"setting-{name}")
    time = getattr(analysis.settings, name)
    st.session_state[key] = None if time is None else scale.show(time)

    def store() -> None:
        typed = st.session_state[key]
        analysis.change(**{name: typed / scale.factor if typed else None})

    st.number_input(
        f"{label} ({scale.name})", 0.0, value=None, step=1.0, format="%g", key=key, on_change=store,
        placeholder="Automatic", help=help,
    )  # fmt: skip


def exclusion_label(analysis: Analysis) -> None:
    """Every page that uses `analysis.analysed` shows this."""
    if count := len(analysis.applied_exclusions):
        alert(
            f"After exclusions: {count:,} of {len(analysis.cohort):,} patients were excluded in outlier review. "
            "Leaving out patients who fit badly raises scores by construction.",
            "warning",
        )


def where_data_goes() -> None:
    exposures = privacy.current_exposures()
    for exposure in exposures:
        alert(exposure, "warning")
    if not exposures:
        aside("Your file stays on this computer. It is held in memory, never written to disk and never sent anywhere.")


def next_step(page: str, label: str) -> None:
    st.page_link(page_path(page), label=label, icon=":material/arrow_forward:")
