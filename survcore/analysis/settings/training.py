"""Settings for the forest."""

from dataclasses import dataclass

from survcore.analysis.settings.kinds import one_of, setting, whole

RECIPES = ("default", "published")
MAX_TREES = 5_000


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    recipe: str = setting("default", one_of(RECIPES), "which forest")
    n_trees: int | None = setting(None, whole(20, MAX_TREES), "default 100 to 500, by the cohort's size")
