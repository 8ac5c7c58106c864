"""Categories: misspelt and stray levels, and pairs of levels that never otherwise go together."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.cohort.levels import as_text, level_counts
from survcore.cohort.wording import count, listing
from survcore.outliers.values.doubt import UNUSUAL, WRONG, Doubt

COMMON = 10  # a misspelling is at least this many times as rare as its level
MOST_LEVELS = 200
FEW_LEVELS = 6
MOST_PAIRED = 60  # columns
LOOKALIKES = str.maketrans("l10", "iio")
ROMAN = r"(?:i{1,3}|iv|vi{0,3}|i?x)[abc]?"


def stray_levels(name: str, column: pd.Series, n_columns: int) -> Iterator[Doubt]:
    codes, found = pd.factorize(column)
    counts = level_counts(codes, len(found))
    rare = counts <= max(2, counts.sum() // 50)
    if not rare.any() or rare.all() or len(found) > MOST_LEVELS or counts.sum() < 20:
        return
    labels = [as_text(label) for label in found]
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
        for row in np.flatnonzero(codes == code).tolist():
            yield Doubt(row, name, label, chance, reason, suggestion)


def _misspells(label: str, other: str, common: list[str]) -> bool:
    """T4 is no misspelling of T3, nor IIIB of IIIA, nor AB of A, nor ER- of ER+."""
    mine, theirs = _words(label), _words(other)
    one, two = "".join(mine), "".join(theirs)
    if not one or not two or (one == two and len(one) > 1 and len(one) <= 2 and one[0] == one[1]):
        return False  # AA, Aa and aa are genotypes
    if one == two:
        return _digits(label) == _digits(other)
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


def _digits(label: str) -> list[str]:
    return re.findall(r"\d+", label)


def _one_slip_apart(one: str, two: str, other_letter: bool) -> bool:
    """A letter lost, added or changed, or two swapped. A changed start often makes another word: atypical, basal."""
    same = next((place for place, pair in enumerate(zip(one, two, strict=False)) if pair[0] != pair[1]), None)
    same = min(len(one), len(two)) if same is None else same
    one, two = one[same:], two[same:]
    if one[1::-1] + one[2:] == two:
        return True
    return same > 0 and other_letter and (one[1:] == two or one == two[1:] or one[1:] == two[1:])


def _is_stray_code(label: str, common: list[str]) -> bool:
    """A number or a sign among words, or a number well outside the run of the others."""
    numbers = pd.to_numeric(pd.Series([label, *common]), errors="coerce").to_numpy(float)
    if np.isnan(numbers[1:]).all():
        plain = all(re.fullmatch(r"[^\d]+", other) and re.search(r"\w", other) for other in common)
        graded = any(re.fullmatch(ROMAN, other.lower()) for other in common)  # stage 0 comes before stage I
        return plain and (not re.search(r"\w", label) or not (np.isnan(numbers[0]) or (graded and numbers[0] == 0)))
    usual = np.sort(numbers[1:])
    if np.isnan(numbers).any() or len(usual) < 2:
        return False
    return bool(max(numbers[0] - usual[-1], usual[0] - numbers[0]) > 2.5 * np.diff(usual).max())


def lone_pairs(columns: dict[str, pd.Series]) -> Iterator[Doubt]:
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
        for row in np.flatnonzero(rows & other_rows).tolist():
            yield Doubt(row, name, label, chance, reason)
