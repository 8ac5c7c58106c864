import numpy as np
import pandas as pd
import pytest

import survcore
from survcore import DipolarForest, InputError, open_model
from survcore.calculator.consultation import consult
from survcore.calculator.making import calculator_of
from survcore.calculator.patient_files import validate_file
from survcore.cohort import Cohort
from survcore.regression.cox_model import CoxModel
from survcore.report.sections import patient
from tests.calculator.cohorts import as_file, choices_for, fitted, made_up
from tests.cohorts import read_patients
from tests.forest.worlds import patient_curve

USUAL = {"x0": 0.2, "x1": 0.1, "x2": 0.0, "x3": 0.0, "lab": 20.0, "stage": "II"}


def outlook(kind="plain", time=700, given=None, **changes):
    return open_model(fitted(kind)[3]).outlook(pd.DataFrame([USUAL | changes]), [time], given=given)


def width(found):
    """On the scale on which limits do not narrow as a risk nears 0 or 1."""
    return np.log(np.log1p(-found.upper) / np.log1p(-found.lower)).item()


@pytest.mark.parametrize("kind", ["plain", "competing"])
def test_limits_are_near_those_of_the_forest_page(kind):
    found, band = outlook(kind), patient_curve(fitted(kind)[2], pd.DataFrame([USUAL])).band
    assert found.flags == [""]
    assert np.ravel([found.risk, found.upper, found.lower]) == pytest.approx(1 - band.at(700), abs=0.045)


@pytest.mark.parametrize(
    ("change", "flag"),
    [({"x0": np.nan}, "No value of x0"), ({"x0": 4.0}, "x0 is outside"), ({"stage": "IV"}, "stage has a level")],
)
def test_a_missing_or_strange_value_is_flagged_and_widens_the_limits(change, flag):
    found, model = outlook(time=100, **change), open_model(fitted("plain")[3])
    assert flag in found.flags[0]
    plain = model.formula.limits(model.patients(pd.DataFrame([USUAL | change])), np.array([100.0]))
    assert found.lower < plain[1] - 1e-4
    assert found.upper > plain[2] + 1e-4


def test_not_knowing_a_strong_predictor_costs_more_than_not_knowing_noise():
    assert width(outlook(x0=np.nan)) > 1.5 * width(outlook(x2=np.nan))


@pytest.mark.parametrize("change", [dict.fromkeys(USUAL, np.nan), {"x0": 650.0}])
def test_no_usable_value_or_an_impossible_one_withholds_the_prediction(change):
    found = outlook(**change)
    assert found.withheld.all()
    assert np.isnan([found.risk, found.lower, found.upper]).all()
    assert "no prediction" in found.flags[0]


def test_nothing_is_told_outside_follow_up():
    assert np.isnan(outlook(time=2600).risk).all()
    assert np.isnan(outlook("late entry", time=0.001).risk).all()


def test_no_risk_is_told_for_a_period_without_events():
    X, y = made_up()
    y["event"] &= y["time"] < 800
    model = calculator_of(CoxModel().fit(X, y), Cohort(X, y, np.arange(len(y))))
    late, early = (consult(model, USUAL, 1500, given) for given in (900, 300))
    assert early.risk[1] < early.risk[0] < early.risk[2]
    assert np.isnan(late.risk).all()
    assert "too few training patients had the event after 900" in patient.finding(
        late, model.card, model.card.time_scale
    )


def test_a_conditional_risk_allows_for_the_competing_event():
    model, record = open_model(fitted("competing")[3]), pd.DataFrame([USUAL])
    (early, late), other = model.predict_incidence(record, [400, 900])[0], model.predict_incidence(record, 400, True)
    found = outlook("competing", 900, 400)
    assert found.risk == pytest.approx((late - early) / (1 - early - other))
    assert found.lower < found.risk < found.upper
    assert width(outlook("competing", 450, 400)) > width(outlook("competing", 450))


