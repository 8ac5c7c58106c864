"""The report's chapter on new patients, and the downloads."""

import numpy as np
import pandas as pd
import pytest

from survcore import InputError, open_analysis, save_analysis
from survcore.analysis import Upload, steps
from survcore.calculator.consultation import consult
from survcore.calculator.patient_files import predict_file
from survcore.report.blocks import Chart, Request, Table
from survcore.report.contents import FULL_REPORT
from survcore.report.sections import card, new_patients
from survcore.report.sheet import patient_sheet
from tests.calculator.cohorts import as_file, choices_for, made_up
from tests.cohorts import HOSTILE, analysis_from, hostile_table


def with_second_file(second, **choices):
    X, y = made_up(p=2)
    analysis = analysis_from(as_file(X, y, "Zebra"), **choices_for(y) | choices)
    analysis.new_patients = Upload("second.csv", second.to_csv(index=False).encode())
    return analysis


def told(analysis, with_patients):
    parts = []
    for block in (each for entry in FULL_REPORT["New patients"] for each in entry(Request(analysis, with_patients))):
        parts.append(
            block.full.to_csv()
            if isinstance(block, Table)
            else block.figure.to_json()
            if isinstance(block, Chart)
            else str(block)
        )
    return "\n".join(parts)


@pytest.mark.slow
def test_only_the_report_with_patients_names_any():
    second = as_file(*made_up(n=80, p=2, seed=1), "Yak").astype({"lab": object})
    second.iloc[:3] = as_file(*made_up(p=2), "Zebra")[:3]
    second.loc[5, "lab"], second.loc[6, "stage"], second.loc[7, "days"] = "ask Dr Walrus", "Okapi", np.nan
    analysis = with_second_file(second)
    shared, full = told(analysis, False), told(analysis, True)
    assert not [word for word in ("Zebra", "Yak", "Walrus", "Okapi") if word in shared]
    assert "Predictions for 80 patients" in shared
    assert "records match the cohort's more than chance explains: 3 patients" in shared
    assert "cohort too: Zebra0000, Zebra0001 and Zebra0002" in full


def test_an_unanswered_question_quotes_no_cell_in_the_default_report_and_its_answer_is_saved():
    analysis = with_second_file(made_up(n=30, p=2, seed=1)[0].assign(stage="Okapi"))
    for with_patients in False, True:
        with pytest.raises(InputError, match=r"second\.csv was not used") as refusal:
            told(analysis, with_patients)
        assert ("Okapi" in str(refusal.value)) == with_patients
    analysis.change(new_file_choices={"unknown": ["stage"]})
    assert "treated as unknown for everyone" in told(open_analysis(save_analysis(analysis)), False)


def test_the_subgroup_is_applied_and_said():
    second = as_file(*made_up(n=150, p=2, seed=1), "N")
    analysis, inside = with_second_file(second, where={"stage": ["II", "III"]}), second["stage"] != "I"
    found, patients = steps.new_predictions(analysis).get(), steps.new_patients(analysis).get()
    assert found.ids.tolist() == second["id"][inside].tolist()
    assert len(steps.predicting.scorable_patients(analysis).get().rows) == inside.sum()
    said = new_patients.summary(found, patients, "second.csv")[1].text
    assert analysis.cohort.subgroup in said
    assert f"{(~inside).sum()} other rows left out" in said


def test_patients_whom_predict_refuses_are_not_scored():
    second = as_file(*made_up(n=150, p=2, seed=1), "N")
    second.loc[:2, "x0"] = 650.0
    scorable = steps.scorable_patients(with_second_file(second)).get()
    assert scorable.rows.tolist() == list(range(3, 150))
    assert "Predict gives them no risk and says why: 3 patients" in scorable.notes[0]


def test_the_download_has_a_number_exactly_where_the_screen_has_one():
    second = made_up(n=40, p=2, seed=1)[0].assign(id=np.arange(100, 140))
    second.loc[0, ["x0", "x1", "lab", "stage"]] = np.nan
    analysis = with_second_file(second)
    model = steps.calculator(analysis).get()
    scale = model.card.time_scale
    found = predict_file(model, steps.new_patients(analysis).get(), [365.25, 5 * 365.25, 10 * 365.25])
    shown, exact = (
        new_patients.shown_table(found, scale, np.arange(40)),
        new_patients.exact_table(found, model.card, scale),
    )
    for when in "1 year", "5 years", "10 years":
        for column in f"Risk by {when}", f"Survival at {when}":
            assert (exact[column].isna() == (shown[f"Risk by {when}"] == "–")).all()
    assert exact["Survival at 10 years"].isna().all()
    assert exact["Survival at 1 year"][1:].notna().all()
    assert exact.iloc[0, 1:-1].isna().all()
    medians = exact["Median (years)"]
    assert (medians[np.isfinite(medians)] <= scale.show(model.card.end)).all()


@pytest.mark.slow
def test_the_sheet_holds_all_its_parts_and_keeps_users_text_as_text():
    analysis = analysis_from(hostile_table())
    model = steps.validated_calculator(analysis).get()
    values = analysis.cohort.X.dropna().iloc[0].to_dict() | {HOSTILE[1]: 7.0}
    sheet = patient_sheet(model, consult(model, values, 30), analysis.time_scale)
    for words in "Of 100 patients like this", "outside the training range", "raises it most", "In cross-validation":
        assert words in sheet
    assert "&lt;" in sheet
    assert not [text for text in HOSTILE if "<" in text and text in sheet]


@pytest.mark.slow
def test_a_model_of_noise_warns_beside_its_predictions():
    X, y = made_up(p=2)
    noise = pd.DataFrame(np.random.default_rng(5).normal(size=(len(X), 3))).add_prefix("z")
    model = steps.validated_calculator(analysis_from(as_file(noise, y), **choices_for(y))).get()
    (caution,) = card.cautions(model.card)
    assert caution.text.startswith("In cross-validation, the model did not clearly tell higher-risk from lower-risk")
