"""The default report holds nothing of one patient, whatever odd things their row holds."""

import html
import io
import re

import docx
import numpy as np
import pandas as pd
import pytest

from survcore import Analysis, make_report, make_word
from tests.cohorts import QUICK

pytestmark = pytest.mark.slow
SECRET = re.compile(r"zq\d|secret|\(n = [1-4]\)|98765|7,?777", re.IGNORECASE)


def patients(seed, n=160):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({
        "id": [f"ZQ{seed}{row:03d}" for row in range(n)],
        "days": np.ceil(rng.exponential(500, n)).astype(object),
        "status": rng.choice(["Dead", "Alive"], n).astype(object),
        "age": rng.integers(50, 80, n).astype(float),
        "ward": rng.choice(["North", "South"], n).astype(object),
        "albumin": rng.normal(40, 4, n).round(1).astype(object),
        "remark": "",
    })  # fmt: skip
    table.loc[0, ["ward", "status"]] = "A secret ward", "Dead"
    table.loc[[1, 2], ["ward", "status"]] = "Another secret ward", "Alive"
    table.loc[3, "albumin"], table.loc[4, "days"], table.loc[5, "days"] = "secret comment", -7777, "secret date"
    table.loc[6, "age"], table.loc[7, "id"] = 98765, table.loc[8, "id"]
    table.loc[7] = table.loc[8]
    table.loc[[10, 20, 30], "remark"] = "secret one", "secret two", "secret three"
    return table


def words(page):
    page = html.unescape(page[page.index("<body>") : page.index("<script>")])
    return re.sub(r'"bdata":"[^"]*"|\b[0-9a-f]{32,}\b|\d*\.\d{6,}', "", page)


@pytest.mark.parametrize("group", [None, "ward", "age"])
def test_the_default_report_holds_no_patient(group, tmp_path):
    patients(0).to_csv(tmp_path / "cohort.csv", index=False)
    second = pd.concat([patients(1), patients(0).iloc[40:70]])
    second.to_csv(tmp_path / "second.csv", index=False)
    analysis = Analysis.from_file(tmp_path / "cohort.csv", QUICK)
    analysis.change(group=group, cut_points=(100,) if group == "age" else ())
    analysis.add_new_patients(tmp_path / "second.csv")
    analysis.review("ZQ0050", "exclude", "A secret note")
    assert SECRET.findall(words(make_report(analysis))) == []
    assert SECRET.findall(words(make_report(analysis, with_patients=True)))
    if group == "ward":
        written = " ".join(docx.Document(io.BytesIO(make_word(analysis))).element.xpath("//w:t/text()"))
        assert SECRET.findall(re.sub(r"\b[0-9a-f]{32,}\b", "", written)) == []
        assert "It is not anonymous" in written
