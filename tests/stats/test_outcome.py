import numpy as np
import pandas as pd
import pytest

import survcore
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure, RiskSets, time_order


def test_a_field_is_there_only_if_given():
    assert survcore.outcome([1], [1]).dtype.names == ("event", "time")
    assert survcore.outcome([1], [0], [1], [0.5]).dtype.names == ("event", "time", "competing", "entry")


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_times_that_differ_by_rounding_error_are_tied(unit):
    y = survcore.outcome(unit * np.array([0.3, 0.1 + 0.2, 0.3001, 1]), [0, 1, 0, 1])
    assert kaplan_meier(Outcome.of(y)).survival.tolist() == [0.75, 0]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"event": [1, 2]}, "true or false"),
        ({"event": [1, np.nan]}, "true or false"),
        ({"event": [1]}, "1 values of event"),
        ({"event": [1, 0], "competing": [1, 0]}, "both"),
        ({"event": [1, 0], "entry": [0, 3]}, "before they enter"),
        ({"event": [1, 0], "entry": [1, 0]}, "on entering"),
        ({"event": [1, 0], "entry": [np.nan, 0]}, "missing"),
    ],
)
def test_impossible_outcomes_are_refused(fields, message):
    with pytest.raises(survcore.InputError, match=message):
        Outcome.of(survcore.outcome([1, 2], **fields))


@pytest.mark.parametrize("seed", range(10))
def test_risk_sets_are_those_of_the_definition(seed):
    rng = np.random.default_rng(seed)
    entry = rng.integers(0, 4, 30) * 1.0
    time = entry + rng.integers(entry > 0, 5)
    outcome = Outcome(time, rng.random(30) < 0.6, entry=entry)
    outcome = outcome[time_order(outcome)]
    sets, values = RiskSets.of(outcome), rng.normal(size=(30, 2))
    times = sets.exposure.times[:, None]
    at_risk = ((outcome.entry < times) | (outcome.entry == 0)) & (times <= outcome.time)
    everyone, survivors = sets.sums(values)
    assert everyone == pytest.approx(at_risk @ values)
    assert survivors == pytest.approx((at_risk & ~(outcome.event & (outcome.time == times))) @ values)
    assert Exposure.of(outcome, times[:, 0]).at_risk().tolist() == at_risk.sum(axis=1).tolist()
    assert sets.exposure.accumulate(times[:, 0]) == pytest.approx(times[:, 0] @ at_risk)


def test_a_frame_is_the_same_outcome_as_an_array():
    frame = pd.DataFrame({"event": [1, 0, 0], "time": [5, 8, 9], "entry": [0, 2, 4], "competing": [0, 1, 0]})
    assert (Outcome.of(frame).array == survcore.outcome([5, 8, 9], [1, 0, 0], [0, 1, 0], [0, 2, 4])).all()
    with pytest.raises(survcore.InputError, match="columns must be time and event"):
        Outcome.of(frame.rename(columns={"entry": "start"}))


def test_weights_and_clusters_follow_their_rows():
    found = Outcome.of(survcore.outcome([5, 8, 9], [1, 0, 1])).sampled([1, 2, 3], ["b", "a", "b"])
    kept = found.until(8.5).swapped()[np.array([2, 1])]
    assert (list(kept.weights), list(kept.cluster)) == ([3, 2], [0, 1])
    for bad in {"weights": [1, 0, 3]}, {"weights": [1, 2]}, {"cluster": ["a", None, "b"]}, {"cluster": [1, 1, 1]}:
        with pytest.raises(survcore.InputError, match="Give each patient one"):
            found.sampled(**bad)
