"""Progress and cancelling, for whatever computation the current thread is in.

A public function takes a `progress` callback, and `@computation` makes it known to all that the function calls. Long
loops go `in_steps`, and other slow work passes a `checkpoint` now and then. No inner function needs to be handed it.
"""

from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

Progress = Callable[[float], None]  # called on the caller's thread with the share done; it may raise Cancelled
Item = TypeVar("Item")


@dataclass
class Work:
    progress: Progress
    done: float = 0.0
    limit: float = 1.0  # how far the step under way may take `done`


_UNWATCHED = Work(lambda _: None)
current_work = ContextVar("current_work", default=_UNWATCHED)


def checkpoint() -> None:
    """Give the caller a chance to cancel."""
    work = current_work.get()
    work.progress(work.done)


def in_steps(items: Collection[Item], share: float = 0.5) -> Iterator[Item]:
    """The items, which between them take this share of what is left of the step under way."""
    work = current_work.get()
    start, limit = work.done, work.limit
    try:
        for number, item in enumerate(items, 1):
            work.limit = start + share * (limit - start) * number / len(items)
            checkpoint()
            yield item
            work.done = max(work.done, work.limit)
    finally:
        work.limit = limit
