"""How a predictor divides a cohort into groups, and whether those have an order."""

import re

import numpy as np
import pandas as pd

from survcore.cohort.levels import pool_rare, range_names
from survcore.runtime import InputError
from survcore.stats.arrays import roundest

MAX_GROUPS = 8
FEW_VALUES = 5  # a number with no more values than this is grouped by value
_RANKS = {
    word: float(rank)
    for words in ("0 i ii iii iv v", "none mild moderate severe", "low middle high", "low medium", "low intermediate")
    for rank, word in enumerate(words.split())
}


def usual_grouping(X: pd.DataFrame) -> str:
    """A treatment if a name says so; else the first category with a few levels, or else the first predictor."""
    if not X.shape[1]:
        raise InputError("There are no predictors to group by. Choose some on the Data page.")
    few = [name for name, dtype in X.dtypes.items() if 2 <= len(getattr(dtype, "categories", ())) <= FEW_VALUES]
    treatments = [name for name in X if re.search(r"(?i)treat|therapy|(\b|_)(arm|rx|trt)(\b|_)", name)]
    return next(iter([*(name for name in treatments if 2 <= X[name].nunique() <= FEW_VALUES), *few, X.columns[0]]))


def group_labels(column: pd.Series, cut_points: tuple[float, ...] = ()) -> pd.Categorical:
    """A category's levels; a number's few values, or its ranges, by default two. The rarest of many are joined."""
    return pool_rare(_ranges(column, cut_points) if column.dtype.kind == "f" else column, MAX_GROUPS)


def is_cut(column: pd.Series) -> bool:
    """Whether this is a number of too many values to be grouped by each."""
    return column.dtype.kind == "f" and column.nunique() > FEW_VALUES


def _ranges(column: pd.Series, cut_points: tuple[float, ...]) -> pd.Categorical:
    values, known = column.to_numpy(), np.unique(column.dropna())
    if not cut_points and not is_cut(column):
        return pd.Categorical(values).rename_categories(lambda value: f"{value:.15g}")
    cuts = sorted(set(cut_points)) or [_shortened(min(np.nanmedian(values), known[-2]), known)]
    if len(cuts) >= MAX_GROUPS:
        raise InputError(f"At most {MAX_GROUPS} groups can be compared. Give fewer cut points.")
    return pd.Categorical.from_codes(np.where(np.isnan(values), -1, np.searchsorted(cuts, values)), range_names(cuts))


def _shortened(cut: float, known: np.ndarray) -> float:
    """A cut of many digits, such as a logarithm, becomes the roundest that moves nobody to the other group."""
    if f"{cut:.6g}" == f"{cut:.10g}":
        return cut
    return roundest(cut, np.nextafter(known[known > cut][0], -np.inf))


def natural_ranks(names: list[str]) -> np.ndarray | None:
    """Each group's place, if the names show an order, as "Stage II", "T3", "Over 5 to 9" and "mild" do."""
    keys, shapes = [], set()
    for name in names:
        words = re.findall(r"-?\d+(?:\.\d+)?|[^\W\d]+", re.sub(r"(?<=\w)-", " ", name.lower()))
        ranks = [_RANKS.get(word) if word.isalpha() or "_" in word else float(word) for word in words]
        known = [rank for rank in ranks if rank is not None]
        if not known:
            return None
        rest = tuple(word for word, rank in zip(words, ranks, strict=True) if rank is None)
        keys.append((known[0], not re.match("<|≤|up to|under", name.lower())))
        shapes.add(tuple(word for word in rest if word not in ("up", "to", "over", "under")))
    # Numbered centres or arms are names, not amounts.
    named = any(word in ("centre", "center", "site", "arm", "hospital") for shape in shapes for word in shape)
    if len(shapes) > 1 or named or len(set(keys)) < len(keys):
        return None
    return np.array([sorted(keys).index(key) for key in keys], float)
