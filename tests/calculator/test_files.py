import numpy as np
import pandas as pd
import pytest

import survcore
from survcore.calculator.making import calculator_of
from survcore.importer import Question
from tests.cohorts import read_patients


def laboratory(n, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"age": rng.normal(60, 12, n).round(), "crp": rng.lognormal(1, 1.5, n).round(2)})


@pytest.fixture(scope="module", params=[survcore.DipolarForest(10), survcore.AdditiveCoxModel(), survcore.CoxModel()])
def model(request):
    days = np.random.default_rng(0).exponential(900, 10_000).round() + 1
    cohort = survcore.load(laboratory(10_000, 1).assign(days=days, died=days % 3 > 0))
    return survcore.open_model(survcore.save_model(calculator_of(request.param.fit(cohort.X, cohort.y), cohort)))


def test_a_skewed_value_in_the_same_unit_is_not_doubted(model):
    patients = laboratory(2000, 2)
    assert patients["crp"].quantile(0.98) < model.encoder.predictors[1].high / 7
    pd.testing.assert_frame_equal(read_patients(model, patients).X, patients)


@pytest.mark.parametrize(("factor", "remedy"), [(10, "Divide it by 10"), (0.1, "Multiply it by 10")])
def test_a_skewed_value_in_another_unit_is_asked_about(model, factor, remedy):
    patients = laboratory(2000, 2)
    with pytest.raises(Question, match="another unit") as asked:
        read_patients(model, patients.assign(crp=patients["crp"] * factor))
    assert next(iter(asked.value.answers)) == remedy


def test_centres_beyond_those_that_the_model_names_are_flagged_and_not_doubted():
    def registry(seed):
        centres = np.random.default_rng(seed).integers(300, size=3000)
        return laboratory(3000, seed).assign(centre=[f"Centre {number}" for number in centres])

    cohort = survcore.load(registry(1).assign(days=np.arange(3000) + 1, died=np.arange(3000) % 3 > 0))
    model = calculator_of(survcore.DipolarForest(10).fit(cohort.X, cohort.y), cohort)
    patients = registry(2)
    named = patients["centre"].isin(model.encoder.predictors[2].levels)
    assert named.mean() < 0.5
    flags = model.outlook(read_patients(model, patients).X, [100]).flags
    assert ["centre has a level" in flag for flag in flags] == (~named).tolist()
    with pytest.raises(Question, match="coded differently"):
        read_patients(model, patients.assign(centre=patients["centre"].str.replace("Centre", "Site")))
