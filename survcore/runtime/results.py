"""Results that are computed once, on request, from inputs that cannot change under them."""

from collections.abc import Callable, Hashable
from dataclasses import is_dataclass
from functools import partial
from numbers import Number
from threading import Lock
from types import FunctionType, MethodType
from typing import Any, Generic, TypeVar

import numpy as np

from survcore.runtime.progress import Progress, checkpoint, in_steps
from survcore.runtime.tasks import computation

Value = TypeVar("Value")


def key_of(value: Any) -> Hashable:
    """Plain values, containers and arrays count by value, and frames, cohorts, results and the rest by identity.

    A function counts as its code, its defaults and what it closes over. Its globals are taken to be constants.
    """
    match value:
        case None | str() | bytes() | Number() | np.generic():
            return value
        case FunctionType():
            closed_over = [cell.cell_contents for cell in value.__closure__ or ()]
            return value.__code__, key_of((closed_over, value.__defaults__, value.__kwdefaults__))
        case partial():
            return key_of((value.func, value.args, value.keywords))
        case MethodType():
            return key_of((value.__func__, value.__self__))
        case tuple() | list():
            return type(value), *map(key_of, value)
        case dict():
            return dict, *map(key_of, value.items())
        case set() | frozenset():
            return frozenset(value)
        case np.ndarray():
            return value.dtype.str, value.shape, key_of(value.tolist()) if value.dtype.hasobject else value.tobytes()
    if is_dataclass(type(value)) and not value.__dataclass_params__.frozen:
        raise TypeError(f"A result cannot read this {type(value).__name__}, which may change. Take out what it needs.")
    return _Identity(value)


class _Identity:
    """It holds on to the object, so that no other can take its address."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


class Result(Generic[Value]):
    """A computation and, once it has run, its value. Safe to share among threads."""

    def __init__(self, compute: Callable[[], Value], key: Hashable = None) -> None:
        self.key = key
        self.superseded = False
        self._compute = compute
        self._values: list[Value] = []
        self._lock = Lock()

    @property
    def ready(self) -> bool:
        return bool(self._values)

    def get(self, progress: Progress | None = None) -> Value:
        return self._values[0] if self.ready else self._computed(progress)

    @computation
    def _computed(self, progress: Progress | None) -> Value:
        while not self._lock.acquire(timeout=0.1):
            checkpoint()  # so that waiting for another thread can be cancelled too
        try:
            if not self._values:
                self._values.append(self._compute())
        finally:
            self._lock.release()
        return self._values[0]


class Results:
    """The newest result of each name. A branch keeps its own newest, and shares whatever has the same inputs."""

    def __init__(self) -> None:
        self._latest: dict[str, Result[Any]] = {}
        self._branches: dict[Hashable, Results] = {None: self}
        self._lock = Lock()

    def branch(self, name: Hashable) -> "Results":
        """A store for other settings or another endpoint, in which nothing supersedes a result of this one."""
        fresh = Results()
        fresh._branches, fresh._lock = self._branches, self._lock
        with self._lock:
            return self._branches.setdefault(name, fresh)

    def of(self, name: str, compute: Callable[[], Value]) -> Result[Value]:
        """The result called `name`, made afresh if anything that `compute` closes over has changed."""
        return self.keyed(name, key_of(compute), compute)

    def call(self, name: str, function: Callable[..., Value], *inputs: Any, **options: Any) -> Result[Value]:
        """The result of `function` on these inputs, of which any `Result` stands for its value."""

        def compute() -> Value:
            for result in in_steps([each for each in inputs if isinstance(each, Result) and not each.ready]):
                result.get()
            return function(*(each.get() if isinstance(each, Result) else each for each in inputs), **options)

        return self.of(name, compute)

    def keyed(self, name: str, key: Hashable, compute: Callable[[], Value]) -> Result[Value]:
        """For a computation that reads something changeable, all of which `key` must cover."""
        with self._lock:
            for branch in self._branches.values():
                if (known := branch._latest.get(name)) and known.key == key:
                    return known
            if outdated := self._latest.get(name):
                outdated.superseded = True
            self._latest[name] = Result(compute, key)
            return self._latest[name]
