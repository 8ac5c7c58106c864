"""Write sample_data/ from the packages that publish the data. Needs SurvSet, and Rscript on the PATH."""

import io
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from lifelines.datasets import load_gbsg2, load_lung
from sksurv.datasets import load_whas500
from SurvSet.data import SurvLoader

FOLDER = Path(__file__).parent.parent / "sample_data"
NO_YES = {0: "No", 1: "Yes"}
ALIVE_DEAD = {0: "Alive", 1: "Dead"}


def gbsg2() -> pd.DataFrame:
    raw = load_gbsg2()
    return pd.DataFrame({
        "Follow-up (days)": raw["time"],
        "Recurrence or death": raw["cens"].map(NO_YES),
        "Age (years)": raw["age"],
        "Menopause": raw["menostat"],
        "Hormone therapy": raw["horTh"].str.capitalize(),
        "Tumour size (mm)": raw["tsize"],
        "Tumour grade": raw["tgrade"],
        "Positive nodes": raw["pnodes"],
        "Progesterone receptor (fmol)": raw["progrec"],
        "Oestrogen receptor (fmol)": raw["estrec"],
    })  # fmt: skip


def lung() -> pd.DataFrame:
    raw = load_lung()
    return pd.DataFrame({
        "Follow-up (days)": raw["time"],
        "Status": raw["status"].map(ALIVE_DEAD),
        "Age (years)": raw["age"],
        "Sex": raw["sex"].map({1: "Male", 2: "Female"}),
        "ECOG score": raw["ph.ecog"],
        "Karnofsky score (physician)": raw["ph.karno"],
        "Karnofsky score (patient)": raw["pat.karno"],
        "Meal energy (kcal)": raw["meal.cal"],
        "Weight loss (lb)": raw["wt.loss"],
    })  # fmt: skip


def whas500() -> pd.DataFrame:
    raw, outcome = load_whas500()
    raw = raw.astype(float)
    return pd.DataFrame({
        "Follow-up (days)": outcome["lenfol"],
        "Status": np.where(outcome["fstat"], "Dead", "Alive"),
        "Age (years)": raw["age"],
        "Sex": raw["gender"].map({0: "Male", 1: "Female"}),
        "Heart rate (bpm)": raw["hr"],
        "Systolic pressure (mmHg)": raw["sysbp"],
        "Diastolic pressure (mmHg)": raw["diasbp"],
        "BMI (kg/m²)": raw["bmi"],
        "Cardiovascular disease": raw["cvd"].map(NO_YES),
        "Atrial fibrillation": raw["afb"].map(NO_YES),
        "Cardiogenic shock": raw["sho"].map(NO_YES),
        "Heart failure": raw["chf"].map(NO_YES),
        "Complete heart block": raw["av3"].map(NO_YES),
        "Prior infarction": raw["miord"].map(NO_YES),
        "Q-wave infarction": raw["mitype"].map(NO_YES),
        "Length of stay (days)": raw["los"],
    })  # fmt: skip


def from_r(name: str) -> pd.DataFrame:
    command = ["Rscript", "-e", f"write.csv(survival::{name})"]
    return pd.read_csv(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))


def pbc() -> pd.DataFrame:
    raw = from_r("pbc")  # the copy that tells transplants from other censoring
    return pd.DataFrame({
        "Follow-up (days)": raw["time"],
        "Status": raw["status"].map({0: "Alive", 1: "Transplant", 2: "Dead"}),
        "Age (years)": raw["age"].round(1),
        "Sex": raw["sex"].map({"m": "Male", "f": "Female"}),
        "Treatment": raw["trt"].map({1: "D-penicillamine", 2: "Placebo"}),
        "Ascites": raw["ascites"].map(NO_YES),
        "Enlarged liver": raw["hepato"].map(NO_YES),
        "Spider angiomas": raw["spiders"].map(NO_YES),
        "Oedema": raw["edema"].map({0: "None", 0.5: "Untreated or resolved", 1: "Despite diuretics"}),
        "Bilirubin (mg/dL)": raw["bili"],
        "Cholesterol (mg/dL)": raw["chol"],
        "Albumin (g/dL)": raw["albumin"],
        "Urine copper (µg/day)": raw["copper"],
        "Alkaline phosphatase (U/L)": raw["alk.phos"],
        "AST (U/mL)": raw["ast"],
        "Triglycerides (mg/dL)": raw["trig"],
        "Platelets (10⁹/L)": raw["platelet"],
        "Prothrombin time (s)": raw["protime"],
        "Histological stage": raw["stage"],
    })  # fmt: skip


