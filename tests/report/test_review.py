from io import BytesIO

import pandas as pd
import pytest

from survcore import make_query_list
from survcore.analysis.review import Review, Unplaced
from survcore.report.blocks import Request, Table
from survcore.report.sections import outliers
from tests.cohorts import analysis_from, as_table, clinical

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # how pandas calls calamine


@pytest.fixture
def table():
    return as_table(*clinical(80)).assign(age=lambda table: 40 + table.index % 37, arm=["A", "B"] * 40)


def chapter(analysis, with_patients=False):
    blocks = outliers.review_chapter(Request(analysis, with_patients))
    return "\n".join(
        block.shown.to_csv(index=False, lineterminator="\n") if isinstance(block, Table) else block.text
        for block in blocks
    )


def test_the_default_chapter_holds_no_patient_and_no_rare_level(table):
    table.loc[[3, 4], ["stage", "died"]] = "see letter", 1
    analysis = analysis_from(table)
    analysis.review("P17", "exclude", "Mrs Example")
    listed, default = chapter(analysis, True), chapter(analysis)
    for text in "P17", "Mrs Example", "age: 57", analysis.reviews["P17"].when:
        assert text in listed
        assert text not in default
    assert "see letter" not in default


def test_exclusions_outside_the_subgroup_are_not_counted(table):
    analysis = analysis_from(table, where={"arm": ["A"]})
    for patient in "P1", "P2", "P3":
        analysis.review(patient, "exclude")
    for text in "Exclude,1\n", "Not counted or applied: 2 decisions", "1 of 40 patients was excluded":
        assert text in chapter(analysis)


def test_exclusions_that_were_not_applied_are_told(table):
    analysis = analysis_from(table)
    analysis.review("P1", "exclude")
    analysis.change(apply_exclusions=False)
    assert "The exclusions were not applied" in chapter(analysis)
    assert "Exclusions are not applied" in outliers.exclusion_label(analysis)[0].text


def test_the_query_list_gives_the_row_cell_reason_and_note(table):
    table.loc[6, "days"], table.loc[20, "age"] = -4, 640
    analysis = analysis_from(table, where={"arm": ["A"]})
    analysis.review("P30", "check", "=Ask the site")
    analysis.review("P32", "keep", "Fine")
    queries = pd.read_excel(BytesIO(make_query_list(analysis)), engine="calamine", dtype=str).fillna("")
    assert list(queries) == ["Sheet row", "Patient ID", "Column", "Value", "Reason", "Note", "Answer"]
    named = queries[queries["Patient ID"] != ""].drop_duplicates("Patient ID")
    assert named[["Sheet row", "Patient ID", "Column", "Value", "Note"]].values.tolist() == [
        ["8", "P6", "days", "-4.0", ""],
        ["22", "P20", "age", "640", ""],
        ["32", "P30", "days; died", f"{table.loc[30, 'days']}; {table.loc[30, 'died']}", "=Ask the site"],
    ]
    assert "negative" in named["Reason"].iloc[0]


def test_every_query_names_its_row_patient_and_the_column_at_fault(table):
    table["ECOG"] = table.index % 4
    table["Nodes examined"] = 8 + table.index % 13
    table["Positive nodes"] = table.index % 7
    table.loc[10, "ECOG"], table.loc[12, "Positive nodes"], table.loc[14, "age"] = 7, 21, -54
    table.loc[16, "died"], table.loc[18, "id"] = None, None
    table.loc[80] = table.loc[20]
    table.loc[80, "id"] = "P80"
    analysis = analysis_from(table, duplicates="drop", event_values=[1])
    analysis.review("P14", "check")
    analysis.unplaced = (Unplaced("P99", Review("check", "Ask")),)
    sheets = pd.read_excel(BytesIO(make_query_list(analysis)), None, engine="calamine", dtype=str)
    assert sheets["Queries"].iloc[:, :3].values.tolist() == [
        ["12", "P10", "ECOG"], ["14", "P12", "Positive nodes"], ["16", "P14", "age"], ["16", "P14", "age"],
        ["18", "P16", "died"], ["20", "(row 20)", "id"], ["82", "P80", "(whole row)"],
    ]  # fmt: skip
    assert "Patient P99 was marked" in sheets["About the file"]["Warning"].iloc[-1]
