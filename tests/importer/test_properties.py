import json
import random

import pandas as pd
import pytest

from survcore import InputError, load
from survcore.cohort import Encoder
from survcore.importer import load_new_patients
from survcore.stats.outcome import Outcome
from tests.importer.tables import assert_same, csv, trial

NAMES = [
    "id", "patient", "time", "status", "OS", "os_months", "cens", "CNSR", "PARAMCD", "death", "alive", "relapse",
    "start", "stop", "days_to_death", "days_to_last_followup", "diagnosis date", "death date", "last contact", "age",
    "site", "x", "", "é>=1", "AVALU", "event (1=dead)",
]  # fmt: skip
POOLS = [
    ["0", "1"], ["1", "2"], ["0", "1", "2"], ["Alive", "Dead", "dead", "Transplant"], ["yes", "no"], ["OS", "PFS"],
    [""], [str(n) for n in range(60)], [f"{n / 7:.2f}" for n in range(90)], ["1,5", "1,234", "2.345", "12"],
    ["2019-03-04", "2020-12-31", "2021-01-15"], ["03/04/17", "25/04/17", "31/02/19"], ["40000", "41000"],
]  # fmt: skip
ODD = [
    "",
    " ",
    "NA",
    "-1",
    "999",
    "inf",
    "1e400",
    "<0.1",
    "5 mg",
    '"',
    "a,b",
    "a\nb",
    "#",
    "None",
    "Total",
    "٣",
    "1.",
    "+",
]


def any_table(dice):
    """Half of them start from a sound table, so that the later steps are reached."""
    n = dice.choice([1, 2, 3, 8, 30])
    columns = [(name, list(map(str, values))) for name, values in trial(n).items()][: dice.choice([0, 0, 3, 6])]
    for name in dice.choices(NAMES, k=dice.randint(1, 6)):
        columns.append((name, dice.choices(dice.choice(POOLS), k=n)))
    for _, cells in columns:
        for _ in range(dice.choice([0, 0, 0, 1, 3])):
            cells[dice.randrange(n)] = dice.choice(ODD)
    frame = pd.DataFrame(dict(enumerate(cells for _, cells in columns))).set_axis([name for name, _ in columns], axis=1)
    return pd.concat([frame, frame[: dice.choice([0, 0, 2])]])


def any_choices(dice, names):
    options = {key: dice.choice(names) for key in ("time", "event", "start", "id", "include")}
    options |= {"event_values": ["1"], "duplicates": "drop", "conflicts": "drop", "date_order": "dmy"}
    options |= {"types": {dice.choice(names): dice.choice(["number", "category"])}, "blank_status": "censored"}
    return {key: value for key, value in options.items() if dice.random() < 0.15}


def check_table(seed):
    dice = random.Random(seed)
    frame = any_table(dice)
    source = dice.choice([frame, csv(frame, sep=dice.choice(",;\t"))])
    layout = {} if source is frame else {"header_row": 1}
    try:
        cohort = load(source, **layout, **any_choices(dice, list(frame)))
    except InputError:
        return False
    Outcome.of(cohort.y, len(cohort.X))
    Encoder.fit(cohort.X).codes(cohort.X)
    assert len(set(cohort.ids)) == len(cohort)
    not_blank = frame.map(str.strip).isin(["", "NA"] if layout else [""]).all(axis=1).eq(False).sum()
    assert (
        len(cohort) + len(cohort.excluded) + any("units or descriptions" in note.text for note in cohort.notes)
        == not_blank
    )
    assert_same(load(source, **json.loads(json.dumps(cohort.choices))), cohort)
    return True


def check_bytes(seed):
    dice = random.Random(seed)
    data = bytearray(csv(any_table(dice), sep=dice.choice(",; ")))
    for _ in range(dice.randint(0, 4)):
        data[dice.randrange(len(data))] = dice.choice(b'\0\xff\n\r",; ')
    try:
        cohort = load(bytes(data))
        new = load_new_patients(bytes(data), cohort)
    except InputError:
        return False
    assert set(cohort.ids) <= set(new.ids)
    return True


@pytest.mark.parametrize("check", [check_table, check_bytes])
def test_anything_gives_a_sound_cohort_or_an_input_error(check):
    assert 20 < sum(map(check, range(300))) < 270
