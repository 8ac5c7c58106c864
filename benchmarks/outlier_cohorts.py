"""The cohorts of the outlier benchmarks. The public ones need `pip install --no-deps SurvSet`."""

import numpy as np
import pandas as pd

from survcore.stats.outcome import make_outcome


def public_cohort(name):
    from SurvSet.data import SurvLoader

    table = SurvLoader().load_dataset(ds_name=name)["df"].reset_index(drop=True)
    X = table.filter(regex="^num_").astype(float).join(table.filter(regex="^fac_").astype(str))
    return X, make_outcome(table["time"], table["event"].astype(int) == 1)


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
    return pd.DataFrame(x).add_prefix("x"), make_outcome(time, failure <= dropout)


def print_table(title, table, decimals=3):
    """As Markdown, ready for docs/outliers.md."""
    table = table.map(lambda cell: f"{cell:.{decimals}f}".replace("nan", "–") if isinstance(cell, float) else cell)
    rows = [[table.index.name or "", *table.columns], ["---"] * (1 + table.shape[1]), *table.itertuples(name=None)]
    print(f"\n{title}\n", *("| " + " | ".join(map(str, row)) + " |" for row in rows), sep="\n", flush=True)
