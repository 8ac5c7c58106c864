import pandas as pd

from survcore.analysis import steps
from survcore.analysis.steps.screening import impossible_values
from survcore.report.blocks import Method, Table, Text
from survcore.report.request import Request
from survcore.report.sections.outliers import chapter
from survcore.runtime import span
from tests.cohorts import analysis_from, as_table
from tests.outliers.records import clinic


def spoiled():
    X, y = clinic()
    X["Site"] = pd.Series(["Northern", "Southern"] * 150)
    X.loc[7, "Age"], X.loc[8, "Site"] = 4321, "Nrothern"
    return analysis_from(as_table(X, y))


def test_the_default_chapter_holds_no_patient_and_runs_no_bootstrap():
    analysis = spoiled()
    blocks = list(chapter(Request(analysis, False, span(None, 0, 1))))
    assert {type(block) for block in blocks} == {Text, Method}
    words = " ".join(block.text for block in blocks)
    assert "2 values look wrong, in Age and Site." in words
    assert not [secret for secret in ("4321", "Nrothern", "P7", "P8", "DBHT") if secret in words]
    assert not steps.dual_bootstrap(analysis).ready


def test_with_patients_the_table_leads_with_the_reason():
    blocks = chapter(Request(spoiled(), True, span(None, 0, 1)))
    (table,) = (block.shown for block in blocks if isinstance(block, Table))
    assert list(table) == ["Rank", "Why", "Patient", "Flag", "DBHT rank"]
    assert table["Patient"][:2].tolist() == ["P7", "P8"]
    assert table["DBHT rank"].dtype.kind == "i"


def test_an_allowed_range_changes_the_ranking_and_the_queries_but_not_dbht():
    analysis = spoiled()
    test = steps.dual_bootstrap(analysis)
    assert impossible_values(analysis).get()["value"].tolist() == ["4321", "Nrothern"]
    analysis.change(allowed_ranges=["Age=0:5000"])
    assert impossible_values(analysis).get()["suggestion"].tolist() == ["Northern"]
    assert not steps.outliers(analysis).get().table["wrong_value"][7]
    assert steps.dual_bootstrap(analysis) is test
