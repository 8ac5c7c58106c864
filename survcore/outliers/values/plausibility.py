"""What a data manager knows and a column's tail cannot show: which extremes are real, and which never are."""

import re

from scipy.special import ndtri

from survcore.outliers.values.doubt import UNUSUAL, WRONG
from survcore.outliers.values.numbers import MOST_GRADES, Extreme, Sorted, is_code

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


def name_words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.lower())


def weigh(extreme: Extreme, name: str, columns: Sorted) -> float:
    """The value's chance, raised if it may well be real, and lowered if it cannot be."""
    column, value, edge, chance = extreme
    known = columns.values[column, : columns.known[column]]
    low, middle, high = (known[int(share * len(known))] for share in (0.1, 0.5, 0.9))
    words = name_words(name)
    if re.search(r"\bage\b", words) and not re.search("day|week|month", words) and 5 < high < 100 and value > OLDEST:
        return min(chance, WRONG) if chance < 1 else chance
    is_grade = columns.distinct[column] <= MOST_GRADES and (known == edge).sum() >= FEWEST_OF_A_GRADE
    if value * edge <= 0 or is_grade or (abs(value) > abs(edge) and is_code(value, columns.step[column])):
        return chance
    ratio, shoulder = value / edge, high if value > middle else low
    outside = ((known - edge) * (value - edge) > 0).sum() + 1
    heavy = abs(edge - middle) > HEAVY * abs(shoulder - middle) * ndtri(outside / len(known)) / ndtri(0.1)
    near = abs(value - middle) < FAR * abs(edge - middle)
    slight = near and (1 / LEAST_SLIP < ratio < LEAST_SLIP or (heavy and ratio > HEAVY_LOW))
    skewed = high > 1.3 * middle and high - middle > 1.05 * (middle - low)
    ill = 1 < ratio < ILLNESS and (skewed or LABORATORY.search(words) is not None)
    return chance + UNUSUAL * (slight or ill)
