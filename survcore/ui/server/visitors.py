"""End a visitor's jobs when their tab closes, and free their data soon after."""

import asyncio
import gc
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

from survcore.ui.jobs import Job, session_jobs
from survcore.ui.server import callbacks, memory, privacy


class _Visitor(NamedTuple):
    jobs: dict[str, Job]
    state: object

    def cancel_jobs(self) -> None:
        for job in list(self.jobs.values()):
            job.cancel()


_visitors: dict[str, _Visitor] = {}


def register() -> None:
    context = get_script_run_ctx()
    if context is not None:
        _visitors[context.session_id] = _Visitor(session_jobs(), context.session_state)


@asynccontextmanager
async def lifespan(_app: object) -> AsyncIterator[None]:
    privacy.guard_server()
    callbacks.run_to_their_end()
    watcher = asyncio.create_task(_watch())
    try:
        yield
    finally:
        watcher.cancel()
        for visitor in list(_visitors.values()):
            visitor.cancel_jobs()


async def _watch() -> None:
    # A dropped connection may come back. Streamlit waits for it, but frees the data only when someone else leaves.
    grace = st.get_option("server.disconnectedSessionTTL") - 2
    left_at: dict[str, float] = {}
    while True:
        await asyncio.sleep(0.25)
        server, now = runtime.get_instance(), time.monotonic()
        gone = [visitor for visitor in list(_visitors) if not server.is_active_session(visitor)]
        left_at = {visitor: left_at.get(visitor, now) for visitor in gone}
        for visitor in gone:
            _visitors[visitor].cancel_jobs()
            if now - left_at[visitor] >= grace:
                server.close_session(visitor)
                memory.forget_visitor(_visitors.pop(visitor).state)
                asyncio.get_running_loop().call_later(1, gc.collect)  # once its last script has wound down
