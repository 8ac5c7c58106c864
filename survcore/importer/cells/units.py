"""The unit of measurement that a column's header states, and the factor between two such units."""

import re
import unicodedata

from survcore.cohort.time_scale import DAYS_IN

_PREFIXES = {"k": 1e3, "": 1.0, "d": 0.1, "c": 0.01, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12}
_CONCENTRATION = re.compile(r"(?<![a-z/])([kmunp]?)(g|mol|eq|i?u)[ /]?([dmu]?)l\b")
# For each quantity, its units in terms of one of them.
_SIZES: dict[str, dict[str, float]] = {
    "length": {"mm": 1, "cm": 10, "m": 1000, "in": 25.4, "inches": 25.4},
    "weight": {"g": 0.001, "kg": 1, "lb": 0.45359237, "lbs": 0.45359237},
    "time": DAYS_IN | {"yrs": DAYS_IN["years"], "y": DAYS_IN["years"]},
    "pressure": {"mmhg": 1, "kpa": 7.50062},
    "dose": {"gy": 1, "cgy": 0.01},
    "count": {"10^9/l": 1000, "10^3/ul": 1000, "/nl": 1000, "/ul": 1, "/mm3": 1, "cells/ul": 1, "cells/mm3": 1},
}
_MEASURES = {unit: (quantity, size) for quantity, sizes in _SIZES.items() for unit, size in sizes.items()}
# Grams in a mole, by a pattern of the name. Haemoglobin's is of one chain, and BUN's is of urea's nitrogen.
_MOLAR_MASSES = {
    "creat": 113.12, "bili": 584.66, "gluc": 180.16, "chol|ldl|hdl": 386.65, "trig": 885.7, "calcium": 40.08,
    r"h[ae]+moglobin|^hg?b(?![a-z])": 16_114, "bun|nitrogen": 28.014, "urea": 60.06, "uric|urate": 168.11,
}  # fmt: skip


def unit_in(header: str) -> str:
    """Such as "g/dl" for "Hb (g/dL)" or "hb_g_dl"; "" if it states none."""
    text = unicodedata.normalize("NFKC", header).lower().replace("_", " ").replace(" per ", "/")
    text = re.sub("μ|mc(?=g)", "u", text)
    if found := _CONCENTRATION.search(text):
        return f"{found[1]}{found[2]}/{found[3]}l"
    if found := re.search(r"[(\[](?:in |x)?([^()\[\]=]+)[)\]]\s*$", text):
        unit = found[1].replace(" ", "")
        return unit if unit in _MEASURES or re.search("[/%°]", unit) else ""
    *words, last = re.split(r"[ .,]+", text.strip())
    return last if words and last in _MEASURES else ""


def factor_between(name: str, unit: str, wanted: str) -> float | None:
    """What turns values of this measurement from one unit into the other, if that is known."""
    (quantity, size), (wanted_quantity, wanted_size) = _measure(name, unit), _measure(name, wanted)
    return float(f"{size / wanted_size:.6g}") if quantity == wanted_quantity else None


def molar_mass(name: str) -> float | None:
    return next((mass for pattern, mass in _MOLAR_MASSES.items() if re.search(pattern, name.lower())), None)


def _measure(name: str, unit: str) -> tuple[str, float]:
    """What the unit measures, and its size."""
    if not (found := _CONCENTRATION.fullmatch(unit)):
        return _MEASURES.get(unit, (unit, 1))
    size, mass = _PREFIXES[found[1]] / _PREFIXES[found[3]], molar_mass(name)
    return ("g/l", size * mass) if found[2] == "mol" and mass else (found[2].removeprefix("i") + "/l", size)
