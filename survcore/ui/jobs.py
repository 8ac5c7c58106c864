"""Long work runs in the background, with progress and Cancel, and survives a page switch."""

import os
from concurrent.futures import wait
from threading import Event
from typing import Any, TypeVar

import streamlit as st

from survcore.runtime import Cancelled, InputError, Result
from survcore.runtime.cluster import on_cluster
from survcore.runtime.paths import page_path
from survcore.ui.server import gate, warm_up
from survcore.ui.server.slots import GiveWay, Slots, Task
from survcore.ui.text import alert

Value = TypeVar("Value")

PATIENCE = 1.0  # seconds that a page waits before it shows a progress bar
GLANCE = 0.05

# All visitors share these slots. Each job spreads over the cores itself, so more slots would only add memory.
_SLOTS = Slots(1 + min(3, max(2, os.cpu_count() or 1)))


class Job:
    def __init__(self, result: Result[Any]) -> None:
        self.result = result
        self.share: float | None = None  # None while it has no slot
        self.failure: str | None = None
        self.cancelled = Event()
        self._task = Task(self._run)
        self.future = self._task.future
        _SLOTS.submit(self._task)

    def cancel(self) -> None:
        self.cancelled.set()
        _SLOTS.withdraw(self._task)

    def _report(self, share: float) -> None:
        if self.cancelled.is_set() or self.result.superseded:
            raise Cancelled
        _SLOTS.check(self._task)
        self.share = share

    def _run(self) -> None:
        try:
            self._report(0)
            with on_cluster(gate.scheduler()):
                self.result.get(self._report)
        except GiveWay:
            self.share = None
            raise
        except Cancelled:
            self.cancelled.set()
        except Exception as error:
            self.failure = describe(error)
            if not isinstance(error, InputError):
                gate.log_failure(error)


def describe(error: Exception) -> str:
    """What to tell the user of a failure. Only our own messages are meant for them."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This computer ran out of memory. Use fewer predictors, trees or resamples."
    return f"This step failed unexpectedly ({type(error).__name__}). Your data and review notes are unchanged."


def session_jobs() -> dict[str, Job]:
    return st.session_state.setdefault("jobs", {})


def require(result: Result[Value], label: str) -> Value:
    """The result's value; until there is one, show how the work is going and stop the page."""
    value = request(result, label)
    if value is None:
        st.stop()
    return value


def request(result: Result[Value], label: str) -> Value | None:
    """The result's value; until there is one, show how the work is going and return None. `label` names the job."""
    jobs = session_jobs()
    if label in jobs and jobs[label].result is not result:
        jobs.pop(label).cancel()
    if not result.ready and label not in jobs:
        jobs[label] = Job(result)
        _wait_briefly(jobs[label])
    if result.ready:
        jobs.pop(label, None)
        return result.get()
    job = jobs[label]
    if job.failure or job.cancelled.is_set():
        alert(job.failure or f"{label} was cancelled.", "error" if job.failure else "info")
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button("Run again", key=f"again-{label}", on_click=_forget, args=(label,))
            if job.failure:
                st.page_link(page_path("data"), label="Check the data", icon=":material/arrow_forward:")
    else:
        _watch(label)
    return None


def _wait_briefly(job: Job) -> None:
    for _ in range(round(PATIENCE / GLANCE)):
        if wait([job.future], GLANCE).done:
            return
        session_jobs()  # reading the session's state lets Streamlit turn to a newer click


def _forget(label: str) -> None:
    session_jobs().pop(label, None)


@st.fragment(run_every=0.3)
def _watch(label: str) -> None:
    job = session_jobs().get(label)
    if job is None or job.future.done():
        st.rerun()
    if job.share is None:
        detail = "waiting for other work to finish"
    elif not job.share and warm_up.compiling():
        detail = "preparing the routines, which happens once"
    else:
        detail = f"{job.share:.0%}"
    st.progress(min(job.share or 0.0, 1.0), f"{label}: {detail}")
    if st.button("Cancel", key=f"cancel-{label}"):
        job.cancel()
        st.rerun()
