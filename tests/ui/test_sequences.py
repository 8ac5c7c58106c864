"""Whatever the user does on the pages, in any order, what was typed stays with what it describes."""

import secrets

import numpy as np
import pandas as pd
import pytest

from survcore.runtime.paths import page_path
from survcore.ui.server import gate, recovery, visitors
from survcore.ui.server.workspace import STORE
from tests.cohorts import as_table, clinical
from tests.importer.tables import csv
from tests.ui.driver import open_page, sentences, settle

ENDPOINTS = {"died": "days", "relapsed": "relapse_days"}
LEVELS = {"chemo": ["0", "1"], "diabetes": ["0", "1"], "stage": ["I", "II", "III"]}


def by_label(widgets, label):
    return next(widget for widget in widgets if widget.label == label or widget.label.startswith(f"{label} ("))


class User:
    """Uses the pages, and knows the truth. `tag` tells who is who, and is no ID."""

    def __init__(self, seed, with_ids):
        self.rng = rng = np.random.default_rng(seed)
        table = as_table(*clinical(80, seed)).drop(columns=["noise"] + ["id"] * (not with_ids))
        self.table = table.assign(
            tag=np.arange(80) + 0.5, marker=rng.normal(size=80).round(3), chemo=rng.integers(2, size=80),
            diabetes=rng.integers(2, size=80), relapsed=rng.integers(2, size=80),
            relapse_days=np.ceil(table["days"] * rng.random(80)),
        )  # fmt: skip
        self.with_ids, self.event, self.copied = with_ids, "died", None
        self.names, self.titles, self.notes = {}, {}, {}
        self.app = open_page("data")
        self.upload()
        self.choose(time="days", event="died", id="id" * with_ids, predictors=["marker", *LEVELS])
        self.analysis.change(predict_with="cox")

    @property
    def analysis(self):
        return self.app.session_state["analysis"]

    def go(self, page):
        return settle(self.app.switch_page(page_path(page)))

    def upload(self):
        self.go("data").file_uploader[0].set_value(("trial.csv", csv(self.table), "text/csv"))
        settle(self.app)

    def choose(self, **keywords):
        self.go("data").session_state["draft"].change(**keywords)
        for button in settle(self.app).button:
            if button.label == "Confirm and continue":
                button.click()
                settle(self.app)

    def tag_of(self, patient):
        return float(self.analysis.records.values(patient)["tag"])

    def name_of(self, column, level=None):
        return self.names.get((column, level), level or column)

    def type_name(self, step):
        column = str(self.rng.choice(list(LEVELS)))
        level = [None, *LEVELS[column]][self.rng.integers(3)]
        by_label(self.go("groups").selectbox, "Group by").set_value(self.name_of(column))
        self.names[column, level] = f"Name {step}"
        by_label(settle(self.app).text_input, f"Name of {level or column}").set_value(f"Name {step}")
        settle(self.app)

    def type_title(self, step):
        self.titles[self.event] = f"Title {step}"
        by_label(self.go("groups").text_input, "Title of the vertical axis").set_value(f"Title {step}")
        settle(self.app)

    def copy_patient(self, _):
        patient = self.rng.choice(self.analysis.cohort.ids)
        by_label(self.go("predict").selectbox, "Or copy a patient of the cohort").set_value(patient)
        self.copied = self.tag_of(patient)
        settle(self.app)

    def change_endpoint(self, _):
        self.event = next(event for event in ENDPOINTS if event != self.event)
        self.choose(event=self.event, time=ENDPOINTS[self.event], event_values=["1"], competing_event=[])

    def review(self, step):
        patient = self.rng.choice(self.analysis.cohort.ids)
        self.analysis.review(patient, "check", f"Note {step}")
        self.notes[self.tag_of(patient)] = f"Note {step}"

    def correct_file(self, _):
        """With no IDs, a patient whose row changes cannot be followed, so only others are changed."""
        self.table = self.table.sample(frac=1, random_state=self.rng)
        changed = self.with_ids | ~self.table["tag"].isin([*self.notes, self.copied]) & (self.table["tag"] < 9)
        self.table["marker"] = (self.table["marker"] + changed * (self.table["tag"] % 3) / 10).round(3)
        self.upload()

    def restart(self, _):
        STORE.workspaces.clear()
        self.app, self.copied = open_page("data"), None
        assert visitors.KEPT in sentences(self.app)
        self.upload()

    def check(self):
        analysis = self.analysis
        assert {self.tag_of(patient): review.note for patient, review in analysis.reviews.items()} == self.notes
        assert (analysis.cohort.choices["event"], analysis.settings.curve_label) == (
            self.event, self.titles.get(self.event),
        )  # fmt: skip
        truth = self.table.set_index("tag").loc[list(map(self.tag_of, analysis.cohort.ids))]
        for column in LEVELS:
            shown = pd.Series(analysis.cohort.X[self.name_of(column)].astype(str)).str.removesuffix(".0")
            assert list(shown) == [self.name_of(column, level) for level in truth[column].astype(str)]
        app = self.go("predict")
        patient = by_label(app.selectbox, "Or copy a patient of the cohort").value
        assert (patient and self.tag_of(patient)) == self.copied
        if patient:
            assert by_label(app.number_input, "marker").value == pytest.approx(truth.loc[self.copied, "marker"])
            stage = self.name_of("stage", truth.loc[self.copied, "stage"])
            assert by_label(app.selectbox, self.name_of("stage")).value == stage


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "with_ids"), [(0, True), (1, False)])
def test_no_sequence_of_steps_moves_or_loses_what_was_typed(seed, with_ids, tmp_path, monkeypatch):
    monkeypatch.setenv(recovery.FOLDER_VARIABLE, str(tmp_path))
    token = secrets.token_hex()
    monkeypatch.setattr(gate, "token_in", lambda *_: token)
    user = User(seed, with_ids)
    actions = [user.type_name, user.type_name, user.type_title, user.copy_patient, user.change_endpoint, user.review]
    actions += [user.correct_file, user.restart]
    for step, place in enumerate(np.concatenate([user.rng.permutation(len(actions)) for _ in range(2)])):
        actions[place](step)
        user.check()
