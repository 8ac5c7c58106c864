import re

import pytest

import survcore
from survcore.cohort.wording import with_limits
from survcore.importer import SAMPLES
from tests.browser.driver import PATIENCE
from tests.cohorts import HOSTILE, as_table, clinical, hostile_table

FOREST_TABS = ["One patient", "Risk groups", "Importance", "Effects", "How it works"]


def test_a_deep_link_as_the_very_first_request(visit):
    visitor = visit("accuracy")
    visitor.sees("No data is open yet")
    assert "not a medical device" in visitor.page.get_by_test_id("stSidebar").inner_text()
    visitor.main.get_by_role("link", name="Go to Data").click()
    visitor.sees("Your file stays on this computer")


def test_from_upload_to_report_and_back_in_a_new_tab(visit, tmp_path):
    cohort = survcore.load_sample("lung")
    scores, found = survcore.evaluate(cohort.X, cohort.y), survcore.find_outliers(cohort.X, cohort.y)
    forest = survcore.DipolarForest().fit(cohort.X, cohort.y)
    visitor = visit(height=2400)
    visitor.upload(SAMPLES["lung"].path)
    visitor.sees("228 patients: 165 died, 63 censored")
    visitor.go("Censoring")
    visitor.sees("Half had the event by 10.2 months (310 days)")
    visitor.sees("19.3 months")
    visitor.go("Groups")
    visitor.sees(re.compile("Survival differs by Sex: hazard ratio .*, log-rank p = 0.001"))
    visitor.go("Forest")
    visitor.tab("One patient")
    visitor.sees(re.compile(rf"Patient 1.*{forest.oob_survival([365.25])[0, 0]:.0%} \("))
    visitor.go("Accuracy")
    visitor.sees(with_limits(*scores.estimate("harrell_c"), ".3f"))
    visitor.tab("Explained variation")
    visitor.sees(f"Dx = {scores.variations['Dipolar forest'].direct.model_error:.3f}")
    visitor.go("Outliers")
    top = found.order[0]
    visitor.sees(f"Patient {cohort.ids[top]}:")
    visitor.note("Checked against the chart")
    visitor.decide("Exclude")
    visitor.sees("C rises by construction")

    rest = cohort.subset(cohort.ids != cohort.ids[top])
    after = with_limits(*survcore.evaluate(rest.X, rest.y).estimate("ipa"), ".1%")
    visitor.go("Report")
    visitor.download("Download report").save_as(tmp_path / "report.html")
    visitor.download("Save analysis").save_as(tmp_path / "lung.survcore")
    assert after in (tmp_path / "report.html").read_text("utf-8")

    again = visit(height=2400)
    again.upload(tmp_path / "lung.survcore")
    again.go("Accuracy")
    again.sees(after)
    again.sees("After exclusions: 1 of 228")
    again.go("Outliers")
    again.sees("Checked against the chart")

    page = again.page
    page.goto((tmp_path / "report.html").as_uri())
    page.locator("figure .main-svg").last.wait_for()
    assert page.locator(".js-plotly-plot").count() == page.locator("figure").count() > 10
    for kind, start in ("SVG", b"<svg"), ("PNG", b"\x89PNG"):
        with page.expect_download(timeout=PATIENCE) as started:
            page.get_by_role("button", name=kind).first.click()
        assert started.value.path().read_bytes().startswith(start)


def test_figures_can_be_saved_and_tables_offer_no_unguarded_csv(visit):
    visitor = visit(height=1400)
    visitor.press("Lung cancer")
    visitor.go("Groups")
    visitor.press("Download figure")
    menu = visitor.page.get_by_test_id("stPopoverBody")
    assert visitor.download("SVG", menu).suggested_filename == "curves-by-group.svg"
    visitor.page.keyboard.press("Escape")
    visitor.go("Data")
    visitor.main.get_by_test_id("stDataFrame").first.hover()
    visitor.main.get_by_role("button", name="Search").wait_for()
    assert not visitor.main.get_by_role("button", name="CSV").count()


def test_new_patients_get_predictions_and_an_external_validation(visit, tmp_path):
    (X, y), (new_X, new_y) = clinical(), clinical(150, 1)
    as_table(X, y).to_csv(tmp_path / "trial.csv", index=False)
    as_table(new_X, new_y).to_csv(tmp_path / "new.csv", index=False)
    forest = survcore.DipolarForest().fit(X, y)
    visitor = visit(height=1600)
    visitor.upload(tmp_path / "trial.csv")
    visitor.go("Predict")
    visitor.tab("Many patients")
    visitor.upload(tmp_path / "new.csv")
    first = visitor.download("Download all predictions").path().read_text("utf-8-sig").splitlines()[1].split(",")
    saved = survcore.open_model(survcore.save_model(forest))
    assert float(first[1]) == pytest.approx(saved.predict(new_X)[0], abs=0.002)
    visitor.go("Accuracy")
    visitor.sees("On 149 new patients in new.csv")  # one has no predictor at all
    scored = new_X.notna().any(axis=1).to_numpy()
    visitor.sees(f"{forest.score(new_X[scored], new_y[scored]):.3f} (")


def test_hostile_names_and_ids_are_inert_on_every_page(visit, tmp_path):
    def check_inert(root):
        assert not root.locator("img[src*=invalid], a[href*=invalid], svg a, .katex").count()
        assert not root.locator("strong", has_text=re.compile("^bold$")).count()
        assert visitor.page.evaluate("window.hit") is None

    path = tmp_path / "<img src=x onerror=window.hit=1> **bold**.csv"
    hostile_table().to_csv(path, index=False)
    visitor = visit(height=2400)
    everything = visitor.page.locator("body")
    visitor.upload(path)
    visitor.sees("120 patients")
    check_inert(everything)
    tabs = {
        "Censoring": [],
        "Groups": ["Baseline table"],
        "Hazard ratios": ["Over time", "Subgroups", "Equation"],
        "Forest": FOREST_TABS,
        "Accuracy": ["At one time"],
        "Predict": ["Model card", "Many patients"],
    }
    for name, labels in tabs.items():
        visitor.go(name)
        check_inert(everything)
        if name == "Groups":
            visitor.sees(f"by {HOSTILE[4]}")
            assert HOSTILE[2] in visitor.main.locator(".legend").text_content()
        if name == "Predict":
            visitor.press("Typical values")
            visitor.sees(HOSTILE[1])
            check_inert(everything)
        for label in labels:
            visitor.tab(label)
            if label == "Many patients":
                visitor.upload(path)
                visitor.sees("Predictions for 120 patients")
            check_inert(everything)
    visitor.go("Outliers")
    visitor.note(HOSTILE[0])
    visitor.decide("Exclude")
    visitor.sees("C rises by construction")
    check_inert(everything)
    visitor.go("Report")
    visitor.main.get_by_text("List single patients").click()
    visitor.sees("--with-patients")
    visitor.settle()
    check_inert(everything)
    visitor.download("Download report").save_as(tmp_path / "report.html")
    visitor.page.goto((tmp_path / "report.html").as_uri())
    visitor.page.locator("figure .main-svg").last.wait_for()
    assert HOSTILE[0] in everything.inner_text()
    check_inert(everything)
