"""Table 1: the patients' characteristics at baseline, by group, with standardised mean differences."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort.encoding import as_frame
from survcore.cohort.levels import as_text, level_counts, pool_rare
from survcore.cohort.wording import short_number
from survcore.describe.grouping import FEW_VALUES
from survcore.describe.groups import Members, given_labels, members_of
from survcore.runtime.display import Displayed
from survcore.stats.outcome import checked_weights

MAX_PREDICTORS, MAX_LEVELS = 200, 20
HIGHEST_CODE = 6
BALANCED = 0.1  # the largest standardised difference that is usually called so

HIDDEN = "hidden"


class Quartiles(NamedTuple):
    """A number in each of several sets of patients. NaN is hidden, unless nobody has a value."""

    known: np.ndarray  # how many have a value
    quartiles: np.ndarray  # sets by the median and the lower and upper quartiles
    means: np.ndarray
    difference: float  # the largest standardised one, between the sets after the first

    @property
    def rows(self) -> list[list[str]]:
        cells = []
        for known, quartiles, mean in zip(self.known, self.quartiles, self.means, strict=True):
            if not np.isnan(quartiles).any():
                cells.append("{} ({} to {})".format(*map(short_number, quartiles)))
            else:
                cells.append("–" if not known else HIDDEN if np.isnan(mean) else f"mean {short_number(mean)}")
        return [["Median (quartiles)", *cells]]


class Levels(NamedTuple):
    """A category in each of several sets of patients. A count that is NaN is hidden."""

    known: np.ndarray
    names: list[str]
    counts: np.ndarray  # levels by sets
    difference: float
    weighted: dict[str, np.ndarray] | None = None  # each level's shares, which are then shown without counts

    @property
    def rows(self) -> list[list[str]]:
        rows = []
        form = "{1:.0%}" if self.weighted else "{0:,.0f} ({1:.0%})"
        for name, counts in zip(self.names, self.counts, strict=True):
            shares = self.weighted.get(name, counts * np.nan) if self.weighted else counts / self.known.clip(1)
            cells = zip(counts, shares, strict=True)
            rows.append([name, *(HIDDEN if np.isnan(cell).any() else form.format(*cell) for cell in cells)])
        return rows


Summary = Quartiles | Levels


@dataclass(frozen=True, repr=False)
class TableOne(Displayed):
    """The result of `table_one`.

    Attributes
    ----------
    table : as text, each number's median and quartiles, each level's count and share of known values, and the gaps.
    differences : each predictor's standardised mean difference; the largest of any two groups, if there are more.
    """

    names: list[str]  # of the sets of patients. Of several, the first is the others together
    sizes: np.ndarray
    summaries: dict[str, Summary]

    heading = "Patients at the start. Shares are of those with a value."

    @property
    def differences(self) -> pd.Series:
        return pd.Series({name: found.difference for name, found in self.summaries.items()}, dtype=float)

    @property
    def table(self) -> pd.DataFrame:
        rows = []
        for name, found in self.summaries.items():
            described = found.rows
            if (found.known < self.sizes).any():
                described.append(["Missing", *map("{:,}".format, self.sizes - found.known)])
            first = [name, *described[0], "–" if np.isnan(found.difference) else f"{found.difference:.2f}"]
            rows += [first, *(["", *row, ""] for row in described[1:])]
        headers = map("{} (n = {:,})".format, self.names, self.sizes)
        last = "Largest standardised difference" if len(self.names) > 3 else "Standardised difference"
        table = pd.DataFrame(rows, columns=["Predictor", "Value", *headers, last])
        return table if len(self.names) > 1 else table.iloc[:, :-1]


def table_one(X: pd.DataFrame, groups: ArrayLike | None = None, weights: ArrayLike | None = None) -> TableOne:
    """The baseline table of a paper, for the first 200 columns of `X`.

    Parameters
    ----------
    X : the patients' characteristics. The column that `groups` is named after is left out.
    groups : each patient's group. Those with none are left out.
    weights : sampling weights, for the quartiles, shares and differences. Counts stay patients.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> survcore.table_one(cohort.X, cohort.X["Hormone therapy"]).differences.idxmax()
    'Menopause'

    References
    ----------
    Austin (2009), Stat Med 28:3083. For a category, Yang and Dalton (2012), SAS Global Forum paper 335.
    """
    frame = as_frame(X).drop(columns=getattr(groups, "name", None) or [], errors="ignore")
    return baseline_table(frame, members_of(given_labels(groups, len(frame))), checked_weights(weights, len(frame)))


def baseline_table(X: pd.DataFrame, members: Members, weights: np.ndarray | None = None) -> TableOne:
    """The first set of patients is these groups together, so that nobody left out can be found by subtraction."""
    everyone = pd.Index(np.concatenate(list(members.values())))
    names, places = list(members), list(map(everyone.get_indexer, members.values()))
    if len(members) > 1:
        names, places = ["All groups", *names], [np.arange(len(everyone)), *places]
    weights = None if weights is None else weights[everyone]
    columns = X.iloc[everyone, :MAX_PREDICTORS].items()
    summaries = {name: summarise(column, places, MAX_LEVELS, weights) for name, column in columns}
    return TableOne(names, np.array(list(map(len, places))), summaries)


def summarise(
    column: pd.Series, parts: list[np.ndarray], most_levels: int = MAX_LEVELS, weights: np.ndarray | None = None
) -> Summary:
    """One predictor in each of `parts`, of which the first is all the others together."""
    if _is_measured(column):
        return _number(column.to_numpy(float, na_value=np.nan), parts, weights)
    return _category(pool_rare(column, most_levels), parts, weights)


def _is_measured(column: pd.Series) -> bool:
    """False for a category, and for a number that is a code: it has a few values that patients share."""
    if column.dtype.kind not in "fiu":
        return False
    values = column.dropna().unique()
    few = len(values) <= FEW_VALUES or np.isin(values, np.arange(HIGHEST_CODE + 1)).all()
    return not (few and column.count() >= 2 * len(values))


def _number(values: np.ndarray, parts: list[np.ndarray], weights: np.ndarray | None) -> Quartiles:
    known = [part[~np.isnan(values[part])] for part in parts]
    rows = np.full((len(parts), 5), np.nan)  # the three quartiles, the mean and the variance
    method: Any = "linear" if weights is None else "inverted_cdf"
    for row, part in zip(rows, known, strict=True):
        own = None if weights is None else weights[part]
        count = len(part) if own is None else np.count_nonzero(own)
        if count:
            row[:3] = np.quantile(values[part], [0.5, 0.25, 0.75], method=method, weights=own)
            row[3] = np.average(values[part], weights=own)
        if count > 1:
            row[4] = np.cov(values[part], aweights=own)
    moments = [(row[3:4], row[4:, None]) for row in rows[1:] if not np.isnan(row[4])]
    difference = np.nan if np.isnan(rows[:, 3]).any() else _largest_difference(moments)
    return Quartiles(np.array(list(map(len, known))), rows[:, :3], rows[:, 3], difference)


def _category(labels: pd.Categorical, parts: list[np.ndarray], weights: np.ndarray | None) -> Levels:
    names = list(map(as_text, labels.categories))
    totals = counts = np.array([level_counts(labels.codes[part], len(names)) for part in parts])
    if weights is not None:
        totals = np.array([np.bincount(labels.codes[part] + 1, weights[part], len(names) + 1)[1:] for part in parts])
    shares = totals / totals.sum(axis=1, keepdims=True).clip(1e-300)
    difference = _largest_difference([(p, np.diag(p) - np.outer(p, p)) for p in shares[1:] if p.any()])
    weighted = None if weights is None else dict(zip(names, shares.T, strict=True))
    return Levels(counts.sum(axis=1), names, counts.T, difference, weighted)


def _largest_difference(moments: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Between any two groups' means, in units of their pooled spread; for levels, Yang and Dalton's form."""
    distances = []
    for (mean, spread), (other, other_spread) in combinations(moments, 2):
        apart = mean - other
        pooled = (spread + other_spread) / 2
        scaled = np.linalg.pinv(pooled, 1e-10, hermitian=True) @ apart
        overlap = np.allclose(pooled @ scaled, apart, atol=1e-9)
        distances.append(np.sqrt(abs(apart @ scaled)) if overlap else np.nan)
    return float(np.max(distances)) if distances else np.nan
