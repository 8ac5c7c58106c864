"""Categories and grades: misspelt and stray levels, and pairs of levels that never otherwise go together."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort.levels import as_text, level_counts
from survcore.cohort.wording import count, listing
from survcore.outliers.values.doubt import UNUSUAL, WRONG, Doubt, in_words, typed
from survcore.outliers.values.extremes import MIN_VALUES, MOST_WRONG
from survcore.outliers.values.suggestions import FEWEST_OF_A_GRADE, name_words

COMMON = 10  # a misspelling is at least this many times as rare as its level
MOST_LEVELS = 200
FEW_LEVELS = 6
MOST_PAIRED = 60  # columns
LOOKALIKES = str.maketrans("l10", "iio")
ROMAN = r"(?:i{1,3}|iv|vi{0,3}|i?x)[abc]?"
MOST_CODES = 8
LEAST_GAP = 2.5  # in steps of the run
# Counts have long tails, and these scales have fixed ends.
COUNTED = re.compile(r"\b(n|no of|nr|number|count|index|prior|previous)\b|nodes|comorbid|charls")
SCALES = {
    r"ecog|zubrod|performance|\b(who )?ps\b": (0, 5),
    r"karno|\bkps\b": (0, 100),
    r"nyha|killip": (0, 4),
    r"\basa\b|rankin": (0, 6),
}


def stray_levels(name: str, column: pd.Series, n_columns: int) -> Iterator[Doubt]:
    codes, found = pd.factorize(column)
    counts = level_counts(codes, len(found))
    rare = counts <= max(2, counts.sum() // 50)
    if not rare.any() or rare.all() or len(found) > MOST_LEVELS or counts.sum() < 20:
        return
    labels = [as_text(label) for label in found]
    numbers = pd.to_numeric(pd.Series([*labels, ""]), errors="coerce").to_numpy(float)  # a gap's code is −1
    yield from stray_grades(name, numbers[codes])
    common = [labels[code] for code in np.argsort(-counts, kind="stable") if not rare[code]]
    for code in np.flatnonzero(rare):
        label, suggestion = labels[code], ""
        alike = [other for other, size in zip(labels, counts, strict=True) if size >= COMMON * counts[code]]
        if len(meant := [other for other in alike if _misspells(label, other, common)]) == 1:
            chance, suggestion = WRONG / 10, meant[0]
            reason = f'{name} is "{label}". Perhaps "{suggestion}" (misspelt).'
        elif len(common) <= FEW_LEVELS and counts[rare].sum() <= max(2, counts.sum() // 100):
            is_stray = _is_stray_code(label, common)
            chance = WRONG / 10 if is_stray else 0.1 * counts[code] * counts[rare].sum() * np.sqrt(n_columns)
            reason = (
                f'{name} is "{label}" in only {count(counts[code], "record")}; the usual values are '
                f"{listing(sorted(common))}."
            )
        else:
            continue
        for row in np.flatnonzero(codes == code):
            yield Doubt(row, name, label, chance, reason, suggestion)


def _misspells(label: str, other: str, common: list[str]) -> bool:
    """T4 is no misspelling of T3, nor IIIB of IIIA, nor AB of A, nor ER- of ER+."""
    mine, theirs = _words(label), _words(other)
    one, two = "".join(mine), "".join(theirs)
    if not one or not two or (one == two and one == one[0] * 2):
        return False  # AA, Aa and aa are genotypes
    if one == two:
        return re.findall(r"\d+", label) == re.findall(r"\d+", other)
    if one.translate(LOOKALIKES) == two.translate(LOOKALIKES):
        return True
    if not (one.isalpha() and two.isalpha()):
        return False
    if min(len(one), len(two)) >= 3 and len(mine) == len(theirs):
        changed = [pair for pair in zip(mine, theirs, strict=True) if pair[0] != pair[1]]
        if len(changed) == 1 and not any(re.fullmatch(ROMAN, word) for word in changed[0]):
            typo, word = changed[0]
            if len(word) >= 4 and _one_slip_apart(typo, word, other_letter=not other.isupper() or len(word) > 5):
                return True
    if len(common) > 3 or len(mine) + len(theirs) > 2 or re.fullmatch(ROMAN, one) or re.fullmatch(ROMAN, two):
        return False
    # Among two or three levels: a doubled key, an initial, or the word in full.
    short, long = sorted((one, two), key=len)
    doubled = re.sub(r"(.)\1", r"\1", one) == two
    return doubled or (long.startswith(short) and len(long) > 2 and (len(short) == 1 or short == one))


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W_]+|[+<>≤≥]|-(?!\w)|(?<!\w)-", label.casefold())


def _one_slip_apart(one: str, two: str, other_letter: bool) -> bool:
    """A letter lost, added or changed, or two swapped. A changed start often makes another word: atypical, basal."""
    same = [*map(str.__eq__, one, two), False].index(False)
    one, two = one[same:], two[same:]
    if one[1::-1] + one[2:] == two:
        return True
    return same > 0 and other_letter and (one[1:] == two or one == two[1:] or one[1:] == two[1:])


def _is_stray_code(label: str, common: list[str]) -> bool:
    """A number or a sign among words."""
    number = pd.to_numeric(label, errors="coerce")
    plain = all(re.fullmatch(r"[^\d]+", other) and re.search(r"\w", other) for other in common)
    graded = any(re.fullmatch(ROMAN, other.lower()) for other in common)  # stage 0 comes before stage I
    return plain and (not re.search(r"\w", label) or not (np.isnan(number) or (graded and number == 0)))


def stray_grades(name: str, values: np.ndarray) -> Iterator[Doubt]:
    """Rare codes that lie well outside the run of a column's few others, or outside the scale that it is named for."""
    codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if not 3 <= len(codes) <= MOST_CODES or counts.sum() < MIN_VALUES or (codes % 1).any():
        return
    most, words = max(2, MOST_WRONG * counts.sum()), name_words(name)
    chances = np.minimum(_beyond_run(codes, counts, most), _beyond_run(-codes[::-1], counts[::-1], most)[::-1])
    if COUNTED.search(words):
        chances += UNUSUAL
    for pattern, (low, high) in SCALES.items():
        outside = (codes < low) | (codes > high)
        if re.search(pattern, words) and counts[outside].sum() <= most:
            chances = np.where(outside, WRONG / 10, np.inf)
    usual = codes[np.isinf(chances)]
    for code in np.flatnonzero(np.isfinite(chances)):
        reason = f"{name} is {typed(codes[code])}; most are {in_words(usual[0], usual[-1])}."
        for row in np.flatnonzero(values == codes[code]):
            yield Doubt(row, name, typed(codes[code]), chances[code], reason)


