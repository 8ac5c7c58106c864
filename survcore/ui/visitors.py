"""End a visitor's jobs when their tab closes, and free their data soon after."""

import asyncio
import gc
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

from survcore.ui import jobs, privacy

_jobs_by_visitor: dict[str, dict[str, jobs.Job]] = {}


def register() -> None:
    context = get_script_run_ctx()
    if context is not None:
        _jobs_by_visitor[context.session_id] = jobs.session_jobs()


@asynccontextmanager
async def lifespan(_app: object) -> AsyncIterator[None]:
    privacy.guard_server()
    watcher = asyncio.create_task(_watch())
    try:
        yield
    finally:
        watcher.cancel()
        for visitor in list(_jobs_by_visitor):
            _cancel_jobs(visitor)


def _cancel_jobs(visitor: str) -> None:
    for job in list(_jobs_by_visitor[visitor].values()):
        job.cancel()


async def _watch() -> None:
    # A dropped connection may come back. Streamlit waits for it, but frees the data only when someone else leaves.
    grace = st.get_option("server.disconnectedSessionTTL") - 2
    left_at: dict[str, float] = {}
    while True:
        await asyncio.sleep(0.25)
        server, now = runtime.get_instance(), time.monotonic()
        gone = [visitor for visitor in list(_jobs_by_visitor) if not server.is_active_session(visitor)]
        left_at = {visitor: left_at.get(visitor, now) for visitor in gone}
        for visitor in gone:
            _cancel_jobs(visitor)
            if now - left_at[visitor] >= grace:
                del _jobs_by_visitor[visitor]
                server.close_session(visitor)
                gc.collect()
