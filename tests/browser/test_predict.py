import re

import numpy as np
import pytest
from playwright.sync_api import expect

from survcore import Analysis, Settings, save_analysis
from survcore.analysis import steps
from survcore.calculator.consultation import consult
from survcore.calculator.points import value_words
from survcore.report.sheet import patient_sheet
from tests.browser.driver import PATIENCE, serve
from tests.calculator.cohorts import as_file, choices_for, made_up, rich
from tests.calculator.test_points import within_ranges
from tests.cohorts import analysis_from

PATIENT = {"x0": "1.2", "x1": "0.3", "lab": "35"}


def write_cohort(path, **kind):
    table = as_file(*made_up(p=2, competing=0.5, **kind), prefix=path.stem)
    table["status"] = table["status"].map({"censored": 0, "relapse": 1, "died of other causes": 2})
    table.round(2).to_csv(path, index=False)
    return table


def analyse(visitor, path):
    """A saved analysis settles the outcome, which is not what these tests are about."""
    choices = {"time": "days", "event": "status", "event_values": [1], "competing_values": [2], "event_name": "relapse"}
    saved = path.with_suffix(".survcore")
    saved.write_bytes(save_analysis(Analysis.from_file(path, Settings(n_trees=60), **choices)))
    visitor.upload(saved)
    visitor.go("Predict")


def type_in(visitor, label, text):
    field = visitor.main.get_by_role("spinbutton", name=label)
    field.fill(text)
    field.press("Enter")
    visitor.settle()


def choose(visitor, label, option):
    visitor.main.get_by_role("combobox", name=label).click()
    visitor.page.get_by_role("option", name=option, exact=True).click()
    visitor.settle()


def pages_printed(page):
    return [len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) for paper in ("A4", "Letter")]


def findings_for_the_patient(visitor):
    for label, text in (PATIENT | {"Risk by": "2", "Event-free at": "0.5"}).items():
        type_in(visitor, label, text)
    choose(visitor, "stage", "III")
    visitor.sees("x0 = 1.2 raises it most")
    return visitor.main.locator(".finding").all_inner_texts()


def test_a_saved_model_gives_the_same_risk_after_a_restart_with_no_data(visit, tmp_path):
    write_cohort(tmp_path / "trial.csv")
    with serve(tmp_path) as first:
        visitor = visit(url=first.url)
        analyse(visitor, tmp_path / "trial.csv")
        trained = findings_for_the_patient(visitor)
        assert re.match(
            r"Given that they are free of both events at 0.5 years, .* relapse by 2 years .* \d+%", trained[0]
        )
        visitor.tab("Model card and saving")
        visitor.download("Download saved model").save_as(tmp_path / "trial.survmodel")

    with serve(tmp_path) as second:
        visitor = visit("predict", url=second.url)
        visitor.upload(tmp_path / "trial.csv")
        visitor.sees("not a saved Survcore model")
        visitor.upload(tmp_path / "trial.survmodel")
        assert findings_for_the_patient(visitor) == trained
        visitor.sees("In cross-validation: 200 patients")

        visitor.tab("Sheet to print")
        visitor.download("Download the sheet").save_as(tmp_path / "sheet.html")
        visitor.sees(trained[0], visitor.main.frame_locator("iframe").frame_locator("iframe").locator("body"))
        sheet = visitor.context.new_page()
        sheet.set_content((tmp_path / "sheet.html").read_text("utf-8"))
        assert pages_printed(sheet) == [1, 1]

        write_cohort(tmp_path / "other.csv", n=150, seed=1)
        visitor.tab("Many patients")
        visitor.upload(tmp_path / "other.csv")
        visitor.sees("On 150 patients with outcomes, the saved model gives a mean risk")
        assert "failed" not in second.log.read_text()


def test_a_second_file_is_questioned_then_predicted_and_scored_as_external(visit, tmp_path):
    own = write_cohort(tmp_path / "trial.csv")
    other = write_cohort(tmp_path / "other.csv", n=120, seed=1)
    other.iloc[:2], other.loc[5, "lab"] = own[:2], np.nan
    other.replace({"I": "A", "II": "B", "III": "C"}).round(2).to_csv(tmp_path / "other.csv", index=False)
    visitor = visit()
    analyse(visitor, tmp_path / "trial.csv")
    visitor.go("Accuracy")  # so that it last showed the cohort's own scores
    visitor.go("Predict")
    visitor.tab("Many patients")
    visitor.upload(tmp_path / "other.csv")
    visitor.sees("coded differently")
    visitor.press("A is I, B is II and C is III")
    visitor.sees("Seemingly in the training cohort too: trial0000 and trial0001")
    lines = visitor.download("Download all predictions").path().read_text("utf-8").splitlines()
    assert "No value of lab" in lines[6]
    visitor.main.get_by_role("link", name="on the 118 patients with outcomes").click()
    visitor.sees("On 118 new patients in other.csv")


