import numpy as np
from scipy.stats import false_discovery_control

from survcore.regression.checks import q_values


def test_q_values_are_scipys_with_ties_too():
    rng = np.random.default_rng(0)
    for size in 1, 2, 7, 300:
        p = (rng.random(size) ** 3).round(2)
        np.testing.assert_allclose(q_values(p), false_discovery_control(p))
