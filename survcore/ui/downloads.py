"""Downloads: files that take a while to write, and the saved analysis."""

import hashlib
import secrets
from dataclasses import replace
from hashlib import sha256
from typing import Any, NamedTuple

import streamlit as st

from survcore.analysis import Analysis, storage
from survcore.runtime import Result
from survcore.ui import jobs
from survcore.ui.server.workspace import Work

_SCRIPT = """<style>.st-key-saving, [data-testid="stLayoutWrapper"]:has(> .st-key-saving) {display: none}</style>
<script>
window.survcoreUnsavedNotes = %s;
window.onbeforeunload = event => { if (window.survcoreUnsavedNotes) event.preventDefault(); };
(function press(number) {
  if (!number || window.survcoreSaved === number) return;
  const button = document.querySelector(`.st-key-download-${number} button:enabled`);
  if (button) { window.survcoreSaved = number; button.click(); } else setTimeout(press, 50, number);
})(%d);
</script>"""


def media_type(kind: str, content: bytes) -> str:
    """The media type with a digest of `content`, so that a changed file gets a new address.

    Streamlit knows a large file by its type, name, length and three samples, and would serve the old one.
    """
    return f"{kind}; digest={sha256(content).hexdigest()[:16]}"


def offer_file(file: Result[Any], what: str, name: str, start: bool = True, **options: Any) -> bool:
    """Its progress, and then its button. Without `start` it waits, say for a file whose results it shares."""
    label, icon = f"Download {what}", ":material/download:"
    if not start:
        st.caption(f"The {what} comes next.")
        return False
    content = jobs.request(file, f"Writing the {what}")
    if content is None:
        return False
    if isinstance(content, str):
        content = content.encode()
    kind = media_type("text/html" if name.endswith(".html") else "application/octet-stream", content)
    # Not as a callable, whose address changes with each run: a click as another job ends would then fail.
    st.download_button(label, content, name, kind, icon=icon, on_click="ignore", **options)
    return True


class _Download(NamedTuple):
    number: int
    work: Work
    analysis: Analysis  # as it was written
    data: bytes


def save_button(key: str, **options: Any) -> None:
    """A plain button, since a download button's file could miss a note that was typed just before the click."""
    st.button(
        "Save analysis", key=key, on_click=st.session_state.update, kwargs={"save": True}, icon=":material/save:",
        **options,
    )  # fmt: skip


def deliver(work: Work | None) -> None:
    """Hand the browser the file that was asked for, through a hidden download button that a script presses."""
    if work and st.session_state.get("save"):
        copy = replace(work.analysis, reviews=dict(work.analysis.reviews))
        number = 1 + secrets.randbelow(2**50)  # the page remembers the last, also from before a restart
        st.session_state["download"] = _Download(number, work, copy, storage.save_analysis(copy))
        del st.session_state["save"]
    download = st.session_state.get("download")
    with st.container(key="saving"):
        unsaved = "true" if work and work.unsaved_notes else "false"
        st.html(_SCRIPT % (unsaved, download.number if download else 0), unsafe_allow_javascript=True)
        if download:
            st.download_button(
                "Download", download.data, storage.file_name(download.analysis), "application/octet-stream",
                key=f"download-{download.number}", on_click=_delivered,
            )  # fmt: skip


def _delivered() -> None:
    if download := st.session_state.pop("download", None):
        download.work.mark_saved(download.analysis)
        download.work.saved_as = hashlib.sha256(download.data).hexdigest()
