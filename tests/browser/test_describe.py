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
