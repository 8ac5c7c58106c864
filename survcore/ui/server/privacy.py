"""Keep patient data off the disk, out of logs and on this computer, and say truthfully where it goes."""

import logging
import os
import traceback

import streamlit as st
from starlette.formparsers import MultiPartParser
from streamlit import net_util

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
            "and stays in its memory until shortly after you close the tab."
        )
    if scheduler:
        found.append(f"Patient data is sent to the Dask cluster at {scheduler} for computing.")
    return found


def current_exposures() -> list[str]:
    return exposures(st.get_option("server.address"), st.get_option("server.allowedHosts"), scheduler())


def guard_server() -> None:
    """Close the gaps that Streamlit has no setting for."""
    # Starlette would move any upload over 1 MB to a temporary file. Zero means never.
    MultiPartParser.spool_max_size = 0
    # On a request from a foreign origin, Streamlit would ask an outside service for this computer's address.
    vars(net_util).update(get_external_ip=lambda: None, get_internal_ip=lambda: None)
    logging.getLogger("streamlit.error_util").addFilter(_without_exception_text)


def log_failure(error: BaseException) -> None:
    _LOGGER.error("A job failed. %s", _trace(error))


def _trace(error: BaseException) -> str:
    """Where it happened, without the message, which may quote the data."""
    return f"{type(error).__name__} at:\n{''.join(traceback.format_tb(error.__traceback__))}"


def _without_exception_text(record: logging.LogRecord) -> bool:
    if record.exc_info and record.exc_info[1]:
        record.msg, record.args = "A page failed. %s", (_trace(record.exc_info[1]),)
        record.exc_info = record.exc_text = None
    return True
