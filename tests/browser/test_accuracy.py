import numpy as np

import survcore
from survcore.cohort.wording import with_limits
from tests.cohorts import HOSTILE, as_table, clinical


def choose(visitor, label, option):
    """A list closes if the page moves under it, so any expander must first have finished opening."""
    visitor.settle()
    visitor.page.wait_for_function("!document.getAnimations().some(each => each.playState === 'running')")
    visitor.main.get_by_role("combobox", name=label).click()
    visitor.page.get_by_role("option", name=option, exact=True).click()


def test_a_column_of_own_risks_is_validated_and_leaves_the_models_as_they_were(visit, tmp_path):
    (X, y), name = clinical(), HOSTILE[1]
    risk = (1 - np.exp(-0.6 * np.exp(1.2 * X["marker"].fillna(0)))).round(4)
    as_table(X, y).assign(**{name: risk}).to_csv(tmp_path / "trial.csv", index=False)
    visitor = visit(height=1600)
    visitor.upload(tmp_path / "trial.csv")
    visitor.go("Accuracy")
    visitor.tab("At one time")
    visitor.main.get_by_role("combobox", name="your own predicted risks").click()
    visitor.page.get_by_role("option", name="**bold**").click()
    visitor.sees("Give the time to validate at")
    field = visitor.main.get_by_role("spinbutton", name="Validate at")
    assert "months" in field.get_attribute("aria-label")
    field.fill("2")
    field.press("Enter")
    visitor.sees(f"the column {name} gives a mean risk")
    visitor.sees(with_limits(*survcore.validate(y, risk, 365.25 / 6).estimate("auc"), ".3f"))
    assert visitor.download("Excel").suggested_filename == "own-validation.xlsx"
    visitor.tab("Overall")
    visitor.sees(with_limits(*survcore.evaluate(X.assign(**{name: risk}), y).estimate("harrell_c"), ".3f"))


def test_the_link_from_new_patients_opens_their_scores(visit, tmp_path):
    as_table(*clinical()).to_csv(tmp_path / "trial.csv", index=False)
    as_table(*clinical(150, 1)).to_csv(tmp_path / "later.csv", index=False)
    visitor = visit(height=1600)
    visitor.upload(tmp_path / "trial.csv")
    visitor.go("Predict")
    visitor.tab("Many patients")
    visitor.upload(tmp_path / "later.csv")
    for _ in range(2):  # the second time, the page was left on the cohort's own scores
        visitor.main.get_by_role("link", name="with outcomes").click()
        visitor.sees("On 149 new patients in later.csv, the default forest")  # one has no predictor at all
        visitor.main.get_by_text("external validation").click()
        visitor.sees("In cross-validation on this cohort's 200 patients")
        visitor.go("Predict")
        visitor.tab("Many patients")


def test_a_marker_is_judged_and_cut_only_on_request(visit, tmp_path):
    X, y = clinical()
    name = HOSTILE[1]
    as_table(X.rename(columns={"marker": name}), y).to_csv(tmp_path / "trial.csv", index=False)
    visitor = visit(height=1600)
    visitor.upload(tmp_path / "trial.csv")
    visitor.go("Accuracy")
    visitor.tab("A marker")
    visitor.main.get_by_role("combobox", name="Marker").click()
    visitor.page.get_by_role("option", name="**bold**").click()
    visitor.sees(f"{name} added information to a Cox model of noise and stage (likelihood-ratio test, p < 0.001)")
    assert "best cut-point" not in visitor.main.inner_text()
    visitor.main.get_by_text("Find a cut-point").click()
    visitor.sees(f"The best cut-point of {name} was {survcore.best_cut(X['marker'], y).cut:g}")


def test_the_chosen_model_heads_the_scores_and_is_scored_by_subgroup(visit, tmp_path):
    as_table(*clinical()).to_csv(tmp_path / "trial.csv", index=False)
    visitor = visit(height=3400)
    visitor.upload(tmp_path / "trial.csv")
    visitor.go("Accuracy")
    visitor.main.get_by_text("Were there enough events?").click()
    visitor.sees("The Cox model has 4 candidate parameters")
    visitor.main.get_by_text("Settings", exact=True).click()
    choose(visitor, "your paper is about", "Cox")
    visitor.sees("200 patients, the Cox model removes")
    visitor.tab("At one time")
    field = visitor.main.get_by_role("spinbutton", name="Validate at")
    field.fill("1")
    field.press("Enter")
    visitor.sees("by 1 month, and")
    visitor.sees("the Cox model gives a mean risk")
    visitor.main.get_by_text("ROC curve and net benefit").click()
    visitor.sees("Sensitivity")
    visitor.main.get_by_text("Scores by subgroup").click()
    choose(visitor, "Score by", "stage")
    visitor.sees("Events / patients")
