"""Each format is frozen. Its two files, and what they gave when they were made, must never be changed."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from survcore import open_model
from survcore.calculator.patient_files import read_patients

FOLDERS = [Path(__file__).parent / f"format-{number}" for number in (1, 2)]
MODELS = ["forest", "cox"]


class ByTheManual:
    """docs/reference/model-file.md, step by step, for one patient and with nothing of Survcore's."""

    def __init__(self, path):
        archive = zipfile.ZipFile(path)
        self.manifest = json.loads(archive.read("model.json"))
        self.arrays = {
            name: np.frombuffer(archive.read(name), np.dtype(each["type"]).newbyteorder("<")).reshape(each["shape"])
            for name, each in self.manifest["arrays"].items()
        }

    def within(self, folder):
        found = {name.removeprefix(f"{folder}/"): array for name, array in self.arrays.items()}
        return {name: array if array.dtype.kind == "i" else array.astype(float) for name, array in found.items()}

    def features(self, patient):
        stored, features = self.within("features"), []
        for f, (place, level) in enumerate(zip(stored["predictor"], stored["level"], strict=True)):
            predictor, centre, scale = self.manifest["predictors"][place], stored["centre"][f], stored["scale"][f]
            value = patient[predictor["name"]]
            levels = predictor.get("levels", ())
            if level == len(levels):
                features.append(((value not in levels if levels else np.isnan(value)) - centre) / scale)
            elif level >= 0:
                features.append(
                    ((value == predictor["levels"][level]) - centre) / scale * (value in predictor["levels"])
                )
            elif stored["knots"].size:
                features.append(np.interp(value, stored["knots"][f], stored["heights"][f]))
            else:
                features.append(((predictor["typical"] if np.isnan(value) else value) - centre) / scale)
        return np.array(features)

    def grove(self, folder, listed, z):
        grove, pool = self.within(folder), 0
        for node in grove["roots"]:
            while grove["child"][node]:
                split = np.count_nonzero(grove["child"][:node])
                above = grove["weights"][split] @ z[grove["features"][split]] > grove["thresholds"][split]
                node += grove["child"][node] + above
            pool = pool + grove["rates"][np.count_nonzero(grove["child"][:node] == 0)]
        observed, expected = pool
        prior = listed["prior"] * pool.sum()
        ratio = (observed.sum() + prior) / (expected.sum() + prior)
        by_stretch = (grove["smoother"] @ observed / ratio + prior) / (grove["smoother"] @ expected + prior)
        return listed["overall"] * np.log(ratio) + listed["over_time"] * np.log(by_stretch)

    def hazard_steps(self, name, z, grid):
        cause, listed = self.within(name), self.manifest["causes"][name]
        bends = [
            np.interp(z[feature], cause["grid"], shape) - mean
            for feature, means in zip(cause["bent"], cause["bend_means"], strict=True)
            for shape, mean in zip(cause["shapes"], means, strict=True)
        ]
        columns = np.nan_to_num(np.r_[z, bends, [z[one] * z[other] for one, other in cause["pairs"]]])
        log_ratio = cause["levels"] + listed["weight"] * cause["coefficients"] @ (columns - cause["centre"])
        for place, grove in enumerate(listed["groves"]):
            log_ratio = log_ratio + self.grove(f"{name}/grove{place}", grove, np.nan_to_num(z))
        baseline = np.interp(grid, cause["baseline"][:, 0], cause["baseline"][:, 1], left=0)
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
    model, manual = open_model(folder / f"{name}.survmodel"), ByTheManual(folder / f"{name}.survmodel")
    X = model.frame(pd.read_csv(folder / "patients.csv"))
    risks = [manual.risk(patient, 900) for patient in X.to_dict("records")]
    assert risks == pytest.approx(model.predict_incidence(X, 900)[:, 0], abs=0.003)
