"""The cohorts that ship with the package. sample_data/README.md has their full credits."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from survcore.cohort import Cohort
from survcore.importer.loading import load
from survcore.runtime import InputError
from survcore.runtime.paths import APP_FOLDER


@dataclass(frozen=True)
class SampleFile:
    title: str
    description: str
    credit: str
    path: Path
    choices: dict[str, Any] = field(default_factory=dict)
    planted: tuple[str, ...] = ()  # IDs of the outliers that were put in on purpose


_LISTED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
SAMPLES = {
    key: SampleFile(path=APP_FOLDER / f"sample_data/{key}.csv", planted=tuple(about.pop("planted", ())), **about)
    for key, about in _LISTED.items()
}


def sample_file(key: str) -> SampleFile:
    if key not in SAMPLES:
        raise InputError(f"There is no sample called {key!r}. Choose one of {', '.join(SAMPLES)}.")
    return SAMPLES[key]


def load_sample(key: str) -> Cohort:
    """Read one of the cohorts that ship with the package.

    Parameters
    ----------
    key : "gbsg2", "lung", "whas500", "pbc", "melanoma", "mgus", "myeloma" or "simulated".

    Examples
    --------
    >>> survcore.load_sample("lung").summary
    '228 patients: 165 died, 63 censored'
    """
    sample = sample_file(key)
    return load(sample.path, **sample.choices)
