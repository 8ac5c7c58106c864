"""A simulated cohort as an ordinary upload, so that every page, and saving, works on it."""

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.importer import load


def analysis_of(name: str, X: pd.DataFrame, y: np.ndarray, planted: np.ndarray | slice = slice(0)) -> Analysis:
    table = pd.DataFrame({"Patient ID": X.index + 1, "Time": y["time"], "Event": y["event"].astype(int)}).join(X)
    data = table.to_csv(index=False).encode()
    # Predictors are named, because a noise-free one gives the outcome away and would be left out.
    cohort = load(data, name=name, id="Patient ID", time="Time", event="Event", event_values=1, predictors=X.columns)
    return Analysis(data, cohort, planted=tuple(cohort.ids[planted].tolist()), source="saved")
