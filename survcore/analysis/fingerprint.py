"""Digests of all that is analysed. They are stored in saved files, so the way that they are made must not change."""

import hashlib
import json

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.cohort import Cohort


def fingerprints(cohort: Cohort) -> dict[str, str]:
    """One for each part, so that a difference can be named."""
    outcomes = [[name, column_fingerprint(pd.Series(cohort.y[name]))] for name in sorted(cohort.y.dtype.names or ())]
    return _design(cohort) | {
        "patients": digest(cohort.ids.tolist()),
        "outcomes": digest([cohort.unit, *outcomes]),
        "predictors": _columns(cohort.X),
    }


def _design(cohort: Cohort) -> dict[str, str]:
    """Only the parts that the cohort has, so that the digests of other cohorts stay as they were."""
    parts = {"weights": cohort.weights, "clusters": cohort.outcome.cluster}
    if cohort.split is not None:
        parts["split"] = cohort.split.astype("category")
    if len(cohort.during):
        parts["events during follow-up"] = cohort.during
    if rows := cohort.intervals:
        parts["intervals"] = pd.concat([rows.X, pd.DataFrame(rows.y), pd.Series(rows.patient)], axis=1)
    return {name: _columns(pd.DataFrame(part)) for name, part in parts.items() if part is not None}


def _columns(frame: pd.DataFrame) -> str:
    return digest([[str(name), column_fingerprint(column)] for name, column in frame.items()])


def fingerprints_of(analysis: Analysis) -> dict[str, str]:
    """Those of the endpoint in use, and under longer names those of the others."""
    return {
        part if name == analysis.endpoint else f"{part} of {name}": found
        for name, cohort in analysis.cohorts.items()
        for part, found in fingerprints(cohort).items()
    }


def file_fingerprints(analysis: Analysis) -> dict[str, str]:
    found = {"data file": hashlib.sha256(analysis.data).hexdigest()}
    if analysis.new_patients:
        found["second file"] = hashlib.sha256(analysis.new_patients.data).hexdigest()
    return found


def short_fingerprint(analysis: Analysis) -> str:
    """Of the cohorts, the settings, the exclusions and the second file."""
    new = file_fingerprints(analysis).get("second file")
    settings = json.loads(json.dumps(analysis.settings.changed), parse_int=float)  # a flag gives 10.0 for 10
    return digest([fingerprints_of(analysis), settings, sorted(analysis.excluded_ids), new])[:10]


def column_fingerprint(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels, values = list(map(str, column.cat.categories)), column.cat.codes.to_numpy("<i8")
    else:
        # About eleven digits: the last few may differ between computers, and NaN has many spellings in bytes.
        fraction, exponent = np.frexp(np.nan_to_num(column.to_numpy(float), nan=-np.finfo(float).max))
        levels, values = None, np.stack([np.round(fraction * 2.0**36), exponent]).astype("<i8")
    return digest([levels, hashlib.sha256(values.tobytes()).hexdigest()])


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
