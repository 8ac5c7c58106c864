from playwright.sync_api import expect

from survcore.importer.samples import SAMPLES
from tests.browser.driver import PATIENCE


def enter(field, text):
    field.fill(text)
    field.press("Enter")


def test_a_what_if_stays_in_step_through_a_slow_retrain(visit):
    visitor = visit(height=2400)
    visitor.upload(SAMPLES["gbsg2"].path)
    visitor.go("Forest")
    visitor.tab("One patient")
    enter(visitor.main.get_by_role("combobox", name="What if this"), "Positive nodes")
    enter(visitor.main.get_by_label("were instead"), "17")
    visitor.sees("If Positive nodes were 17")

    visitor.main.get_by_text("Settings", exact=True).click()
    enter(visitor.main.get_by_label("Trees", exact=True), "5000")
    visitor.sees("5,000 trees")
    visitor.sees("If Positive nodes were 17")
    expect(visitor.main.get_by_label("were instead")).to_have_value("17", timeout=PATIENCE)
    enter(visitor.main.get_by_label("were instead"), "2")
    visitor.sees("If Positive nodes were 2")
