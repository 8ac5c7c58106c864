"""Parallel tasks with progress and cancelling, and holding BLAS to one thread while they run."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ContextDecorator
from functools import cached_property, wraps
from inspect import signature
from multiprocessing.pool import ThreadPool
from threading import Lock
from typing import ParamSpec, TypeVar

from joblib.parallel import Parallel, ThreadingBackend, delayed, get_active_backend
from threadpoolctl import ThreadpoolController

from survcore.runtime.progress import Work, checkpoint, current_work, in_steps

Arguments = ParamSpec("Arguments")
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


def computation(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Run a public function on one BLAS thread, and have all that it calls report to its argument `progress`."""
    parameters = signature(function)

    @wraps(function)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        progress = parameters.bind(*arguments, **keywords).arguments.get("progress")
        earlier = current_work.set(Work(progress) if progress else current_work.get())
        try:
            checkpoint()
            with one_blas_thread:
                value = function(*arguments, **keywords)
        finally:
            current_work.reset(earlier)
        if progress:
            progress(1)
        return value

    return run


def run_tasks(
    function: Callable[[Task], Value], tasks: Sequence[Task], n_jobs: int | None = -1, share: float = 0.5
) -> Iterator[Value]:
    """Yield `function(task)` in task order, on threads unless joblib is configured otherwise.

    For results that do not depend on `n_jobs`, give each task its own seed. For a cluster, `function` must pickle
    and return its result, not write to shared arrays. A cancelled task runs to its end, so keep each short.
    `share` is as for `in_steps`.
    """
    with one_blas_thread:
        if len(tasks) == 1 or n_jobs == 1:
            yield from map(function, in_steps(tasks, share))
        elif type(get_active_backend(prefer="threads")[0]) is ThreadingBackend:
            # joblib's own threads look for results every 10 ms, which is as long as a small forest takes.
            with ThreadPool(ThreadingBackend().effective_n_jobs(n_jobs)) as pool:
                pending = deque(pool.apply_async(function, [task]) for task in tasks)
                for _ in in_steps(tasks, share):
                    while not pending[0].ready():
                        checkpoint()
                        pending[0].wait(0.2)
                    yield pending.popleft().get()
        else:
            results = Parallel(n_jobs, return_as="generator")(map(delayed(function), tasks))
            for _, result in zip(in_steps(tasks, share), results, strict=True):
                yield result
