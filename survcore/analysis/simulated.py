"""A simulated cohort as an ordinary upload, so that every page, and saving, works on it."""

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.importer import load


def analysis_of(name: str, X: pd.DataFrame, y: np.ndarray, planted: np.ndarray | None = None) -> Analysis:
    ids = np.arange(1, len(y) + 1).astype(str)
    table = pd.DataFrame({"Patient ID": ids, "Time": y["time"], "Event": y["event"].astype(int)}).join(X)
    data = table.to_csv(index=False).encode()
    # Predictors are named, because a noise-free one gives the outcome away and would be left out.
    cohort = load(data, name=name, id="Patient ID", time="Time", event="Event", event_values=["1"], predictors=list(X))
    return Analysis(data, cohort, planted=() if planted is None else tuple(ids[planted].tolist()), source="saved")
