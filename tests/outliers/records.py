"""Made-up records, as a hospital would type them."""

import numpy as np
import pandas as pd

from tests.outliers.naive import make_cohort


def clinic(n=300):
    X, y = make_cohort(n, seed=4)
    y["time"] = np.ceil(300 * y["time"])
    return pd.DataFrame({"Age": (60 + 8 * X["x0"]).round(), "Marker": X["x1"], "Size": (30 + 6 * X["x2"]).round()}), y


def admissions(n=400, seed=0):
    """With columns that follow from one another, codes, and long tails."""
    rng = np.random.default_rng(seed)
    height, systolic = rng.normal(170, 9, n).round(), rng.normal(135, 15, n).round()
    weight = (rng.lognormal(3.25, 0.16, n) * (height / 100) ** 2).round(1)
    examined, sex = rng.poisson(rng.gamma(4, 4, n)) + 1, rng.choice(["M", "F"], n)
    return pd.DataFrame({
        "Age": rng.normal(62, 9, n).round(), "Height": height, "Weight": weight,
        "BMI": (weight / (height / 100) ** 2).round(1), "Systolic": systolic,
        "Diastolic": (80 + 0.45 * (systolic - 135) + rng.normal(0, 6, n)).round(),
        "Examined": examined * 1.0, "Positive": rng.binomial(examined, rng.beta(0.7, 1.6, n)) * 1.0,
        "Creatinine": rng.lognormal(0, 0.25, n).round(2), "CRP": rng.lognormal(2, 1.5, n).round(1),
        "Pack-years": (rng.random(n) < 0.4) * rng.gamma(1.2, 25, n).round(),
        "Sex": sex, "Parous": np.where((sex == "F") & (rng.random(n) < 0.7), "Yes", "No"),
        "Grade": rng.integers(1, 4, n) * 1.0, "Histology": rng.choice(["Ductal", "Lobular", "Mixed"], n),
    })  # fmt: skip
