import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from survcore.regression.design import Spline


@pytest.mark.parametrize("knots", [[1.0, 2, 9], [1990.0, 1991, 2004, 2020], [0.001, 0.002, 0.004, 30]])
def test_the_basis_is_scipys_natural_spline_and_straight_beyond_the_knots(knots):
    knots = np.array(knots)
    values = np.r_[knots, knots[0] + np.ptp(knots) * np.r_[np.linspace(-1, 2, 61), 1e6]]
    curves, inside = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural"), values.clip(*knots[[0, -1]])
    expected = curves(inside) + curves(inside, 1) * (values - inside)[:, None]
    np.testing.assert_allclose(Spline(knots).basis(values), expected, rtol=1e-8, atol=1e-8)
