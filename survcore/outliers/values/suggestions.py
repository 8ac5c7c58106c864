"""What a wrong number was probably meant to be."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from survcore.outliers.values.doubt import typed
from survcore.outliers.values.numbers import is_code
from survcore.outliers.values.plausibility import name_words

# A column is tried in another unit only if its name says what it measures. Each factor is tried both ways.
UNITS = {
    r"weight|\bwt\b|\bkg\b|\blbs?\b": (2.2046, "pounds and kilograms"),
    r"height|\bht\b|length|waist": (2.54, "inches and centimetres"),
    r"creat|\bcrea?\b": (88.4, "µmol/L and mg/dL"),
    r"bili": (17.1, "µmol/L and mg/dL"),
    r"gluc": (18.0, "mmol/L and mg/dL"),
    r"chol|\b[hl]dl\b": (38.67, "mmol/L and mg/dL"),
    r"calcium": (4.008, "mmol/L and mg/dL"),
    r"ha?emoglobin|\bhg?b\b": (1.611, "mmol/L and g/dL"),
}
CLEAR = 3.0  # how many times as likely as any other a correction must be


class Suggestion(NamedTuple):
    value: str  # "" if there is none
    why: str


def suggest(name: str, value: float, sound: np.ndarray, step: float) -> Suggestion:
    """`sound` holds the column's trusted values in rising order."""
    if value == 0 or (is_code(value, step) and not (len(sound) and 0 < value < sound[0])):
        return Suggestion("", "It may stand for unknown.")
    if not len(sound):
        return Suggestion("", "")
    width = max((sound[3 * len(sound) // 4] - sound[len(sound) // 4]) / 4, step / 2)
    support: dict[str, tuple[float, str]] = {}
    for meant, weight, slip in _corrections(name, value, step):
        if sound[len(sound) // 200] <= meant <= sound[-1 - len(sound) // 200]:
            near = np.searchsorted(sound, meant + width, "right") - np.searchsorted(sound, meant - width)
            decimals = int(np.ceil(-np.log10(step) - 1e-6).clip(0, 10)) if step else 10
            text = typed(round(meant, decimals))
            support[text] = max(support.get(text, (0.0, "")), (weight * near, slip))
    ranked = sorted(support, key=support.__getitem__, reverse=True)
    if not ranked or support[ranked[0]][0] <= CLEAR * (support[ranked[1]][0] if ranked[1:] else 0):
        return Suggestion("", "")
    return Suggestion(ranked[0], f"Perhaps {ranked[0]} ({support[ranked[0]][1]}).")


def _corrections(name: str, value: float, step: float) -> Iterator[tuple[float, float, str]]:
    """Each value that a common slip would turn into this one, and how common that slip is."""
    yield -value, 8, "wrong sign"
    for factor in 10, 100, 1000:
        yield value / factor, 4, "decimal point or unit"
        yield value * factor, 4, "a lost digit" if factor == 10 and step >= 1 else "decimal point or unit"
    words = name_words(name)
    for pattern, (multiple, units) in UNITS.items():
        if re.search(pattern, words):
            yield value / multiple, 4, f"{units} mixed up"
            yield value * multiple, 4, f"{units} mixed up"
    if re.search(r"\bage\b", words):
        yield value / 12, 4, "months"
        yield value / 365.25, 4, "days"
    if re.search(r"\btemp", words):
        yield (value - 32) / 1.8, 8, "Fahrenheit"
        yield value * 1.8 + 32, 8, "Celsius"
    if re.fullmatch(r"\d{2,}(\.\d+)?", digits := typed(value)):
        whole = len(digits.partition(".")[0])
        for place in range(whole - 1):
            if digits[place] == digits[place + 1]:
                yield float(digits[:place] + digits[place + 1 :]), 16, "a doubled digit"
        if whole > 2:
            yield float(digits[1:]), 1, "an extra digit"
        yield float(digits[1] + digits[0] + digits[2:]), 1, "two digits swapped"
