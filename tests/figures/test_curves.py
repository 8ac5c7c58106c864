import numpy as np

from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.describe.groups import Arm
from survcore.figures.curves import survival_figure
from survcore.stats.kaplan_meier import Curve
from survcore.stats.outcome import outcome


def drawn(n):
    rng = np.random.default_rng(0)
    event_time, censoring_time = rng.exponential(10, n), rng.exponential(3, n)
    y = outcome(np.minimum(event_time, censoring_time), event_time < censoring_time)
    arm = Arm.of("All", Cohort(None, y, np.arange(n)), np.arange(n))
    _, _, line, marks, _ = survival_figure([arm], TimeScale()).data
    return arm, line, marks


def test_a_small_cohort_has_every_step_and_mark():
    arm, line, marks = drawn(200)
    np.testing.assert_array_equal(line.x[1:-1], np.sort(arm.time[arm.event]))
    np.testing.assert_array_equal(marks.x, np.sort(arm.time[~arm.event]))


def test_thinning_keeps_the_large_late_steps_and_the_lone_marks():
    arm, line, marks = drawn(30_000)
    assert len(line.x) < 510
    assert len(marks.x) < 210
    curve, censored = arm.band.curve, arm.time[~arm.event]
    assert np.abs(Curve(line.x, line.y).at(curve.times) - curve.survival).max() < 0.002
    assert np.abs(censored[:, None] - marks.x).min(axis=1).max() < censored.max() / 200