def test_a_what_if_stays_in_step_through_a_slow_retrain_and_a_reload(visit, tmp_path):
    write_cohort(tmp_path / "trial.csv")
    visitor = visit(height=2000)
    analyse(visitor, tmp_path / "trial.csv")
    choose(visitor, "Or copy a patient", "trial0001")
    type_in(visitor, "Risk by", "1")
    choose(visitor, "What if this", "lab")
    type_in(visitor, "were instead", "17")
    visitor.sees("If lab were 17")

    visitor.go("Forest")
    visitor.main.get_by_text("Settings", exact=True).click()
    visitor.main.get_by_label("Trees", exact=True).fill("1500")
    visitor.page.keyboard.press("Enter")
    visitor.go("Predict")
    visitor.sees("1,500 trees")
    visitor.reload()
    visitor.sees("If lab were 17")
    expect(visitor.main.get_by_label("were instead")).to_have_value("17", timeout=PATIENCE)
    type_in(visitor, "were instead", "20")
    visitor.sees("If lab were 20")


def test_labels_are_spoken_as_written_and_print_prints_the_sheet_alone(visit, tmp_path):
    names = {"x0": "*CD4* [10^9/L]", "x1": "a `b` c", "stage": "T <stage>"}
    write_cohort(tmp_path / "trial.csv").rename(columns=names).to_csv(tmp_path / "trial.csv", index=False)
    visitor = visit()
    analyse(visitor, tmp_path / "trial.csv")
    for name in names.values():
        expect(visitor.main.get_by_label(name, exact=True)).to_be_visible(timeout=PATIENCE)
        visitor.sees(name)
    visitor.press("Typical values")
    visitor.tab("Sheet to print")
    holder = visitor.main.frame_locator("iframe")
    sheet = holder.frame_locator("iframe").locator("body")
    visitor.sees("Of 100 patients like this", sheet)
    sheet.evaluate("body => { window.onbeforeprint = () => { body.dataset.printed = 'yes'; }; }")
    holder.get_by_role("button", name="Print").click()
    expect(sheet).to_have_attribute("data-printed", "yes", timeout=PATIENCE)


def test_a_full_sheet_is_still_one_page(browser):
    X, y = made_up(120, 43, competing=0.6)
    X.columns = [
        *(f"A laboratory measurement with a long name, number {place} (mmol/L)" for place in range(44)),
        "stage",
    ]
    analysis = analysis_from(as_file(X, y), where={"stage": ["I", "III"]}, **choices_for(y))
    model = steps.validated_calculator(analysis).get()
    values = {name: 3.9 for place, name in enumerate(X.columns[:44]) if place % 3}
    page = browser.new_page()
    page.set_content(patient_sheet(model, consult(model, values, 400, 100), analysis.time_scale))
    assert pages_printed(page) == [1, 1]
    page.close()


def test_the_downloaded_calculator_gives_predicts_risks_offline(visit, tmp_path):
    X, y = rich(competing=0.5)
    analysis = analysis_from(as_file(X.round(2), y), **choices_for(y))
    analysis.change(strata=("sex",), splines=("x1",), interactions=(("stage", "x0"),), survival_times=(365.25, 730.5))
    (tmp_path / "trial.survcore").write_bytes(save_analysis(analysis))
    visitor = visit(height=720)
    visitor.upload(tmp_path / "trial.survcore")
    visitor.go("Predict")
    visitor.tab("Nomogram and calculator")
    visitor.sees("A forest has no nomogram")
    visitor.press("Predict with the Cox model")
    visitor.sees("what that was has not been stated")
    field = visitor.main.get_by_role("textbox", name="time zero")
    field.fill("surgery")
    field.press("Enter")
    visitor.sees("Time zero is surgery.")
    visitor.settle()
    visitor.page.screenshot(path=tmp_path / "nomogram.png")
    visitor.download("Download calculator").save_as(tmp_path / "calculator.html")

    page, requests = visitor.context.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "calculator.html").as_uri())
    expect(page.locator("header")).to_contain_text("Time zero is surgery.")

    def calculated(values):
        for name, value in values.items():
            field = page.get_by_label(name, exact=True)
            (field.select_option if name in ("stage", "sex", "grade") else field.fill)(value_words(value))
        return [float(line.get_attribute("data-risk")) for line in page.locator(".risk").all()]

    analysis.change(predict_with="cox")
    model = steps.calculator(analysis).get()
    for values in within_ranges(model, 8).round(1).to_dict("records"):
        expected = [consult(model, values, time, explained=False).risk[0] for time in model.card.times]
        assert calculated(values) == pytest.approx(expected, abs=0.01)
    assert not calculated({"lab": 1e5})
    expect(page.get_by_role("status")).to_contain_text("lab is outside the model's range")
    assert requests == [page.url]

    visitor.page.bring_to_front()
    visitor.tab("One patient")
    visitor.press("Typical values")
    type_in(visitor, "Risk by", "2")
    shown = int(re.search(r"by 2 years is (\d+)%", visitor.main.locator(".finding").first.inner_text())[1])
    assert 100 * calculated(model.typical)[1] == pytest.approx(shown, abs=1)
    page.screenshot(path=tmp_path / "calculator.png")
