from tests.importer.tables import csv, trial

PICTURE = "![x](http://pictures.invalid/x.png)"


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
