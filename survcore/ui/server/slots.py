"""The few places in which all visitors' jobs run. A short job never waits behind long ones."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import RLock, Thread

from survcore.runtime import Cancelled

SHORT_SECONDS = 3.0


class Task:
    """`run` must call `check` often. It is run again from the start if it had to give way."""

    def __init__(self, run: Callable[[], None]) -> None:
        self.run = run
        self.future: Future[None] = Future()
        self.started: float | None = None
        self.gave_way = False


class GiveWay(Cancelled):
    """The task has proved long, and another is waiting."""


class Slots:
    """A task keeps its slot to the end, except the last slot, which goes to a newcomer after a few seconds."""

    def __init__(self, size: int, short_seconds: float = SHORT_SECONDS) -> None:
        self._size, self._short_seconds = size, short_seconds
        self._running: list[Task] = []
        self._waiting: list[Task] = []
        self._lock = RLock()

    def submit(self, task: Task) -> None:
        with self._lock:
            self._waiting.append(task)
            self._start_next()

    def withdraw(self, task: Task) -> None:
        with self._lock:
            if task in self._waiting:
                self._waiting.remove(task)
                task.future.set_result(None)

    def check(self, task: Task) -> None:
        with self._lock:
            is_last = self._running[self._size - 1 :] == [task]
            is_long = is_last and time.monotonic() - (task.started or 0) > self._short_seconds
            if is_long and not all(other.gave_way for other in self._waiting):
                raise GiveWay

    def _start_next(self) -> None:
        while self._waiting and len(self._running) < self._size:
            task = min(self._waiting, key=lambda task: task.gave_way)
            self._waiting.remove(task)
            self._running.append(task)
            task.started = time.monotonic()
            Thread(target=self._work, args=(task,), name="survcore-job", daemon=True).start()

    def _work(self, task: Task) -> None:
        again = False
        try:
            task.run()
        except GiveWay:
            again = True
        finally:
            with self._lock:
                self._running.remove(task)
                if again:
                    task.started, task.gave_way = None, True
                    self._waiting.append(task)
                else:
                    task.future.set_result(None)
                self._start_next()
