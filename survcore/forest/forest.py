"""A forest of either recipe: a table of patients in, curves out."""

from functools import partial
from numbers import Integral
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort import as_frame
from survcore.explanation import Explainer, Explanation, reference_patients
from survcore.forest.aggregation import Aggregation
from survcore.forest.default.model import DefaultModel, usual_trees
from survcore.forest.out_of_bag import choose_references, place_among
from survcore.forest.published.model import TREES, PublishedModel
from survcore.forest.support import curve_ends
from survcore.forest.trees import Curves, Patients, Plan, in_blocks
from survcore.regression.features import Features
from survcore.runtime import InputError, Progress, one_blas_thread, require_memory, span
from survcore.stats.absolute_risk import as_times, conditional_risk
from survcore.stats.concordance import concordance
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import curve_start, since

Predictors: TypeAlias = pd.DataFrame | ArrayLike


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


class Forest:
    """`DipolarForest` documents this, and makes it a scikit-learn estimator. That library is slow to import."""

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        min_events: int | None = None,
        max_features: int | None = None,
        recipe: str = "default",
        n_jobs: int | None = -1,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_events = min_events
        self.max_features = max_features
        self.recipe = recipe
        self.n_jobs = n_jobs
        self.random_state = random_state

    @one_blas_thread
    def fit(self, X: Predictors, y: np.ndarray | Outcome, progress: Progress | None = None) -> Self:
        """`X` may hold text categories and gaps. `y` is `cohort.y`, or comes from `survcore.outcome`."""
        self._check_parameters()
        frame, published = as_frame(X), self.recipe == "published"
        outcome = Outcome.of(y, len(frame))
        outcome = since(outcome, start := curve_start(outcome))
        if not outcome.event.any():
            raise InputError("No patient had the event, so a forest cannot be trained. Check which values are events.")
        features, values = Features.learn(frame, not published, span(progress, 0, 0.05), outcome)
        if not len(values):
            raise InputError("No predictor varies among these patients, so a forest cannot be trained. Add one.")

        n_trees = self.n_estimators or (TREES if published else usual_trees(len(frame)))
        seeds = self._random_numbers().randint(2**32, size=n_trees, dtype=np.uint32)
        plan = Plan(seeds, self.min_events, self.max_features, self.n_jobs)
        fit = PublishedModel.fit if published else partial(DefaultModel.fit, features)
        self.model_: PublishedModel | DefaultModel = fit(values, outcome, plan, span(progress, 0.05, 1))

        self.features_, self.start_, self.competes_ = features, start, bool((outcome.ended & ~outcome.event).any())
        self.n_estimators_, self.min_events_ = n_trees, self.model_.min_events
        self.unique_times_, self.n_features_in_ = self.model_.times, frame.shape[1]
        self.missing_ = frame.isna().to_numpy()
        if isinstance(X, pd.DataFrame):
            self.feature_names_in_ = np.array(frame.columns, object)
        return self

    def predict(self, X: Predictors, progress: Progress | None = None) -> np.ndarray:
        """Risk from 0 to 1, higher is worse: the mean absolute risk over the training event times."""
        return self.curves(X, (), progress).risk

    def predict_incidence(
        self, X: Predictors | None, times: ArrayLike, competing: bool = False, progress: Progress | None = None
    ) -> np.ndarray:
        """Patients by times: the absolute risk of the event or, if `competing`, of the competing event."""
        patients, times = self.patients(X), as_times(times)
        if competing and not self.competes_:
            return np.zeros((len(patients.values), len(times)))
        survival = self._curves(patients, times, competing, False, progress).survival
        return np.subtract(1, survival, out=survival)

    def predict_survival(
        self, X: Predictors | None, times: ArrayLike, progress: Progress | None = None, *, given: float | None = None
    ) -> np.ndarray:
        """Patients by times: one minus the absolute risk. With `given`, for those free of both events at that time."""
        if not given:
            return self._curves(self.patients(X), as_times(times), False, False, progress).survival
        risk = self.predict_incidence(X, np.r_[given, as_times(times)], False, span(progress, 0, 0.6))
        other = self.predict_incidence(X, given, True, span(progress, 0.6, 1))
        return 1 - conditional_risk(risk[:, 1:], risk[:, :1], other)

    def predict_median(self, X: Predictors, progress: Progress | None = None) -> np.ndarray:
        """When each curve falls to one half; infinite if that is not reached."""
        return self.curves(X, (), progress).median

    def predict_aggregated(self, X: Predictors | None, times: ArrayLike, competing: bool = False) -> np.ndarray:
        """Patients by times: the aggregated Kaplan-Meier curve, or one minus Aalen and Johansen's."""
        aggregation = Aggregation.of(self.fitted())
        return aggregation.survival(aggregation.leaves(self.patients(X)), as_times(times), competing)

    def explain(self, X: Predictors, time: float, seed: int = 0, progress: Progress | None = None) -> Explanation:
        """Each predictor's part in each patient's risk at `time`, as Shapley values."""
        return explain(self, X, time, seed, progress)

    def oob_survival(
        self, times: ArrayLike, progress: Progress | None = None, *, given: float | None = None
    ) -> np.ndarray:
        """Training patients, in their input order, by times: each from the part of the forest that left them out."""
        return self.predict_survival(None, times, progress, given=given)

    def oob_incidence(self, times: ArrayLike, competing: bool = False, progress: Progress | None = None) -> np.ndarray:
        return self.predict_incidence(None, times, competing, progress)

    @one_blas_thread
    def oob_risk(self, progress: Progress | None = None) -> np.ndarray:
        """Risks to rank the training patients by. Unlike their curves, these are free of the shift from leaving out."""
        values = self.patients(None).values
        sample = values[:: 1 + len(values) // 1000]
        risk = self._curves(Patients(sample), np.empty(0), False, True, span(progress, 0, 0.2)).risk
        rows = choose_references(sample, risk)
        own, others = self.model_.beside(rows * (1 + len(values) // 1000), span(progress, 0.2, 1))
        return place_among(own, others, risk[rows])

    def predict_survival_function(self, X: Predictors, return_array: bool = False) -> np.ndarray:
        """scikit-survival's step functions or, with `return_array`, their values at `unique_times_`."""
        from sksurv.functions import StepFunction

        outcome = self.fitted().outcome
        if return_array:
            return self.predict_survival(X, self.unique_times_)
        # A step function's domain is the range of its times.
        times = np.unique(np.r_[0, self.unique_times_, outcome.time.max()])
        return np.array([StepFunction(times, curve) for curve in self.predict_survival(X, times)], object)

    def score(self, X: Predictors, y: np.ndarray) -> float:
        """Harrell's C; with a competing event, Wolbers'."""
        return concordance(Outcome.of(y), self.predict(X))

    def curves(self, X: Predictors | None, times: ArrayLike, progress: Progress | None = None) -> Curves:
        """Survival at `times`, risk and median in one pass. With no `X`, of the training patients out of bag."""
        curves = self._curves(
            self.patients(X), as_times(times), False, True, span(progress, 0, 0.5 + (X is not None) / 2)
        )
        return curves._replace(risk=self.oob_risk(span(progress, 0.5, 1))) if X is None else curves

    def curve_ends(self, patients: Patients, progress: Progress | None = None) -> np.ndarray:
        """The time after which too few similar patients are still followed for each patient's curve to be shown."""
        if isinstance(self.model_, DefaultModel):
            return self.model_.follow_up.of(patients.values)
        return curve_ends(self.model_.trees, self.model_.outcome[self.model_.order], patients, self.n_jobs, progress)

    def patients(self, X: Predictors | None) -> Patients:
        """New patients, or the training patients, as the model takes them."""
        model = self.fitted()
        return model.training if X is None else Patients(self.features_.of(X).T)

    def fitted(self) -> PublishedModel | DefaultModel:
        return self.model_

    def _curves(
        self, patients: Patients, times: np.ndarray, competing: bool, summarised: bool, progress: Progress | None
    ) -> Curves:
        n = len(patients.values)
        require_memory(8 * n * len(times), "Predicting", "Ask for fewer patients or times at once.")
        curves = Curves(np.empty((n, len(times))), np.empty(n), np.empty(n))
        of_block = partial(self.model_.curves, times, competing, summarised)
        for block, part in in_blocks(of_block, patients, self.n_estimators_ + len(times), self.n_jobs, progress):
            curves.survival[block], curves.risk[block], curves.median[block] = part
        return curves

    def _random_numbers(self) -> np.random.RandomState:
        return np.random.RandomState(self.random_state)  # type: ignore[arg-type]

    def _check_parameters(self) -> None:
        if self.recipe not in ("default", "published"):
            raise InputError('The recipe must be "default" or "published".')
        for name in "n_estimators", "min_events", "max_features":
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and int(value) >= 1):
                raise InputError(f"{name} must be a positive whole number, or None for the default.")
