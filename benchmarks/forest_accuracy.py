"""The forest's accuracy on public cohorts, and its out-of-bag scores: `python benchmarks/forest_accuracy.py`."""

import numpy as np
import pandas as pd
from cohorts import DEVELOPMENT, public_numbers
from sklearn.model_selection import StratifiedKFold
from tables import print_table

from survcore import DipolarForest
from survcore.regression.additive import AdditiveCoxModel
from survcore.regression.cox_model import CoxModel
from survcore.stats.concordance import concordance
from survcore.stats.ipcw import CensoringWeights
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.outcome import Outcome

MODELS = {"Default": DipolarForest, "Additive": AdditiveCoxModel, "Cox": CoxModel, "Published": DipolarForest.published}
UNSEEN = ("dataOvarian1", "Dialysis")  # one is wide, and one has many centres


class Judge:
    """C and Brier scores at 30 times, from 5% to 90% of the events."""

    def __init__(self, y):
        self.outcome = Outcome.of(y)
        self.weights = CensoringWeights(self.outcome)
        self.times = np.linspace(*np.quantile(y["time"][y["event"]], [0.05, 0.9]), 30)

    def score(self, curves, risk, train, test):
        null = kaplan_meier(self.outcome[train]).at(self.times)
        alive, weights = self.weights.at(self.times, test)
        errors = [np.mean(weights * (alive - each) ** 2) for each in (curves, null)]
        return concordance(self.outcome[test], risk), *errors


def c_and_ipa(name, scores):
    c, error, null = np.mean(scores, axis=0)
    return {f"{name} C": c, f"{name} IPA": 1 - error / null}


def cross_validate(X, y, models):
    """The out-of-bag scores are of the same forests, on their own training patients."""
    judge, scores = Judge(y), {name: [] for name in (*models, "Out of bag")}
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y["event"]):
        for name in models:
            model = MODELS[name]().fit(X.iloc[train], y[train])
            curves = model.predict_survival(X.iloc[test], judge.times)
            scores[name].append(judge.score(curves, -curves.sum(axis=1), train, test))
            if name == "Default":
                scores["Out of bag"].append(
                    judge.score(model.oob_survival(judge.times), model.oob_risk(), train, train)
                )
    return {key: value for name, rows in scores.items() for key, value in c_and_ipa(name, rows).items()}


if __name__ == "__main__":
    cohorts, rng = {name: public_numbers(name) for name in DEVELOPMENT}, np.random.default_rng(0)
    real = pd.DataFrame({name: cross_validate(X, y, MODELS) for name, (X, y) in cohorts.items()}).T
    noise = pd.DataFrame(cross_validate(X, rng.permutation(y), ["Default"]) for X, y in cohorts.values())
    real.loc["Mean"], real.loc["Mean, outcomes shuffled"] = real.mean(), noise.mean()
    print_table("Five-fold cross-validation", real, 4)
    unseen = {name: cross_validate(*public_numbers(name), list(MODELS)[:3]) for name in UNSEEN}
    print_table("Cohorts that had no part in choosing the defaults", pd.DataFrame(unseen).T, 4)
