import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from survcore.report.blocks import NOT_REACHED, Table
from survcore.report.spreadsheets import workbook

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # how pandas calls calamine


def read(*tables, label=""):
    book = io.BytesIO(workbook(tables, label))
    return pd.read_excel(book, None, header=int(bool(label)), engine="calamine", dtype=object, keep_default_na=False)


@pytest.mark.parametrize("label", ["", "After exclusions"])
def test_every_kind_of_cell_comes_back(label):
    table = pd.DataFrame({
        "number": [1 / 3, -1e-300, np.nan, 1e21, 0.0],
        "count": [1, 2, 3, 4, 2**40],
        "gaps": pd.array([1, None, 3, 4, 5], "Int64"),
        "flag": [True, False, True, True, False],
        "text": [" a & <b>", "=1+1", "_x0041_", "bell\x07", "007"],
        "mixed": [1.5, "two", None, np.int64(4), np.float32(0.5)],
        "repeated": ["a", None, "a", "", np.nan],
    })  # fmt: skip
    found = read(Table("Cells", table), label=label)["Cells"]
    assert found.to_dict("list") == table.astype(object).where(table.notna(), "").to_dict("list")


def test_no_text_becomes_a_formula_link_or_markup():
    texts = ["=1+1", "{=1+1}", "https://example.org", "<r><t>markup</t></r>"]
    saved = workbook([Table("Cells", pd.DataFrame(dict.fromkeys(texts, texts)))], "=2")
    with zipfile.ZipFile(io.BytesIO(saved)) as book:
        assert not re.search(
            b"<f[ >]|<hyperlink|<r>", book.read("xl/worksheets/sheet1.xml") + book.read("xl/sharedStrings.xml")
        )


def test_only_a_median_is_not_reached():
    table = pd.DataFrame({"Value": [np.inf]})
    sheets = read(Table("Ratios", table), Table("Medians", table, infinite=NOT_REACHED))
    assert [sheet["Value"][0] for sheet in sheets.values()] == ["infinite", "not reached"]


def test_tables_of_one_name_each_get_a_sheet():
    tables = [Table("Observed/expected, in the second file", pd.DataFrame({"n": [n]})) for n in range(3)]
    assert [sheet["n"][0] for sheet in read(*tables).values()] == [0, 1, 2]


def test_true_and_one_stay_apart_and_a_category_may_have_gaps():
    table = pd.DataFrame({"mixed": [True, 1, 1.5], "level": pd.Categorical(["a", None, "a"])})
    _, *rows = (
        CalamineWorkbook.from_filelike(io.BytesIO(workbook([Table("Cells", table)]))).get_sheet_by_index(0).to_python()
    )
    assert repr(rows) == repr([[True, "a"], [1.0, ""], [1.5, "a"]])
