"""One patient's explanation: Survcore beside shap's general explainer on scikit-survival's forest, on one thread.

    pip install shap
    python benchmarks/explain_speed.py

Each starts from 32 reference patients. Its error is the root mean square distance from the Shapley values of its own
model, found from 24 times as many orders.
"""

import time
from functools import partial

import numpy as np
import pandas as pd
from joblib import parallel_config
from tables import print_table

import survcore
from survcore.explanation import by_orders
from survcore.forest.trees import Patients
from survcore.runtime import one_blas_thread

PATIENTS, PREDICTORS, EXPLAINED, PAIRS, TIME = 1000, 20, 5, 24, 1.0


def cohort(competing=False):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(PATIENTS, PREDICTORS))
    risk = 0.7 * x[:, 0] - 0.5 * x[:, 1] + 0.4 * (x[:, 2] ** 2 - 1) + 0.5 * x[:, 3] * x[:, 4] + 0.2 * x[:, 5:9].sum(1)
    ends = np.array([rng.exponential(1.5 * np.exp(-risk)), rng.uniform(0.5, 4, PATIENTS), rng.exponential(3, PATIENTS)])
    time, cause = ends[: 2 + competing].min(axis=0), ends[: 2 + competing].argmin(axis=0)
    return pd.DataFrame(x).add_prefix("x"), survcore.outcome(time, cause == 0, cause == 2 if competing else None)


def nearly_exact(risk_of, patients, reference):
    def worth(patient, coalitions):
        return np.array(
            [risk_of(np.where(each, patient, row)) for each, row in zip(coalitions, reference, strict=True)]
        )

    return np.array([by_orders(partial(worth, each), PREDICTORS, len(reference), PAIRS, 1) for each in patients])


def measured(explain, patients, truth):
    explain(patients[:1])  # both compile on first use
    start = time.process_time()
    found = np.vstack([explain(patients[row : row + 1]) for row in range(len(patients))])
    return {
        "Seconds": (time.process_time() - start) / len(patients),
        "Error (points)": 100 * np.sqrt(np.mean((found - truth) ** 2)),
    }


def ours(competing):
    X, y = cohort(competing)
    model, patients = survcore.open_model(survcore.save_model(survcore.DipolarForest().fit(X, y))), X[:EXPLAINED]

    def risk_of(values):
        return model.formula.prognosis(Patients(values)).risk(np.array([TIME]))[:, 0]

    truth = nearly_exact(risk_of, model.features.of(patients).T, model.reference)
    return measured(lambda rows: model.explain(rows, TIME).table.to_numpy(), patients, truth)


def theirs():
    """With ever more orders."""
    import shap
    from sksurv.ensemble import RandomSurvivalForest

    X, y = cohort()
    forest = RandomSurvivalForest(random_state=0).fit(x := X.to_numpy(), y)
    column, reference = np.searchsorted(forest.unique_times_, TIME, "right") - 1, x[-32:]

    def risk_of(values):
        return 1 - forest.predict_survival_function(values, return_array=True)[:, column]

    truth, explainer = nearly_exact(risk_of, x[:EXPLAINED], reference), shap.Explainer(risk_of, reference, seed=0)
    for orders in 1, 2, 4, 8, 16, 32:
        explain = partial(explainer, max_evals=orders * (2 * PREDICTORS + 1), silent=True)
        yield orders, measured(lambda rows, explain=explain: explain(rows).values, x[:EXPLAINED], truth)


def compare():
    rows = {"Survcore, 500 trees": (own := ours(False)), "Survcore, with a competing event": ours(True)}
    for orders, found in theirs():
        rows[f"shap, 100 trees, {orders} order{'s' * (orders > 1)} each way"] = found
        if found["Error (points)"] <= own["Error (points)"]:
            break
    table = pd.DataFrame(rows).T.rename_axis("Explainer")
    print_table("One explanation", table.assign(**{"Times as long": table["Seconds"] / own["Seconds"]}))


if __name__ == "__main__":
    with parallel_config("sequential"), one_blas_thread:
        compare()
