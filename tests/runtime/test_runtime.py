import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from unittest.mock import Mock

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from survcore import DipolarForest, InputError, evaluate, find_outliers
from survcore.forest.default import growth
from survcore.runtime import Results, compile, computation, in_steps, one_blas_thread, run_tasks
from survcore.runtime.cluster import on_cluster
from survcore.runtime.paths import APP_FOLDER
from tests.cohorts import clinical


def test_a_result_is_computed_once_and_replaced_when_what_it_reads_changes():
    results, calls = Results(), Mock()

    def tenfold(number):
        return results.of("product", lambda: calls() and 10 * number)

    first = tenfold(1)
    assert (first.ready, first.get(), tenfold(1).get(), calls.call_count) == (False, 10, 10, 1)
    assert tenfold(2).get() == 20
    assert first.superseded


def test_a_job_that_cannot_fit_is_refused_before_it_starts():
    shares = []
    with pytest.raises(InputError, match=r"GB of memory.*Use fewer trees"):
        DipolarForest(20_000_000).fit(*clinical(20_000), shares.append)
    assert max(shares) <= 0.05


def run_python(code, folder, **environment):
    environment = os.environ | {"PYTHONPATH": str(APP_FOLDER), "PYTHONDONTWRITEBYTECODE": "1"} | environment
    return subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.slow
def test_a_changed_subkernel_is_compiled_again(tmp_path):
    header = f"from {compile.__name__} import kernel, subkernel\n"
    (tmp_path / "outer.py").write_text(
        "from inner import value\nfrom survcore.runtime.compile import kernel\n@kernel\ndef read(): return value()"
    )
    for value in 1, 2:
        (tmp_path / "inner.py").write_text(f"{header}@subkernel\ndef value(): return {value}")
        assert run_python("import outer; print(outer.read())", tmp_path) == f"{value}\n"


@pytest.mark.slow
def test_a_cache_that_names_a_renamed_class_is_compiled_again(tmp_path):
    for name in "Old", "Newer":
        (tmp_path / "module.py").write_text(
            f"from typing import NamedTuple\nfrom {compile.__name__} import kernel\n"
            f"class {name}(NamedTuple): value: int\n@kernel\ndef read(pair): return pair.value"
        )
        assert run_python(f"import module; print(module.read(module.{name}(7)))", tmp_path) == "7\n"


@pytest.mark.slow
def test_kernels_run_as_plain_python_for_a_debugger(tmp_path):
    code = "import survcore as s; c = s.load_sample('lung'); print(s.DipolarForest(4).fit(c.X, c.y).score(c.X, c.y))"
    assert float(run_python(code, tmp_path, NUMBA_DISABLE_JIT="1")) == pytest.approx(
        float(run_python(code, tmp_path)), abs=0.005
    )


@pytest.mark.slow
def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # Plain files in the way stop even an administrator from making the cache's folders.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "module.py").write_text(f"from {compile.__name__} import kernel\n@kernel\ndef read(): return 7")
    blocked = str(tmp_path / "__pycache__")
    code = "import module; print(module.read(), module.read.stats.cache_path)"
    assert run_python(code, tmp_path, HOME=blocked, XDG_CACHE_HOME=blocked, NUMBA_CACHE_DIR="") == "7 None\n"


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
@pytest.mark.slow
def test_a_two_worker_cluster_gives_identical_results(monkeypatch):
    from distributed import Client, LocalCluster

    from survcore.simulate.pinto import run_scenario

    def compute():
        X, y = clinical(300)
        curves = DipolarForest().fit(X, y).oob_survival([10, 50])
        return curves, evaluate(X, y).table, find_outliers(X, y, n_bootstrap=300).table, run_scenario(1, runs=2)

    # AppTest leaves its own script as the main module, and each worker would run that.
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    expected = compute()
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        with on_cluster(cluster.scheduler_address):
            found = compute()
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    np.testing.assert_array_equal(found[0], expected[0])
    for table, other in zip(found[1:], expected[1:], strict=True):
        assert table.equals(other)


def test_any_thread_can_begin_or_end_the_limit_on_blas():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    usual = threads()
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        for begins, ends in (first, second), (second, first):
            begins.submit(one_blas_thread.__enter__).result()
            limited = threads()
            ends.submit(one_blas_thread.__exit__).result()
            assert 1 in limited
            assert threads() == usual


@pytest.mark.slow
def test_a_kernel_holds_its_subkernels_so_that_the_first_run_is_the_cached_one():
    DipolarForest(2).fit(*clinical())
    afresh = compile.subkernel(growth._grow.py_func)
    afresh.compile(growth._grow.signatures[0])
    (code,) = afresh.inspect_llvm().values()
    assert len(re.findall(r"^define .*survcore", code, re.MULTILINE)) == 1


def test_a_call_is_kept_until_an_input_changes_and_shares_its_progress():
    def doubled(number):
        return sum(in_steps([number, number], 1))

    def both(number):
        return results.call("second", doubled, results.call("first", doubled, number))

    results, shares = Results(), []
    assert (both(3).get(shares.append), shares) == (12, [0, 0, 0, 0, 0.25, 0.5, 0.75, 1])
    assert (both(3).ready, both(4).ready) == (True, False)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_inner_loops_report_to_the_caller_and_to_nobody_afterwards(n_jobs):
    @computation
    def work(progress=None):
        for _ in in_steps(range(2), 0.5):
            list(run_tasks(abs, [1, 2], n_jobs, 1))

    shares = []
    work(shares.append)
    work()
    assert shares == sorted(shares)
    assert set(shares) == {0, 0.125, 0.25, 0.375, 1}
