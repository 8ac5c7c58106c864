import csv
import html
import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

from survcore import Analysis, load_sample, make_report, make_workbook
from survcore.analysis import steps
from survcore.importer import SAMPLES
from survcore.report.blocks import Chart
from survcore.report.contents import gather
from survcore.report.spreadsheets import csv_file
from tests.cohorts import HOSTILE, QUICK, analysis_from, as_table, clinical, hostile_table

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # how pandas calls calamine


def body(report):
    return report[report.index("<body>") : report.index("<script>")]


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.slow
def test_every_sample_gives_every_section(sample):
    page = body(make_report(Analysis(b"", load_sample(sample), QUICK)))
    assert "Not available" not in page
    assert page.count("<figure") >= 11
    assert ("Aalen-Johansen" in page) == (sample in ("pbc", "mgus"))
    assert not re.search(r"\b(nan|inf)\b", re.sub("<[^>]*>", " ", page))


def test_patients_appear_only_when_asked_for():
    analysis = analysis_from(as_table(*clinical()))
    analysis.change(group="stage")
    analysis.review("P17", "exclude", "Phoned the ward")
    private, full = body(make_report(analysis)), body(make_report(analysis, with_patients=True))
    assert not re.search(r"\bP\d+\b|Phoned|outlier-overview", re.sub(r"bdata&quot;:&quot;.*?&quot;", "", private))
    assert all(text in full for text in ("P17", "Phoned the ward", "outlier-overview"))
    assert private.count("After exclusions: 1 of 200") == 5
    assert html.escape(f"{steps.accuracy(analysis).get().estimate('harrell_c').value:.3f}") in private


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(died=0),
        lambda table: table.assign(died=1),
        lambda table: table.assign(died=(table.index < 2) * 1),
        lambda table: table.assign(days=5),
        lambda table: table.assign(days=table["days"].where(table["died"] == 0, 0)),
        lambda table: table.assign(days=table["days"].where(table["died"] == 1, 1000)),
        lambda table: table.assign(died=table["died"].where(table["stage"] != "II", 0)),
        lambda table: table[["id", "days", "died"]],
        lambda table: table.head(3),
        lambda table: table.head(12),
    ],
)
@pytest.mark.slow
def test_a_hard_cohort_loses_only_what_cannot_be_estimated(change):
    table = change(as_table(*clinical(80)))
    values = ["1"] if table["died"].any() else []
    analysis = analysis_from(table, time="days", event="died", event_values=values, predictors=list(table.columns[3:]))
    sections = dict(gather(analysis, with_patients=True))
    assert any(isinstance(block, Chart) for block in sections["Survival and censoring"])
    assert all(sections.values())
    assert zipfile.is_zipfile(io.BytesIO(make_workbook(analysis)))


def test_the_workbook_is_keyed_by_id_at_full_precision():
    analysis = analysis_from(as_table(*clinical()))
    analysis.change(group="stage")
    sheets = pd.read_excel(io.BytesIO(make_workbook(analysis)), None, engine="calamine")
    patients = sheets["Patients"].set_index("Patient ID")
    assert list(patients.index) == list(analysis.cohort.ids)
    np.testing.assert_allclose(patients["Risk score"], steps.forest(analysis).get().oob_risk(), 1e-13)
    np.testing.assert_allclose(patients["outlier q_value"], steps.outliers(analysis).get().table["q_value"], 1e-13)
    np.testing.assert_allclose(sheets["Accuracy"]["value"], steps.accuracy(analysis).get().table["value"], 1e-13)
    assert {"Baseline", "Hazard ratios", "Tests between groups", "Importance", "Calibration"} <= set(sheets)


def test_users_text_stays_text_in_report_and_workbook():
    analysis = analysis_from(hostile_table(), id="id")
    for patient in HOSTILE:
        analysis.review(patient, "check", patient)
    analysis.review(HOSTILE[0], "keep", "<r><t>markup</t></r>")
    page = body(make_report(analysis, with_patients=True))
    assert not re.search("<img|<script|<a href=.http", page)
    assert all(text in html.unescape(page) for text in HOSTILE)

    book = io.BytesIO(make_workbook(analysis))
    with zipfile.ZipFile(book) as archive:
        assert not any(re.search(b"<f[ >]|<hyperlink|<r>", archive.read(name)) for name in archive.namelist())
    assert list(pd.read_excel(book, "Patients", engine="calamine")["Patient ID"]) == list(analysis.cohort.ids)


def test_no_csv_cell_starts_a_formula():
    table = pd.DataFrame({"=name": ["=1+1", " @x", "-a", "007;=1"], "median": [-1.5, np.inf, 2, 3]})
    rows = list(csv.reader(io.StringIO(csv_file(table, "not reached").decode("utf-8-sig"))))
    assert rows == [["'=name", "median"], ["'=1+1", "-1.5"], ["' @x", "not reached"], ["'-a", "2.0"], ["007;=1", "3.0"]]
