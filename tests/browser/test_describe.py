import numpy as np
import pandas as pd

from survcore.importer.samples import SAMPLES


def choose(visitor, label, option):
    box = visitor.main.get_by_role("combobox", name=label).first
    box.wait_for()
    # A list closes if its box moves, as it does while an expander opens.
    visitor.page.wait_for_function(
        "() => !document.getAnimations().some(each => each.effect.target.matches('details'))"
    )
    visitor.settle()
    box.click()
    box.fill(option)
    visitor.page.get_by_role("option", name=option).first.click()
    visitor.page.keyboard.press("Escape")
    visitor.settle()


def type_in(visitor, label, text):
    field = visitor.main.get_by_role("textbox", name=label).first
    field.fill(text)
    field.press("Enter")
    visitor.settle()


def test_a_trial_is_compared_and_modelled(visit, tmp_path):
    table = pd.read_csv(SAMPLES["gbsg2"].path)
    table.loc[::10, "Tumour size (mm)"] = None
    table.to_csv(tmp_path / "trial.csv", index=False)
    visitor = visit()
    visitor.upload(tmp_path / "trial.csv")

    visitor.go("Groups")
    choose(visitor, "Group by", "Positive nodes")
    type_in(visitor, "Cut at", "3")
    visitor.sees("hazard ratio 2.57 (2.04 to 3.25) for Over 3 against Up to 3")
    visitor.main.get_by_text("Settings", exact=True).click()
    type_in(visitor, "Over 3", "Many nodes")
    visitor.sees("Many nodes against Up to 3")

    visitor.go("Hazard ratios")
    visitor.sees("multiple imputation")
    visitor.main.get_by_text("Complete cases only").click()
    visitor.sees("One Cox model of 617 patients")
    visitor.main.get_by_text("Predictors, strata, units and curves").click()
    choose(visitor, "Stratify by", "Menopause")
    visitor.sees("stratified by Menopause")
    choose(visitor, "Change the unit of", "Tumour size")
    visitor.sees("per 10")
    choose(visitor, "Let the effect curve for", "Tumour size")
    visitor.sees("The effect of Tumour size (mm)")

    # A model that cannot be fitted leaves its controls in reach.
    choose(visitor, "Stratify by", "Tumour size")
    visitor.sees("cannot both divide the strata and have a curve")
    visitor.main.get_by_role("combobox", name="Stratify by").press("Backspace")
    visitor.sees("stratified by Menopause")
    visitor.tab("Subgroups")
    visitor.sees("Interaction p")


def test_a_failed_straight_line_gets_its_curve_in_one_click_and_curves_get_a_start(visit, tmp_path):
    rng = np.random.default_rng(0)
    z, dropout = rng.normal(size=800), rng.uniform(2, 10, 800)
    failure = rng.exponential(6 / np.exp(0.8 * z))
    table = pd.DataFrame({"years": np.minimum(failure, dropout).round(3) + 0.001, "died": (failure <= dropout) * 1})
    table["crp"] = np.exp(1.5 + 1.2 * z).round(2)
    table["treated"] = np.where(z + rng.normal(size=800) > 0, "Yes", "No")
    table.to_csv(tmp_path / "marker.csv", index=False)
    visitor = visit(height=720)
    visitor.upload(tmp_path / "marker.csv")

    visitor.go("Hazard ratios")
    visitor.sees("A straight line clearly fails for crp")
    visitor.press("Use a curve for")
    visitor.sees("The effect of crp bends")
    assert "clearly fails" not in visitor.main.inner_text()

    visitor.go("Groups")
    visitor.main.get_by_text("Settings", exact=True).click()
    start = visitor.main.get_by_role("spinbutton", name="Start curves at")
    start.fill("2")
    start.press("Enter")
    visitor.sees("by treated, if event-free at 2 years")
    visitor.sees("At 5 years, if event-free at 2 years")
