from io import StringIO

import pandas as pd
import pytest

import survcore
from survcore.cli import main
from tests.calculator.cohorts import as_file, choices_for, fitted, made_up


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = made_up(competing=0.5)
    cohort = survcore.load(as_file(X, y), **choices_for(y))
    forest = survcore.DipolarForest(20).fit(cohort.X, cohort.y)
    (tmp_path / "model.survmodel").write_bytes(survcore.save_model(forest, cohort))
    return survcore.open_model(tmp_path / "model.survmodel")


@pytest.mark.slow
def test_it_predicts_explains_and_validates(model, capsys):
    X, y = made_up(n=120, competing=0.5, seed=1)
    as_file(X, y, "Yak").to_csv("new.csv", index=False)
    assert main(["predict", "model.survmodel", "new.csv", "--times", "730.5", "--explain", "-o", "risks.csv"]) == 0
    table, said = pd.read_csv("risks.csv"), capsys.readouterr().err
    assert table["Risk by 2 years"].to_numpy() == pytest.approx(model.predict_incidence(X, 730.5)[:, 0], abs=1e-4)
    total = table["Average risk by 2 years"] + table.filter(like="Part of").sum(axis=1)
    assert total.to_numpy() == pytest.approx(table["Risk by 2 years"])
    assert "Competing risk by 2 years" in table
    assert "On 120 patients with outcomes, the saved model gives a mean risk" in said
    assert "Yak" not in said


def test_a_question_is_answered_by_the_flags_that_it_names(model, capsys):
    X = made_up(n=30, seed=1)[0]
    X.replace({"I": "A", "II": "B", "III": "C"}).to_csv("new.csv", index=False)
    assert main(["predict", "model.survmodel", "new.csv"]) == 1
    flags = capsys.readouterr().err.splitlines()[1].split()
    assert flags[:4] == ["--recode", "stage", "A", "I"]
    assert main(["predict", "model.survmodel", "new.csv", "--times", "730.5", "--given", "365.25", *flags]) == 0
    table = pd.read_csv(StringIO(capsys.readouterr().out))
    expected = 1 - model.predict_survival(X, 730.5, given=365.25)[:, 0]
    assert table["Risk by 2 years if event-free at 1 year"].to_numpy() == pytest.approx(expected, abs=0.005)


def test_a_model_saved_without_its_cohort_reads_predictors_alone(tmp_path, capsys):
    X, _, _, saved = fitted("rare levels")
    (tmp_path / "model").write_bytes(saved)
    X.drop(columns=["site", "dose"]).to_csv(tmp_path / "new.csv", index=False)
    assert main(["predict", str(tmp_path / "model"), str(tmp_path / "new.csv")]) == 0
    assert (
        "under five training patients had this value of stage"
        in pd.read_csv(StringIO(capsys.readouterr().out))["Flags"][0]
    )


def test_bad_input_is_refused_in_a_sentence(model, capsys):
    made_up(n=5)[0].to_csv("new.csv", index=False)
    for arguments, words in (
        (["new.csv", "new.csv"], "not a saved Survcore model"),
        (["model.survmodel", "new.csv", "-o", "new.csv"], "overwrite"),
        (["model.survmodel", "new.csv", "--given", "9000"], "later than --given"),
    ):
        assert main(["predict", *arguments]) == 1
        assert words in capsys.readouterr().err
