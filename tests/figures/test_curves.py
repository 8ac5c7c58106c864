import numpy as np
import pandas as pd
import pytest

from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.describe.groups import compare_by, make_arms
from survcore.figures.curves import CurveStyle, survival_figure
from survcore.figures.ratios import ratio_axis
from survcore.figures.theme import distinct_names
from survcore.stats.kaplan_meier import Curve
from survcore.stats.outcome import outcome


def drawn(n):
    rng = np.random.default_rng(0)
    event_time, censoring_time = rng.exponential(10, n), rng.exponential(3, n)
    y = outcome(np.minimum(event_time, censoring_time), event_time < censoring_time)
    arm = make_arms(Cohort(None, y, np.arange(n)).outcome, {"All": np.arange(n)})[0]
    _, _, line, marks, _ = survival_figure([arm], TimeScale()).data
    return arm, line, marks


def test_a_small_cohort_has_every_step_and_mark():
    arm, line, marks = drawn(200)
    np.testing.assert_array_equal(line.x[1:-1], np.sort(arm.outcome.time[arm.outcome.event]))
    np.testing.assert_array_equal(marks.x, np.sort(arm.outcome.time[~arm.outcome.event]))


def test_thinning_keeps_the_large_late_steps_and_the_lone_marks():
    arm, line, marks = drawn(30_000)
    assert len(line.x) < 510
    assert len(marks.x) < 210
    curve, censored = arm.band.curve, arm.outcome.time[~arm.outcome.event]
    assert np.abs(Curve(line.x, line.y).at(curve.times) - curve.survival).max() < 0.002
    assert np.abs(censored[:, None] - marks.x).min(axis=1).max() < censored.max() / 200


LONG = [f"Chemotherapy with oxaliplatin for {cycles} cycles and then radiotherapy to the pelvis" for cycles in (4, 6)]


def test_a_journal_figure_has_no_bands_one_row_a_group_and_distinct_names():
    y = outcome(np.arange(1, 21), np.ones(20))
    arms = compare_by(Cohort(pd.DataFrame({"arm": LONG * 10}), y, np.arange(20))).arms
    style = CurveStyle(bands=False, curve_label="Overall survival", caption=("Log-rank p = 0.7",))
    figure = survival_figure(arms, TimeScale(), style)
    assert not any(trace.fill for trace in figure.data)
    assert [trace.name.replace("<br>", " ") for trace in figure.data if trace.mode == "lines"] == LONG
    title, first, second = figure.layout.yaxis2.ticktext
    assert (title, "for 4" in first, "for 6" in second) == ("Number at risk", True, True)
    assert (figure.layout.yaxis.title.text, figure.layout.annotations[0].text) == ("Overall survival", *style.caption)


@pytest.mark.parametrize("names", [LONG, ["a" * 60, "a" * 61, "b"], ["x" * 30 + mid + "y" * 30 for mid in "123"]])
def test_shortened_names_stay_distinct(names):
    short = distinct_names(names, 24)
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= 24


@pytest.mark.parametrize(
    ("low", "high"), [(1.03, 1.07), (0.55, 0.87), (2, 3.3), (0.9993, 1.0011), (0.01, 900), (0, np.inf), (np.nan,) * 2]
)
def test_a_ratio_axis_has_ticks_on_both_sides_of_one(low, high):
    ticks = ratio_axis(low, high)["tickvals"]
    assert ticks[0] < 1 < ticks[-1]
    assert 1 in ticks
    assert len(ticks) <= 10
