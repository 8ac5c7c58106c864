"""Keep patient data off the disk, out of logs and on this computer, and say truthfully where it goes."""

import logging
import os
import traceback

import streamlit as st
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartParser
from starlette.requests import Request
from starlette.types import Message

from survcore.ui.server import recovery
from survcore.ui.server.workspace import keep_hours

LOOPBACK = {"127.0.0.1", "localhost", "::1"}
SCHEDULER_VARIABLE = "SURVCORE_SCHEDULER"

_LOGGER = logging.getLogger("survcore")


def scheduler() -> str | None:
    return os.environ.get(SCHEDULER_VARIABLE) or None


def exposures(address: str | None, hosts: list[str], scheduler: str | None) -> list[str]:
    """The ways in which data can leave the visitor's computer. By default there are none."""
    found = []
    if address not in LOOPBACK or not hosts or set(hosts) - LOOPBACK:
        found.append(
            "This dashboard is shared over a network: a file that you upload travels to the computer that runs it, "
            f"and stays in its memory until you close the analysis, or for {keep_hours():g} hours after "
            "you last had it open."
        )
    if scheduler:
        found.append(f"Patient data is sent to the Dask cluster at {scheduler} for computing.")
    return found


def on_disk() -> str:
    if not recovery.is_on():
        return "Nothing is written to disk, so a restart loses whatever you have not saved."
    return (
        "The table is never written to disk. So that a restart does not lose them, your choices, decisions and notes "
        f"are kept there encrypted, for {recovery.KEEP_DAYS} days or until you close the analysis. They open only with "
        "the same file in the same browser."
    )


def current_exposures() -> list[str]:
    return exposures(st.get_option("server.address"), st.get_option("server.allowedHosts"), scheduler())


async def guard_server() -> None:
    """Close the gaps that Streamlit has no setting for, and refuse to start if one stays open."""
    # Starlette would move any upload over 1 MB to a temporary file. Zero means never.
    MultiPartParser.spool_max_size = 0
    make_record = logging.getLogRecordFactory()
    logging.setLogRecordFactory(lambda *parts, **named: _without_exception_text(make_record(*parts, **named)))
    faults = {
        "uploads would be written to disk": not await _upload_stays_in_memory(),
        "logger.enableRich is on, which would print failures with the data in them": st.get_option("logger.enableRich"),
        "browser.gatherUsageStats is on": st.get_option("browser.gatherUsageStats"),
    }
    if found := [fault for fault, present in faults.items() if present]:
        raise RuntimeError(
            f"Survcore cannot keep patient data private here: {'; '.join(found)}. Install the versions of Streamlit "
            "and Starlette that it requires, and leave its .streamlit/config.toml in force."
        )


async def _upload_stays_in_memory() -> bool:
    head = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="trial.csv"\r\n\r\n'

    async def receive() -> Message:
        return {"type": "http.request", "body": head + bytes(2**21) + b"\r\n--edge--\r\n"}

    scope = {"type": "http", "headers": [(b"content-type", b"multipart/form-data; boundary=edge")]}
    async with Request(scope, receive).form() as form:
        upload = form["file"]
        return isinstance(upload, UploadFile) and getattr(upload.file, "name", None) is None  # one on disk has a name


def log_failure(error: BaseException) -> None:
    _LOGGER.error("A job failed. %s", _trace(error))


def _trace(error: BaseException) -> str:
    """Where it happened, without the message, which may quote the data."""
    return f"{type(error).__name__} at:\n{''.join(traceback.format_tb(error.__traceback__))}"


def _without_exception_text(record: logging.LogRecord) -> logging.LogRecord:
    if record.exc_info and record.exc_info[1]:
        record.msg, record.args = "Something failed. %s", (_trace(record.exc_info[1]),)
        record.exc_info = record.exc_text = None
    return record