def melanoma() -> pd.DataFrame:
    raw = SurvLoader().load_dataset("Melanoma")["df"].astype(float)
    return pd.DataFrame({
        "Follow-up (days)": raw["time"],
        "Died of melanoma": raw["event"].map(NO_YES),
        "Age (years)": raw["num_age"],
        "Sex": raw["fac_sex"].map({0: "Female", 1: "Male"}),
        "Thickness (mm)": raw["num_thickness"],
        "Ulceration": raw["fac_ulcer"].map(NO_YES),
        "Year of operation": raw["num_year"],
    })  # fmt: skip


def mgus() -> pd.DataFrame:
    raw = from_r("mgus2")
    return pd.DataFrame({
        "Follow-up (months)": raw["ptime"],
        "Status": np.where(raw["pstat"], "Progression", raw["death"].map(ALIVE_DEAD)),
        "Age (years)": raw["age"],
        "Sex": raw["sex"].map({"M": "Male", "F": "Female"}),
        "Haemoglobin (g/dL)": raw["hgb"],
        "Creatinine (mg/dL)": raw["creat"],
        "M-spike (g/dL)": raw["mspike"],
    })  # fmt: skip


def myeloma() -> pd.DataFrame:
    raw = from_r("myeloma")
    return pd.DataFrame({
        "Entry (days)": raw["entry"],
        "Follow-up (days)": raw["futime"],
        "Status": raw["death"].map(ALIVE_DEAD),
        "Year of entry": 1900 + raw["year"],
    })  # fmt: skip


def simulated(n: int = 300) -> pd.DataFrame:
    """A proportional-hazards cohort in which six records are then spoiled; it prints which."""
    random = np.random.default_rng(0)
    age, size = random.normal(62, 10, n).round(), random.lognormal(3.2, 0.4, n).round()
    marker, stage, treated = random.normal(5, 1.5, n).round(1), random.integers(0, 3, n), random.integers(0, 2, n)
    risk = 0.06 * (age - 62) + 0.04 * (size - 26) + 0.5 * (marker - 5) + 0.9 * (stage - 1) - 0.8 * (treated - 0.5)
    death = 36 * (random.exponential(size=n) / np.exp(risk)) ** (1 / 1.5)
    closing = random.uniform(36, 120, n)
    time, dead = np.minimum(death, closing), death <= closing

    by_risk = np.argsort(risk)
    early, late = by_risk[[2, 8, 14]], by_risk[[-3, -9, -15]]
    time[early], dead[early] = [0.4, 0.9, 1.5], True
    time[late], dead[late] = [96, 108, 115], [True, False, True]
    print("Planted early deaths:", np.sort(early) + 1, "and long survivors:", np.sort(late) + 1)
    return pd.DataFrame({
        "Follow-up (months)": time.round(1),
        "Status": np.where(dead, "Dead", "Alive"),
        "Age (years)": age,
        "Tumour size (mm)": size,
        "Marker (ng/mL)": marker,
        "Stage": np.array(["I", "II", "III"])[stage],
        "Treatment": np.array(["Control", "New drug"])[treated],
    })  # fmt: skip


if __name__ == "__main__":
    for make in (gbsg2, lung, whas500, pbc, melanoma, mgus, myeloma, simulated):
        table = make()
        table.insert(0, "Patient ID", np.arange(1, len(table) + 1))
        table.to_csv(FOLDER / f"{make.__name__}.csv", index=False, float_format="%.10g", lineterminator="\n")
