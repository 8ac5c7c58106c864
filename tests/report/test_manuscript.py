import io
import re

import docx
import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

from survcore import make_report, make_word, open_analysis, save_analysis
from survcore.analysis.settings import DEFAULTS, PaperItem
from survcore.cohort.wording import with_limits
from survcore.report import contents
from survcore.report.blocks import CATALOGUE, Chart, Method, Table, Text
from survcore.report.manuscript import KINDS, joined
from survcore.runtime import InputError
from tests.cohorts import HOSTILE, analysis_from, hostile_table


def trial_table(n=240, seed=0):
    rng = np.random.default_rng(seed)
    arm, age = rng.choice(["Control", "Drug"], n), rng.integers(40, 80, n)
    hazard = np.exp(0.04 * (age - 60) - 0.7 * (arm == "Drug"))
    death, closing = np.ceil(rng.exponential(1500 / hazard)), rng.integers(900, 3000, n)
    relapse = np.minimum(death, np.ceil(rng.exponential(2000 / hazard)))
    return pd.DataFrame({
        "id": [f"P{row}" for row in range(n)], "arm": arm, "sex": rng.choice(["F", "M"], n), "age": age,
        "os_days": np.minimum(death, closing), "died": 1 * (death <= closing),
        "rfs_days": np.minimum(relapse, closing), "rfs_event": 1 * (relapse <= closing),
    })  # fmt: skip


def trial(table=None, **settings):
    table = trial_table() if table is None else table
    analysis = analysis_from(table, time="os_days", event="died", predictors=["arm", "sex", "age"])
    analysis.add_endpoint("Relapse-free survival", time="rfs_days", event="rfs_event")
    analysis.change(**{"paper": "trial", "group": "arm"} | settings)
    return analysis


