"""The few places in which all visitors' jobs run. A short job never waits behind long ones."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import RLock, Thread

from survcore.runtime import Cancelled

SHORT_SECONDS = 3.0
MOST_ON_TRIAL = 4  # it bounds the memory that a rush of long tasks can take


class Task:
    """`run` must call `check` often. It is run again from the start if it had to give way."""

    def __init__(self, run: Callable[[], None]) -> None:
        self.run = run
        self.future: Future[None] = Future()
        self.started = 0.0
        self.gave_way = False


class GiveWay(Cancelled):
    """The task has proved long, and a newer one has come."""


class Slots:
    """A task keeps its slot to the end, except in the last slot. Newcomers share that one, and so start at once.

    There, all but the newest give way after a few seconds, and wait for a slot of their own.
    """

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
            if task in self._running[self._size - 1 : -1] and time.monotonic() - task.started > self._short_seconds:
                raise GiveWay

    def _start_next(self) -> None:
        while self._waiting:
            task = next((task for task in reversed(self._waiting) if not task.gave_way), self._waiting[0])
            if len(self._running) >= (self._size if task.gave_way else self._size - 1 + MOST_ON_TRIAL):
                return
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
                    task.gave_way = True
                    self._waiting.append(task)
                else:
                    task.future.set_result(None)
                self._start_next()
