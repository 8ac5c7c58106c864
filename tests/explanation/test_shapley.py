from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest

from survcore import DipolarForest, InputError, explanation
from survcore.explanation import N_REFERENCES, Explainer, by_enumeration, by_orders, reference_patients
from tests.cohorts import clinical


def over_every_order(risk_of, patient, reference, owners):
    """The definition: each predictor's gain on joining, averaged over all orders."""
    players = np.unique(owners)
    orders, parts = list(permutations(players)), np.zeros(owners.max() + 1)
    for order in orders:
        mixed = reference.copy()
        for player in order:
            before = risk_of(mixed).mean()
            mixed[:, owners == player] = patient[owners == player]
            parts[player] += (risk_of(mixed).mean() - before) / len(orders)
    return parts


def tangled(values):
    return 1 / (1 + np.exp(-values[:, 0] - values[:, 1] * values[:, 2] * (values[:, 3] > 0) - values[:, -1] ** 2 / 2))


def plain_explainer(width, effects=None):
    reference = np.random.default_rng(0).normal(size=(N_REFERENCES, width))
    return Explainer(
        [f"x{place}" for place in range(width)], np.arange(width), reference, np.ones(width), effects, None
    )


def explained(model, risk_of, patients, time=1.0):
    """By a model whose risk at every time is `risk_of`."""
    model = model._replace(prognosis=lambda rows: SimpleNamespace(risk=lambda *_, given: risk_of(rows)[:, None]))
    return model.explain(patients, None, time, None, 0)


def test_a_few_predictors_are_explained_exactly():
    model, patient = plain_explainer(5), np.array([1.0, -2, 0.5, 1, 2])
    found = explained(model, tangled, patient[None]).table.to_numpy()[0]
    assert found == pytest.approx(over_every_order(tangled, patient, model.reference, model.owners))
    assert found.sum() == pytest.approx(tangled(patient[None])[0] - tangled(model.reference).mean())


def test_the_forest_is_explained_as_by_every_order():
    X, y = clinical()
    forest = DipolarForest(20).fit(X, y)
    model, rows = forest.explainer(), X[:2]

    def risk_of(values):
        patients = forest.patients(rows)._replace(values=values)
        return forest.model_.prognosis(patients).incidence(np.array([30.0]))[:, 0]

    found = forest.explain(rows, 30)
    for parts, patient in zip(found.table.to_numpy(), forest.patients(rows).values, strict=True):
        assert parts == pytest.approx(over_every_order(risk_of, patient, model.reference, model.owners), abs=1e-6)
    assert found.baseline + found.table.sum(axis=1).to_numpy() == pytest.approx(
        forest.predict_incidence(rows, 30)[:, 0]
    )


def test_drawn_orders_come_close_to_enumeration_and_repeat_with_the_seed():
    reference, patient = plain_explainer(9).reference, np.linspace(-1.5, 2, 9)

    def worth(coalitions):
        return tangled(np.where(coalitions, patient, reference[:, None]).reshape(-1, 9)).reshape(coalitions.shape[:2])

    exact = by_enumeration(worth, 9, len(reference))
    first, again, other = (by_orders(worth, 9, len(reference), 2, seed) for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).any()
    assert first == pytest.approx(exact, abs=0.015)
    assert first.sum() == pytest.approx(exact.sum(), abs=1e-12)
    assert not first[4:8].any()


def test_among_very_many_predictors_the_parts_still_add_up_and_are_near_the_full_ones(monkeypatch):
    slopes = np.random.default_rng(1).normal(size=150) / 12
    model, patient = (
        plain_explainer(150, lambda values: values * slopes),
        np.random.default_rng(2).normal(size=(1, 150)),
    )

    def risk_of(values):
        return 1 - np.exp(-np.exp(values @ slopes))

    found = explained(model, risk_of, patient)
    assert found.baseline + found.table.to_numpy().sum() == pytest.approx(risk_of(patient)[0], abs=1e-12)
    monkeypatch.setattr(explanation, "MOST_PLAYERS", 150)
    assert found.table.to_numpy() == pytest.approx(explained(model, risk_of, patient).table.to_numpy(), abs=0.008)


@pytest.mark.parametrize("n", [23, 400])
def test_reference_patients_have_the_cohorts_spread_and_nobodys_value(n):
    rng = np.random.default_rng(n)
    levels = np.eye(3)[rng.choice(3, n, p=[0.6, 0.3, 0.1])]
    values = np.c_[rng.normal(size=(n, 2)), levels].astype(np.float32)
    values[::7, 1] = np.nan
    reference = reference_patients(values, np.array([0, 1, 2, 2, 2]))
    assert reference.mean(axis=0) == pytest.approx(np.nanmean(values, axis=0), abs=2.5 / min(n, 100))
    assert reference[:, 2:].sum(axis=1) == pytest.approx(1, abs=0.07)
    assert not np.isin(reference[:, :2], values[:, :2]).any()


@pytest.mark.parametrize("time", [0, -1, np.nan, "soon", [1, 2]])
def test_a_bad_time_is_refused(time):
    with pytest.raises(InputError, match="time"):
        explained(plain_explainer(5), tangled, np.zeros((1, 5)), time)
