import json
import re
import zipfile
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import survcore
from survcore import DipolarForest, InputError, open_model, save_model
from survcore.calculator import model_file
from survcore.calculator.making import calculator_of
from survcore.cohort import Cohort
from survcore.regression.additive import AdditiveCoxModel
from survcore.regression.cox_model import CoxModel
from tests.calculator.cohorts import KINDS, as_file, choices_for, fitted, made_up


def contents(saved):
    """The manifest's text, and every number in the file."""
    members = zipfile.ZipFile(BytesIO(saved))
    text = members.read("model.json").decode()
    arrays = [np.frombuffer(members.read(name), each["type"]) for name, each in json.loads(text)["arrays"].items()]
    written = np.array(re.findall(r"-?\d+\.\d+", text), float)
    return text, np.concatenate([written, *(each.astype(float) for each in arrays if each.dtype.kind == "f")])


def found_among(values, numbers):
    """The values that are there in single or double precision."""
    values = values[np.isfinite(values) & (values != 0)]
    return values[np.isin(values.astype(np.float32), numbers.astype(np.float32))]


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_forest_is_near_the_forest_and_is_what_predict_shows(kind):
    X, y, forest, saved = fitted(kind)
    model, times, given = open_model(saved), np.r_[0, y["time"], y["time"] * 0.999], float(np.median(y["time"]))
    new, shown = made_up(**KINDS[kind] | {"seed": 1})[0], calculator_of(forest)

    def distance(predict):
        assert np.abs(predict(model) - predict(shown)).max() < 1e-4
        return np.sqrt(np.mean((predict(model) - predict(forest)) ** 2))

    assert distance(lambda each: each.predict_survival(new, times)) < 0.025
    assert distance(lambda each: each.predict_survival(new, [1200], given=given)) < 0.03
    assert distance(lambda each: each.predict_incidence(new, 900, True)) < 0.025
    assert distance(lambda each: each.explain(new[:3], 900).table.to_numpy()) < 0.015
    assert model.outlook(new, []).ends == pytest.approx(forest.model_.ends(forest.patients(new)))
    parts = model.explain(X[:3], 900)
    assert list(parts.table)[: X.shape[1]] == list(X)
    assert parts.baseline + parts.table.sum(axis=1).to_numpy() == pytest.approx(
        model.predict_incidence(X[:3], 900)[:, 0]
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_file_holds_no_patients_value_time_or_rare_level(kind):
    X, y, forest, saved = fitted(kind)
    text, numbers = contents(saved)
    assert "Zebra" not in text
    assert not len(found_among(np.r_[y["time"], y["entry"] if "entry" in y.dtype.names else []], numbers))
    values = X.select_dtypes(float).to_numpy().ravel()
    assert len(found_among(values, numbers)) <= len(values) // 500  # single precision has coincidences
    scaled = forest.model_.training.values[:, forest.features_.graded]
    inner = scaled[(scaled > np.nanmin(scaled, 0)) & (scaled < np.nanmax(scaled, 0))]
    assert len(found_among(inner, numbers)) <= len(inner) // 500


@pytest.mark.parametrize("kind", ["small", "everything"])
def test_every_leaf_and_knot_rests_on_five_patients(kind):
    X, _, forest, saved = fitted(kind)
    for grove in forest.model_.event.parts.plain, forest.model_.event.parts.residual:
        assert (grove.trees.end - grove.trees.start).min() >= 5
    means = np.convolve(np.sort(X["x0"].dropna()), np.ones(5) / 5, "valid")
    knots = np.unique(open_model(saved).features.knots[0])
    firsts = np.abs(knots[:, None] - means).argmin(axis=1)
    assert means[firsts] == pytest.approx(knots, abs=1e-6)
    assert np.diff(firsts).min() >= 5


def test_a_saved_forest_has_no_bump_where_a_training_patient_had_the_event():
    rng = np.random.default_rng(0)
    x, time = rng.normal(size=(600, 10)), rng.exponential(size=600)
    forest = DipolarForest(200).fit(x, survcore.outcome(time.clip(max=0.7), time < 0.7))
    around = x + 0.3 * rng.normal(size=(8, *x.shape))

    def recovered(model):
        nearby = np.mean([model.predict_incidence(each, 0.7) for each in (*around, *(2 * x - around))], axis=0)
        return roc_auc_score(time < 0.7, model.predict_incidence(x, 0.7) - nearby)

    assert recovered(open_model(save_model(forest))) < 0.6 < 0.75 < recovered(forest)


def test_curves_end_sooner_for_patients_whose_like_were_followed_less_long():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.uniform(2010, 2020, 1000), "age": rng.normal(60, 9, 1000)})
    failure = rng.exponential(20, 1000)
    forest = DipolarForest(20).fit(
        X, survcore.outcome(np.minimum(failure, 2021 - X["year"]), failure < 2021 - X["year"])
    )
    ends = open_model(save_model(forest)).outlook(pd.DataFrame({"year": [2011, 2015, 2019], "age": 60}), []).ends
    assert ends == pytest.approx([10, 6, 2], abs=0.6)


