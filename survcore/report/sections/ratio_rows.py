"""The names of a table of hazard ratios: of its rows and of its columns."""

import pandas as pd

from survcore.regression.hazard_ratios import HazardRatios

HEADERS = {"hazard_ratio": "Hazard ratio", "lower": "Lower limit", "upper": "Upper limit", "p": "p"}


def competes(found: HazardRatios) -> bool:
    return found.sample.outcome.competing is not None


def comparisons(found: HazardRatios) -> pd.Series:
    return pd.Series([row.comparison for row in found.rows], found.table.index, str)


def row_names(found: HazardRatios) -> pd.Series:
    return pd.Series([row.name for row in found.rows], found.table.index, str)
