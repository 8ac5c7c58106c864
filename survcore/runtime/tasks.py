"""Parallel tasks with progress and cancelling, and holding BLAS to one thread while they run."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ContextDecorator
from functools import cached_property
from threading import Event, Lock
from typing import Any, TypeVar

from joblib.parallel import ThreadingBackend
from threadpoolctl import ThreadpoolController

Progress = Callable[[float], None]
Task = TypeVar("Task")
Value = TypeVar("Value")


class _OneThread(ContextDecorator):
    """The limit is the process's, so it lasts until the last of several callers has finished."""

    def __init__(self) -> None:
        self._lock, self._callers = Lock(), 0

    @cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit = self._controller.limit(limits=1, user_api="blas")
                self._let_go()
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.restore_original_limits()
                self._let_go()

    def _let_go(self) -> None:
        """threadpoolctl ignores every other thread until the one that set a limit leaves a `with` block."""
        with self._controller.limit(limits=None):
            pass


one_blas_thread = _OneThread()


"""Called on the caller's thread with the share done, from 0 to 1. It may raise Cancelled."""


def span(progress: Progress | None, start: float, end: float) -> Progress:
    """The callback for a step that fills `start` to `end` of the whole."""

    def report(share: float) -> None:
        if progress is not None:
            progress(start + share * (end - start))

    return report


def run_tasks(
    function: Callable[[Task], Value],
    tasks: Sequence[Task],
    n_jobs: int | None = -1,
    progress: Progress | None = None,
) -> Iterator[Value]:
    """Yield `function(task)` in task order, on threads unless joblib is configured otherwise.

    For results that do not depend on `n_jobs`, give each task its own seed. For a cluster, `function` must pickle
    and return its result, not write to shared arrays. A cancelled task runs to its end, so keep each short.
    """
    from joblib.parallel import Parallel, ThreadingBackend, delayed, get_active_backend

    report, backend = span(progress, 0, 1), get_active_backend(prefer="threads")[0]
    report(0)
    threads = PromptThreads(nesting_level=backend.nesting_level)
    backend = threads if type(backend) is ThreadingBackend else backend
    with one_blas_thread:
        if len(tasks) == 1:  # joblib would take a tenth of a small forest's time
            yield function(tasks[0])
            report(1)
            return
        parallel = Parallel(n_jobs, backend, return_as="generator")
        results = parallel(delayed(function)(task) for task in tasks)
        try:
            for done in range(len(tasks)):
                while not threads.wait_for_next(0.2):
                    report(done / len(tasks))
                result = next(results)
                report((done + 1) / len(tasks))
                yield result
            next(results, None)  # lets joblib finish
        finally:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # joblib warns of abandoned tasks
                results.close()


class PromptThreads(ThreadingBackend):
    """Lets the caller wait for the next result. joblib itself looks every 10 ms, as long as a small forest takes."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._pending: deque[Event] = deque()

    def submit(self, function: Callable[[], Any], callback: Callable[[Any], None]) -> Any:
        done = Event()
        self._pending.append(done)

        def finish(outcome: Any) -> None:
            try:
                callback(outcome)
            finally:
                done.set()

        return super().submit(function, finish)

    def wait_for_next(self, timeout: float) -> bool:
        """Whether the oldest task not yet waited for has finished."""
        if self._pending and not self._pending[0].wait(timeout):
            return False
        if self._pending:
            self._pending.popleft()
        return True
