import subprocess
import sys

import pytest


def loaded(code, modules):
    code = f"import sys, survcore.cli\n{code}\nprint(sorted({modules} & set(sys.modules)))"
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


@pytest.mark.slow
def test_a_report_loads_no_library_that_it_can_do_without(tmp_path):
    code = f"assert survcore.cli.main(['report', 'sample:gbsg2', '-o', {str(tmp_path / 'report.html')!r}]) == 0"
    assert loaded(code, {"sklearn", "scipy.stats", "scipy.optimize", "matplotlib", "streamlit"}) == "[]"
