"""The benchmarks' cohorts. The public ones need `pip install --no-deps SurvSet`."""

import numpy as np
import pandas as pd

from survcore.stats.outcome import outcome

# The forest's defaults were chosen on these. SurvSet's other sets are kept for testing.
DEVELOPMENT = (
    "veteran", "pbc", "GBSG2", "whas500", "cancer", "Melanoma", "colon", "prostate", "cost", "ova", "follic", "actg",
    "uis", "grace", "wpbc", "nki70", "retinopathy", "mgus", "TRACE", "LeukSurv",
)  # fmt: skip


def public_cohort(name):
    """With its categories and gaps."""
    from SurvSet.data import SurvLoader

    table = SurvLoader().load_dataset(ds_name=name)["df"].reset_index(drop=True)
    X = table.filter(regex="^num_").astype(float).join(table.filter(regex="^fac_").astype(str))
    return X, outcome(table["time"], table["event"].astype(int) == 1)


def public_numbers(name):
    """In the form that every peer takes: positive times, and plain numbers without gaps."""
    X, y = public_cohort(name)
    X, y = X[y["time"] > 0], y[y["time"] > 0]
    X = pd.get_dummies(X.fillna(X.median(numeric_only=True)), drop_first=True, dtype=float)
    return X.loc[:, X.nunique() > 1], y


def clean_cohort(rng, n, p=3, censoring=0.25, shape=1.0, distinct_times=None, skewed=False):
    """A Weibull proportional-hazards cohort in which the first three predictors act."""
    x = rng.normal(size=(n, p))
    if skewed:
        x = 0.3 * np.exp(x)
    failure, dropout = rng.exponential(np.exp(-x[:, :3].sum(axis=1))), rng.exponential(size=n)
    dropout *= np.quantile(failure / dropout, 1 - censoring)
    time = np.minimum(failure, dropout) ** (1 / shape)
    if distinct_times:
        time = np.ceil(distinct_times * time / time.max())
    return pd.DataFrame(x).add_prefix("x"), outcome(time, failure <= dropout)
