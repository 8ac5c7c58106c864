import numpy as np
from scipy.optimize import nnls

from survcore.forest.default.cause import nearest_not_negative


def test_the_nearest_point_with_nothing_negative_is_scipys():
    rng = np.random.default_rng(0)
    for _ in range(200):
        root, point = rng.normal(size=(8, 5)) + rng.normal(size=(8, 1)), rng.normal(size=5)
        np.testing.assert_allclose(nearest_not_negative(point, root.T @ root), nnls(root, root @ point)[0], atol=1e-9)