@pytest.mark.slow
def test_a_cox_models_conditional_limits_agree_with_the_spread_over_cohorts():
    """On the log-log scale, for a patient near the middle and one far out."""
    records, rng, estimates, errors = pd.DataFrame({"x": [0.0, 1.5]}), np.random.default_rng(0), [], []
    for _ in range(60):
        X = pd.DataFrame({"x": rng.normal(size=300)})
        time, loss = rng.exponential(np.exp(-0.7 * X["x"])), rng.uniform(0.5, 3, 300)
        y = survcore.outcome(np.minimum(time, loss), time < loss)
        found = calculator_of(CoxModel().fit(X, y), Cohort(X, y, np.arange(300))).outlook(records, [0.8], given=0.3)
        middle, upper = np.log(-np.log1p(-np.c_[found.risk, found.upper].T))
        estimates.append(middle)
        errors.append((upper - middle) / 1.96)
    assert np.mean(estimates, axis=0) == pytest.approx(np.log(0.5) + np.array([0, 1.05]), abs=0.06)
    assert np.mean(errors, axis=0) == pytest.approx(np.std(estimates, axis=0), rel=0.25)


def test_the_words_for_one_patient():
    model = open_model(fitted("competing")[3])
    found, scale = consult(model, USUAL | {"x0": 1.5, "lab": None}, 900, 400), model.card.time_scale
    assert patient.finding(found, model.card, scale).startswith("Given that they are free of both events at 400")
    told = patient.reasons(found)
    assert "x0 = 1.5 raises it most" in told.sentence
    assert "lab: unknown" in told.labels
    assert found.reasons.baseline + told.parts.sum() / 100 == pytest.approx(found.risk[0])
    assert sum(patient.of_a_hundred(found)) == 100
    with pytest.raises(InputError, match="earlier"):
        consult(model, USUAL, 400, 900)


def test_the_published_forest_is_explained_but_has_no_conditional_limits():
    forest = DipolarForest.published(10).fit(*made_up())
    found = consult(calculator_of(forest), USUAL, 700, 200)
    assert found.risk[0] == pytest.approx(1 - forest.predict_survival(pd.DataFrame([USUAL]), 700, given=200).item())
    assert np.isnan(found.risk[1:]).all()
    assert found.reasons.baseline + found.reasons.table.to_numpy().sum() == pytest.approx(found.risk[0])


def test_a_saved_model_reads_and_validates_a_file_with_competing_events():
    X, y = made_up(competing=0.5)
    cohort = survcore.load(as_file(X, y), **choices_for(y))
    model = open_model(survcore.save_model(DipolarForest(20).fit(cohort.X, cohort.y), cohort))
    X, y = made_up(competing=0.5, seed=1)
    patients = read_patients(model, as_file(X, y).to_csv(index=False, sep=";", decimal=",").encode())
    found, expected = validate_file(model, patients, 800), survcore.validate(y, model.predict_incidence(X, 800), 800)
    assert found.table["value"].to_numpy() == pytest.approx(expected.table["value"].to_numpy())


def test_a_logged_predictor_is_typed_flagged_and_explained_as_it_is_measured():
    X, y = made_up()
    cohort = survcore.load(as_file(X, y), log=["lab"], cuts={"x1": [0]}, landmark=100, **choices_for(y))
    forest = DipolarForest(20).fit(cohort.X, cohort.y)
    model, values = open_model(survcore.save_model(forest, cohort)), cohort.X.iloc[0].to_dict()
    found = consult(model, values | {"lab": np.exp(values["log(lab)"])}, 500)
    assert found.risk[0] == pytest.approx(forest.predict_incidence(cohort.X[:1], 500).item(), abs=0.005)
    assert "after the landmark" in patient.finding(found, model.card, model.card.time_scale)
    strange = consult(model, values | {"lab": 5000.0}, 500)
    assert strange.flag.startswith("lab is outside")
    assert "lab: 5000" in patient.reasons(strange).labels


def test_among_many_predictors_flags_stay_short_and_an_idle_one_withholds_nothing():
    X, _, _, saved = fitted("wide")
    model = open_model(saved)
    found = model.outlook(X[:1].assign(**dict.fromkeys(model.by_use[-50:], 1000.0), x0=np.nan), [300])
    assert not found.withheld.any()
    assert found.flags[0].count(";") == 5
    assert "No value of x0" in found.flags[0]


@pytest.mark.parametrize("kind", ["late entry", "everything"])
def test_with_late_entry_risks_are_for_those_event_free_when_the_card_says(kind):
    X, _, forest, saved = fitted(kind)
    model = open_model(saved)
    assert model.card.start >= forest.start_ > 0
    assert (model.predict_survival(X, model.card.start) == 1).all()
