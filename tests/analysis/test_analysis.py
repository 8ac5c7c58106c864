import numpy as np
import pytest

from survcore import Cancelled, InputError, Settings, load
from survcore.analysis import Analysis, Upload, steps
from survcore.calculator.making import calculator_of
from survcore.simulate import kretowska, pinto
from survcore.validation.cross_validation import FOREST
from tests.cohorts import analysis_from, as_table, clinical


@pytest.fixture
def analysis():
    return analysis_from(as_table(*clinical()))


@pytest.mark.slow
def test_a_result_changes_with_its_own_inputs_and_no_others(analysis):
    def results():
        return [step(analysis) for step in (steps.hazard_ratios, steps.forest, steps.accuracy, steps.outliers)]

    def fresh_after(change):
        before = results()
        change()
        return [old is not new for old, new in zip(before, results(), strict=True)]

    assert fresh_after(lambda: analysis.change(shown_unit="years", group="stage")) == [False] * 4
    assert fresh_after(lambda: analysis.review("P1", "check", "odd")) == [False] * 4
    assert fresh_after(lambda: analysis.change(horizon=30)) == [False, False, True, False]
    assert fresh_after(lambda: analysis.change(recipe="published")) == [False, True, True, False]
    assert fresh_after(lambda: analysis.change(seed=1)) == [True, True, True, True]
    assert fresh_after(lambda: analysis.review("P1", "exclude")) == [True, True, True, False]
    assert steps.accuracy(analysis).get().n_patients == 199
    analysis.change(apply_exclusions=False)
    assert steps.accuracy(analysis).get().n_patients == 200


def test_a_file_being_written_stops_when_a_decision_changes(analysis):
    result = analysis.written("file", None, lambda copy, progress: progress(0.5))
    analysis.review("P1", "keep")
    with pytest.raises(Cancelled):
        result.get()


def test_notes_follow_their_patients(analysis):
    analysis.review("P1", "exclude", "typing error")
    analysis.change(group="stage", horizon=30)
    fewer = analysis.reread(load(analysis.data, exclude=["stage"]))
    assert (fewer.reviews, fewer.settings.group, fewer.settings.horizon) == (analysis.reviews, None, 30)
    assert analysis.reread(load(analysis.data, id="")).reviews == {"2": analysis.reviews["P1"]}


def test_new_patients_are_scored_by_the_forest_of_the_cohort(analysis):
    X, y = clinical(150, seed=5)
    analysis.new_patients = Upload("new.csv", as_table(X, y).to_csv(index=False).encode())
    found = steps.accuracy(analysis, external=True).get()
    assert found.estimate("harrell_c", FOREST).value == pytest.approx(steps.forest(analysis).get().score(X, y))
    analysis.new_patients = Upload("new.csv", X.to_csv(index=False).encode())
    np.testing.assert_allclose(
        steps.new_predictions(analysis).get().score, calculator_of(steps.forest(analysis).get()).predict(X), atol=1e-6
    )
    with pytest.raises(InputError, match="no outcomes"):
        steps.accuracy(analysis, external=True).get()


@pytest.mark.parametrize("cohort", [kretowska.simulate("a", 0, True), pinto.simulate_scenario(10, 0)])
def test_a_simulated_cohort_opens_unchanged(cohort):
    opened = Analysis.from_simulation("made.csv", cohort.X, cohort.y).cohort
    np.testing.assert_allclose(opened.X, cohort.X)
    np.testing.assert_allclose(opened.y["time"], cohort.y["time"])
    np.testing.assert_array_equal(opened.y["event"], cohort.y["event"])


@pytest.mark.parametrize("wrong", [{"seed": -1}, {"n_trees": 10**9}, {"horizon": float("nan")}, {"recipe": "best"}])
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Settings(**wrong)


def test_the_cohorts_own_patients_cannot_validate_it(analysis):
    analysis.new_patients = Upload("same.csv", analysis.data)
    with pytest.raises(InputError, match="own patients"):
        steps.accuracy(analysis, external=True).get()
    mixed = as_table(*clinical(150, seed=5))
    mixed.iloc[:40] = as_table(*clinical()).iloc[:40]
    analysis.new_patients = Upload("mixed.csv", mixed.to_csv(index=False).encode())
    found = steps.accuracy(analysis, external=True).get()
    assert (found.n_patients, steps.predicting.scorable_patients(analysis).get().notes) == (
        110,
        ("Not scored, since their records match the cohort's more than chance explains: 40 patients.",),
    )
