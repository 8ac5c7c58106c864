import numpy as np
import pandas as pd
import pytest

import survcore
from survcore import check_values
from survcore.analysis.settings import parsed
from survcore.outliers.values.extremes import Tail
from tests.outliers.records import admissions


def spoiled(**cells):
    X = admissions()
    X.loc[7, list(cells)] = list(cells.values())
    return X


@pytest.mark.parametrize(
    ("column", "value", "suggestion", "words"),
    [
        ("Age", -56, "56", "wrong sign"),
        ("Age", 0, "", "stand for unknown"),
        ("Age", 999, "", "stand for unknown"),
        ("Age", 566, "56", "doubled digit"),
        ("Age", 6, "60", "lost digit"),
        ("Height", 1.72, "172", "unit"),
        ("Height", 67, "170", "inches"),
        ("Creatinine", 97, None, ""),
        ("CRP", -9, "", "stand for unknown"),
        ("Grade", 7, "", "most are 1 to 3"),
        ("Sex", "Mm", "M", "misspelt"),
        ("Sex", "Female", "F", "misspelt"),
        ("Sex", "3", "", "usual values are F and M"),
        ("Histology", "Dcutal", "Ductal", "misspelt"),
        ("Histology", "Lobulr", "Lobular", "misspelt"),
    ],
)
def test_a_slip_is_found_alone_and_its_reason_leads_with_the_value(column, value, suggestion, words):
    (found,) = check_values(spoiled(**{column: value})).wrong.itertuples()
    assert (found.row, found.column, found.value) == (7, column, str(value))
    assert found.reason.replace('"', "").startswith(f"{column} is {value}")
    assert words in found.reason
    assert suggestion in (None, found.suggestion)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"Height": 175, "Weight": 73.5, "BMI": 33.0}, "would make it about"),
        ({"Age": 168, "Height": 61}, "may be swapped"),
        ({"Systolic": 85, "Diastolic": 140}, "may be swapped"),
        ({"Examined": 4, "Positive": 14}, "Positive is 14, above Examined (4)"),
    ],
)
def test_values_that_contradict_one_another_are_found(cells, words):
    wrong = check_values(spoiled(**cells)).wrong
    assert set(wrong["row"]) == {7}
    assert set(wrong["column"]) <= set(cells)
    assert words in wrong["reason"].iloc[0]


def with_grades(name, shares, n):
    X = admissions(n)
    X[name] = np.random.default_rng(0).choice(len(shares), n, p=shares) * 1.0
    return X


@pytest.mark.parametrize("kind", [float, "category"])
@pytest.mark.parametrize(
    ("name", "shares", "n", "code"),
    [
        ("ECOG", [0.7, 0.2, 0.07, 0.03], 60, 7), ("NYHA class", [0, 0.2, 0.4, 0.3, 0.1], 60, 5),
        ("q", [0.28, 0.5, 0.215, 0.005], 230, 7), ("q", [0.4, 0.35, 0.2, 0.05], 400, 7), ("q", [0, 0.5, 0.5], 100, 9),
    ],
)  # fmt: skip
def test_a_code_outside_a_run_of_grades_looks_wrong(name, shares, n, code, kind):
    X = with_grades(name, shares, n)
    assert check_values(X.astype({name: kind})).wrong.empty
    X.loc[[3, 7], name] = code
    wrong = check_values(X.astype({name: kind})).wrong
    assert (wrong["row"].tolist(), set(wrong["column"])) == ([3, 7], {name})


def test_the_long_tail_of_a_count_is_no_stray_code():
    rng = np.random.default_rng(0)
    tables = (pd.DataFrame({"a": rng.negative_binomial(0.4, 0.4, 100), "b": rng.poisson(0.7, 100)}) for _ in range(60))
    assert sum(len(check_values(X).wrong) > 0 for X in tables) <= 2


@pytest.mark.parametrize(
    ("part", "whole", "n"),
    [
        ("Positive nodes", "Nodes examined", 30), ("LN_pos", "LN_total", 30), ("nodes", "Lymph nodes removed", 30),
        ("PositiveCores", "CoresTaken", 30), ("a", "b", 600),
    ],
)  # fmt: skip
def test_a_part_one_above_its_whole_looks_wrong(part, whole, n):
    X = admissions(n).rename(columns={"Positive": part, "Examined": whole})
    X.loc[7, part] = X.loc[7, whole] + 1
    (found,) = check_values(X).wrong.itertuples()
    assert (found.row, found.column) == (7, part)
    assert f"above {whole}" in found.reason


def test_a_positive_marker_is_no_part_of_the_nodes_examined():
    X = pd.DataFrame({"HER2 positive": [1.0, 0] * 50, "Nodes examined": np.arange(100.0) % 25})
    assert check_values(X).wrong.empty


@pytest.mark.parametrize("typed", [[24.4], [18, 20, 21, 23]])
def test_values_in_a_smaller_unit_look_wrong_by_their_decimals_or_their_company(typed):
    X = admissions()
    X.loc[: len(typed) - 1, "Age"] = typed
    assert sorted(check_values(X).wrong["row"]) == list(range(len(typed)))