def _beyond_run(codes: np.ndarray, counts: np.ndarray, most: float) -> np.ndarray:
    """For each rising code, the chance that a geometric tail of the run below would skip so many codes to reach it."""
    for first in range(2, len(codes)):
        steps = (codes[first] - codes[first - 1]) / np.diff(codes[:first]).max()
        if steps > LEAST_GAP and counts[first:].sum() <= most:
            top, below = counts[first - 1], counts[first - 2]
            onward = (top + 1) / (top + below + 2)  # the chance that a patient at one code would reach the next
            chance = 2 * (top + 1) * onward**steps * (1 - onward) ** top
            # What falls steeply from zero and thins out is likely a count, whose tail is longer than that.
            if codes[0] == 0 and first > 2 and counts[0] > 1.5 * counts[1] and top < FEWEST_OF_A_GRADE:
                chance += UNUSUAL
            return np.where(np.arange(len(codes)) >= first, chance, np.inf)
    return np.full(len(codes), np.inf)


def lone_pairs(columns: dict[str, ArrayLike]) -> Iterator[Doubt]:
    """Records such as a pregnant man. Some such pairs are real, so they are ranked but never said to be wrong."""
    found = {name: pd.factorize(column) for name, column in list(columns.items())[:MOST_PAIRED]}
    levels = [
        (name, as_text(label), codes == code)
        for name, (codes, labels) in found.items()
        if 1 < len(labels) <= FEW_LEVELS
        for code, label in enumerate(labels)
    ]
    if not levels:
        return
    held = np.array([rows for _, _, rows in levels], np.float32)
    together, sizes = held @ held.T, held.sum(axis=1)
    independent = np.outer(sizes, sizes) / held.shape[1]
    for first, second in np.argwhere(np.triu((together > 0) & (together <= 3) & (independent > 15 * together))):
        (name, label, rows), (other, other_label, other_rows) = sorted(
            (levels[first], levels[second]), key=lambda level: level[2].sum()
        )
        size = int(together[first, second])
        reason = f"{name} is {label} and {other} is {other_label}, which go together in only {count(size, 'record')}."
        chance = max(UNUSUAL, size**2 * len(found) / independent[first, second])
        for row in np.flatnonzero(rows & other_rows):
            yield Doubt(row, name, label, chance, reason)
