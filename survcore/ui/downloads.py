"""Downloads: single figures and tables, files that take a while to write, and the saved analysis."""

import re
import secrets
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

import streamlit as st

from survcore.analysis import Analysis, storage
from survcore.report.blocks import Chart, Table
from survcore.runtime import Result
from survcore.ui import jobs
from survcore.ui.server.workspace import Work

ICON = ":material/download:"
COLUMN_WIDTHS = {170: "Two columns (170 mm)", 120: "One and a half (120 mm)", 85: "One column (85 mm)"}
FIGURE_DPI = 600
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


@st.fragment
def offer_figure(chart: Chart) -> None:
    """A button under a figure. Its choices are drawn only while it is open, and run nothing else of the page."""
    with _row_under(chart):
        menu = st.popover("Download figure", type="tertiary", icon=ICON, key=f"figure-{chart.name}", on_change="rerun")
    if not menu.open:
        return
    with menu:
        width = st.radio("Width", COLUMN_WIDTHS, format_func=COLUMN_WIDTHS.__getitem__, key=f"width-{chart.name}")
        captioned = st.checkbox("With its caption and footnote", True, key=f"captioned-{chart.name}")
        caption = f"{chart.caption}. {chart.footnote}" if captioned else ""

        def write(kind: str) -> bytes:
            from survcore.figures.raster import picture

            return picture(chart.panels, kind, width, caption, FIGURE_DPI)

        with st.container(horizontal=True):
            for kind in "pdf", "svg", "png", "tiff":
                _on_request(kind.upper(), chart, kind, partial(write, kind))


def offer_table(table: Table) -> None:
    """Buttons under a table, whose files hold its caption and all that limits it."""

    def as_word() -> bytes:
        from survcore.report.word import word_table

        return word_table(table)

    def as_workbook() -> bytes:
        from survcore.report.spreadsheets import workbook

        return workbook([table], f"{table.caption}. {table.footnote}")

    with _row_under(table):
        _on_request("Word", table, "docx", as_word)
        _on_request("Excel", table, "xlsx", as_workbook)


def _stem(block: Chart | Table) -> str:
    return "-".join(re.findall(r"\w+", block.name.lower()))


def _row_under(block: Chart | Table) -> Any:
    key = f"downloads-of-{_stem(block)}-{type(block).__name__}"
    return st.container(horizontal=True, horizontal_alignment="right", key=key)


def _on_request(label: str, block: Chart | Table, suffix: str, write: Callable[[], bytes]) -> None:
    """A button whose file is written only when it is pressed."""
    name = f"{_stem(block)}.{suffix}"
    st.download_button(
        label, write, name, "application/octet-stream", key=name, on_click="ignore", type="tertiary", icon=ICON
    )


def media_type(kind: str, content: bytes | str) -> str:
    """The media type with a digest of `content`, so that a changed file gets a new address.

    Streamlit knows a large file by its type, name, length and three samples, and would serve the old one.
    """
    return f"{kind}; digest={hash(content)}"  # Python works out an object's hash only once


def offer_file(file: Result[Any], what: str, name: str, start: bool = True, **options: Any) -> bool:
    """Its progress, and then its button. Without `start` it waits, say for a file whose results it shares."""
    if not start:
        st.caption(f"The {what} comes next.")
        return False
    content = jobs.request(file, f"Writing the {what}")
    if content is None:
        return False
    kind = media_type("text/html" if name.endswith(".html") else "application/octet-stream", content)
    # Not as a callable, whose address changes with each run: a click as another job ends would then fail.
    st.download_button(f"Download {what}", content, name, kind, icon=ICON, on_click="ignore", **options)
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
        copy = work.analysis.variant()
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
        download.work.saved_as = sha256(download.data).hexdigest()
