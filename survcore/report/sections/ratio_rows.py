"""The names of a table of hazard ratios: of its rows and of its columns."""

import pandas as pd

from survcore.regression.ratios import HazardRatios

HEADERS = {"hazard_ratio": "Hazard ratio", "lower": "Lower limit", "upper": "Upper limit", "p": "p"}


def competes(found: HazardRatios) -> bool:
    return found.sample.outcome.competing is not None


def comparisons(found: HazardRatios) -> pd.Series:
    """What each row of the table compares, such as "III vs I" or "per 10"."""
    return pd.Series([
        f"{row.level} vs {row.reference}" if row.level
        else row.pair or ("per unit" if row.unit == 1 else f"per {row.unit:,.10g}")
        for row in found.rows
    ], found.table.index, str)  # fmt: skip


def row_names(found: HazardRatios) -> pd.Series:
    compared = comparisons(found)
    return found.table["predictor"] + (": " + compared).where(compared != "per unit", "")
