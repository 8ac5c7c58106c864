from datetime import date

import numpy as np

from tests.importer.tables import csv, dates, trial
from tests.importer.test_preparing import registry
from tests.ui.driver import sentences, settle
from tests.ui.test_data_page import choose, labelled, press, upload

TRIAL = trial()


def cohort(app):
    return app.session_state["analysis"].cohort


def typed(app, label, value):
    labelled([*app.text_input, *app.date_input], label).set_value(value)
    return settle(app)


def test_renaming_a_level_keeps_the_chosen_reference():
    app = choose(choose(upload(csv(TRIAL)), "Change a type", "arm"), "Reference level", "Drug")
    choose(app, "Group, rename or transform", "arm")
    for name in ("Treated", "Zeta", ""):
        labelled(app.text_input[-2:], "Drug").set_value(name)
        assert list(cohort(settle(app)).X["arm"].cat.categories) == [name or "Drug", "Placebo"]


def test_an_answer_about_a_landmark_does_not_outlive_it():
    app = typed(upload(csv(TRIAL.assign(best_response=np.resize(["CR", "PR", "SD"], 200)))), "Landmark at", "180")
    for landmark in ("90", ""):
        labelled(app.checkbox, "best_response").check()
        assert "best_response" in cohort(settle(app)).X
        assert "best_response" in cohort(typed(app, "Landmark at", landmark)).doubtful


def test_a_composite_asks_about_late_deaths():
    app = upload(registry((3, 5)))
    offers = labelled(app.multiselect, "Also count as the event").options
    choose(app, "Also count as the event", [next(words for words in offers if "relapse" in words)])
    assert "after their last assessment" in sentences(app)
    assert cohort(press(app, "Censor them")).y["time"].max() <= 5


def test_a_range_of_dates():
    app = choose(upload(csv(TRIAL.assign(diagnosed=dates(np.zeros(200))))), "Columns to select by", ["diagnosed"])
    typed(typed(app, "on or after", date(2011, 1, 1)), "on or before", date(2011, 12, 31))
    assert cohort(app).ids.tolist() == TRIAL["id"][34:67].tolist()
