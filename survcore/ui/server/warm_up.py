"""Load the libraries and compile the kernels in the background, while the first visitor chooses a file."""

from functools import cache
from importlib import import_module
from threading import Event, Thread

PAUSE = 0.7  # seconds in which the first page fetches its scripts, which importing would hold up

_wanted, _loaded, _compiled = Event(), Event(), Event()


@cache
def start() -> None:
    Thread(target=_warm_up, name="survcore-warm-up", daemon=True).start()


def wait_for_libraries() -> None:
    """Two threads importing the same packages can see them half loaded."""
    _wanted.set()
    start()
    _loaded.wait()


def compiling() -> bool:
    return not _compiled.is_set()


def compile_kernels() -> None:
    """Run every kernel, and draw every figure, once on a small made-up cohort."""
    from survcore.analysis import Analysis
    from survcore.report.contents import gather
    from survcore.simulate.pinto import simulate_scenario

    cohort = simulate_scenario(1, seed=0, n=80)
    analysis = Analysis.from_simulation("warm-up.csv", cohort.X, cohort.y)
    analysis.change(n_trees=20, n_bootstrap=20)
    gather(analysis, with_patients=True)


def _warm_up() -> None:
    _wanted.wait(PAUSE)
    try:
        for module in "survcore.report.contents", "survcore.simulate.pinto":  # between them they need every library
            import_module(module)
        _loaded.set()
        compile_kernels()
    finally:
        _loaded.set()
        _compiled.set()
