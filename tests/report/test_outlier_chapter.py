import re

import pandas as pd

from survcore.analysis import steps
from survcore.analysis.steps.screening import impossible_values
from survcore.report.blocks import Chart, Method, Request, Table, Text
from survcore.report.sections.outliers import dual_bootstrap, screening
from tests.cohorts import analysis_from, as_table
from tests.outliers.records import clinic


def chapter(request):
    return [*screening(request), *dual_bootstrap(request)]


def spoiled():
    X, y = clinic()
    X["Site"] = pd.Series(["Northern", "Southern"] * 150)
    X.loc[7, "Age"], X.loc[8, "Site"] = 4321, "Nrothern"
    return analysis_from(as_table(X, y))


def test_the_default_chapter_shows_dbht_and_names_nobody():
    analysis = spoiled()
    blocks = list(chapter(Request(analysis, False)))
    assert {type(block) for block in blocks} == {Text, Chart, Method}
    words = " ".join(block.text for block in blocks if not isinstance(block, Chart))
    assert "2 values look wrong, in Age and Site." in words
    test = steps.dual_bootstrap(analysis).get()
    assert f"is {test.table['dbht_statistic'].max():.1f} for the most unusual of the 300 records" in words
    spread, histograms = (block.figure for block in blocks if isinstance(block, Chart))
    assert sum(spread.data[0].y) == 300
    titles = [each.text for each in histograms.layout.annotations]
    assert titles == ["The most unusual record", "A typical record"]
    assert not re.search(r"4321|Nrothern|\bP\d", words)


def test_with_patients_the_table_leads_with_the_reason():
    blocks = chapter(Request(spoiled(), True))
    (table,) = (block.shown for block in blocks if isinstance(block, Table))
    assert list(table) == ["Rank", "Why", "Patient", "Flag", "DBHT rank"]
    assert table["Patient"][:2].tolist() == ["P7", "P8"]
    assert table["DBHT rank"].dtype.kind == "i"


def test_an_allowed_range_changes_the_ranking_and_the_queries_but_not_dbht():
    analysis = spoiled()
    test = steps.dual_bootstrap(analysis)
    assert impossible_values(analysis).get()["value"].tolist() == ["4321", "Nrothern"]
    analysis.change(allowed_ranges={"Age": (0, 5000)})
    assert impossible_values(analysis).get()["suggestion"].tolist() == ["Northern"]
    assert not steps.outliers(analysis).get().table["wrong_value"][7]
    assert steps.dual_bootstrap(analysis) is test


def test_sampling_weights_do_not_change_the_review_and_it_says_so():
    table = as_table(*clinic())
    plain, weighted = analysis_from(table), analysis_from(table.assign(w=1 + table.index % 5), weights="w")
    pd.testing.assert_frame_equal(*(steps.outlier_ranking(each).get().table for each in (plain, weighted)))
    assert "without their sampling weights" in chapter(Request(weighted, False))[1].text
