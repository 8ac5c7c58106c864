"""Widgets that several pages share."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from survcore.analysis import Analysis
from survcore.analysis.settings import KINDS
from survcore.figures.theme import TOOLBAR
from survcore.runtime.paths import page_path
from survcore.ui.downloads import offer_figure
from survcore.ui.server import gate
from survcore.ui.state import widget_key
from survcore.ui.text import alert, aside

MAX_LISTED = 1000


def chart(figure: go.Figure, name: str, title: str = "", **options: Any) -> None:
    """Draw a figure that is no part of a report, with its download. `options` go to st.plotly_chart."""
    from survcore.report.blocks import Chart  # it loads the models, which the first page does without

    st.plotly_chart(figure, config=TOOLBAR, key=widget_key(name), **options)
    offer_figure(Chart(name, figure, title))


def bound(
    widget: Callable[..., Any], label: str, key: str, value: Any, on_change: Callable[[Any], None], /, **options: Any
) -> None:
    """A widget that always shows `value`, and hands the user's change to `on_change`."""
    if key not in st.session_state or st.session_state[key] != value:  # sending it again would undo typing under way
        st.session_state[key] = value
    widget(label, key=key, on_change=lambda: on_change(st.session_state[key]), **options)


def listed(names: Collection[str], chosen: Iterable[str | None] = ()) -> dict[str, Any]:
    """A select box's options. Thousands would stall the browser, so those in the middle have to be typed."""
    if len(names := list(names)) <= MAX_LISTED:
        return {"options": names}
    ends = [*names[: MAX_LISTED - 100], *names[-100:], *filter(None, chosen)]
    return {"options": list(dict.fromkeys(ends)), "accept_new_options": True}


def setting(analysis: Analysis, name: str, widget: Callable[..., Any], label: str, **options: Any) -> None:
    """A widget that shows and changes the setting `name`."""
    key, store = _for_subject(analysis, name)
    bound(widget, label, key, getattr(analysis.settings, name), store, **options)


def text_setting(analysis: Analysis, name: str, label: str, placeholder: str = "Automatic") -> None:
    """As `setting`, for an optional text."""
    key, store = _for_subject(analysis, name)
    shown = getattr(analysis.settings, name) or ""
    bound(st.text_input, label, key, shown, lambda text: store(text.strip() or None), placeholder=placeholder)


def time_setting(analysis: Analysis, name: str, label: str, help: str) -> None:
    """As `setting`, for an optional time, typed in the unit that is shown."""
    scale, time = analysis.time_scale, getattr(analysis.settings, name)
    key, store = _for_subject(analysis, name)
    bound(
        st.number_input, f"{label} ({scale.name})", key, time and scale.show(time),
        lambda typed: store(typed / scale.factor if typed else None),
        min_value=0.0, value=None, step=1.0, format="%g", placeholder="Automatic", help=help,
    )  # fmt: skip


def numbers_setting(analysis: Analysis, name: str, label: str, help: str, factor: float = 1.0) -> None:
    """As `setting`, for a list of numbers that are typed `factor` times as large as they are kept."""
    key, store = _for_subject(analysis, name)

    def take(typed: str) -> None:
        try:
            store([float(word) / factor for word in re.sub(r",\s|;", " ", typed).split()])
        except ValueError:
            st.toast("That was not taken. Type numbers such as 1 2.5 5, with spaces between them.")

    shown = " ".join(f"{value * factor:.10g}" for value in getattr(analysis.settings, name))
    bound(st.text_input, label, key, shown, take, placeholder="Automatic", help=help)


def _for_subject(analysis: Analysis, name: str) -> tuple[str, Callable[[Any], None]]:
    """A widget's key and how to store its value, both for what the setting describes as the widget is drawn.

    A page that is behind the server may send its value after the grouping or unit has changed.
    """
    tie, subjects = KINDS[name].tied_to, analysis.subjects
    about = subjects.get("time axis" if tie == "clock" else tie)
    key = widget_key(f"{name}-{hash(about)}" if about else name)
    return key, partial(analysis.change_for, subjects, name)


def survival_times_setting(analysis: Analysis) -> None:
    scale = analysis.time_scale
    help = "Separate them with spaces. Times past the end of follow-up are ignored."
    numbers_setting(analysis, "survival_times", f"Times to tabulate ({scale.name})", help, scale.factor)


def tabs(name: str, labels: list[str]) -> str:
    """Draw tabs and return the open one's label, so that only its content is computed."""
    drawn = st.tabs(labels, key=widget_key(f"tabs-{name}"), on_change="rerun")
    return next(label for label, tab in zip(labels, drawn, strict=True) if tab.open)


def folded(label: str, draw: Callable[[], object], expanded: bool = False, key: str = "") -> None:
    """An expander that is filled only while it is open, since hidden widgets slow every click too."""
    expander = st.expander(label, expanded, key=key or label, on_change="rerun")
    with expander:
        if is_open(expander):
            draw()


def is_open(expander: Any) -> bool:
    return bool(expander.open)


def where_data_goes() -> None:
    exposures = gate.current_exposures()
    for exposure in exposures:
        alert(exposure, "warning")
    aside("Your file stays on this computer, and is never sent anywhere. " * (not exposures) + gate.on_disk())


def next_step(page: str, label: str) -> None:
    st.page_link(page_path(page), label=label, icon=":material/arrow_forward:")
