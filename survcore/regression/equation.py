"""A fitted model written out, so that others can apply it: survival = baseline ** exp(sum of the terms)."""

import numpy as np
import pandas as pd

from survcore.regression.estimates import COLLINEAR, Estimates, Sample
from survcore.stats.cox import Baseline, Likelihood
from survcore.stats.risk_sets import RiskSets, curve_start


def coefficients(sample: Sample, found: Estimates) -> pd.DataFrame:
    """A number's term is its coefficient times its distance from `centre`, and a level's is its coefficient.

    A spline's rows are its heights at the knots, against the `centre`. What adds nothing to the model has no row.
    """
    comparisons, rows = sample.comparisons, []
    for name, columns in comparisons.columns.items():
        centre = _centre(sample, name)
        if name in comparisons.splines:
            knots = comparisons.splines[name].knots
            terms = [
                (f"at {knot:.6g}", columns, weights)
                for knot, weights in zip(knots, comparisons.along(name, knots, centre), strict=True)
            ]
        else:
            design = comparisons.design
            terms = [(design.terms[at[0]].level or "", at, 1 / design.scale[at]) for at in columns[:, None]]
        rows += [
            (name, level, centre, *found.log_ratio(at, weights)[:2])
            for level, at, weights in terms
            if (found.reasons[at] != COLLINEAR).any()
        ]
    return pd.DataFrame(rows, columns=["predictor", "level", "centre", "coefficient", "se"])


def baseline_survival(sample: Sample, found: Estimates, sets: RiskSets, times: np.ndarray) -> pd.DataFrame:
    """Strata by times, for a patient at each reference level and each number's centre. NaN outside follow-up."""
    comparisons, design = sample.comparisons, sample.comparisons.design
    patient = np.zeros(len(design.terms))
    for name, columns in comparisons.columns.items():
        centre, spline = _centre(sample, name), comparisons.splines.get(name)
        patient[columns] = np.nan_to_num(centre) if spline is None else spline.basis(np.array([centre]))[0]
    offset = (patient - design.centre) / design.scale @ found.beta
    hazard = np.mean([Likelihood(sets, x @ found.beta - offset).baseline.hazard for x in sample.tables()], axis=0)
    steps, start, survival = np.diff(hazard, prepend=0), curve_start(sample.outcome), []
    for part, at in sets.by_stratum:
        own = Baseline(part.exposure.times, (steps[at] * ((part.exposure.times > start) | (start == 0))).cumsum())
        survival.append(np.where((start <= times) & (times <= part.time.max()), np.exp(-own.at(times)), np.nan))
    return pd.DataFrame(survival, sample.stratum_names or ["Where all terms are zero"], times)


def _centre(sample: Sample, name: str) -> float:
    """A number's median, to four digits; NaN for a category."""
    column = sample.frame[name]
    if column.dtype.kind not in "biuf" or column.isna().all():
        return np.nan
    return float(f"{column.astype(float).median():.4g}")
