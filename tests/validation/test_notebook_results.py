import numpy as np
import pandas as pd
import pytest

import survcore
from tests.cohorts import clinical

X, Y = clinical()
FRAME = pd.DataFrame({"time": Y["time"], "event": 1 * Y["event"]})
TIMES = np.unique(Y["time"])
SURVIVAL = np.exp(-np.outer(np.exp(1.2 * X["marker"].fillna(0)), TIMES) * 0.015)
CALLS = {
    "evaluate": lambda y: survcore.evaluate(X, y),
    "validate": lambda y: survcore.validate(y, 1 - SURVIVAL[:, 30], TIMES[30]),
    "explained_variation": lambda y: survcore.explained_variation(y, TIMES, SURVIVAL),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_result_takes_a_frame_and_shows_itself(name):
    found = CALLS[name](FRAME)
    pd.testing.assert_frame_equal(found.table, CALLS[name](Y).table)
    assert repr(found).startswith(found.heading)
    assert len(repr(found).splitlines()) < 30
    assert "<table" in found._repr_html_()
    assert all(len(trace.x) for trace in found.plot().data)
