import numpy as np
import pandas as pd
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis

from survcore import Cancelled
from survcore.regression.additive import AdditiveCoxModel
from survcore.regression.cox_model import CoxModel
from survcore.regression.features import Features
from survcore.stats.outcome import outcome
from tests.cohorts import clinical, tied_outcome
from tests.forest.worlds import world

MODELS = pytest.mark.parametrize("model", [CoxModel, AdditiveCoxModel])


def test_at_its_own_penalties_it_is_scikit_survivals_ridge_fit():
    X, y = clinical(300)
    model = AdditiveCoxModel().fit(X, y)
    matrix = model.matrix(X).astype(float)
    expected = CoxPHSurvivalAnalysis(model.fit_.penalty, ties="efron").fit(matrix, y)
    np.testing.assert_allclose(model.log_hazard_ratio(X), matrix @ expected.coef_, atol=0.01)


@pytest.mark.parametrize(("shape", "most"), [(lambda x: 0.6 * x**2, 0.15), (lambda x: x, 0.08), (np.zeros_like, 0.06)])
def test_it_bends_only_as_the_truth_does(shape, most):
    X, y, _ = world(1500, log_hazard=lambda X: shape(X["a"]))
    grid = pd.DataFrame({"a": np.linspace(-2, 2, 9), "b": 0, "c": 0, "d": 0})
    assert np.std(AdditiveCoxModel().fit(X, y).log_hazard_ratio(grid) - shape(grid["a"])) < most


def test_influences_follow_real_refits():
    X, y, _ = world(200)
    model, rows = AdditiveCoxModel().fit(X, y), np.arange(0, 200, 8)
    events, whole, moved = X[y["event"]], model.log_hazard_ratio(X), []
    for row in rows:
        refitted = AdditiveCoxModel().fit(X.drop(row), np.delete(y, row))
        shift = (refitted.log_hazard_ratio(events) - model.log_hazard_ratio(events)).mean()
        moved.append(refitted.log_hazard_ratio(X[row : row + 1])[0] - shift - whole[row])
    columns = model.matrix(X).T.take(model.order_, axis=1)
    approximate = -((columns - model.fit_.centre[:, None]) * model.fit_.influence(columns)).sum(axis=0)
    approximate = approximate[np.argsort(model.order_)][rows]
    assert np.std(approximate - moved) < 0.5 * np.std(moved)


def test_one_gene_is_found_among_thousands():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2000))
    model = AdditiveCoxModel().fit(x[:150], tied_outcome(rng, 150, 1.2 * x[:150, 77], 1000))
    assert np.corrcoef(model.log_hazard_ratio(x[150:]), x[150:, 77])[0, 1] > 0.9
    assert "principal components" in model.notes[0]


def test_separation_slips_and_constants_leave_it_finite():
    X, y = clinical()
    X = X.assign(cured=~y["event"], same=1.0, empty=np.nan)
    X.loc[0, "marker"] = 1e12
    risk = AdditiveCoxModel().fit(X, y).log_hazard_ratio(X)
    assert np.abs(risk).max() < 15
    assert (AdditiveCoxModel().fit(X[["same"]], y).log_hazard_ratio(X) == 0).all()


@MODELS
def test_absolute_risks_match_the_truth_with_competing_events_and_late_entry(model):
    (X, y, _), (new, _, truth), times = world(4000, True, True), world(200, True, seed=1), np.array([0.3, 1.0, 2.0])
    fitted = model().fit(X, y)
    risks = np.array([fitted.predict_incidence(new, times, cause) for cause in (False, True)])
    assert np.sqrt(np.mean((risks - truth(times)) ** 2)) < 0.025
    np.testing.assert_allclose(fitted.predict_survival(new, times), 1 - risks[0])


def test_absolute_risk_on_paper():
    # Hazards are 1/4 for the event at 1, 1/3 for the other at 2, and 1/2 for the event at 3.
    model = CoxModel().fit(np.ones((4, 1)), outcome([3, 1, 4, 2], [1, 1, 0, 0], [0, 0, 0, 1]))
    first, later = 1 - np.exp(-1 / 4), np.exp(-1 / 4 - 1 / 3) * (1 - np.exp(-1 / 2))
    np.testing.assert_allclose(model.predict_incidence([[1]], [0.5, 1, 2.5, 9])[0], [0, first, first, first + later])
    np.testing.assert_allclose(model.predict_survival([[1]], [3], given=2), np.exp(-1 / 2))


@MODELS
def test_progress_rises_and_can_cancel(model):
    X, y, shares = *world(300, competing=True)[:2], []
    model().fit(X, y, shares.append)
    assert shares == sorted(shares)

    def cancel(share):
        if share > 0.6:
            raise Cancelled

    with pytest.raises(Cancelled):
        model().fit(X, y, cancel)


def test_features_interpolate_their_knots_and_treat_a_rare_level_as_a_gap():
    X, _ = clinical()
    X.loc[:3, "stage"] = "rare"
    X = X.assign(treated=1.0 * (X["noise"] > 1), score=X["marker"].round().clip(-1, 1))
    features, values = Features.learn(X)
    for table in X, X.assign(marker=3 * X["marker"], score=X["score"] - 0.5):
        for row in np.flatnonzero(features.levels < 0):
            expected = np.interp(table.iloc[:, features.owners[row]], features.knots[row], features.heights[row])
            np.testing.assert_allclose(features.of(table)[row], expected, atol=1e-6)
    assert (values[features.owners == 2, :4] == 0).all()
    assert not np.isin(features.knots[0], X["marker"]).any()
