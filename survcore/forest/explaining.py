"""A fitted forest as its explanation sees it."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort import as_frame
from survcore.explanation import Explainer, Explanation
from survcore.explanation.reference import reference_patients
from survcore.forest.default.model import DefaultModel
from survcore.forest.trees import Patients
from survcore.runtime import Progress

if TYPE_CHECKING:
    from survcore.forest.forest import Forest


def explainer_of(forest: "Forest") -> Explainer:
    model, features = forest.model_, forest.features_
    names, players = features.players(features.encoder.names)
    reference = reference_patients(model.training.values, players)
    effects = partial(_cox_effects, model) if isinstance(model, DefaultModel) else None
    return Explainer(names, players, reference, model.use(), effects)


def explain(
    forest: "Forest", X: pd.DataFrame | ArrayLike, time: float, seed: int, progress: Progress | None
) -> Explanation:
    values, risk_of = forest.patients(X).values, partial(_risks, forest, time)
    return explainer_of(forest).explain(risk_of, values, time, as_frame(X).index, seed, forest.n_jobs, progress)


def _risks(forest: "Forest", time: float, values: np.ndarray) -> np.ndarray:
    return 1 - forest.model_.curves(np.array([time], float), False, False, Patients(values)).survival[:, 0]


def _cox_effects(model: DefaultModel, values: np.ndarray) -> np.ndarray:
    cox = model.event.parts.cox
    return cox.basis.effects(cox.betas[-1], values.T).T
