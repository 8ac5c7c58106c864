"""Hold BLAS to one thread. Its own threads wait by spinning, which on busy cores is many times slower."""

from contextlib import ContextDecorator
from functools import cached_property
from threading import Lock

from threadpoolctl import ThreadpoolController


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
