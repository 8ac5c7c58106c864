"""A file and its choices to a cohort."""

import io
from pathlib import Path
from typing import Any

import pandas as pd

from survcore.cohort import Cohort
from survcore.stats.outcome import make_outcome


def load(source: Any, *, name: str | None = None, **choices: Any) -> Cohort:
    """Read a table laid out as the samples are: ID, time, status, then predictors."""
    if not isinstance(source, pd.DataFrame):
        name = name or (Path(source).name if not isinstance(source, bytes) else "")
        source = pd.read_csv(
            io.BytesIO(source) if isinstance(source, bytes) else source, keep_default_na=False, na_values=[""]
        )
    X = source.iloc[:, 3:].apply(lambda c: c.astype("category" if c.dtype == object else float))
    y = make_outcome(source.iloc[:, 1], source.iloc[:, 2].isin(choices.get("event_values", ["Dead", "Yes", 1])))
    unit = "months" if "months" in source.columns[1] else "days"
    return Cohort(
        X, y, source.iloc[:, 0].astype(str).to_numpy(), unit, name=name or "", endpoint="death", choices=choices
    )
