"""Is each record possible? This looks at the predictors alone, and fits no model of the outcome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort import Cohort, as_frame
from survcore.cohort.wording import count, listing
from survcore.outliers.values.columns import NumberColumns
from survcore.outliers.values.doubt import WORTH_A_LOOK, WRONG, Doubt, Ranges, limits
from survcore.outliers.values.levels import FEW_LEVELS, MOST_CODES, MOST_PAIRED, lone_pairs, stray_grades, stray_levels
from survcore.outliers.values.relations import contradictions, parts_above_wholes
from survcore.runtime import Progress, one_blas_thread, span
from survcore.runtime.display import Displayed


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


@one_blas_thread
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

    numbers = NumberColumns(names, values, allowed)
    doubts = numbers.doubts(span(progress, 0, 0.7))
    for place in np.flatnonzero((numbers.distinct > 2) & (numbers.distinct <= MOST_CODES)):
        if names[place] not in allowed:
            doubts += stray_grades(names[place], values[place])
    places = {name: place for place, name in enumerate(names)}
    for doubt in doubts:
        if doubt.chance <= WRONG:
            values[places[doubt.column], doubt.row] = np.nan
    measured = numbers.distinct > FEW_LEVELS
    doubts += contradictions([name for name, kept in zip(names, measured, strict=True) if kept], values[measured])
    doubts += parts_above_wholes(names, values)

    categories = {name: frame[name] for name in frame.columns[~is_number]}
    for name, column in categories.items():
        doubts += stray_levels(name, column, frame.shape[1])
    coded = {names[place]: pd.Series(values[place]) for place in np.flatnonzero(~measured)[:MOST_PAIRED]}
    doubts += lone_pairs(categories | coded)

    unused = [name for name in allowed if name not in places]
    notes = [f"The allowed range of {name} is not used, since it is not a numeric predictor." for name in unused]
    return ValueCheck(_as_table(doubts), tuple(notes))


def _as_table(doubts: list[Doubt]) -> pd.DataFrame:
    """The strongest doubt about each cell."""
    table = pd.DataFrame(doubts, columns=Doubt._fields).astype({"row": int, "chance": float})
    table = table[table["chance"] < WORTH_A_LOOK].sort_values(["chance", "row"])
    return table.drop_duplicates(["row", "column"]).reset_index(drop=True)
