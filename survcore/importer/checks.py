"""Checking a keyword's value, and putting it in one form."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from survcore.cohort.levels import as_text
from survcore.importer.questions import quoted
from survcore.runtime import InputError


def checked_keywords(keywords: Mapping[str, Any], checks: Mapping[str, Callable[[Any], Any]]) -> dict[str, Any]:
    """Those that are not None. A check gives the value's one form, or raises a ValueError that says what it wants."""
    checked = {}
    for key, value in keywords.items():
        if key not in checks:
            raise InputError(f"There is no choice called {key!r}. Use one of {', '.join(checks)}.")
        try:
            if value is not None:
                checked[key] = checks[key](value)
        except ValueError as wanted:
            raise InputError(f"{key}={value!r} cannot be used. Give {wanted}.") from None
    return checked


def one_text(value: Any) -> str:
    if isinstance(value, list | tuple | set | Mapping):
        raise ValueError("one name or value")
    return as_text(value).strip()


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]


def several_texts(value: Any) -> list[str]:
    return [one_text(item) for item in as_list(value)]


def by_column(convert: Callable[[Any], Any]) -> Callable[[Any], dict[str, Any]]:
    def check(value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise ValueError("a dictionary with column names as its keys")
        return {one_text(name): convert(item) for name, item in value.items()}

    return check


def one_of(options: Iterable[str]) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if one_text(value) not in options:
            raise ValueError(f"one of {quoted(options)}")
        return one_text(value)

    return check