def test_a_wide_model_holds_nothing_that_spans_its_patients_rows():
    assert open_model(fitted("wide")[3]).formula.event.cox.root.shape[1] == 0


@pytest.mark.parametrize("make", [CoxModel, lambda: DipolarForest(10)])
def test_a_few_competing_events_leave_no_count_and_no_effects(make):
    X, y = made_up(competing=0.04)
    model = open_model(save_model(make().fit(X, y), Cohort(X, y, np.arange(len(y)))))
    assert 0 < y["competing"].sum() < 5
    assert model.card.competing_events is None
    assert not model.formula.competing.groves
    assert not model.formula.competing.cox.coefficients.any()


@pytest.mark.parametrize("make", [CoxModel, AdditiveCoxModel])
@pytest.mark.parametrize("kind", ["plain", "wide", "everything"])
def test_a_saved_cox_model_differs_only_by_its_smooth_baseline(make, kind):
    X, y = made_up(**KINDS[kind])
    X = X.drop(columns="site", errors="ignore")
    cox = make().fit(X, y)
    saved = save_model(cox, Cohort(X, y, np.arange(len(y)).astype(str)))
    model, usual = open_model(saved), X[3:]
    ratios = model.formula.event.hazards(model.patients(usual)).log_ratios[:, 0] - cox.log_hazard_ratio(usual)
    assert ratios.std() < (0.03 if kind == "everything" else 0.002)
    times = np.quantile(y["time"], [0.3, 0.5, 0.7])
    assert np.abs(model.predict_survival(usual, times) - cox.predict_survival(usual, times)).mean() < 2 / len(y)
    text, numbers = contents(saved)
    assert "Zebra" not in text
    assert not len(found_among(np.r_[y["time"], X["x0"], X["lab"]], numbers))


def test_the_card_and_the_reading_name_no_patient():
    X, y = made_up(competing=0.5, rare=True)
    cohort = survcore.load(as_file(X, y, "Zebra-").to_csv(index=False).encode(), name="Zebra.csv", **choices_for(y))
    saved = save_model(DipolarForest(20).fit(cohort.X, cohort.y), cohort)
    card = open_model(saved).card
    assert "Zebra" not in contents(saved)[0]
    assert (card.endpoint, card.unit, card.patients) == ("relapse", "days", 200)
    assert (card.events, card.competing_events) == (y["event"].sum(), y["competing"].sum())
    assert card.versions["survcore"] == survcore.__version__
    assert {score.measure: score.value for score in card.scores}["auc"] > 0.6


def test_an_opened_model_saves_to_the_same_file_and_takes_arrays():
    X, _, _, saved = fitted("everything")
    model = open_model(saved)
    assert np.allclose(contents(save_model(model))[1], contents(saved)[1])
    assert (model.predict(X.to_numpy(object)) == model.predict(X)).all()


def test_a_model_that_would_give_patients_away_says_why():
    X, y = made_up()
    with pytest.raises(InputError, match=r"published recipe .* Use the default"):
        save_model(DipolarForest.published(5).fit(X, y))
    with pytest.raises(InputError, match=r"fewer than five patients.* has 15 patients"):
        save_model(DipolarForest(10).fit(X[:15], y[:15]))
    with pytest.raises(InputError, match="4 events"):
        save_model(DipolarForest(10).fit(X, survcore.outcome(y["time"], np.arange(200) < 4)))


def test_the_wrong_things_are_refused(monkeypatch):
    X, y, forest, _ = fitted("plain")
    with pytest.raises(InputError, match="not fitted to this cohort"):
        save_model(forest, Cohort(X[:50], y[:50], np.arange(50)))
    with pytest.raises(InputError, match="Only a fitted"):
        save_model("forest")
    monkeypatch.setattr(model_file, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="fewer trees"):
        save_model(forest)


def test_a_range_keeps_a_bound_that_many_share_and_hides_one_wild_value():
    X, y = made_up()
    X["nodes"] = np.r_[999.0, np.random.default_rng(0).geometric(0.3, 199)]
    model = open_model(save_model(DipolarForest(10).fit(X, y)))
    nodes = model.encoder.predictors[-1]
    assert nodes.low == 1
    assert nodes.high < 300
    assert "nodes is outside" in model.outlook(X[:1].assign(nodes=0.0), [500]).flags[0]


def test_a_subgroup_that_lists_patients_is_not_saved():
    X, y = made_up()
    table = as_file(X, y)
    cohort = survcore.load(table, where={"id": table["id"][:100].tolist()}, **choices_for(y))
    with pytest.raises(InputError, match="list of patient IDs"):
        save_model(CoxModel().fit(cohort.X, cohort.y), cohort)