def test_a_zero_just_below_a_column_that_avoids_it_is_unusual():
    X = pd.DataFrame({"x": np.random.default_rng(0).uniform(0.3, 2, 500).round(1)})
    X.loc[7, "x"] = 0
    assert check_values(X).table.query("chance <= 1")["row"].tolist() == [7]


def test_levels_that_never_go_together_come_first_but_are_not_called_wrong():
    check = check_values(spoiled(Sex="M", Parous="Yes"))
    assert check.wrong.empty
    assert check.table["reason"][0] == "Parous is Yes and Sex is M, which go together in only 1 record."


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        (["I", "II"], "III"), (["I", "II", "III"], "IV"), (["I", "II", "III"], "0"), (["T1", "T2", "T3"], "T4"),
        (["Stage IIIA", "Stage II"], "Stage IIIB"), (["A", "B", "O"], "AB"), (["AA", "Aa"], "aa"), (["ER+"], "ER-"),
        (["Typical", "Other"], "Atypical"), (["Male"], "Female"), (["Site 11", "Site 2"], "Site 1"),
        (["No", "Yes"], "Not known"), (["FOLFOX", "CHOP"], "R-CHOP"), (["Type A", "Type B"], "Type C"),
        (["1", "2", "3"], "4"), (["CMF", "CAF"], "CEF"), (["Left", "Right"], "Bilateral"),
    ],
)  # fmt: skip
def test_a_rare_level_is_not_a_misspelling(common, rare):
    assert check_values(pd.DataFrame({"x": [*np.resize(common, 300), rare]})).wrong.empty


def test_sound_records_with_long_tails_are_seldom_doubted():
    assert sum(len(check_values(admissions(n, seed)).wrong) for n in (60, 600) for seed in range(15)) <= 1


def test_many_slips_of_one_kind_do_not_mask_one_another():
    X = admissions()
    X.loc[:11, "Age"] *= 12
    X.loc[20:31, "Creatinine"] = 0
    assert sorted(check_values(X).wrong["row"]) == [*range(12), *range(20, 32)]


def test_a_repeated_code_is_found_inside_a_long_tail():
    X = pd.DataFrame({"Ferritin": np.random.default_rng(0).lognormal(5.5, 1, 600).round()})
    X.loc[:14, "Ferritin"] = 999
    assert set(range(15)) <= set(check_values(X).wrong["row"]) <= set(X.index[X["Ferritin"] == 999])


def test_an_allowed_range_decides_on_its_own_side_alone():
    X = spoiled(Age=190)
    X.loc[8, "Age"] = -5
    assert check_values(X, {"Age": (None, 200)}).wrong["row"].tolist() == [8]
    wrong = check_values(X, {"Age": (-10, 80)}).wrong
    assert sorted(wrong["row"]) == X.index[X["Age"] > 80].tolist()
    assert all("the allowed range is -10 to 80" in reason for reason in wrong["reason"])
    assert "Sex is not used" in check_values(X, {"Sex": (0, 1)}).notes[0]


@pytest.mark.parametrize("ends", [(9, 1), ("a", 1), (1,), 5, (np.nan, 1)])
def test_a_bad_range_is_refused(ends):
    with pytest.raises(survcore.InputError, match="Age"):
        check_values(admissions(), {"Age": ends})


@pytest.mark.parametrize("text", ["Age", "Age=9:1", "Age=:", "=1:2", "Age=1:2:3", "Age=nan:"])
def test_a_bad_range_is_no_setting(text):
    with pytest.raises(survcore.InputError, match="LOW:HIGH"):
        parsed({"allowed_ranges": [text]})


@pytest.mark.parametrize("n", [0, 1, 19, 20, 45, 200])
def test_awkward_tables_are_checked_without_complaint(n):
    rng = np.random.default_rng(n)
    X = pd.DataFrame({
        "empty": np.full(n, np.nan), "constant": np.ones(n), "huge": rng.normal(1e150, 1e149, n),
        "tiny": rng.lognormal(-200, 1, n), "gaps": np.where(rng.random(n) < 0.9, np.nan, rng.normal(size=n)),
        "negative": -rng.lognormal(size=n), "rare": np.arange(n) == 0, "names": np.arange(n).astype(str),
        "nullable": pd.array([None, *range(n)][:n], "Int64"), "copy": np.arange(n), "none": [None] * n,
    }, index=np.arange(n)[::-1])  # fmt: skip
    assert check_values(X, {"empty": (0, 1)}).wrong.empty
    assert check_values(X[["names"]]).table.empty


def test_in_an_exponential_tail_the_stated_chance_is_about_right():
    values = -np.sort(-np.random.default_rng(0).exponential(size=(20_000, 120)))
    expected = Tail(values, values, np.full(len(values), 120)).excess().expected()[:, 0]
    assert (expected < 0.1).mean() == pytest.approx(0.1, abs=0.025)
    assert (expected < 0.01).mean() == pytest.approx(0.01, abs=0.008)
