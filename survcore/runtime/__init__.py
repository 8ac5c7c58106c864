"""What all computations share: errors, progress, parallel tasks and a memory check."""

from survcore.runtime.errors import Cancelled, InputError, require_memory
from survcore.runtime.results import Result, Results
from survcore.runtime.tasks import Progress, one_blas_thread, run_tasks, span

__all__ = [
    "Cancelled",
    "InputError",
    "Progress",
    "Result",
    "Results",
    "one_blas_thread",
    "require_memory",
    "run_tasks",
    "span",
]
