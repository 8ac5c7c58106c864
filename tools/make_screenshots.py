"""Take the pictures in docs/images. Needs chromium on PATH."""

import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(PROJECT))

from tests.browser.driver import Visitor, chromium, serve  # noqa: E402

HEIGHTS = {"Data": 800, "Groups": 740, "Forest": 700, "Accuracy": 745, "Predict": 1030, "Outliers": 700}


def take(visitor, name):
    visitor.page.mouse.move(0, 0)
    visitor.page.wait_for_timeout(1500)
    visitor.page.screenshot(path=PROJECT / "docs" / "images" / f"{name}.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as server, chromium() as browser:
        visitor = Visitor(browser, server.url)
        visitor.press("Breast cancer")
        for name, height in HEIGHTS.items():
            visitor.page.set_viewport_size({"width": 1280, "height": height})
            visitor.go(name)
            if name == "Predict":
                visitor.press("Typical values")
                nodes = visitor.main.get_by_role("spinbutton", name="Positive nodes")
                nodes.fill("20")
                nodes.press("Enter")
                visitor.settle()
            if name == "Outliers":
                visitor.main.get_by_text("DBHT alone", exact=True).click()
                visitor.settle()
            take(visitor, name.lower())
            if name == "Forest":
                visitor.tab("How it works")
                take(visitor, "aggregation")
