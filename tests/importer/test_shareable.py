import numpy as np
import pandas as pd

from survcore import Analysis, load
from survcore.report.blocks import Request
from survcore.report.sections.reading import chapter
from tests.importer.tables import csv, dates, trial

SECRET = "zq"


def untidy_cohort():
    frame = trial().astype(object)
    frame["id"] = SECRET + frame["id"]
    frame["status"] = frame["status"].map({1: "Dead", 0: "Alive"})
    frame["death date"] = np.where(frame["status"] == "Dead", dates(frame["time"].astype(int)), "")
    frame.loc[0, "albumin"], frame.loc[1, "time"], frame.loc[2, "status"] = (
        f"{SECRET} moved away",
        -1,
        f"{SECRET} graft",
    )
    frame.loc[[3, 4], "arm"] = f"{SECRET}drug", f"{SECRET}DRUG"
    frame.loc[frame["status"].eq("Alive").idxmax(), "death date"] = "2021-01-01"
    frame["remark"] = [f"{SECRET} typed", *[""] * 199]
    return load(
        csv(pd.concat([frame, frame[9:10].assign(time=3)])), conflicts="drop", event_values=["Dead"],
        competing_values=[f"{SECRET} graft"], where={"arm": ["Drug", "Placebo", f"{SECRET}drug"]},
        references={"arm": f"{SECRET}drug"}, missing=[f"{SECRET} typed"],
    )  # fmt: skip


def shown(blocks):
    return " ".join(block.text if hasattr(block, "text") else block.shown.to_csv() for block in blocks).lower()


def test_the_default_report_names_no_patient_cell_or_rare_level():
    cohort = untidy_cohort()
    assert shown(chapter(Request(Analysis(b"", cohort), True))).count(SECRET) >= 6
    assert SECRET not in shown(chapter(Request(Analysis(b"", cohort), False)))
    assert SECRET not in repr([cohort.shareable_choices, cohort.competing_name, cohort.subgroup]).lower()


def test_no_rare_status_is_among_the_shareable_choices():
    frame = trial()
    frame["relapse"] = [f"{SECRET} spread", *np.where(frame["age"][1:] % 2, "Yes", "No")]
    frame["status"] = [f"{SECRET} moved", *frame["status"][1:].map({1: "Dead", 0: "Alive"})]
    part = {"event": "relapse", "time": "time", "event_values": ["Yes", f"{SECRET} spread"]}
    cohort = load(frame, event="status", event_values="Dead", censored_values=f"{SECRET} moved", or_event=part)
    assert repr(cohort.choices).count(SECRET) == 2
    assert SECRET not in repr(cohort.shareable_choices)
    assert cohort.choices.keys() - cohort.shareable_choices.keys() == {"or_event", "censored_values"}
