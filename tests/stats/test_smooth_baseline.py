import numpy as np
import pytest

from survcore.stats.arrays import roundest
from survcore.stats.cox import Baseline
from survcore.stats.smooth_baseline import SmoothBaseline


def smoothed(event_times, censored=20, start=0.0):
    times, events = np.unique(event_times, return_counts=True)
    exact = Baseline(times, np.cumsum(events / (censored + events[::-1].cumsum()[::-1])))
    return exact, SmoothBaseline.of(exact, events, start, times[-1] * 1.1)


def test_a_knot_is_the_mean_of_five_events():
    exact, smooth = smoothed(np.arange(1.0, 11) ** 2)
    assert smooth.times[:3].tolist() == [0, 11, 66]
    assert smooth.events.tolist() == [0, 2.5, 7.5, 10]
    assert smooth.hazard[-1] == exact.hazard[-1]


@pytest.mark.parametrize("n", [1, 4, 5, 9, 60, 5000])
def test_no_time_is_a_patients(n):
    times = 3.217 + np.random.default_rng(n).exponential(size=n)
    exact, smooth = smoothed(times, start=3.217)
    assert not np.isin(np.r_[smooth.times, smooth.snap(exact.times[[0, -1]])], np.r_[times, 3.217]).any()
    steps = smooth.steps()
    assert (np.diff(steps.times) > 0).all()
    assert (np.diff(steps.hazard) > 0).all()
    assert steps.at(3.217) == 0
    assert steps.hazard[-1] == pytest.approx(exact.hazard[-1])
    if n >= 60:
        assert np.abs(np.exp(-steps.at(times)) - np.exp(-exact.at(times))).max() < 2.5 / min(n, 600)


def test_events_at_planned_visits_keep_their_jumps():
    exact, smooth = smoothed(np.repeat([0.0, 7, 14, 28], [6, 5, 9, 30]))
    times = [0, 6.9, 7, 10, 14, 27.9, 28, 40]
    assert smooth.steps().at(times) == pytest.approx(exact.at(times))
    assert smooth.events_by(np.array(times)).tolist() == [6, 6, 11, 11, 20, 20, 50, 50]


def test_a_few_events_between_visits_leave_no_trace():
    _, smooth = smoothed(np.repeat([7.0, 9.5, 14], [5, 1, 9]))
    assert set(smooth.times) == {0, 7, 14}
    assert set(smooth.events) == {0, 5, 15}


@pytest.mark.parametrize(
    ("low", "high", "expected"), [(0, 3, 0), (63.2, 71, 70), (0.0123, 0.0131, 0.013), (-9, -7.5, -8)]
)
def test_roundest(low, high, expected):
    assert roundest(low, high) == expected
