"""The open tabs. A closed tab's jobs end at once, and its work stays in the browser's workspace."""

import asyncio
import gc
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import count
from threading import Event

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

from survcore.ui.jobs import Job, session_jobs
from survcore.ui.server import gate, patches, recovery
from survcore.ui.server.workspace import STORE, Work, Workspace, latest

TICK = 0.25  # seconds
SOONEST_SWEEP = 8  # ticks that a browser has, at least, to fetch a download
USUAL_SWEEP = 40
DISK_SWEEP = 2400
RESTARTED = "Survcore was restarted, and keeps no table when it stops."
KEPT = "Your choices, decisions and notes were kept. Open the same file again on the Data page, and they come back."
NOT_KEPT = "If you saved your analysis, open that file on the Data page to carry on."


@dataclass(eq=False)
class Tab:
    token: str
    jobs: dict[str, Job]
    work: Work | None = None
    has_cookie: bool = False
    notice: str = ""  # why the work that the visitor expects is not there
    state: object = None
    left_at: float | None = None

    @property
    def workspace(self) -> Workspace:
        return STORE.workspaces[self.token]

    def seal(self) -> None:
        """Put the browser's work where a restart does not lose it. Without a cookie nobody could open it again."""
        if self.has_cookie:
            recovery.keep(self.token, self.workspace)

    def end_jobs(self) -> None:
        while self.jobs:
            self.jobs.popitem()[1].cancel()


_tabs: dict[str, Tab] = {}  # by Streamlit's session


def this_tab() -> Tab:
    context = get_script_run_ctx()
    tab = st.session_state.get("tab") or _tabs.get(context.session_id if context else "") or _arrive()
    st.session_state["tab"], tab.jobs = tab, session_jobs()
    if context is not None and _serving:
        tab.state, _tabs[context.session_id] = context.session_state, tab
    return tab


def _arrive() -> Tab:
    """A new tab shows the work that was last shown. After a reload, that is the work of the tab that has just gone."""
    cookies, host = st.context.cookies, st.context.headers.get("host", "")
    token = gate.token_in(cookies, host)
    tab = Tab(token or secrets.token_hex(), {}, has_cookie=bool(token))
    with STORE.lock:
        _note_departures()
        tab.work = latest(tab.workspace.works)
    if token and tab.work is None:
        kept = KEPT if recovery.holds_any(token) else ""
        tab.notice = kept if gate.is_of_this_run(cookies, host) else f"{RESTARTED} {kept or NOT_KEPT}"
    return tab


def shown_work() -> list[Work]:
    return [tab.work for tab in list(_tabs.values()) if tab.work and not tab.left_at]


def close(by: Tab) -> None:
    """Free this tab's work at once, also from other tabs that show it or once did."""
    if not (work := by.work):
        return
    by.work = None
    with STORE.lock:
        by.workspace.remove(work)
        for session, tab in list(_tabs.items()):
            if tab.work is work:
                tab.end_jobs()
                tab.work, tab.notice = None, "This analysis was closed in another tab."
                patches.forget_tab(session, tab.state)
    recovery.remove(work)
    _freed.set()


@asynccontextmanager
async def lifespan(_app: object) -> AsyncIterator[None]:
    await gate.guard_server()
    patches.run_to_their_end()
    _serving.append(asyncio.create_task(_watch()))
    try:
        yield
    finally:
        _serving.pop().cancel()
        for tab in list(_tabs.values()):
            tab.end_jobs()


_serving: list[asyncio.Task[None]] = []
_freed = Event()  # something large has been let go of since the last sweep


def _note_departures() -> None:
    for session, tab in list(_tabs.items()):
        if runtime.get_instance().is_active_session(session):
            tab.left_at = None
        elif tab.left_at is None:
            tab.left_at = time.time()
            tab.end_jobs()
            if tab.work:
                tab.work.last_shown = tab.left_at


async def _watch() -> None:
    sweep_downloads = patches.take_over_sweeping()
    is_due = False
    for tick in count():
        if tick % DISK_SWEEP == 0:
            recovery.sweep()
        await asyncio.sleep(TICK)
        _let_go(time.time())
        if tick % SOONEST_SWEEP:
            continue
        if is_due or tick % USUAL_SWEEP == 0:
            sweep_downloads()
        if is_due:
            gc.collect()
        is_due = _freed.is_set()  # not at once, since a tab's last script takes a moment to end
        _freed.clear()


def _let_go(now: float) -> None:
    # A dropped connection may come back. Streamlit waits for it, but frees the data only when someone else leaves.
    grace = st.get_option("server.disconnectedSessionTTL") - 2
    with STORE.lock:
        _note_departures()
        for session, tab in list(_tabs.items()):
            if tab.left_at and now - tab.left_at >= grace:
                runtime.get_instance().close_session(session)
                patches.forget_tab(session, _tabs.pop(session).state)
                _freed.set()
        if STORE.sweep({tab.token for tab in list(_tabs.values()) if not tab.left_at}, shown_work(), now):
            _freed.set()
