"""joblib's threads, without its delay."""

from collections import deque
from collections.abc import Callable
from threading import Event
from typing import Any

from joblib.parallel import ThreadingBackend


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
