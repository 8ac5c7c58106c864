"""What a wrong number was probably meant to be."""

import re
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from survcore.outliers.values.doubt import UNUSUAL, WRONG, typed
from survcore.outliers.values.extremes import Extreme, is_code

LEAST_SLIP = 1.4  # a slip changes a value by at least this factor,
FAR = 8.0  # unless it puts it this many times as far from the median as the last trusted value
HEAVY = 1.3  # as much is asked in a tail that reaches this many times as far as a normal one
HEAVY_LOW = 0.65  # but such a tail excuses no value below this share of the last trusted one
FEWEST_OF_A_GRADE = 10
ILLNESS = 6.0  # a laboratory value can be this many times the others' highest
LABORATORY = re.compile(
    r"creat|bili|gluc|urea|ferritin|triglyc|tropon|lactate|amylase|lipase|dimer|leu[ck]o|lympho|neutro|platelet"
    r"|\b(crea?|bun|crp|esr|psa|cea|afp|hcg|ldh|al[pt]|ast|ggt|ck|wbc|tsh|bnp|inr|ca ?\d+)\b"
)
OLDEST = 122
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


def name_words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.lower())


def weigh(extreme: Extreme, name: str, known: np.ndarray, step: float, is_graded: bool) -> float:
    """The value's chance, raised if it may well be real, and lowered if it cannot be. `known` is its sorted column."""
    _, value, edge, chance = extreme
    low, middle, high = (known[int(share * len(known))] for share in (0.1, 0.5, 0.9))
    words = name_words(name)
    if re.search(r"\bage\b", words) and not re.search("day|week|month", words) and 5 < high < 100 and value > OLDEST:
        return min(chance, WRONG) if chance < 1 else chance
    is_grade = is_graded and (known == edge).sum() >= FEWEST_OF_A_GRADE
    if value * edge <= 0 or is_grade or (abs(value) > abs(edge) and is_code(value, step)):
        return chance
    ratio, shoulder = value / edge, high if value > middle else low
    outside = ((known - edge) * (value - edge) > 0).sum() + 1
    heavy = abs(edge - middle) > HEAVY * abs(shoulder - middle) * ndtri(outside / len(known)) / ndtri(0.1)
    near = abs(value - middle) < FAR * abs(edge - middle)
    slight = near and (1 / LEAST_SLIP < ratio < LEAST_SLIP or (heavy and ratio > HEAVY_LOW))
    skewed = high > 1.3 * middle and high - middle > 1.05 * (middle - low)
    ill = 1 < ratio < ILLNESS and (skewed or LABORATORY.search(words))
    return chance + UNUSUAL if slight or ill else chance


def suggest(name: str, value: float, sound: np.ndarray, step: float) -> tuple[str, str]:
    """The likely right value or "", and a sentence about it. `sound` holds the trusted values in rising order."""
    if value == 0 or (is_code(value, step) and not (len(sound) and 0 < value < sound[0])):
        return "", "It may stand for unknown."
    if not len(sound):
        return "", ""
    width = max((sound[3 * len(sound) // 4] - sound[len(sound) // 4]) / 4, step / 2)
    decimals = int(np.ceil(-np.log10(step) - 1e-6).clip(0, 10)) if step else 10
    candidates = [
        (weight * (sound.searchsorted(meant + width, "right") - sound.searchsorted(meant - width)), slip, meant)
        for meant, weight, slip in _corrections(name, value, step)
        if sound[len(sound) // 200] <= meant <= sound[-1 - len(sound) // 200]
    ]
    support, slip, meant = max(candidates, default=(0, "", 0))
    rivals = [other for other, _, each in candidates if round(each, decimals) != round(meant, decimals)]
    text = typed(round(meant, decimals))
    return (text, f"Perhaps {text} ({slip}).") if support > CLEAR * max(rivals, default=0) else ("", "")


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
