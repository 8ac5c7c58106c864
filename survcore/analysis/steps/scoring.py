"""How well the models predict: in cross-validation or, if `external`, on the new patients."""

from dataclasses import replace
from functools import partial

from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.predicting import calculator, scorable_patients
from survcore.analysis.steps.training import forest
from survcore.calculator.making import saved_forest
from survcore.cohort import Cohort
from survcore.describe import censoring, groups
from survcore.runtime import Progress, Result, span
from survcore.stats.outcome import Outcome
from survcore.validation import held_out, models, scores
from survcore.validation.estimates import Estimate
from survcore.validation.held_out import HeldOut, Scored
from survcore.validation.models import FOREST, RANDOM_FOREST, Split

SAVED_FOREST = "Saved forest"
FOREST_SHARE = 0.6  # of the time that fitting every model takes


def risk_groups(analysis: Analysis) -> Result[groups.Comparison]:
    """Thirds by cross-validated risk. In a large cohort they hold only the patients who were held out."""
    patients, predicted = scored_patients(analysis), _forest(analysis, False)

    def compute(cohort: Cohort, progress: Progress) -> groups.Comparison:
        return groups.compare_risk_groups(cohort.subset(patients.get().rows), predicted.get(progress).risk)

    return analysis.result("risk groups", compute)


def ranking(analysis: Analysis) -> Result[Estimate]:
    """The C of the risks that made the risk groups. They differ clearly only if its lower limit is above 0.5."""
    patients, predicted = scored_patients(analysis), _forest(analysis, False)
    return analysis.result(
        "ranking", lambda _, progress: scores.held_out_concordance(patients.get(), predicted.get(progress))
    )


def accuracy(analysis: Analysis, external: bool = False) -> Result[scores.Evaluation]:
    patients, predicted = scored_patients(analysis, external), predictions(analysis, external)
    horizon = analysis.settings.horizon

    def compute(_: Cohort, progress: Progress) -> scores.Evaluation:
        found = predicted.get(span(progress, 0, 0.7))
        return scores.score_models(patients.get(), found, horizon, span(progress, 0.7, 1))

    return analysis.result(f"accuracy {external}", compute)


def new_censoring_dependence(analysis: Analysis) -> Result[censoring.Dependence]:
    new = scorable_patients(analysis)

    def compute(cohort: Cohort, progress: Progress) -> censoring.Dependence:
        return censoring.censoring_dependence(replace(cohort, X=new.get().X, y=new.get().y), progress)

    return analysis.result("new dependence", compute)


def scored_patients(analysis: Analysis, external: bool = False) -> Result[Scored]:
    seed = analysis.settings.seed
    if not external:
        return analysis.result("folds", lambda cohort, _: held_out.cross_validation(cohort.outcome, seed))
    new = scorable_patients(analysis)
    return analysis.result(
        "external outcomes", lambda cohort, _: held_out.external_validation(cohort.outcome, Outcome.of(new.get().y))
    )


def predictions(analysis: Analysis, external: bool = False) -> Result[dict[str, HeldOut]]:
    """Each model is a result of its own, so that changing the forest or adding a rival refits no other."""
    settings, own = analysis.settings, _forest(analysis, external)
    rivals = {name: _held_out(analysis, name, model, external) for name, model in scores.RIVALS.items()}
    if settings.compare_random_forest and not models.why_no_random_forest(analysis.analysed.outcome):
        model = partial(models.random_forest, seed=settings.seed)
        rivals[RANDOM_FOREST] = _held_out(analysis, RANDOM_FOREST, model, external)

    def compute(_: Cohort, progress: Progress) -> dict[str, HeldOut]:
        found, rest = {FOREST: own.get(span(progress, 0, FOREST_SHARE))}, span(progress, FOREST_SHARE, 1)
        for place, (name, rival) in enumerate(rivals.items()):
            found[name] = rival.get(span(rest, place / len(rivals), (place + 1) / len(rivals)))
        return found

    return analysis.result(f"predictions {external}", compute)


def saved_predictions(analysis: Analysis, external: bool = False) -> Result[dict[str, HeldOut]]:
    """Those of the default forest's smooth copy, which Predict shows and a saved model holds."""
    settings, made = analysis.settings, calculator(analysis)

    def already_made(split: Split, progress: Progress) -> models.Prediction:
        return models.of_forest(made.get(span(progress, 0, 0.8)), split, span(progress, 0.8, 1))

    afresh = partial(saved_forest, n_trees=settings.n_trees, seed=settings.seed)
    found = _held_out(analysis, SAVED_FOREST, already_made if external else afresh, external)
    return analysis.result(f"saved predictions {external}", lambda _, progress: {FOREST: found.get(progress)})


def _forest(analysis: Analysis, external: bool) -> Result[HeldOut]:
    """New patients are predicted by the very forest of the Forest page."""
    settings, trained = analysis.settings, forest(analysis)

    def already_trained(split: Split, progress: Progress) -> models.Prediction:
        return models.of_forest(trained.get(span(progress, 0, 0.8)), split, span(progress, 0.8, 1))

    afresh = partial(models.forest, n_trees=settings.n_trees, recipe=settings.recipe, seed=settings.seed)
    return _held_out(analysis, FOREST, already_trained if external else afresh, external)


def _held_out(analysis: Analysis, name: str, model: models.Model, external: bool) -> Result[HeldOut]:
    patients, new = scored_patients(analysis, external), scorable_patients(analysis) if external else None
    n_jobs = 1 if name in (FOREST, SAVED_FOREST, RANDOM_FOREST) else -1  # forests spread their own trees

    def compute(cohort: Cohort, progress: Progress) -> HeldOut:
        scored = patients.get()
        if new is None:
            return held_out.cross_validate(model, cohort.X, cohort.outcome, scored, progress, n_jobs)
        return HeldOut(*model(Split(cohort.X, cohort.outcome, new.get().X, len(scored.rows), scored.given), progress))

    return analysis.result(f"{name} {external}", compute)
