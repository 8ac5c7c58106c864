"""A forest of either recipe: a table of patients in, curves out."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from time import perf_counter
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from survcore.explanation import Explainable, Explainer, reference_patients
from survcore.forest.aggregation import Aggregation
from survcore.forest.default.model import DefaultModel, usual_trees
from survcore.forest.published.model import TREES, PublishedModel
from survcore.forest.trees import Patients, Plan, in_blocks
from survcore.regression.features import Features
from survcore.regression.prediction import Predictors
from survcore.runtime import InputError, Progress, computation
from survcore.stats.absolute_risk import Prognosis, as_times
from survcore.stats.arrays import evenly_spaced, row_keys
from survcore.stats.outcome import OutcomeLike
from survcore.stats.risk_sets import curve_start, since

MAX_REFERENCES = 64
ROUNDING = 1e-6
WEIGHTED = (
    "The forest cannot use sampling weights, and without them its curves would be those of the sample and not of the "
    "population. Use the Cox model, which honours them."
)


@dataclass(eq=False, repr=False)
class Forest(Explainable):
    """A dipolar survival forest. `survcore.DipolarForest` documents it, and makes it a scikit-learn estimator.

    Where `X` is None, the training patients are predicted out of bag.
    """

    n_estimators: int | None = None
    _: KW_ONLY
    min_events: int | None = None
    max_features: int | None = None
    recipe: str = "default"
    n_jobs: int | None = -1
    random_state: int | np.random.RandomState | None = 0

    @computation
    def fit(self, X: Predictors, y: OutcomeLike, progress: Progress | None = None) -> Self:
        """`X` may hold text categories and gaps. `y` is a DataFrame of time and event, or `cohort.y`."""
        began = perf_counter()
        self._check_parameters()
        frame, outcome = self._remember(X, y)
        if outcome.weights is not None:
            raise InputError(WEIGHTED)
        published = self.recipe == "published"
        self.start_ = curve_start(outcome)
        outcome = since(outcome, self.start_)
        if not outcome.event.any():
            raise InputError("No patient had the event, so a forest cannot be trained. Check which values are events.")
        features, values = Features.learn(frame, not published, outcome)
        if not len(values):
            raise InputError("No predictor varies among these patients, so a forest cannot be trained. Add one.")

        n_trees = self.n_estimators or (TREES if published else usual_trees(len(frame)))
        seeds = self._random_numbers().randint(2**32, size=n_trees, dtype=np.uint32)
        plan = Plan(seeds, self.min_events, self.max_features, self.n_jobs)
        fit = PublishedModel.fit if published else partial(DefaultModel.fit, features)
        self.model_: PublishedModel | DefaultModel = fit(values, outcome, plan)

        self.features_ = features
        self.competes_ = bool(outcome.swapped().event.any())
        self.n_estimators_ = n_trees
        self.min_events_ = self.model_.min_events
        self.unique_times_ = self.model_.times
        self.fit_seconds_ = perf_counter() - began
        return self

    def prognoses(self, X: Predictors | None) -> list[Prognosis]:
        if X is None and isinstance(self.model_, DefaultModel):
            return list(self.model_.out_of_bag())
        return in_blocks(self.model_.prognosis, self.patients(X), self.n_estimators_ + 30, self.n_jobs)

    def predict_aggregated(self, X: Predictors | None, times: ArrayLike, competing: bool = False) -> np.ndarray:
        """Patients by times: the aggregated Kaplan-Meier curve, or one minus Aalen and Johansen's."""
        aggregation = Aggregation.of(self)
        return aggregation.survival(aggregation.leaves(self.patients(X)), as_times(times), competing)

    @computation
    def oob_survival(
        self, times: ArrayLike, given: float | None = None, *, progress: Progress | None = None
    ) -> np.ndarray:
        """Training patients, in their input order, by times: each from the part of the forest that left them out."""
        return self.predict_survival(None, times, given)

    @computation
    def oob_incidence(
        self, times: ArrayLike, competing: bool = False, *, progress: Progress | None = None
    ) -> np.ndarray:
        """The training patients' absolute risks, likewise."""
        return self.predict_incidence(None, times, competing)

    @computation
    def oob_risk(self, progress: Progress | None = None) -> np.ndarray:
        """Risks to rank the training patients by. Unlike their curves, these are free of the shift from leaving out.

        Leaving a patient out moves their prediction against their own outcome, so of two like patients the one who did
        worse gets the lower risk. Here each patient is instead placed among the same reference patients, all predicted
        without that patient, and takes the whole forest's risk at that place.
        """
        values = self.model_.training.values
        stride = 1 + len(values) // 1000
        risk = self.model_.prognosis(Patients(values[::stride])).summaries()[:, 0]
        rows = _references(values[::stride], risk)
        own, others = self.model_.beside(rows * stride)
        return _place_among(own, others, risk[rows])

    def patients(self, X: Predictors | None) -> Patients:
        """New patients, or the training patients, as the model takes them."""
        return self.model_.training if X is None else Patients(self.features_.of(X).T)

    def explainer(self) -> Explainer:
        model = self.model_
        names, players = self.features_.players(self.features_.encoder.names)
        reference = reference_patients(model.training.values, players)
        effects = model.event.parts.cox.effects if isinstance(model, DefaultModel) else None
        return Explainer(
            names, players, reference, model.use(), effects, lambda rows: model.prognosis(Patients(rows)), self.n_jobs
        )

    def _random_numbers(self) -> np.random.RandomState:
        return np.random.RandomState(self.random_state)  # type: ignore[arg-type]

    def _check_parameters(self) -> None:
        if self.recipe not in ("default", "published"):
            raise InputError('The recipe must be "default" or "published".')
        for name in "n_estimators", "min_events", "max_features":
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and int(value) >= 1):
                raise InputError(f"{name} must be a positive whole number, or None for the default.")


def _references(values: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Training rows with distinct predictors, evenly spread over the forest's `risk`. Any large group has one."""
    keys = row_keys(values.T)
    firsts = np.unique(keys, return_index=True)[1]
    if len(firsts) <= MAX_REFERENCES:
        return firsts
    spread = evenly_spaced(np.argsort(risk, kind="stable"), MAX_REFERENCES)
    return firsts[np.unique(keys[spread])]


def _place_among(own: np.ndarray, others: np.ndarray, risks: np.ndarray) -> np.ndarray:
    """`others` is patients by references, on the scale of `own`. `risks` are the whole forest's for the references."""
    others, risks, rows = np.sort(others, axis=1), np.sort(risks), np.arange(len(own))
    below, reached = ((others < own[:, None] * (1 + side * ROUNDING)).sum(axis=1) for side in (-1, 1))
    low, high = (others[rows, place.clip(0, len(risks) - 1)] for place in (below - 1, below))
    between = below - 1 + ((own - low) / (high - low).clip(1e-300)).clip(0, 1)
    place = np.where(reached > below, (below + reached - 1) / 2, between)
    # Beyond the references, a score keeps its order by a small part of its distance from the nearest.
    beyond = np.where(reached == 0, own / others[:, 0].clip(1e-300) - 1, 0) * risks[0]
    beyond += np.where(below == len(risks), 1 - others[:, -1] / own.clip(1e-300), 0) * (1 - risks[-1])
    return np.interp(place, np.arange(len(risks)), risks) + beyond / 10
