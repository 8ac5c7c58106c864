"""Each format is frozen. Its two files, and what they gave when they were made, must never be changed."""

import json
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from survcore import open_model, save_model
from tests.cohorts import read_patients

FOLDERS = [Path(__file__).parent / f"format-{number}" for number in (1, 2, 3)]
MODELS = ["forest", "cox"]


class ByTheManual:
    """docs/reference/model-file.md, step by step, for one patient and with nothing of Survcore's."""

    def __init__(self, saved):
        archive = zipfile.ZipFile(BytesIO(saved))
        self.model = json.loads(archive.read("model.json"))
        for path, each in self.model["arrays"].items():
            part, (*folders, name) = self.model, path.split("/")
            for folder in folders:
                part = part[int(folder) if isinstance(part, list) else folder]
            array = np.frombuffer(archive.read(path), np.dtype(each["type"]).newbyteorder("<")).reshape(each["shape"])
            part[name] = array if array.dtype.kind == "i" else array.astype(float)

    def features(self, patient):
        stored, features = self.model["features"], []
        for f, (place, level) in enumerate(zip(stored["owners"], stored["levels"], strict=True)):
            predictor, centre, scale = stored["encoder"]["predictors"][place], stored["centre"][f], stored["scale"][f]
            value, levels = patient[predictor["name"]], predictor["levels"]
            if level == len(levels):
                features.append(((value not in levels if levels else np.isnan(value)) - centre) / scale)
            elif level >= 0:
                features.append(((value == levels[level]) - centre) / scale * (value in levels))
            elif stored["evened"]:
                features.append(np.interp(value, stored["knots"][f], stored["heights"][f]))
            else:
                features.append(((predictor["median"] if np.isnan(value) else value) - centre) / scale)
        return np.array(features)

    def grove(self, grove, z):
        pool = 0
        for node in grove["roots"]:
            while grove["child"][node]:
                split = np.count_nonzero(grove["child"][:node])
                above = grove["weights"][split] @ z[grove["features"][split]] > grove["thresholds"][split]
                node += grove["child"][node] + above
            pool = pool + grove["rates"][np.count_nonzero(grove["child"][:node] == 0)]
        observed, expected = pool
        prior = 0.01 * pool.sum()
        ratio = (observed.sum() + prior) / (expected.sum() + prior)
        smoother = np.exp(-((np.subtract.outer(*[range(len(observed))] * 2) / 0.8) ** 2) / 2)
        smoother /= smoother.sum(axis=1, keepdims=True)
        by_interval = (smoother @ observed / ratio + prior) / (smoother @ expected + prior)
        return grove["overall"] * np.log(ratio) + grove["over_time"] * np.log(by_interval)

    def hazard_steps(self, name, z, grid):
        cause = self.model["formula"][name]
        cox, strata = cause["cox"], cause["strata"]
        single = np.r_[z, list(map(np.interp, z[cox["curved"]], cox["grids"], cox["shapes"]))]
        columns = np.nan_to_num(np.r_[single, [single[one] * single[other] for one, other in cox["pairs"]]])
        log_ratio = cause["levels"] + cause["weight"] * cox["coefficients"] @ (columns - cox["centre"])
        log_ratio = sum((self.grove(grove, np.nan_to_num(z)) for grove in cause["groves"]), log_ratio)
        baselines = [np.interp(grid, each["times"], each["hazard"], left=0) for each in cause["baselines"]]
        baseline = np.average(baselines, axis=0, weights=(z[strata["features"]] + strata["shares"]).prod(axis=1))
        return np.diff(baseline, prepend=0) * np.exp(log_ratio[np.searchsorted(cause["ends"][:-1], grid)])

    def risk(self, patient, time):
        z, grid = self.features(patient), np.linspace(0, time, 20_000)
        own, other = (self.hazard_steps(name, z, grid) for name in ("event", "competing"))
        return -np.diff(np.exp(-np.cumsum(own + other)), prepend=1) @ (own / (own + other + 1e-300))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", MODELS)
def test_a_released_file_gives_what_it_gave(name, folder):
    model, expected = open_model(folder / f"{name}.survmodel"), json.loads((folder / "expected.json").read_text())[name]
    patients = read_patients(model, folder / "patients.csv")
    assert patients.has_outcome.all()
    assert (model.card.endpoint, model.card.unit, model.card.patients) == ("relapse", "days", 400)
    assert model.card.scores
    assert model.predict_incidence(patients.X, [200, 900]) == pytest.approx(np.array(expected["risks"]), abs=1e-3)
    assert model.predict_incidence(patients.X, 900, True, given=200)[:, 0] == pytest.approx(
        expected["competing"], abs=1e-3
    )
    assert model.explain(patients.X[:1], 900).table.iloc[0].to_dict() == pytest.approx(expected["reasons"], abs=0.005)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", MODELS)
def test_the_manual_is_enough_to_predict_from_the_file(name, folder):
    path = folder / f"{name}.survmodel"
    model = open_model(path)
    manual = ByTheManual(path.read_bytes() if folder == FOLDERS[-1] else save_model(model))
    X = model.frame(pd.read_csv(folder / "patients.csv"))
    risks = [manual.risk(patient, 900) for patient in X.to_dict("records")]
    assert risks == pytest.approx(model.predict_incidence(X, 900)[:, 0], abs=0.003)


@pytest.mark.parametrize("folder", FOLDERS[:2], ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", MODELS)
def test_an_earlier_format_keeps_its_limits_and_its_ends(name, folder):
    """The expected values were written by the last version that read these formats as its own."""
    expected = json.loads((folder.parent / "earlier-limits.json").read_text())[f"{folder.name}/{name}"]
    model = open_model(folder / f"{name}.survmodel")
    found = model.outlook(read_patients(model, folder / "patients.csv").X, [900], given=200)
    assert np.c_[found.risk, found.lower, found.upper, found.ends] == pytest.approx(
        np.array(expected), abs=1e-6, nan_ok=True
    )
