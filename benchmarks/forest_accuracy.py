"""The forest's accuracy, its out-of-bag scores and its bands: `python benchmarks/forest_accuracy.py`."""

import numpy as np
import pandas as pd
from cohorts import DEVELOPMENT, public_numbers
from sklearn.model_selection import StratifiedKFold
from tables import print_table

from survcore import DipolarForest
from survcore.forest.patient import patient_curve
from survcore.regression.cox_model import CoxModel
from survcore.simulate.kretowska import simulate
from survcore.stats.censoring_weights import CensoringWeights
from survcore.stats.concordance import concordance
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.outcome import Outcome

MODELS = {"Default": DipolarForest, "Published": DipolarForest.published, "Cox": CoxModel}


class Judge:
    """C and Brier scores at 30 times, from 5% to 90% of the events."""

    def __init__(self, y):
        self.y, self.weights = y, CensoringWeights(y["time"], y["event"])
        self.times = np.linspace(*np.quantile(y["time"][y["event"]], [0.05, 0.9]), 30)

    def score(self, curves, train, test):
        null = kaplan_meier(Outcome.of(self.y[train])).at(self.times)
        errors = [self.weights.brier(self.times, each, test).mean() for each in (curves, null)]
        return concordance(self.y["time"][test], self.y["event"][test], -curves.sum(axis=1)), *errors


def c_and_ipa(name, scores):
    c, error, null = np.mean(scores, axis=0)
    return {f"{name} C": c, f"{name} IPA": 1 - error / null}


def cross_validate(X, y, models):
    """Each fold chooses its own stopping size, so this is nested. Its out-of-bag scores are of the same forests."""
    judge, scores = Judge(y), {name: [] for name in (*models, "Out of bag")}
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y["event"]):
        for name in models:
            model = MODELS[name]().fit(X.iloc[train], y[train])
            scores[name].append(judge.score(model.predict_survival(X.iloc[test], judge.times), train, test))
            if name == "Default":
                scores["Out of bag"].append(judge.score(model.oob_survival(judge.times), train, train))
    return {key: value for name, rows in scores.items() for key, value in c_and_ipa(name, rows).items()}


def coverage(model, n, cohorts=30, patients=20):
    hits, widths = [], []
    for seed in range(cohorts):
        cohort, new = simulate(model, 0.3, seed=seed, n=n), simulate(model, seed=1000 + seed, n=patients)
        forest = DipolarForest().fit(cohort.X, cohort.y)
        times = np.quantile(cohort.y["time"][cohort.y["event"]], [0.25, 0.5, 0.75])
        for row, truth in enumerate(new.true_survival(times)):
            _, lower, upper = patient_curve(forest, new.X.iloc[[row]]).band.at(times)
            hits.append((lower <= truth) & (truth <= upper))
            widths.append(upper - lower)
    return f"{np.mean(hits):.0%}, {np.nanmean(widths):.2f}"


if __name__ == "__main__":
    cohorts, rng = {name: public_numbers(name) for name in DEVELOPMENT}, np.random.default_rng(0)
    real = pd.DataFrame({name: cross_validate(X, y, MODELS) for name, (X, y) in cohorts.items()}).T
    noise = pd.DataFrame(cross_validate(X, rng.permutation(y), ["Default"]) for X, y in cohorts.values())
    real.loc["Mean"], real.loc["Mean, outcomes shuffled"] = real.mean(), noise.mean()
    print_table("Five-fold cross-validation", real, 4)
    bands = pd.DataFrame({n: {model: coverage(model, n) for model in "abcd"} for n in (150, 400, 2000)})
    print_table("Coverage and mean width, by model and patients", bands)
