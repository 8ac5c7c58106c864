import numpy as np
import pytest

from survcore.regression.design import Spline


@pytest.mark.parametrize("knots", [[1.0, 2, 9], [1990.0, 1991, 2004, 2020], [0.001, 0.002, 0.004, 30]])
def test_the_basis_spans_harrells_restricted_cubic_spline(knots):
    knots = np.array(knots)
    values = np.r_[knots, knots[0] + np.ptp(knots) * np.linspace(-1, 2, 61)]
    cubes = (values[:, None] - knots).clip(0) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    terms = np.c_[values - knots[0], slopes[:, :-1] - slopes[:, -1:]]
    spline = Spline(knots)
    np.testing.assert_allclose(spline.basis(values) @ terms[1 : len(knots)], terms, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(spline.bends @ (knots[1:] - knots[0]), 0, atol=1e-6)
