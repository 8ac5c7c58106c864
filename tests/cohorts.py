"""Small made-up cohorts."""

import numpy as np
import pandas as pd

from survcore.analysis import Analysis, Settings
from survcore.calculator.patient_files import match_patients
from survcore.importer import load
from survcore.stats.outcome import outcome

QUICK = Settings(n_trees=40, n_bootstrap=50)


def tied_outcome(rng, n, risk=0.0, distinct=12):
    """Unsorted, with events and censorings tied among themselves and with each other."""
    failure, loss = rng.exponential(np.exp(-risk), n), rng.exponential(2.0, n)
    return outcome(np.ceil(np.minimum(failure, loss) * distinct / 3), failure <= loss)


def clinical(n=200, seed=0):
    """Two numbers and a category, with gaps. Only `marker` and `stage` matter."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"marker": rng.normal(size=n), "noise": rng.lognormal(size=n), "stage": rng.choice(["I", "II", "III"], n)}
    )
    y = tied_outcome(rng, n, 1.2 * X["marker"].to_numpy() + (X["stage"] == "III").to_numpy(), distinct=200)
    return X.mask(rng.random(X.shape) < 0.05), y


def as_table(X, y):
    return pd.DataFrame({"id": [f"P{row}" for row in range(len(y))], "days": y["time"], "died": y["event"] * 1}).join(X)


def analysis_from(table, settings=QUICK, **choices):
    data = table.to_csv(index=False, lineterminator="\n").encode()
    return Analysis(data, load(data, name="trial.csv", **choices), settings)


HOSTILE = [
    '<img src="http://away.invalid/a" onerror="window.hit=1">',
    "![b](http://away.invalid/b) **bold** `x` :red[c]",
    '=HYPERLINK("http://away.invalid/c")',
    "</script><script>window.hit=1</script>",
    "<a href='http://away.invalid/d'>$x^2$ %{x}</a>",
    "{=1+1}",
    "@SUM(1) http://away.invalid/e",
]


def hostile_table(n=120):
    """Markup and formulas in every name, level and ID."""
    X, y = clinical(n)
    X["stage"] = X["stage"].map(dict(zip(["I", "II", "III"], HOSTILE[2:5], strict=True)))
    X["arm"] = np.resize(HOSTILE[:2], n)
    table = as_table(X[["stage", "arm", "marker", "noise"]].set_axis([HOSTILE[4], *HOSTILE[:3]], axis=1), y)
    return table.assign(id=[HOSTILE[row % len(HOSTILE)] + " " * (row >= 7) + str(row) * (row >= 7) for row in range(n)])


def read_patients(model, source, **choices):
    return match_patients(model, source, **choices).settled()
