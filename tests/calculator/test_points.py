"""The table of points, read as a clinician would read it, gives the model's risks."""

import re
from io import BytesIO

import docx
import numpy as np
import pandas as pd
import pytest

import survcore
from survcore import CoxModel, InputError
from survcore.calculator.making import calculator_of
from survcore.calculator.points import value_words
from survcore.cli import main
from survcore.report.blocks import Chart, Request, Section, Table
from survcore.report.sections import nomogram
from survcore.report.word import word_report
from tests.calculator.cohorts import MODELS, as_file, choices_for, rich
from tests.calculator.test_saving import found_among
from tests.cohorts import HOSTILE, analysis_from, hostile_table


def looked_up(points, patient, time):
    """With pencil and paper: add up the points, and find the risk between the nearest totals."""
    facts = {f"{name} is {value_words(value)}" for name, value in patient.items()} | {""}

    def own(table):
        return table[[set(where.split(" and ")) <= facts for where in table["where"]]]

    totals = dict.fromkeys(points.table.columns[3:], 0)
    for name, rows in own(points.table).groupby("predictor"):
        for scale in totals:
            if isinstance(rows["value"].iloc[0], str):
                totals[scale] += rows.set_index("value")[scale][value_words(patient[name])]
            else:
                totals[scale] += np.interp(patient[name], rows["value"].astype(float), rows[scale])
    risks = own(points.risk_table).query("time == @time")
    if len(totals) == 1:
        return np.interp(totals["points"], risks["points"], risks["risk"])
    by_competing = risks.pivot(index="points", columns="competing points", values="risk")
    along = [np.interp(totals["points"], column.index, column) for _, column in by_competing.items()]
    return np.interp(totals["competing points"], by_competing.columns, along)


def within_ranges(model, n, seed=0):
    """Patients from all over the model's ranges, however unlikely."""
    rng, columns = np.random.default_rng(seed), {}
    for each in model.measured.predictors:
        choices = each.levels or model.codes.get(each.name)
        share = rng.random(n) ** rng.choice([1, 4], n)
        columns[each.name] = rng.choice(choices, n) if choices else each.low + (each.high - each.low) * share
    return pd.DataFrame(columns)


@pytest.mark.parametrize("kind", [{}, {"competing": 0.6, "gaps": 0.1, "late": True}], ids=str)
@pytest.mark.parametrize("shape", [*MODELS, "additive"])
def test_the_points_give_the_models_risk_within_one_point(shape, kind):
    X, y = rich(**kind)
    fitted = (survcore.AdditiveCoxModel() if shape == "additive" else CoxModel(**MODELS[shape])).fit(X, y)
    model, points = calculator_of(fitted), survcore.nomogram(fitted, times=[300, 900])
    patients = within_ranges(model, 12)
    for time in 300, 900:
        found = [looked_up(points, patient, time) for patient in patients.to_dict("records")]
        assert found == pytest.approx(model.predict_incidence(patients, time)[:, 0], abs=0.01)
    assert points.table.iloc[:, 3:].max(axis=None) == 100
    assert points.groups.value_counts().between(150, 250).all()
    assert repr(points).startswith("Points for")
    assert "<table" in points._repr_html_()
    assert points.plot().data


def test_a_straight_models_points_are_its_coefficients_in_proportion():
    X, y = rich()
    fitted = CoxModel(terms=["x0", "sex"]).fit(X, y)
    table = survcore.nomogram(fitted).table.set_index("predictor")
    pair = pd.DataFrame({"x0": [0, 1, 0], "sex": ["F", "F", "M"]})
    per_unit, of_sex = np.diff(fitted.log_hazard_ratio(pair[:2]))[0], np.diff(fitted.log_hazard_ratio(pair[::2]))[0]
    reach = per_unit * np.ptp(table.loc["x0", "value"])
    assert np.diff(table.loc["sex", "points"])[0] == pytest.approx(100 * of_sex / reach, abs=0.06)


