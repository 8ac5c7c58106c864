"""Expanders that are filled only while they are open."""

from playwright.sync_api import expect

from tests.browser.driver import PATIENCE
from tests.importer.tables import csv, trial


def test_an_expander_stays_open_and_filled_while_its_choices_read_the_file_again(visit, tmp_path):
    visitor = visit(height=2600)
    (path := tmp_path / "trial.csv").write_bytes(csv(trial()))
    visitor.upload(path)
    end, header = (
        visitor.main.get_by_label("End follow-up at", exact=True),
        visitor.main.get_by_label("Row of column names", exact=True),
    )
    assert end.count() == header.count() == 0
    for label in "Prepare the data", "File settings":
        visitor.main.get_by_text(label).click()
    for time in 300, 200:
        end.fill(str(time))
        end.press("Enter")
        visitor.sees(f"ends at {time}")
        visitor.settle()
        expect(header).to_be_visible(timeout=PATIENCE)
        expect(end).to_be_visible(timeout=PATIENCE)
