"""Long work runs in the background, with progress and Cancel, and survives a page switch."""

import os
import time
from math import inf
from threading import Event, Semaphore, Thread
from typing import Any, TypeVar

import streamlit as st

from survcore.runtime import Cancelled, InputError, Result
from survcore.runtime.cluster import on_cluster
from survcore.runtime.paths import page_path
from survcore.ui.server import gate, warm_up
from survcore.ui.text import alert

Value = TypeVar("Value")

PATIENCE = 1.0  # seconds that a page waits before it shows a progress bar
GLANCE = 0.05
TRIAL_SECONDS = 3.0

# All visitors share these. Each job spreads over the cores itself, so more places would only add memory.
_SLOTS = Semaphore(3 if (os.cpu_count() or 1) <= 2 else 4)
_TRIALS = Semaphore(4)


class Job:
    """A result that is being computed on a thread of its own.

    A job keeps its slot to the end. If none is free it runs on trial, so that a short job never waits behind long
    ones; one that proves long stops, waits for a slot, and starts again.
    """

    def __init__(self, result: Result[Any]) -> None:
        self.result = result
        self.share: float | None = None  # None while it waits
        self.failure: str | None = None
        self.cancelled = Event()
        self.thread = Thread(target=self._run, name="survcore-job", daemon=True)
        self.thread.start()

    def cancel(self) -> None:
        self.cancelled.set()

    def _run(self) -> None:
        try:
            try:
                self._compute_in({_SLOTS: inf, _TRIALS: TRIAL_SECONDS})
            except _ProvedLong:
                self.share = None
                self._compute_in({_SLOTS: inf})
        except Cancelled:
            self.cancel()
        except Exception as error:
            self.failure = describe(error)
            if not isinstance(error, InputError):
                gate.log_failure(error)

    def _compute_in(self, places: dict[Semaphore, float]) -> None:
        """Compute in the first of these places to be free, for as many seconds as it allows."""
        while not (place := next((place for place in places if place.acquire(blocking=False)), None)):
            if self.cancelled.wait(GLANCE):
                return
        deadline = time.monotonic() + places[place]

        def report(share: float) -> None:
            if self.cancelled.is_set() or self.result.superseded:
                raise Cancelled
            if time.monotonic() > deadline:
                raise _ProvedLong
            self.share = share

        try:
            report(0)
            with on_cluster(gate.scheduler()):
                self.result.get(report)
        finally:
            place.release()


class _ProvedLong(Cancelled):
    """A job on trial has had its time."""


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
        for _ in range(round(PATIENCE / GLANCE)):
            jobs[label].thread.join(GLANCE)
            session_jobs()  # reading the session's state lets Streamlit turn to a newer click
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


def _forget(label: str) -> None:
    session_jobs().pop(label, None)


@st.fragment(run_every=0.3)
def _watch(label: str) -> None:
    job = session_jobs().get(label)
    if job is None or not job.thread.is_alive():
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
