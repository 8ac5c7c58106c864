import numpy as np
import pandas as pd
import pytest

from survcore import CoxModel, load, open_model, save_model
from survcore.importer import Question, load_new_patients
from survcore.importer.cells.column import FEW
from survcore.importer.second_file.target import typical_values
from tests.cohorts import read_patients
from tests.importer.tables import csv, told, trial

TRIAL = trial().assign(sex=lambda frame: frame["age"] % 2)
COHORT = load(TRIAL)


def answered(frame, cohort=COHORT, answer=0):
    with pytest.raises(Question) as asked:
        load_new_patients(frame, cohort)
    return load_new_patients(frame, cohort, **list(asked.value.answers.values())[answer])


@pytest.mark.parametrize(
    "change",
    [
        {"arm": TRIAL["arm"].str[0]},
        {"arm": TRIAL["arm"].replace("Drug", "Active")},
        {"sex": TRIAL["sex"] + 1},
        {"sex": np.where(TRIAL["sex"], "yes", "no")},
        {"albumin": TRIAL["albumin"] * 10},
    ],
)
def test_another_coding_is_asked_about_and_can_be_undone(change):
    frame = TRIAL.assign(**change)
    assert any(answered(frame, answer=answer).X.round(9).equals(COHORT.X) for answer in (0, 1))


@pytest.mark.parametrize("frame", [TRIAL.assign(albumin=np.nan), TRIAL.drop(columns="albumin")])
def test_a_predictor_that_nobody_has_is_asked_about(frame):
    new = answered(frame)
    assert new.X["albumin"].isna().all()
    assert "unknown for everyone" in told(new)


def test_other_patients_from_the_same_source_raise_no_question():
    assert len(load_new_patients(trial(30, seed=5).assign(sex=1), COHORT).X) == 30


def test_the_subgroup_is_applied_or_asked_about():
    cohort, inside = (
        load(TRIAL, where={"arm": "Drug"}, between={"age": [60, None]}),
        TRIAL.query("arm == 'Drug' and age >= 60"),
    )
    new = load_new_patients(TRIAL, cohort)
    assert (list(new.ids), new.n_outside, new.subgroup) == (list(inside["id"]), 200 - len(inside), cohort.subgroup)
    assert len(answered(inside.drop(columns="arm"), cohort).X) == len(inside)


def test_competing_events_and_entry_are_carried():
    frame = TRIAL.assign(status=TRIAL["age"] % 3, entry=TRIAL["time"] // 2)
    cohort = load(frame, event_values=[1], exclude=["age", "sex"])
    assert cohort.y.dtype.names == ("event", "time", "competing", "entry")
    np.testing.assert_array_equal(load_new_patients(frame, cohort).y, cohort.y)


@pytest.mark.parametrize("n", [0, 4, 30, 200])
def test_typical_values_are_those_of_each_column_alone(n):
    rng = np.random.default_rng(n)
    X = pd.DataFrame({f"x{k}": rng.integers(k, size=n) / 2 for k in (1, 2, 5, FEW, FEW + 1, 1000)})
    X = X.mask(rng.random(X.shape) < 0.2).assign(blank=np.nan, word="a", whole=np.arange(n) % 3)
    expected = {}
    for name, column in X.drop(columns="word").dropna(axis=1, how="all").items():
        few = column.nunique() <= FEW and column.count() >= 5 * column.nunique()
        expected[name] = sorted(set(column.dropna())) if few else [column.quantile(0.02), np.nan, column.quantile(0.98)]
    assert typical_values(X) == {name: pytest.approx(values, nan_ok=True) for name, values in expected.items()}


def test_values_with_a_longer_tail_are_never_offered_a_factor_that_lengthens_it():
    usual = np.resize([0.2] * 8 + [1, 40], len(TRIAL)) * np.linspace(1, 1.1, len(TRIAL))
    with pytest.raises(Question, match="another unit") as asked:
        load_new_patients(TRIAL.assign(marker=np.where(usual > 9, 10, 1) * usual), load(TRIAL.assign(marker=usual)))
    assert not [words for words in asked.value.answers if words.startswith("Multiply")]


@pytest.mark.parametrize(
    ("ours", "theirs", "factor"),
    [
        ("Haemoglobin (g/dL)", "Haemoglobin (mmol/L)", 1.611), ("hb_g_dl", "Hgb, g/L", 0.1),
        ("Creatinine [µmol/L]", "creatinine_mgdl", 88.4), ("Glucose (mg/dL)", "Glucose (mmol/L)", 18.016),
        ("Weight (kg)", "weight_lbs", 0.4536), ("Size (mm)", "Size in cm", 10), ("HbA1c (%)", "HbA1c (mmol/mol)", None),
    ],
)  # fmt: skip
def test_units_in_two_headers_must_agree(ours, theirs, factor):
    cohort, second = load(TRIAL.rename(columns={"albumin": ours})), TRIAL.rename(columns={"albumin": theirs})
    with pytest.raises(Question, match="in training, but") as asked:
        load_new_patients(second, cohort, match={ours: theirs})
    *converted, unchanged, _ = asked.value.answers.values()
    assert [answer["scale"][ours] for answer in converted] == pytest.approx([factor] if factor else [], rel=1e-3)
    assert load_new_patients(second, cohort, match={ours: theirs}, **unchanged).X.equals(cohort.X)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("PSA (ng/mL)", "PSA (µg/L)"), ("AST (U/L)", "AST IU/l"), ("Hb (g/dL)", "Hb"), ("A (x)", "B (y/n)")],
)
def test_equal_or_unstated_units_raise_no_question(ours, theirs):
    cohort = load(TRIAL.rename(columns={"albumin": ours}))
    assert load_new_patients(TRIAL.rename(columns={"albumin": theirs}), cohort, match={ours: theirs}).X.equals(cohort.X)


@pytest.mark.parametrize(("unit", "days"), [("weeks", 7), ("months", 30.4375), ("years", 365.25)])
def test_the_unit_of_time_is_asked_about(unit, days):
    cohort, second = load(TRIAL, unit="days"), trial(80, 1).assign(sex=lambda frame: frame["age"] % 2)
    np.testing.assert_allclose(answered(second.assign(time=second["time"] / days), cohort).y["time"], second["time"])
    with pytest.raises(Question, match="give the training file's unit"):
        load_new_patients(second.assign(time=second["time"] / days), COHORT)


def test_a_saved_model_asks_about_units_too():
    frame = TRIAL.rename(columns={"albumin": "Albumin (g/dL)"})
    cohort = load(frame, unit="days")
    model = open_model(save_model(CoxModel().fit(cohort.X, cohort.y), cohort))
    with pytest.raises(Question, match="What unit is 'time' in") as asked:
        read_patients(model, frame.assign(time=frame["time"] / 30.4375))
    assert next(iter(asked.value.answers)) == "Months"
    with pytest.raises(Question, match="was in g/dl"):
        read_patients(model, TRIAL.rename(columns={"albumin": "alb_g_l"}), match={"Albumin (g/dL)": "alb_g_l"})


def test_a_file_of_only_outcomes_and_risks_is_read():
    risks = np.linspace(0.1, 0.9, 200)
    assert list(load_new_patients(csv(TRIAL[["time", "status"]].assign(risk=risks)), COHORT).spare) == ["risk"]
