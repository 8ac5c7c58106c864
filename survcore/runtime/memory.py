"""Refuse work that cannot fit, before it starts."""

import psutil

from survcore.runtime.errors import InputError


def require_memory(n_bytes: float, job: str, advice: str) -> None:
    """Raise InputError, with `advice`, if `job` needs more memory than is free."""
    free = psutil.virtual_memory().available
    if n_bytes > free:
        raise InputError(
            f"{job} needs about {n_bytes / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. {advice}"
        )