def ratio(table, time, event):
    frame = table[[time, event]].assign(drug=table["arm"] == "Drug").dropna()
    summary = CoxPHFitter().fit(frame, time, event).summary.loc["drug"]
    return with_limits(*summary[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%"]], ".2f")


def words(blocks):
    return " ".join(block.text for block in blocks if isinstance(block, Text))


def shown(blocks, kind):
    return [block for block in blocks if isinstance(block, kind) and (kind is Chart or not block.shown.empty)]


def test_a_trial_leads_with_each_endpoints_ratio_and_tells_only_of_its_own_methods():
    table = trial_table()
    sections = dict(contents.gather(trial(table)))
    assert list(sections)[:3] == ["Methods", "Results", "References"]
    first, second = sections["Results"][0].text.split("Relapse-free survival: ")
    assert ratio(table, "os_days", "died") in first
    assert ratio(table, "rfs_days", "rfs_event") in second
    methods = words(sections["Methods"])
    assert all(text in methods for text in ("Kaplan-Meier", "Cox", "[To complete for CONSORT"))
    assert not re.search("(?i)forest|imput|bootstrap|subgroup", methods)
    assert len(sections["References"]) == max(map(int, re.findall(r"(\d+)\]", methods)))
    curves = shown(sections["Results"], Chart)[1]
    assert curves.caption.startswith("Figure 2. ")
    assert list(curves.panels) == ["A  Overall survival", "B  Relapse-free survival"]


def test_the_flow_diagram_accounts_for_every_row():
    table = trial_table().astype({"os_days": float, "rfs_days": float})
    table.loc[:2, "os_days"], table.loc[3:4, "arm"], table.loc[6, "rfs_days"] = np.nan, None, np.nan
    analysis = trial(table)
    analysis.review("P5", "exclude")
    boxes = [
        box.text.replace("<br>", " ") for box in contents.paper_parts(analysis)[0].blocks[1].figure.layout.annotations
    ]
    assert boxes[0] == "240 rows in the file"
    assert boxes[1].endswith("(n = 3)")
    assert boxes[2:5] == [
        "237 patients in the cohort",
        "Excluded in outlier review (n = 1) No value of arm (n = 2)",
        "234 patients analysed",
    ]
    for box, (name, arm) in zip(boxes[5:], table[6:].groupby("arm"), strict=True):
        known = arm.dropna()
        of_fewer = f" in {len(known)}" if len(known) < len(arm) else ""
        assert box == (
            f"{name} (n = {len(arm)}) Overall survival: {arm['died'].sum()} events "
            f"Relapse-free survival: {known['rfs_event'].sum()} events{of_fewer}"
        )


def test_an_added_result_keeps_its_settings_is_saved_and_follows_the_data():
    analysis = trial(paper_variable="arm")
    analysis.change(group="sex")
    analysis.change(contents=[*contents.items(analysis), contents.as_it_stands(analysis, CATALOGUE["curves"])])
    analysis.change(group="age")
    analysis = open_analysis(save_analysis(analysis))
    analysis.review("P0", "exclude")
    results = dict(contents.gather(analysis))["Results"]
    _, usual, added = shown(results, Chart)
    assert "by arm" in usual.caption
    assert re.fullmatch(r"Figure 3\..* by sex.*\(Overall survival\)", added.caption)
    assert "excluded 1 patient" in added.footnote
    assert sum(int(trace.text[0]) for trace in added.figure.data if trace.mode == "text") == 239


def test_an_item_that_cannot_be_had_says_so_and_the_rest_stay():
    lost = [PaperItem("unheard-of"), PaperItem("curves", "Gone"), PaperItem("curves", None, {"group": "gone"})]
    parts = contents.paper_parts(trial(contents=[*lost, PaperItem("flow", supplement=True)]))
    assert all("Not available" in words(part.blocks) for part in parts[:3])
    assert [part.cited for part in parts] == ["", "", "", "Figure S1"]


def test_no_comparison_is_chosen_unasked():
    analysis = trial(group=None)
    with pytest.raises(InputError, match="Choose the predictor"):
        make_word(analysis)
    analysis.change(paper=None)
    assert "log-rank" not in make_report(analysis).lower().partition("<script>")[0]


def test_endpoints_share_a_table_and_what_differs_is_told_apart():
    def blocks(events, *more):
        table = Table("Ratios", pd.DataFrame({"Arm": ["A", "B"]}), note=f"Unadjusted. There were {events} events.")
        return [Text("On the page", "finding"), Text("Halved.", "lead"), table, Method("Cox."), *more]

    lead, table, *methods = joined({"Death": blocks(5), "Relapse": blocks(9, Method("Imputed."))}, named=True)
    assert lead.text == "Death and Relapse: Halved."
    assert table.shown.to_dict("list") == {"Endpoint": ["Death", "", "Relapse", ""], "Arm": ["A", "B"] * 2}
    assert table.note == "Unadjusted. Death: There were 5 events. Relapse: There were 9 events."
    assert [method.text for method in methods] == ["Cox.", "Relapse: Imputed."]


def test_every_results_own_settings_exist():
    assert {name for entry in CATALOGUE.values() for name in entry.own} <= set(DEFAULTS)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_short_and_whole(kind, tmp_path):
    analysis = trial(paper=kind, group="age" if kind == "marker" else "arm", predict_with="cox")
    if kind in ("model", "validation"):
        trial_table(200, 1).drop(columns="id").to_csv(tmp_path / "other.csv", index=False)
        analysis.add_new_patients(tmp_path / "other.csv")
    sections = dict(contents.gather(analysis))
    results = sections["Results"]
    assert 1 < len(shown(results, Chart)) <= 6
    assert 1 < len(shown(results, Table)) <= 6
    assert re.search(r"\d \(.*\d to -?\d", results[0].text)
    assert "Not available" not in words(results + sections.get("Supplement", []))


def test_users_text_stays_text_in_a_manuscript():
    analysis = analysis_from(hostile_table(), id="id")
    analysis.change(paper="trial", group=HOSTILE[0])
    page = make_report(analysis).partition("<script>")[0]
    assert not re.search("<img|<script|<a href=.http", page)
    document = docx.Document(io.BytesIO(make_word(analysis)))
    assert any(HOSTILE[0] in paragraph.text for paragraph in document.paragraphs)
    marked = [run.text for paragraph in document.paragraphs for run in paragraph.runs if run.font.highlight_color]
    assert "[to complete: time zero]" in marked


def test_time_zero_fills_the_blank_of_its_own_endpoint():
    methods = " ".join(block.text for block in contents.gather(trial(time_zero="randomisation", contents=[]))[0].blocks)
    assert "Overall survival was counted from randomisation until" in methods
    assert "Relapse-free survival was counted from [to complete: time zero]" in methods


def test_a_later_treatment_makes_no_arms_in_the_flow_diagram():
    table = trial_table()
    table["transplant"] = (table["os_days"] // 2).where(table.index % 3 == 0)
    analysis = analysis_from(table, time="os_days", event="died", predictors=["age"], during=["transplant"])
    analysis.change(paper="trial", group="transplant", contents=[("flow",)])
    boxes = contents.paper_parts(analysis)[0].blocks[1].figure.layout.annotations
    assert boxes[-1].text.startswith("240 patients analysed")
