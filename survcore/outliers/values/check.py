"""Is each record possible? This looks at the predictors alone, and fits no model of the outcome."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort import Cohort, as_frame
from survcore.cohort.wording import count, listing
from survcore.outliers.values.doubt import (
    NO_LIMITS,
    WORTH_A_LOOK,
    WRONG,
    Doubt,
    Ranges,
    in_words,
    limits,
    swapped_values,
    typed,
)
from survcore.outliers.values.extremes import MOST_GRADES, Sorted, extremes, is_code, repeated_codes
from survcore.outliers.values.levels import FEW_LEVELS, MOST_CODES, lone_pairs, stray_grades, stray_levels
from survcore.outliers.values.relations import contradictions, parts_above_wholes
from survcore.outliers.values.suggestions import suggest, weigh
from survcore.runtime import Progress, computation
from survcore.runtime.display import Displayed
from survcore.stats.arrays import chunks

MOST_SWAPPED = 100  # columns
MOST_SUGGESTED = 200  # distinct values of a column: with more outside it, the range is the likelier fault


@dataclass(frozen=True, eq=False, repr=False)
class ValueCheck(Displayed):
    """The result of `check_values`.

    Attributes
    ----------
    table : a row for each doubtful value, the most doubtful first, with the columns
        row : the patient's position. column, value : as text.
        chance : about how many such values a sound cohort like this one would hold.
        reason : a sentence that leads with the value. suggestion : the likely right value, or "".
    notes : sentences on allowed ranges that could not be used.
    """

    table: pd.DataFrame
    notes: tuple[str, ...] = ()

    @property
    def wrong(self) -> pd.DataFrame:
        """The rows of `table` that look wrong. The others are only unusual."""
        return self.table[self.table["chance"] <= WRONG]

    @property
    def finding(self) -> str:
        wrong = self.wrong
        if wrong.empty:
            return "No value looks wrong."
        verb = "looks" if len(wrong) == 1 else "look"
        return f"{count(len(wrong), 'value')} {verb} wrong, in {listing(wrong['column'].unique(), 4)}."

    heading = finding
    printed = wrong

    def in_words(self, cohort: Cohort) -> pd.DataFrame:
        """The values that look wrong, as a table to show."""
        rows = self.wrong["row"].to_numpy()
        in_file = {} if cohort.rows is None else {"Row in the file": cohort.rows[rows]}
        return pd.DataFrame(
            {"What looks wrong": self.wrong["reason"].to_numpy(), "Patient": cohort.ids[rows]} | in_file
        )

    def blanked(self, X: pd.DataFrame) -> pd.DataFrame:
        """A copy with a gap in place of each value that looks wrong."""
        blanked = X.copy(deep=False)
        for name, rows in self.wrong.groupby("column")["row"]:
            blanked[name] = X[name].mask(np.isin(np.arange(len(X)), rows))
        return blanked


@computation
def check_values(
    X: pd.DataFrame | ArrayLike, ranges: Ranges | None = None, progress: Progress | None = None
) -> ValueCheck:
    """Find the values that look wrong, from the predictors alone.

    Parameters
    ----------
    X : the predictors, a row for each patient.
    ranges : for some columns, the lowest and highest allowed value. Either may be None.

    Notes
    -----
    docs/reference/outliers.md lists the checks.

    Examples
    --------
    >>> survcore.check_values(survcore.load_sample("pbc").X, {"Age": (18, 100)}).wrong
    """
    frame = as_frame(X).infer_objects()
    if frame.empty:
        return ValueCheck(_as_table([]))
    is_number = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], bool)
    names, values = frame.columns[is_number].tolist(), frame.loc[:, is_number].to_numpy(float, na_value=np.nan).T
    values = np.ascontiguousarray(np.where(np.isfinite(values), values, np.nan))
    allowed = {str(name): limits(name, ends) for name, ends in (ranges or {}).items()}

    doubts, distinct = _doubtful_numbers(names, values, allowed)
    for name, column, n_values in zip(names, values, distinct, strict=True):
        if 2 < n_values <= MOST_CODES and name not in allowed:
            doubts += stray_grades(name, column)
    columns = dict(zip(names, values, strict=True))
    for doubt in doubts:
        if doubt.chance <= WRONG:
            columns[doubt.column][doubt.row] = np.nan
    measured = distinct > FEW_LEVELS
    doubts += contradictions(list(compress(names, measured)), values[measured])
    doubts += parts_above_wholes(names, values)

    categories = dict(frame.loc[:, ~is_number])
    for name, column in categories.items():
        doubts += stray_levels(name, column, frame.shape[1])
    doubts += lone_pairs(categories | dict(compress(columns.items(), ~measured)))

    unused = [name for name in allowed if name not in columns]
    notes = [f"The allowed range of {name} is not used, since it is not a numeric predictor." for name in unused]
    return ValueCheck(_as_table(doubts), tuple(notes))


def _as_table(doubts: list[Doubt]) -> pd.DataFrame:
    """The strongest doubt about each cell."""
    table = pd.DataFrame(doubts, columns=Doubt._fields).astype({"row": int, "chance": float})
    table = table[table["chance"] < WORTH_A_LOOK].sort_values(["chance", "row"])
    return table.drop_duplicates(["row", "column"]).reset_index(drop=True)


def _doubtful_numbers(
    names: list[str], values: np.ndarray, allowed: dict[str, tuple[float, float]]
) -> tuple[list[Doubt], np.ndarray]:
    """The doubts, and the number of distinct values in each column. `values` is columns by patients."""
    doubts: list[Doubt] = []
    usual, distinct = np.empty((len(names), 2)), np.empty(len(names))  # percentiles 5 and 95
    searched = max(1, np.nan_to_num(values[:, :200] * (values[:, :200] - 1)).any(axis=1).sum())  # 0 and 1 have no tails
    for part in chunks(len(names), values.shape[1]):
        ordered = Sorted.of(values[part])
        usual[part] = np.c_[ordered.quantile(0.05), ordered.quantile(0.95)]
        distinct[part] = ordered.distinct.ravel()
        found = defaultdict[int, list](list, {place: [] for place, name in enumerate(names[part]) if name in allowed})
        for extreme in extremes(ordered, searched):
            found[extreme.column].append(extreme)
        codes = list(repeated_codes(ordered))
        for place in sorted({*found, *dict(codes)}):
            column, step = part.start + place, ordered.step.item(place)
            name, known = names[column], ordered.values[place, : ordered.known.item(place)]
            chances = {
                each.value: weigh(each, name, known, step, distinct[column] <= MOST_GRADES) for each in found[place]
            }
            chances |= {code: WRONG / 10 for where, code in codes if where == place}
            for value, words in _in_words(name, known, step, chances, usual[column], *allowed.get(name, NO_LIMITS)):
                doubts += [Doubt(row, name, *words) for row in np.flatnonzero(values[column] == value)]
    if len(names) <= MOST_SWAPPED:
        doubts = [_with_swap(doubt, names, values, usual, distinct) for doubt in doubts]
    return doubts, distinct


def _in_words(
    name: str, known: np.ndarray, step: float, chances: dict[float, float], usual: np.ndarray, low: float, high: float
) -> Iterator[tuple[float, tuple]]:
    """Each doubtful value of one sorted column, with the rest of its `Doubt`. A limit alone decides on its side."""
    chances = {value: chances[value] for value in chances if np.isinf(high if value > known[len(known) // 2] else low)}
    chances |= dict.fromkeys(known[(known < low) | (known > high)], 0.0)
    sound = known[~np.isin(known, [value for value in chances if chances[value] <= WRONG])]
    for value, chance in chances.items():
        if not low <= value <= high:
            reason = f"; the allowed range is {in_words(low, high)}."
        elif sound[0] < value < sound[-1] and chance <= WRONG and is_code(value, step):
            reason = ", which is far commoner than the values near it."
        else:
            reason = f"; most are {in_words(*usual)}."
        is_mended = chance <= 10 * WRONG and len(chances) <= MOST_SUGGESTED
        suggestion, why = suggest(name, value, sound, step) if is_mended else ("", "")
        yield value, (typed(value), chance, f"{name} is {typed(value)}{reason} {why}".rstrip(), suggestion)


def _with_swap(doubt: Doubt, names: list[str], values: np.ndarray, usual: np.ndarray, distinct: np.ndarray) -> Doubt:
    """The doubt, retold if the record would be ordinary with this value and one other changed round."""
    if not 0 < doubt.chance <= 10 * WRONG:
        return doubt
    column, record = names.index(doubt.column), values[:, doubt.row]
    middle, reach = usual.mean(axis=1), np.ptp(usual, axis=1) / 2
    moved = np.abs(record[column] - middle)
    fits = (np.abs(record - middle[column]) <= 2 * reach[column]) & (moved <= 2 * reach)
    far = (0.8 + 0.3 * np.log(len(names))) * reach  # among many columns, some are far out by chance
    misplaced = np.abs(record - middle) > np.maximum(far, 0.7 * reach + moved)
    others = [
        (names[other], typed(record[other]))
        for other in np.flatnonzero(fits & misplaced & (distinct > MOST_GRADES))
        if np.mean((values[other] - record[other]) * (record - middle)[other] >= 0) <= 0.02
    ]
    return swapped_values(doubt.row, doubt.chance, (doubt.column, doubt.value), *others) if len(others) == 1 else doubt
