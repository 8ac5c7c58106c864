import pandas as pd

from tests.browser.test_data import pick
from tests.importer.tables import csv, trial

TRIAL = trial()


def test_a_sheet_and_a_file_are_joined_and_taken_away(visit, tmp_path):
    with pd.ExcelWriter(tmp_path / "study.xlsx") as writer:
        TRIAL[["id", "time", "status", "age"]].to_excel(writer, sheet_name="Follow-up", index=False)
        TRIAL[["id", "arm"]].to_excel(writer, sheet_name="Arms", index=False)
    (tmp_path / "labs.csv").write_bytes(csv(TRIAL[["id", "albumin"]][1:].rename(columns={"id": "MRN"})))
    visitor = visit(height=720)
    visitor.upload(tmp_path / "study.xlsx")
    visitor.main.get_by_text("Join a second sheet or file").click()
    visitor.settle()
    pick(visitor, "Add the columns of a sheet", "Arms")
    confirm(visitor, "2 columns in use")
    visitor.main.locator("input[type=file]").last.set_input_files(tmp_path / "labs.csv")
    visitor.sees("Which columns hold the patient's ID?")
    visitor.settle()
    visitor.press("MRN")
    visitor.sees("not found in 'labs.csv', whose columns are gaps there: ID P000")
    confirm(visitor, "3 columns in use")
    visitor.reload()
    visitor.sees("3 columns in use")
    visitor.main.get_by_role("button", name="Remove").last.click()
    confirm(visitor, "2 columns in use")


def confirm(visitor, then):
    """The joined columns are new, so the file is confirmed again."""
    visitor.settle()
    if visitor.main.get_by_role("button", name="Confirm and continue").count():
        visitor.press("Confirm and continue")
    visitor.sees(then)
