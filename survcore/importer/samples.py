"""The cohorts that ship with the package. sample_data/README.md has their full credits."""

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


_FOLDER = APP_FOLDER / "sample_data"
SAMPLES = {
    "gbsg2": SampleFile(
        "Breast cancer",
        "686 node-positive patients, followed to recurrence or death.",
        "German Breast Cancer Study Group 2 (Schumacher et al., 1994)",
        _FOLDER / "gbsg2.csv",
    ),
    "lung": SampleFile(
        "Lung cancer",
        "228 patients with advanced disease, and many missing values.",
        "North Central Cancer Treatment Group (Loprinzi et al., 1994)",
        _FOLDER / "lung.csv",
    ),
    "whas500": SampleFile(
        "Heart attack",
        "500 patients, followed from admission to death.",
        "Worcester Heart Attack Study (Hosmer, Lemeshow and May, 2008)",
        _FOLDER / "whas500.csv",
    ),
    "pbc": SampleFile(
        "Liver disease",
        "418 patients with biliary cholangitis. Transplant competes with death.",
        "Mayo Clinic PBC trial (Therneau and Grambsch, 2000)",
        _FOLDER / "pbc.csv",
    ),
    "melanoma": SampleFile(
        "Melanoma",
        "205 patients after surgery, most of them censored.",
        "Danish melanoma cohort, from R's MASS package",
        _FOLDER / "melanoma.csv",
        {"event_name": "death from melanoma"},
    ),
    "mgus": SampleFile(
        "Gammopathy",
        "1,384 patients with MGUS. Most die before they can progress.",
        "Mayo Clinic MGUS cohort (Kyle et al., 2002)",
        _FOLDER / "mgus.csv",
        {"event_values": ["Progression"], "competing_values": ["Dead"]},
    ),
    "myeloma": SampleFile(
        "Myeloma",
        "3,882 patients, many of whom enter the study long after diagnosis.",
        "Mayo Clinic myeloma cohort, from R's survival package",
        _FOLDER / "myeloma.csv",
    ),
    "simulated": SampleFile(
        "Simulated cohort",
        "300 invented patients, six of them planted outliers.",
        "Simulated for Survcore",
        _FOLDER / "simulated.csv",
        planted=("124", "139", "165", "234", "290", "291"),
    ),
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
