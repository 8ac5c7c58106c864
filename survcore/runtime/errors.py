"""The two exceptions that users are meant to see."""

import psutil

ALWAYS_FITS = 1e7  # bytes: asking the system would take longer than such a job


class InputError(ValueError):
    """The data or a choice cannot be used. The message names the cause and the remedy."""


class Cancelled(Exception):
    """Raise this from a progress callback to stop the computation that called it."""


def require_memory(n_bytes: float, job: str, advice: str) -> None:
    """Raise InputError, with `advice`, if `job` needs more memory than is free."""
    if n_bytes < ALWAYS_FITS:
        return
    free = psutil.virtual_memory().available
    if n_bytes > free:
        raise InputError(
            f"{job} needs about {n_bytes / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. {advice}"
        )