def test_a_logarithm_has_its_points_as_it_is_measured():
    X, y = rich()
    cohort = survcore.load(
        as_file(X.assign(lab=np.exp(2 * X["x0"] + 3)).drop(columns="x0"), y), log=["lab"], **choices_for(y)
    )
    model = calculator_of(CoxModel().fit(cohort.X, cohort.y), cohort)
    points, patients = survcore.nomogram(model, times=500), within_ranges(model, 20)
    found = [looked_up(points, patient, 500) for patient in patients.to_dict("records")]
    assert found == pytest.approx(model.predict_incidence(patients, 500)[:, 0], abs=0.01)


def test_a_u_has_a_ruler_for_each_way():
    figure = survcore.nomogram(CoxModel(splines=["x1"]).fit(*rich())).plot()
    down, up = (name for name in figure.layout.yaxis.ticktext if name.startswith("x1"))
    assert abs(float(re.search(r"to (\S+)", down)[1])) < 0.5
    assert re.search(r": (\S+)", up)[1] == re.search(r"to (\S+)", down)[1]


def test_a_model_that_is_no_sum_of_points_says_so():
    X, y = rich()
    with pytest.raises(InputError, match="forest has no nomogram"):
        survcore.nomogram(survcore.DipolarForest(5).fit(X, y))
    with pytest.raises(InputError, match="x0 and x1 interact and both are continuous"):
        survcore.nomogram(CoxModel(interactions=[("x0", "x1")]).fit(X, y))
    with pytest.raises(InputError, match="fewer than five patients"):
        survcore.nomogram(CoxModel(terms=["x0"]).fit(X[:15], y[:15]))
    with pytest.raises(InputError, match="Too few patients were followed"):
        survcore.nomogram(CoxModel().fit(X, y), times=1e6)


def test_the_calculator_holds_no_patient_and_no_markup_of_the_users():
    X, y = rich(rare=True)
    cohort = survcore.load(as_file(X.drop(columns="site"), y, "Zebra-"), name="Zebra.csv", **choices_for(y))
    page = survcore.make_calculator(survcore.nomogram(CoxModel(splines=["x1"]).fit(cohort.X, cohort.y), cohort))
    assert "Zebra" not in page
    assert not len(found_among(np.r_[y["time"], X["x0"], X["x1"]], np.array(re.findall(r"-?\d+\.\d+", page), float)))
    assert not re.search(r"https?:|src=|href=", page)

    cohort = analysis_from(hostile_table()).cohort
    page = survcore.make_calculator(survcore.nomogram(CoxModel().fit(cohort.X, cohort.y), cohort))
    assert page.count("</script>") == 2
    assert HOSTILE[0] not in page


def test_a_paper_gets_the_nomogram_its_tables_and_what_time_zero_is():
    X, y = rich(competing=0.6)
    analysis = analysis_from(as_file(X, y), **choices_for(y))
    analysis.change(predict_with="cox", terms=("x0", "stage"), time_zero="surgery")
    request = Request(analysis, False)
    blocks = [*nomogram.nomogram(request), *nomogram.table_of_points(request), *nomogram.risk_groups(request)]
    assert "Time zero is surgery." in blocks[0].note
    shown = [block for block in blocks if isinstance(block, Chart | Table)]
    document = docx.Document(BytesIO(word_report([Section("Model", shown)], "Paper", "")))
    assert len(document.inline_shapes) == 2
    assert max(len(table.columns) for table in document.tables) <= 11


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # how pandas calls calamine
def test_the_command_writes_all_three(tmp_path, capsys):
    files = {
        flag: tmp_path / name
        for flag, name in {"--nomogram": "n.svg", "--points": "p.xlsx", "--calculator": "c.html"}.items()
    }
    command = ["report", "sample:lung", "-o", str(tmp_path / "r.html"), "--n-trees", "20", "--n-bootstrap", "20"]
    command += [str(word) for pair in files.items() for word in pair]
    assert main(command) != 0
    assert "--predict-with cox" in capsys.readouterr().err
    assert main([*command, "--predict-with", "cox", "--time-zero", "entry to the trial"]) == 0
    assert "Total points" in files["--nomogram"].read_text("utf-8")
    assert "Time zero is entry to the trial." in files["--calculator"].read_text("utf-8")
    assert len(pd.read_excel(files["--points"], None, engine="calamine")) == 3
