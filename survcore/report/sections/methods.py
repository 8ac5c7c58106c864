"""The methods paragraph, and what is needed to get the same numbers again."""

import hashlib
import platform
from dataclasses import asdict
from importlib.metadata import version

import pandas as pd

from survcore import __version__
from survcore.analysis import Analysis
from survcore.evaluation.held_out import fold_count
from survcore.forest import DipolarForest
from survcore.report.blocks import Block, Table, Text

LIBRARIES = ("numpy", "scipy", "pandas", "numba", "scikit-learn", "scikit-survival")
REFERENCES = (
    "Kaplan EL, Meier P. Nonparametric estimation from incomplete observations. J Am Stat Assoc 1958;53:457-81.",
    "Cox DR. Regression models and life-tables. J R Stat Soc B 1972;34:187-220.",
    "Grambsch PM, Therneau TM. Proportional hazards tests and diagnostics based on weighted residuals. "
    "Biometrika 1994;81:515-26.",
    "Krętowska M. The influence of censoring for the performance of survival tree ensemble. ICAISC 2010.",
    "Schemper M, Henderson R. Predictive accuracy and explained variation in Cox regression. "
    "Biometrics 2000;56:249-55.",
    "Schemper M. Predictive accuracy and explained variation. Stat Med 2003;22:2299-308.",
    "Kattan MW, Gerds TA. The index of prediction accuracy. Diagn Progn Res 2018;2:7.",
    "Pinto JD, Carvalho AM, Vinga S. Outlier detection in Cox proportional hazards models based on the concordance "
    "c-index. MOD 2015.",
)


def methods(analysis: Analysis, forest: DipolarForest | None) -> list[Block]:
    settings = analysis.settings
    sentences = [
        "Survival was estimated by the Kaplan-Meier method [1] with log-log 95% limits, and median follow-up by its "
        "reverse. A median is the time at which a curve falls to one half, or the middle of a stretch at exactly one "
        "half. Groups were compared by the log-rank test."
    ]
    if analysis.cohort.competing is not None:
        sentences.append(
            "Cumulative incidence was estimated by Aalen-Johansen; elsewhere competing events were censored."
        )
    sentences.append(
        "Hazard ratios are from one Cox model with Efron's ties [2], checked for proportional hazards on Schoenfeld "
        "residuals [3]. Missing predictors took the training patients' median, or each level's share."
    )
    if forest is not None:
        recipe = "as published" if forest.recipe == "published" else "with Survcore's default recipe"
        sentences.append(
            f"A dipolar survival forest [4] of {forest.n_estimators_:,} trees was grown {recipe}, splitting nodes of "
            f"{forest.min_events_:,} or more events, and predicted by pooled Kaplan-Meier curves. It was scored out of "
            f"bag, and Cox by {fold_count(len(analysis.analysed))}-fold cross-validation, on explained variation "
            "[5, 6], Harrell's and Uno's C, the "
            "Brier score and its index of prediction accuracy, IPA [7], with percentile bootstrap limits."
        )
    sentences.append(
        f"Outliers were ranked by Survcore's combined score beside the dual bootstrap hypothesis test, DBHT [8] "
        f"({settings.n_bootstrap:,} samples a side), and flagged at a false discovery rate of 10%."
    )
    if count := len(analysis.applied_exclusions):
        sentences.append(
            f"After that review, {count:,} of {len(analysis.cohort):,} patients were excluded from the rest."
        )
    sentences.append(f"The analysis used Survcore {__version__} with seed {settings.seed}.")
    return [Text(" ".join(sentences), "info"), *(Text(f"[{n}] {text}") for n, text in enumerate(REFERENCES, 1))]


def settings_and_versions(analysis: Analysis) -> list[Block]:
    facts = {
        "file": analysis.cohort.name,
        "file SHA-256": hashlib.sha256(analysis.data).hexdigest(),
        **{f"read with {key}": value for key, value in analysis.cohort.choices.items()},
        **{key: "automatic" if value in (None, ()) else value for key, value in asdict(analysis.settings).items()},
        "survcore": __version__,
        "python": platform.python_version(),
        **{library: version(library) for library in LIBRARIES},
    }
    return [
        Table("Settings and versions", pd.DataFrame({"Setting": list(facts), "Value": list(map(str, facts.values()))}))
    ]
