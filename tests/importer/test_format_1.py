"""Format 1 saved only the choices, so its reader shares date detection and the vocabulary with today's importer.

The digests are what the release gave. A change to those shared parts must leave every one as it is.
"""

import hashlib

import numpy as np
import pandas as pd
import pytest

from survcore import load
from survcore.importer import reading_of_format_1
from tests.importer.tables import csv, dates, trial

TRIAL = trial(60)
TIME, DEAD, AGE = TRIAL["time"].to_numpy(), TRIAL["status"].to_numpy(), TRIAL["age"].to_numpy()
DATED = {"start": "dx date", "time": "last contact", "event": "dead", "event_values": ["1"], "unit": "days"}
NO_STATUS = {"start": "dx date", "time": ["death date", "last contact"], "event": "death date", "unit": "days"}
PLAIN = {"time": "time", "event": "dead", "event_values": ["1"]}


def cycle(*values):
    return np.resize(np.array(values, object), 60)


def written(pattern):
    return {"dx date": dates(0 * TIME, pattern), "last contact": dates(TIME, pattern)}


CASES = {
    "ISO dates": (written("%Y-%m-%d"), DATED, "9d94547651"),
    "day first": (written("%d/%m/%y"), DATED | {"date_order": "dmy"}, "9d94547651"),
    "an order to be found": (written("%m/%d/%Y"), DATED, "9d94547651"),
    "month names": (written("%d%b%Y"), DATED, "9d94547651"),
    "eight digits": (
        {"dx date": dates(0 * TIME, "%Y%m%d"), "end date": dates(TIME, "%Y%m%d")},
        DATED | {"time": "end date"},
        "9d94547651",
    ),
    "times of day": (written("%Y-%m-%d") | {"dx date": dates(0 * TIME, "%Y-%m-%d 09:30")}, DATED, "3b542e8537"),
    "serial numbers": ({"dx date": 40000 + AGE, "last contact": 40000 + AGE + TIME}, DATED, "9d94547651"),
    "days of a study": ({"dx date": AGE, "last contact": AGE + TIME}, DATED, "9d94547651"),
    "words for the living": (
        written("%Y-%m-%d") | {"death date": np.where(DEAD, dates(TIME), cycle("Alive", "no", "NED", "?", "x"))},
        NO_STATUS,
        "9b8706799b",
    ),
    "two units": (
        {"months to death": np.where(DEAD, (TIME / 30).round(1), np.nan), "followup days": TIME},
        PLAIN | {"time": ["months to death", "followup days"], "unit": "months"},
        "9cf1a00e4d",
    ),
    "a code for a time": ({"time": [99999, *TIME[1:]]}, PLAIN, "2785c932f0"),
    "copies under a row number": (
        {"time": cycle(*TIME[:30]), "dead": cycle(*DEAD[:30]), "no": np.arange(60) + 1},
        PLAIN | {"duplicates": "drop"},
        "37d333917e",
    ),
    "rows that differ in an index": (
        {"time": cycle(*TIME[:30]), "dead": cycle(*DEAD[:30]), "index": AGE * 3},
        PLAIN | {"duplicates": "drop"},
        "d930f822ec",
    ),
    "predictors of each kind": (
        {
            "time": TIME, "centre": AGE % 5, "smoker": cycle("Yes", "Never", "NASK", "unknown", "yes"),
            "scan": dates(AGE, "%d.%m.%Y"), "psa": cycle("<0.1", "4,5", "999", *AGE[:20]), "gene": cycle("FF", "Ff"),
            "race": cycle("A", "B", "B"), "hours": cycle(-1, *AGE[:9]),
        },
        PLAIN,
        "813d98c505",
    ),
}  # fmt: skip


def digest(columns, choices):
    frame = pd.DataFrame({"dead": DEAD} | columns)
    predictors = list(frame)[2:] if len(columns) > 4 else []
    cohort = load(csv(frame), reading=reading_of_format_1(csv(frame), "old", {"id": ""} | choices, predictors))
    levels = [list(getattr(kind, "categories", ())) for kind in cohort.X.dtypes]
    parts = cohort.ids.tolist(), cohort.y["time"].round(6).tolist(), cohort.y["event"].tolist(), levels
    return hashlib.sha256((repr(parts) + cohort.X.round(6).to_csv(lineterminator="\n")).encode()).hexdigest()[:10]


@pytest.mark.parametrize("case", CASES)
def test_format_1_is_read_as_the_release_read_it(case):
    columns, choices, released = CASES[case]
    assert digest(columns, choices) == released
