from survcore.report import contents
from tests.report.test_manuscript import trial
from tests.ui.driver import open_page, sentences, settle


def test_the_list_is_chosen_changed_and_restored(monkeypatch):
    for name in "make_report", "make_word", "make_workbook":  # each click would write them again
        monkeypatch.setattr(contents, name, lambda *_: b"file")
    analysis = trial(paper=None, group=None)
    app = open_page("report", analysis)

    def select(label, value):
        next(box for box in app.selectbox if box.label.startswith(label)).set_value(value)
        settle(app)

    def listed():
        return [(item.result, item.supplement) for item in contents.items(analysis)]

    select("What is the paper?", "trial")
    assert "Choose the predictor that holds the arm" in sentences(app)
    select("Arm", "arm")
    assert analysis.settings.paper_variable == "arm"
    usual = listed()
    for key in "up-2", "remove-0", "move-0":
        app.button(key).click()
        settle(app)
    assert listed()[:2] == [("baseline", False), ("effect", False)]
    assert ("curves", True) in listed()

    select("Add a result", "missing")
    select("What is the paper?", "marker")
    assert [item.result for item in contents.items(analysis) if item.endpoint] == ["missing"]
    select("What is the paper?", "trial")
    next(button for button in app.button if button.label == "Restore the usual list").click()
    settle(app)
    assert listed() == usual
