"""Send joblib's tasks to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from survcore.runtime.errors import InputError


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Run this thread's parallel work on the Dask scheduler at this address; with None, on local threads."""
    if not scheduler:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs Dask. In the project folder, run: pip install ".[cluster]"') from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {scheduler}. Check the address, or start one.") from None
    with client, parallel_config(backend="dask", client=client):
        yield
