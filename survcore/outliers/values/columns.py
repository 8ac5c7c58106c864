"""Each doubtful number of a table, found against its column or the user's range, and put in words."""

from collections.abc import Iterator

import numpy as np

from survcore.outliers.values.doubt import WRONG, Doubt, in_words, swapped_values, typed
from survcore.outliers.values.extremes import MOST_GRADES, Sorted, extremes, is_code, repeated_codes
from survcore.outliers.values.suggestions import suggest, weigh
from survcore.runtime import Progress
from survcore.stats.arrays import chunks

MOST_SWAPPED = 100  # columns
MOST_SUGGESTED = 200  # distinct values of a column: with more outside it, the range is the likelier fault


class NumberColumns:
    """`values` is columns by patients. After `doubts`, `distinct` counts the values of each."""

    def __init__(self, names: list[str], values: np.ndarray, allowed: dict[str, tuple[float, float]]) -> None:
        self.names, self.values, self.allowed = names, values, allowed
        self.usual = np.full((2, len(names)), np.nan)  # percentiles 5 and 95
        self.distinct = np.zeros(len(names), int)

    def doubts(self, progress: Progress | None) -> list[Doubt]:
        found: list[tuple[int, Doubt]] = []
        first = self.values[:, :200]
        searched = max(1, ((first != 0) & (first != 1) & ~np.isnan(first)).any(axis=1).sum())  # 0 and 1 have no tails
        for part in chunks(len(self.names), self.values.shape[1], progress):
            ordered = Sorted.of(self.values[part])
            self.usual[:, part] = ordered.quantile(0.05), ordered.quantile(0.95)
            self.distinct[part] = ordered.distinct
            chances: dict[int, dict[float, float]] = {}
            for extreme in extremes(ordered, searched):
                chance = weigh(extreme, self.names[part.start + extreme.column], ordered)
                chances.setdefault(extreme.column, {})[extreme.value] = chance
            for column, code in repeated_codes(ordered):
                chances.setdefault(column, {})[code] = WRONG / 10
            limited = (place for place, name in enumerate(self.names[part]) if name in self.allowed)
            for place in sorted({*chances, *limited}):
                own = ordered.values[place, : ordered.known[place]]
                doubts = self._of_column(part.start + place, own, ordered.step[place], chances.get(place, {}))
                found += [(part.start + place, doubt) for doubt in doubts]
        return [self._with_swap(column, doubt) for column, doubt in found]

    def _of_column(self, column: int, ordered: np.ndarray, step: float, chances: dict[float, float]) -> Iterator[Doubt]:
        name, values = self.names[column], self.values[column]
        low, high = self.allowed.get(name, (-np.inf, np.inf))
        middle = ordered[len(ordered) // 2] if len(ordered) else 0
        # On a side where the user has set a limit, it alone decides.
        chances = {value: chance for value, chance in chances.items() if np.isinf(high if value > middle else low)}
        outside = np.unique(ordered[(ordered < low) | (ordered > high)]).tolist()
        chances |= dict.fromkeys(outside, 0.0)
        sound = ordered[~np.isin(ordered, [value for value, chance in chances.items() if chance <= WRONG])]
        words: dict[float, tuple[str, float, str, str]] = {}
        for value, chance in chances.items():
            reason, suggestion = f"{name} is {typed(value)}", ""
            if not low <= value <= high:
                reason += f"; the allowed range is {in_words(low, high)}."
            elif sound[0] < value < sound[-1] and chance <= WRONG and is_code(value, step):
                reason += ", which is far commoner than the values near it."
            else:
                reason += f"; most are {typed(self.usual[0, column])} to {typed(self.usual[1, column])}."
            if chance <= 10 * WRONG and len(chances) <= MOST_SUGGESTED:
                suggestion, why = suggest(name, value, sound, step)
                reason = f"{reason} {why}".strip()
            words[value] = typed(value), chance, reason, suggestion
        for row in np.flatnonzero(np.isin(values, list(words))).tolist():
            yield Doubt(row, name, *words[values[row]])

    def _with_swap(self, column: int, doubt: Doubt) -> Doubt:
        """The doubt, retold if the record would be ordinary with this value and one other changed round."""
        if doubt.chance == 0 or doubt.chance > 10 * WRONG or len(self.names) > MOST_SWAPPED:
            return doubt
        record, middle, reach = self.values[:, doubt.row], self.usual.mean(axis=0), np.ptp(self.usual, axis=0) / 2
        fits_here = np.abs(record - middle[column]) <= 2 * reach[column]
        fits_there = np.abs(record[column] - middle) <= 2 * reach
        far = (0.8 + 0.3 * np.log(len(self.names))) * reach  # among many columns, some are far out by chance
        misplaced = np.abs(record - middle) > np.maximum(far, 0.7 * reach + np.abs(record[column] - middle))
        others = np.flatnonzero(fits_here & fits_there & misplaced & (self.distinct > MOST_GRADES))
        sides = np.sign(record - middle)[others, None]
        others = others[(sides * self.values[others] >= sides * record[others, None]).mean(axis=1) <= 0.02]
        if len(others) != 1:
            return doubt
        other = self.names[others[0]], typed(record[others[0]])
        return swapped_values(doubt.row, doubt.chance, (doubt.column, doubt.value), other)
