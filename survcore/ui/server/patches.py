"""What Streamlit has no setting for: callbacks that run to their end, and letting go of data before the tab closes."""

import gc
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.state import SafeSessionState
from streamlit.runtime.uploaded_file_manager import UploadedFile

from survcore.analysis import Upload


@cache
def run_to_their_end() -> None:
    """Streamlit abandons a callback when another message arrives, and never calls it again: an upload or note is lost.

    There is no setting for it. `runner.fastReruns` is off too, or the next run would start beside the callback.
    """
    run_callbacks = SafeSessionState.on_script_will_rerun

    def uninterrupted(state: SafeSessionState, *arguments: Any, **options: Any) -> None:
        fields = vars(state)
        interrupt, fields["_yield_callback"] = fields["_yield_callback"], lambda: None
        try:
            run_callbacks(state, *arguments, **options)
        finally:
            fields["_yield_callback"] = interrupt

    SafeSessionState.on_script_will_rerun = uninterrupted  # type: ignore[assignment]


def uploader_key(name: str) -> str:
    """It changes after each upload, so that the uploader is empty again."""
    return f"{name}-{st.session_state.get('uploads', 0)}"


def take_upload(key: str) -> Upload | None:
    """The file in this uploader, of which Streamlit then keeps no copy."""
    if not isinstance(upload := st.session_state[key], UploadedFile):
        return None  # a later message from the browser can still name the file that was taken
    st.session_state["uploads"] = st.session_state.get("uploads", 0) + 1
    with suppress(AttributeError):  # as below
        context = get_script_run_ctx()
        context.uploaded_file_mgr.remove_file(context.session_id, upload.file_id)  # type: ignore[union-attr]
    forget_old_widgets()
    gc.collect()
    return Upload(upload.name, upload.getvalue())


def forget_old_widgets() -> None:
    """Streamlit keeps every widget's callback for good, and with it the cohort that the callback refers to."""
    # There is no public way. If this one goes, the test of fifty uploads says so, and users only spend memory.
    with suppress(AttributeError):
        widgets = get_script_run_ctx().session_state._state._new_widget_state  # type: ignore[union-attr]
        for widget in widgets.widget_metadata.keys() - widgets.states.keys():
            del widgets.widget_metadata[widget]


def forget_tab(session: str, state: Any) -> None:
    """Empty a session's state and downloads: the server goes on referring to the last session that it served."""
    state._state.clear()
    state._state._new_widget_state.widget_metadata.clear()
    runtime.get_instance().media_file_mgr.clear_session_refs(session)


def take_over_sweeping() -> Callable[[], None]:
    """Return Streamlit's sweep of unused downloads, and stop it from sweeping after every run of anyone's page.

    A file made on a click goes at the second sweep, which another visitor's progress bar would bring before the
    browser had fetched it.
    """
    downloads = runtime.get_instance().media_file_mgr
    sweep, vars(downloads)["remove_orphaned_files"] = downloads.remove_orphaned_files, lambda: None
    return sweep
