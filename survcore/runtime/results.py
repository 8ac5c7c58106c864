"""Results that are computed once, on request, from inputs that cannot change under them."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, Generic, TypeVar

from survcore.runtime.blas import one_blas_thread
from survcore.runtime.keys import key_of
from survcore.runtime.tasks import Progress, span

Value = TypeVar("Value")


class Result(Generic[Value]):
    """A computation and, once it has run, its value. Safe to share among threads."""

    def __init__(self, compute: Callable[[Progress], Value], key: Hashable = None) -> None:
        self.key = key
        self.superseded = False
        self._compute = compute
        self._values: list[Value] = []
        self._lock = Lock()

    @property
    def ready(self) -> bool:
        return bool(self._values)

    def get(self, progress: Progress | None = None) -> Value:
        report = span(progress, 0, 1)
        while not self._lock.acquire(timeout=0.1):
            report(0)  # so that waiting for another thread can be cancelled too
        try:
            if not self._values:
                with one_blas_thread:
                    self._values.append(self._compute(report))
        finally:
            self._lock.release()
        return self._values[0]


class Results:
    """The newest result of each name."""

    def __init__(self) -> None:
        self._latest: dict[str, Result[Any]] = {}
        self._lock = Lock()

    def of(self, name: str, compute: Callable[[Progress], Value]) -> Result[Value]:
        """The result called `name`, made afresh if anything that `compute` closes over has changed."""
        return self.keyed(name, key_of(compute), compute)

    def keyed(self, name: str, key: Hashable, compute: Callable[[Progress], Value]) -> Result[Value]:
        """For a computation that reads something changeable, all of which `key` must cover."""
        with self._lock:
            known = self._latest.get(name)
            if known is not None and known.key == key:
                return known
            if known is not None:
                known.superseded = True
            fresh = self._latest[name] = Result(compute, key)
            return fresh
