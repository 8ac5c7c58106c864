import numpy as np
import pandas as pd
import pytest

from survcore import Analysis, InputError, load, open_choices, write_choices
from survcore.analysis import correction, storage
from survcore.cli import main
from survcore.importer import Question
from tests.importer.tables import assert_same, csv, told, trial

TRIAL = trial()
WHOLE = load(csv(TRIAL))
MAIN, LABS = TRIAL[["id", "time", "status", "age"]], TRIAL[["id", "albumin", "arm"]].sample(frac=1, random_state=0)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "main.csv").write_bytes(csv(MAIN))
    (tmp_path / "labs.csv").write_bytes(csv(LABS, sep=";", decimal=","))
    return tmp_path


def test_a_file_a_sheet_and_a_frame_give_the_whole_table(folder):
    with pd.ExcelWriter(folder / "both.xlsx") as writer:
        LABS.to_excel(writer, sheet_name="Labs", index=False)
        MAIN.to_excel(writer, sheet_name="Follow-up", index=False)
    for cohort in (
        load(folder / "main.csv", join=folder / "labs.csv"),
        load(folder / "main.csv", join="labs.csv"),
        load(folder / "both.xlsx", join={"sheet": "Labs"}),
        load(folder / "main.csv", join={"file": "both.xlsx", "sheet": "Labs"}),
        load(MAIN, join=[LABS[["id", "albumin"]], LABS[["id", "arm"]]]),
        load(TRIAL[["id", "age", "albumin", "arm"]], join=MAIN),
    ):
        assert_same(cohort, WHOLE)


def test_those_who_did_not_match_are_named_but_not_in_what_is_shared():
    cohort = load(MAIN, join=LABS.replace({"id": {"P007": "P900"}}))
    assert cohort.X["albumin"].isna().tolist() == (MAIN["id"] == "P007").tolist()
    assert "whose columns are gaps there: ID P007" in told(cohort)
    assert "and not used: ID P900" in told(cohort)
    assert not any("P007" in note.shareable or "P900" in note.shareable for note in cohort.notes)


def test_leading_zeros_are_ignored_unless_they_tell_patients_apart():
    ours, theirs = MAIN.assign(id=[f"{n:04}" for n in range(200)]), LABS.assign(id=LABS.index)
    assert load(ours, join=theirs).X.equals(WHOLE.X)
    ours = MAIN.assign(id=["01", *map(str, range(1, 200))])
    assert load(ours, join=theirs).X["albumin"].isna().tolist() == [True] + [False] * 199


def test_an_id_of_another_name_is_asked_about_and_row_numbers_are_never_taken_for_one():
    with pytest.raises(Question) as asked:
        load(MAIN, join=LABS.rename(columns={"id": "MRN"}))
    assert asked.value.answers == {
        "Its MRN is id: 200 patients in both": {"join": [{"file": "table 2", "id": "MRN", "to": "id"}]}
    }
    assert_same(load(MAIN, join={"file": LABS.rename(columns={"id": "MRN"}), "id": "MRN"}), WHOLE)
    numbered = [frame.drop(columns="id").reset_index(drop=True).reset_index() for frame in (MAIN, LABS)]
    with pytest.raises(Question, match="patient's ID"):
        load(numbered[0], join=numbered[1])
    with pytest.raises(InputError, match="must have values in common"):
        load(MAIN, join={"file": LABS, "id": "arm"})


def test_several_rows_of_a_patient_are_visits():
    visits = pd.concat([LABS.assign(visit=2, albumin=np.arange(200)), LABS.assign(visit=1)])
    assert_same(load(MAIN, join=visits), WHOLE)
    with pytest.raises(InputError, match="several rows"):
        load(pd.concat([MAIN, MAIN]), join=visits)


def test_the_keywords_of_an_upload_open_no_file(folder):
    with pytest.raises(InputError, match="is not here"):
        load(csv(MAIN), join=[{"file": str(folder / "labs.csv")}])


def test_a_join_is_saved_repeated_and_kept_for_a_corrected_file(folder, monkeypatch):
    analysis = Analysis.from_file(folder / "main.csv", join=folder / "labs.csv")
    analysis.review("P003", "exclude")
    saved = storage.save_analysis(analysis)
    monkeypatch.chdir(folder)
    (folder / "choices.json").write_text(write_choices(analysis))
    assert_same(open_choices("main.csv", "choices.json").cohort, WHOLE)
    main(["inspect", "main.csv", "--join", "labs.csv", "id=id", "--include", "albumin"])
    (folder / "labs.csv").unlink()
    assert_same(storage.open_analysis(saved).cohort, WHOLE)
    (folder / "main.csv").write_bytes(csv(MAIN.assign(age=MAIN["age"] + 1)))
    corrected = correction.correct_analysis(storage.open_analysis(saved), folder / "main.csv")
    assert corrected.cohort.X.equals(WHOLE.X.assign(age=WHOLE.X["age"] + 1))
    assert corrected.excluded_ids == {"P003"}
