"""What was prepared and matched reaches the saved model, the saved analysis and the command line."""

import io

import numpy as np
import pandas as pd
import pytest

import survcore
from survcore.analysis import steps, storage
from survcore.analysis.correction import without_predictors
from survcore.analysis.steps import predicting
from survcore.cli import main
from survcore.cli.flags import as_flags
from survcore.importer import Question
from survcore.importer.second_file.new_patients import quotes_rare_value
from survcore.report.blocks import Request, Table
from survcore.report.sections import new_patients
from tests.importer.test_preparing import followed

PREPARED = {"or_event": "relapse", "end": "3 years", "cuts": {"age": 60}, "log": "albumin"}
MATCHED = {
    "match": {"albumin": "Alb"},
    "scale": {"albumin": 0.1},
    "recode": {"arm": {"1": "Drug", "0": "Placebo"}},
    "outcome": [{"event": "rfs", "time": ["t"], "unit": "weeks", "event_values": ["1"]}],
}


@pytest.fixture
def analysis(tmp_path):
    followed().to_csv(tmp_path / "own.csv", index=False)
    other = followed(120, 2)
    pd.DataFrame({
        "age": other["age"], "Alb": other["albumin"] * 10, "arm": ["Herbs", *(1 * (other["arm"][1:] == "Drug"))],
        "t": other["relapse_days"] / 7, "rfs": other["relapse"] | other["death"],
    }).to_csv(tmp_path / "other.csv", index=False)  # fmt: skip
    return survcore.Analysis.from_file(tmp_path / "own.csv", survcore.Settings(predict_with="cox"), **PREPARED)


@pytest.mark.slow
def test_a_saved_model_takes_values_as_they_are_measured(analysis, tmp_path, capsys):
    (tmp_path / "own.survmodel").write_bytes(survcore.save_model(predicting.calculator(analysis).get()))
    model = survcore.open_model(tmp_path / "own.survmodel")
    np.testing.assert_allclose(
        model.predict_survival(followed(), [500]), model.predict_survival(analysis.cohort.X, [500])
    )

    files = [str(tmp_path / name) for name in ("own.survmodel", "other.csv")]
    assert main(["predict", *files, "--times", "500", *as_flags(MATCHED)]) == 0
    printed = capsys.readouterr()
    risks = pd.read_csv(io.StringIO(printed.out)).filter(regex="^Risk by").iloc[1:, 0]
    np.testing.assert_allclose(risks, model.predict_incidence(followed(120, 2), [500])[1:, 0], atol=1e-3)
    assert "On 120 patients with outcomes" in printed.err


def test_the_matching_is_saved_and_its_table_names_no_rare_level(analysis, tmp_path):
    analysis.add_new_patients(tmp_path / "other.csv", **MATCHED)
    opened = storage.open_analysis(storage.save_analysis(analysis))
    new = steps.new_patients(opened).get()
    np.testing.assert_allclose(new.y.tolist(), survcore.load(followed(120, 2), **PREPARED).y.tolist())
    for named in True, False:
        blocks = new_patients.side_by_side(Request(opened, named), predicting.matching(opened).get())
        told = " ".join(block.shown.to_string() if isinstance(block, Table) else block.text for block in blocks)
        assert ("Herbs" in told) == named
    assert not quotes_rare_value(predicting.matching(opened).get())
    analysis.add_new_patients(
        tmp_path / "other.csv", **MATCHED | {"recode": {"arm": {1: "Drug", 0: "Placebo", "Herbs": ""}}}
    )
    assert quotes_rare_value(predicting.matching(analysis).get())


def test_refitting_without_a_predictor_keeps_the_rest(analysis, tmp_path):
    followed(50, 3).drop(columns="albumin").to_csv(tmp_path / "less.csv", index=False)
    with pytest.raises(Question, match="lack 'albumin'"):
        analysis.add_new_patients(tmp_path / "less.csv")
    analysis.review("P007", "check")
    smaller = without_predictors(analysis, ["albumin"])
    smaller.add_new_patients(tmp_path / "less.csv")
    pd.testing.assert_frame_equal(smaller.cohort.X, analysis.cohort.X[["age", "arm"]])
    np.testing.assert_array_equal(smaller.cohort.y, analysis.cohort.y)
    assert (smaller.settings, list(smaller.reviews)) == (analysis.settings, ["P007"])


def test_a_time_axis_says_that_it_counts_from_the_landmark(analysis):
    later = analysis.reread(survcore.load(analysis.data, landmark="3 months"))
    assert "landmark" not in analysis.time_scale.label
    assert later.time_scale.as_recorded.label == "Time since the landmark (days)"
    assert later.time_scale.label.startswith("Time since the landmark")
