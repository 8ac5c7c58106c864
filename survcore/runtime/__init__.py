"""What all computations share: errors, progress, parallel tasks and a memory check."""

from survcore.runtime.errors import Cancelled, InputError, require_memory
from survcore.runtime.progress import Progress, checkpoint, in_steps
from survcore.runtime.results import Result, Results
from survcore.runtime.tasks import computation, one_blas_thread, run_tasks

__all__ = [
    "Cancelled",
    "InputError",
    "Progress",
    "Result",
    "Results",
    "checkpoint",
    "computation",
    "in_steps",
    "one_blas_thread",
    "require_memory",
    "run_tasks",
]
