"""Load the libraries and compile the kernels in the background, while the first visitor chooses a file."""

from functools import cache
from importlib import import_module
from threading import Event, Thread

import numpy as np

import survcore
from survcore.stats.outcome import make_outcome

_loaded, _compiled = Event(), Event()


@cache
def start() -> None:
    Thread(target=_warm_up, name="survcore-warm-up", daemon=True).start()


def wait_for_libraries() -> None:
    """Two threads importing the same packages can see them half loaded."""
    start()
    _loaded.wait()


def compiling() -> bool:
    return not _compiled.is_set()


def compile_kernels() -> None:
    """Run every kernel once on a small made-up cohort."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2))
    y = make_outcome(rng.exponential(np.exp(X[:, 0])), rng.random(60) < 0.8)
    import_module("survcore.forest.illustration").pair_shares(y)
    survcore.DipolarForest(20, n_jobs=1).fit(X, y).oob_risk()
    survcore.find_outliers(X, y, n_bootstrap=20, n_jobs=1)


def _warm_up() -> None:
    try:
        import_module("survcore.report.files")  # it needs every other part
        _loaded.set()
        compile_kernels()
    finally:
        _loaded.set()
        _compiled.set()
