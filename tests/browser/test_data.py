from playwright.sync_api import expect

from tests.importer.tables import csv, trial

PICTURE = "![x](http://pictures.invalid/x.png)"


def test_an_upload_is_confirmed_on_one_screen_that_outlives_a_reload(visit, tmp_path):
    frame = trial().assign(status=lambda frame: frame["status"] + 1).rename(columns={"arm": PICTURE})
    (tmp_path / "trial.csv").write_bytes(csv(frame))
    visitor = visit(height=720)
    visitor.upload(tmp_path / "trial.csv", confirm=False)
    visitor.sees("130 had the event, 70 censored")
    visitor.main.get_by_text("1 is the event. 200 patients: 70 with the event").click()
    visitor.sees("70 had the event, 130 censored")
    visitor.settle()
    visitor.reload()
    visitor.sees("Is this what trial.csv means? 200 patients: 70 had the event")
    visitor.press("Swap the event and the censored")
    visitor.sees("130 had the event, 70 censored")
    visitor.main.get_by_text("albumin", exact=True).click()
    visitor.settle()
    expect(visitor.main.get_by_role("button", name="Confirm and continue")).to_be_in_viewport()
    visitor.press("Confirm and continue")
    visitor.sees("2 columns in use")
    visitor.reload()
    visitor.sees("2 columns in use")


def test_ticking_predictors_and_text_that_looks_like_markup(visit, tmp_path):
    frame = trial().assign(status=lambda frame: frame["status"].map({1: f"Dead {PICTURE}", 0: "Alive"}))
    (tmp_path / "trial.csv").write_bytes(csv(frame.rename(columns={"arm": PICTURE})))
    visitor = visit(height=1500)
    visitor.upload(tmp_path / "trial.csv")
    visitor.sees(f"Dead {PICTURE}")
    for row, sentence in ((1, "2 columns in use"), (2, "1 column in use"), (1, "2 columns in use")):
        box = visitor.main.get_by_test_id("stDataFrame").first.bounding_box()
        visitor.page.mouse.click(box["x"] + 8, box["y"] + 18 + 35 * row, delay=50)
        visitor.settle()
        visitor.page.keyboard.press("Space")
        visitor.sees(sentence)
        visitor.settle()
    visitor.press("Use the defaults")
    visitor.sees("3 columns in use")


def pick(visitor, label, option):
    box = visitor.main.get_by_role("combobox", name=label).first
    box.scroll_into_view_if_needed()  # scrolling would close the list
    box.click()
    visitor.page.get_by_role("option", name=option, exact=True).click()
    visitor.settle()


def test_escape_clears_nothing(visit, tmp_path):
    (tmp_path / "three.csv").write_bytes(csv(trial().assign(status=lambda frame: frame["age"] % 3)))
    visitor = visit(height=1500)
    visitor.upload(tmp_path / "three.csv")
    pick(visitor, "“1”", "Competing")
    for label in ("“2”", "Patient ID", "Follow-up time"):
        visitor.main.get_by_role("combobox", name=label).first.click()
        for _ in range(2):
            visitor.page.keyboard.press("Escape")
        visitor.settle()
    visitor.sees("had a competing event")
    visitor.main.get_by_text("How the file was read").click()
    visitor.sees("Patients are identified by 'id'")


def test_widening_a_subgroup_keeps_the_other_choices(visit, tmp_path):
    (tmp_path / "trial.csv").write_bytes(csv(trial()))
    visitor = visit(height=2200)
    visitor.upload(tmp_path / "trial.csv")
    visitor.main.get_by_text("Restrict to a subgroup").click()
    visitor.settle()
    for label, option in (("Columns to select by", "arm"), ("is one of", "Drug")):
        pick(visitor, label, option)
        for _ in range(2):
            visitor.page.keyboard.press("Escape")
    visitor.sees("Only those in whom arm is Drug")
    box = visitor.main.get_by_test_id("stDataFrame").first.bounding_box()
    visitor.page.mouse.click(box["x"] + 8, box["y"] + 18 + 35, delay=50)
    visitor.settle()
    visitor.page.keyboard.press("Space")
    visitor.sees("1 column in use")
    visitor.settle()
    pick(visitor, "is one of", "Placebo")
    visitor.sees("2 columns in use")
