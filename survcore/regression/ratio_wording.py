"""A table of hazard ratios, and what limits it, in words."""

import numpy as np
import pandas as pd

from survcore.cohort.wording import count, listing
from survcore.regression.cox_model import COLLINEAR, CONSTANT
from survcore.regression.estimates import INFINITE, LATE, UNSETTLED
from survcore.regression.sample import Sample


def ratio_text(table: pd.DataFrame) -> list[str]:
    """Each row of a hazard-ratio table as "1.23 (0.98 to 1.54)", with enough digits to tell its limits apart."""
    texts = []
    for ratio, lower, upper in table[["hazard_ratio", "lower", "upper"]].to_numpy():
        if np.isnan(ratio):
            texts.append("not estimable")
        elif not (lower > 1e-99 and upper < 1e99):
            texts.append("out of range: use a smaller unit")
        elif 0.01 < lower < upper < 1e4:
            decimals = max(2, 1 - int(np.floor(np.log10(upper - lower))))
            texts.append(f"{ratio:.{decimals}f} ({lower:.{decimals}f} to {upper:.{decimals}f})")
        else:
            texts.append(f"{ratio:.3g} ({lower:.3g} to {upper:.3g})")
    return texts


def table_notes(table: pd.DataFrame, shareable: np.ndarray, sample: Sample) -> list[str]:
    notes = []
    levels = (" = " + table["level"]).where(shareable, " (a rare level)")
    names = table["predictor"] + levels.where(table["level"] != "", "")
    for reason in CONSTANT, COLLINEAR, INFINITE, UNSETTLED, LATE:
        if len(failed := names[table["reason"] == reason].unique()):
            in_strata = " or from the strata" * (reason == COLLINEAR and sample.strata is not None)
            notes.append(f"Not estimable, because {reason}{in_strata}: {listing(failed)}.")
    if moved := sample.comparisons.moved:
        notes.append(
            f"The usual reference level of {listing(moved)} has no events here, or under five patients, so the "
            "largest level takes its place."
        )
    return notes


def sample_notes(sample: Sample) -> list[str]:
    notes = []
    if sample.gaps:
        patients = int(np.any([gap.missing for gap in sample.gaps.values()], axis=0).sum())
        notes.append(
            f"Gaps in {listing(sample.gaps)} ({count(patients, 'patient')}) were filled by multiple imputation, "
            f"{len(sample.donors)} times, from the other predictors and the outcome. The limits allow for that."
        )
    if sample.n_left_out:
        total = sample.n_left_out + len(sample.outcome)
        notes.append(f"Left out of this model for a missing value: {sample.n_left_out:,} of {total:,} patients.")
    return notes
