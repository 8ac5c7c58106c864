import numpy as np
import pytest

import survcore
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.figures.outliers import histogram_figure, overview_figure, overview_rows, patient_curve_figure
from survcore.stats.kaplan_meier import kaplan_meier
from tests.outliers.naive import make_cohort


@pytest.fixture(scope="module")
def large():
    X, y = make_cohort(4000)
    ids = np.array([f"<b>{number}</b>" for number in range(4000)])
    return survcore.find_outliers(X, y, 20), Cohort(X, y, ids, "years")


def test_histograms_show_the_samples_on_shared_bins(large):
    found, _ = large
    bars = histogram_figure(found.dbht, 5, "Patient 5").data
    samples = [side(row) for row in (5, found.dbht.typical_row) for side in (found.dbht.antidote, found.dbht.poison)]
    for bar, values in zip(bars, samples, strict=True):
        np.testing.assert_array_equal(bar.x, bars[0].x)
        assert bar.x @ bar.y == pytest.approx(values.mean(), abs=bar.width / 2)


def test_the_patients_time_is_marked_on_the_curve_of_their_similar_patients(large):
    found, cohort = large
    time = cohort.y["time"][5]
    _, similar, mark = patient_curve_figure(found, 5, TimeScale.between("years", "months")).data
    assert mark.x[0] == pytest.approx(12 * time)
    assert similar.name == "50 similar patients"
    assert similar.y[-1] == pytest.approx(kaplan_meier(cohort.outcome[found.similar.rows(5)]).survival[-1])


def test_one_extreme_time_or_value_does_not_flatten_the_overview():
    def spans(X, y):
        figure = overview_figure(survcore.rank_patients(X, y))
        assert figure.layout.xaxis.type == "linear"
        times, hazards = (np.concatenate([trace[axis] for trace in figure.data]) for axis in "xy")
        return [np.ptp(times), np.ptp(np.log(hazards))], figure

    X, y = make_cohort(300, strength=0.5)
    before, _ = spans(X, y)
    X.loc[3, "x0"], y["time"][4] = 99_999, 1e6
    after, figure = spans(X, y)
    np.testing.assert_allclose(after, before, rtol=0.25)
    symbols = {
        point[0]: mark for each in figure.data for point, mark in zip(each.customdata, each.marker.symbol, strict=True)
    }
    assert symbols[4].startswith("triangle-right")


def test_the_overview_is_thinned_but_keeps_the_most_outlying_and_the_selected(large):
    found, _ = large
    hidden = int(np.setdiff1d(np.arange(4000), overview_rows(found))[0])
    points = [
        point for trace in overview_figure(found, large[1].ids, selected=hidden).data for point in trace.customdata
    ]
    assert 500 < len(points) < 700
    assert {point[0] for point in points} >= {hidden, *found.order[:200]}
    assert all(label == f"&lt;b&gt;{row}&lt;/b&gt;" for row, label, _ in points)


def test_each_result_prints_its_most_outlying_and_plots_itself(large):
    found, _ = large
    for result in found, found.dbht:
        lines = repr(result).splitlines()
        assert len(lines) < 15
        assert lines[2].split()[0] == str(result.order[0])
        assert "<table" in result._repr_html_()
    assert found.plot().layout.yaxis.title.text.startswith("Hazard")
    first = histogram_figure(found.dbht, found.dbht.order[0]).data[0].y
    np.testing.assert_array_equal(found.dbht.plot().data[0].y, first)
    assert repr(found.values).startswith(found.values.finding)
