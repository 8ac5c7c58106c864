"""A category's levels: how they are written, and how rare ones are pooled."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

SMALLEST_SHARED = 5  # patients in any level or group that a shared result names


def as_text(value: object) -> str:
    """A gap turns a column of 1 and 2 into 1.0 and 2.0, which must stay the same levels and IDs."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def range_names(cuts: Collection[float]) -> list[str]:
    """Such as "Up to 3", "Over 3 to 9" and "Over 9"."""
    ends = [f"{cut:.10g}" for cut in cuts]
    return [f"Up to {ends[0]}", *(f"Over {low} to {high}" for low, high in pairwise(ends)), f"Over {ends[-1]}"]


def level_counts(codes: np.ndarray, n_levels: int = 0) -> np.ndarray:
    """How many have each code. Gaps, which are -1, are not counted."""
    return np.bincount(codes.astype(np.intp, copy=False) + 1, minlength=n_levels + 1)[1:]


def split_rare(counts: ArrayLike, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The codes of the levels to keep and of those to pool, each in order. At most `most` remain, with the pool."""
    by_size = np.argsort(-np.asarray(counts), kind="stable")
    kept = most if len(by_size) <= most else most - 1
    return np.sort(by_size[:kept]), np.sort(by_size[kept:])


def pool_name(n_levels: int) -> str:
    return "A rare level" if n_levels == 1 else f"{n_levels:,} rarer levels"


def pool_rare(values: pd.Series | pd.Categorical, most: int) -> pd.Categorical:
    """The levels in use, with the rare ones as one."""
    labels = pd.Categorical(values).remove_unused_categories()
    kept, rare = split_rare(labels.value_counts(), most)
    if not len(rare):
        return labels
    names = list(map(as_text, labels.categories[kept]))
    pool = pool_name(len(rare))
    codes = np.where(np.isin(labels.codes, rare), len(kept), pd.Index(kept).get_indexer(labels.codes))
    return pd.Categorical.from_codes(codes, [*names, f"{pool} " if pool in names else pool])
