"""How long patients were followed, and whether censoring depends on the predictors."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort import Cohort
from survcore.describe.groups import Arm
from survcore.forest.illustration import PairShares, pair_shares
from survcore.regression.ratios import hazard_ratios
from survcore.runtime import InputError, Progress, span
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.outcome import Outcome, outcome
from survcore.validation import held_out
from survcore.validation.scores import Estimate, concordance_interval

LEAST_CENSORED = 20


class CensoringSummary(NamedTuple):
    everyone: Arm
    median_follow_up: float  # by reverse Kaplan-Meier
    pairs: PairShares
    gaps: pd.Series  # by predictor that has any, from the most


class Dependence(NamedTuple):
    """A Cox model in which censoring is the event."""

    concordance: Estimate  # cross-validated
    predictors: list[str]  # with p under 0.05 after Bonferroni's correction, from the clearest

    @property
    def found(self) -> bool:
        return self.concordance.lower > 0.5


def follow_up(cohort: Cohort) -> CensoringSummary:
    gaps = cohort.X.isna().sum()
    return CensoringSummary(
        Arm.of("All patients", cohort, np.arange(len(cohort))),
        kaplan_meier(Outcome(cohort.y["time"], ~cohort.y["event"])).median,
        pair_shares(cohort.y),
        gaps[gaps > 0].sort_values(ascending=False, kind="stable"),
    )


def censoring_dependence(cohort: Cohort, seed: int = 0, progress: Progress | None = None) -> Dependence:
    if len(cohort) - cohort.n_events < LEAST_CENSORED or not cohort.X.shape[1]:
        raise InputError(f"This check needs a predictor and at least {LEAST_CENSORED} censored patients.")
    y = outcome(cohort.y["time"], ~cohort.y["event"])
    if y["time"][y["event"]].min() == y["time"].max():
        raise InputError("All censoring happens at the very end of follow-up, so it cannot depend on the predictors.")
    model = held_out.cross_validate(held_out.cox, cohort.X, y, seed, span(progress, 0, 0.6))
    concordance = concordance_interval(y, model.risk, seed, span(progress, 0.6, 0.8))
    try:
        table = hazard_ratios(cohort.X, y, progress=span(progress, 0.8, 1)).table
    except InputError:  # too many predictors to name any
        return Dependence(concordance, [])
    clear = table[table["p"] < 0.05 / max(1, len(table))].sort_values("p")
    return Dependence(concordance, clear["predictor"].unique().tolist())
