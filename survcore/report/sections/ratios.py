"""Hazard ratios."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analysis import steps
from survcore.cohort.wording import listing, p_clause, p_value
from survcore.figures.effects import MAX_ROWS, hazard_ratio_figure
from survcore.regression.ratios import HazardRatios, ratio_text
from survcore.report.blocks import Block, Chart, Method, Table, Text
from survcore.report.request import Request


def hazard_ratios(found: HazardRatios) -> list[Block]:
    table = found.table
    clear = table[table["p"] < 0.05].sort_values("p")["predictor"].unique()
    finding = (
        f"Adjusted for each other, the hazard is related (p < 0.05) to {listing(clear)}."
        if len(clear)
        else "Adjusted for each other, no predictor is clearly related to the hazard."
    )
    shown = pd.DataFrame({
        "Predictor": table["predictor"],
        "Comparison": (table["level"] + " vs " + table["reference"]).where(table["level"] != "", "per unit"),
        "Hazard ratio (95% limits)": ratio_text(table),
        "p": table["p"].map(p_value),
        "Proportional hazards p": table["ph_p"].map(p_value),
    })  # fmt: skip
    cut = f" The plot shows the {MAX_ROWS} with the smallest p." if len(table) > MAX_ROWS else ""
    return [
        Text(finding, "finding"),
        *([Chart("hazard-ratios", hazard_ratio_figure(table))] if table["p"].notna().any() else []),
        Text(f"One Cox model of all predictors. A ratio above 1 means that the event comes sooner.{cut}"),
        Table("Hazard ratios", shown, table),
        *_proportional_hazards(found),
        *map(Text, found.notes),
    ]


def _proportional_hazards(found: HazardRatios) -> list[Block]:
    if np.isnan(found.ph_p):
        return []
    if found.ph_p >= 0.05:
        return [Text(f"There is no clear sign that effects change over time (global {p_clause(found.ph_p)}).", "info")]
    changing = found.table[found.table["ph_p"] < 0.05].sort_values("ph_p")["predictor"].unique()
    names = f", most for {listing(changing)}" if len(changing) else ""
    return [
        Text(
            f"Hazards are not proportional (global {p_clause(found.ph_p)}){names}. Read those ratios as averages over "
            "follow-up. The forest does not make this assumption.",
            "warning",
        )
    ]


def chapter(request: Request) -> Iterator[Block]:
    yield from hazard_ratios(request.get(steps.hazard_ratios(request.analysis)))
    yield Method(
        "Hazard ratios are from one Cox model with Efron's ties {}, checked for proportional hazards on Schoenfeld "
        "residuals {}. Missing predictors took the training patients' median, or each level's share.",
        (
            "Cox DR. Regression models and life-tables. J R Stat Soc B 1972;34:187-220.",
            "Grambsch PM, Therneau TM. Proportional hazards tests and diagnostics based on weighted residuals. "
            "Biometrika 1994;81:515-26.",
        ),
    )
