"""Three studies, each from raw files through the pages to a Word file."""

import re

import docx
import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, KaplanMeierFitter
from PIL import Image

from survcore.cohort.wording import with_limits
from tests.browser.test_describe import choose, type_in
from tests.browser.test_endpoints import choose as choose_within

FIVE_YEARS = 1826.25


def patients(n, seed):
    """Times are in days. Scans stop when follow-up does, or for a few, long before."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({
        "treated": random.integers(0, 2, n), "age": random.integers(35, 85, n), "size": random.integers(5, 70, n),
        "grade": random.integers(1, 4, n), "marker": random.lognormal(3, 0.4, n).round(1),
    })  # fmt: skip
    risk = np.exp(0.6 * (frame["size"] > 20) + 0.7 * (frame["grade"] == 3) + np.log(frame["marker"] / 20))
    relapse = random.exponential(3000 / risk * (1 + frame["treated"])).round() + 1
    death, closing = random.exponential(6000, n).round() + 1, random.integers(1200, 3200, n)
    last = np.minimum(death, closing)
    scanned = np.where(random.random(n) < 0.1, last // 2 + 1, last)
    frame = frame.assign(
        relapsed=relapse <= scanned, scan=np.minimum(relapse, scanned), died=death <= closing, last=last
    )
    time = np.where(~frame["relapsed"] & frame["died"], last, frame["scan"])
    return frame.assign(
        time=time.clip(max=FIVE_YEARS), event=(frame["relapsed"] | frame["died"]) & (time <= FIVE_YEARS)
    )


def first_ratio(frame, **options):
    summary = CoxPHFitter().fit(frame, "time", "event", **options).summary.loc["treated"]
    return with_limits(*summary[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%"]], ".2f")


def prepare(visitor, other_event):
    visitor.main.get_by_text("Prepare the data").click()
    choose(visitor, "Also count as the event", other_event)
    visitor.sees("after their last assessment for another")
    type_in(visitor, "End follow-up at", "5 years")
    visitor.sees("Follow-up ends at 5 years.")


def change(visitor, predictor, field, text):
    choose(visitor, "Group, rename or transform", predictor)
    type_in(visitor, field, text)


def choose_paper(visitor, kind, label, answer):
    visitor.go("Report", settle=False)
    choose(visitor, "What is the paper?", kind)
    choose_within(visitor, visitor.main, label, answer)  # Escape would clear this box


def word_file(visitor, path):
    """Its text, and its captions."""
    visitor.settle()
    visitor.download("Word file").save_as(path)
    document = docx.Document(path)
    cells = (cell for table in document.tables for row in table.rows for cell in row.cells)
    captions = [paragraph.text for paragraph in document.paragraphs if paragraph.style.name == "Caption"]
    assert sum(caption.startswith("Figure") for caption in captions) == len(document.inline_shapes)
    return "\n".join(part.text for part in (*document.paragraphs, *cells)), captions


def test_a_trial_paper_with_two_endpoints(visit, tmp_path):
    trial = patients(240, 0)
    pd.DataFrame({
        "Subject": [f"S-{number:04}" for number in range(len(trial))],
        "Arm": trial["treated"].map({0: "Control", 1: "Drug"}), "Age": trial["age"],
        "Grade": trial["grade"].map({1: "G1", 2: "G2", 3: "G3"}),
        "Days to relapse": trial["scan"], "Relapse": trial["relapsed"].map({True: "Yes", False: "No"}),
        "Survival (days)": trial["last"], "Vital status": trial["died"].map({True: "Dead", False: "Alive"}),
    }).to_csv(tmp_path / "trial.csv", index=False, sep=";")  # fmt: skip
    visitor = visit(height=1600)
    visitor.upload(tmp_path / "trial.csv")
    visitor.main.get_by_text("Several endpoints").click()
    visitor.main.get_by_label("Name of a further endpoint").fill("Relapse-free survival")
    visitor.press("Add endpoint")
    prepare(visitor, "Relapse")
    visitor.sees(f"240 patients: {trial['event'].sum()} had the event")
    change(visitor, "Age", "Cut at", "<65")
    visitor.sees(f"Under 65 ({(trial['age'] < 65).sum()})")

    choose_paper(visitor, "A randomised trial", "Arm", "Arm")
    visitor.sees("Figure 2, Table 2")
    visitor.go("Groups")
    choose(visitor, "Group by", "Grade")
    visitor.press("Add to paper")
    visitor.sees("In the paper")
    choose(visitor, "Group by", "Age")
    visitor.go("Report")
    visitor.sees("Figure 3, Table 4")
    visitor.main.get_by_role("button", name="Up", exact=True).nth(4).click()
    visitor.sees("Figure 3, Table 3")
    visitor.settle()
    visitor.main.get_by_role("button", name="Remove").nth(1).click()  # the baseline table
    visitor.sees("Figure 2, Table 1")
    visitor.settle()
    visitor.main.get_by_text("Figure 2, Table 1").click()
    visitor.press("Download figure")
    panels = visitor.download("SVG", visitor.page.get_by_test_id("stPopoverBody")).path().read_text()
    assert all(words in panels for words in ("A  Overall survival", "B  Relapse-free survival"))
    visitor.page.keyboard.press("Escape")

    text, captions = word_file(visitor, tmp_path / "paper.docx")
    lead = text.partition("\nResults\n")[2].partition("\n")[0]
    deaths = trial[["treated"]].assign(time=trial["last"], event=trial["died"])
    ratios = (re.escape(first_ratio(each)) for each in (deaths, trial[["time", "event", "treated"]]))
    assert re.search("Overall survival: .*{}.* Relapse-free survival: .*{}".format(*ratios), lead)
    assert all(words in text for words in ("the first of death", "censored at 5 years", "[To complete for CONSORT"))
    assert re.search(r"Figure 2\. .*by Arm.*Figure 3\. .*by Grade \(Relapse-free survival\)", " ".join(captions))
    assert "S-00" not in text


def test_a_treatment_paper(visit, tmp_path):
    """The sickest are treated, so the treatment, which does nothing, seems to harm."""
    random = np.random.default_rng(0)
    nodes = random.poisson(3, 600)
    treated = random.random(600) < 1 / (1 + np.exp(2 - 0.6 * nodes))
    death, closing = random.exponential(4000 / np.exp(0.35 * nodes)).round() + 1, random.integers(1500, 3000, 600)
    registry = pd.DataFrame({"time": np.minimum(death, closing), "event": death <= closing, "treated": 1 * treated})
    pd.DataFrame({
        "Chemotherapy": np.where(treated, "Yes", "No"), "Nodes": nodes, "Age": random.integers(40, 80, 600),
        "Survival (days)": registry["time"], "Vital status": registry["event"].map({True: "Dead", False: "Alive"}),
    }).to_excel(tmp_path / "registry.xlsx", index=False)  # fmt: skip
    visitor = visit(height=720)
    visitor.upload(tmp_path / "registry.xlsx")
    choose_paper(visitor, "A comparison of treatments", "Treatment", "Chemotherapy")
    visitor.main.get_by_role("link", name="when the treatment was decided").click()
    visitor.main.get_by_text("At time zero", exact=True).click()
    visitor.sees(crude := first_ratio(registry))
    visitor.go("Report")

    text, captions = word_file(visitor, tmp_path / "paper.docx")
    lead = text.partition("\nResults\n")[2].partition("\n")[0]
    adjusted, unadjusted = (list(map(float, each)) for each in re.findall(r"\(([\d.]+) to ([\d.]+)\)", lead))
    assert crude in lead
    assert adjusted[0] < 1 < adjusted[1]
    assert unadjusted[0] > 1
    assert all(words in text for words in ("[To complete for STROBE", "Overlap weights", "E-value"))
    assert any("Balance" in caption for caption in captions)


def test_a_figure_downloads_for_a_journal_from_a_dark_page(visit, tmp_path):
    patients(120, 0)[["time", "event", "treated"]].rename(columns={"time": "days"}).to_csv(
        tmp_path / "trial.csv", index=False
    )
    visitor = visit(height=720, scheme="dark")
    visitor.upload(tmp_path / "trial.csv")
    visitor.go("Groups")
    assert not visitor.main.locator('.modebar-btn[data-title^="Download"]').count()
    visitor.press("Download figure")
    menu = visitor.page.get_by_test_id("stPopoverBody")
    menu.get_by_text("One column").click()
    visitor.settle()
    with Image.open(visitor.download("TIFF", menu).path()) as image:
        assert (image.mode, image.info["dpi"], image.getpixel((0, 0))) == ("RGB", (600, 600), (255, 255, 255))
        assert image.width == int(85 / 25.4 * 600)
    assert "Survival by treated" in visitor.download("SVG", menu).path().read_text()


def test_a_validation_study(visit, tmp_path):
    own, other = patients(300, 1), patients(200, 2)
    pd.DataFrame({
        "pid": range(1000, 1300), "size": pd.cut(own["size"], [0, 20, 50, 99], labels=["<=20", "20-50", ">50"]),
        "grade": own["grade"].map({1: "low", 2: "low", 3: "high"}), "marker": own["marker"], "chemo": own["treated"],
        "rtime": own["scan"], "recur": 1 * own["relapsed"], "dtime": own["last"], "death": 1 * own["died"],
    }).to_csv(tmp_path / "development.csv", index=False)  # fmt: skip
    whole = np.where(~other["relapsed"] & other["died"], other["last"], other["scan"])
    pd.DataFrame({
        "Tumour size (cm)": other["size"] / 10, "Histological grade": other["grade"].map({1: "L", 2: "L", 3: "H"}),
        "Serum marker": other["marker"] * 1000, "DFS time": whole / 30.4375,
        "DFS status": np.where(other["relapsed"] | other["died"], "Event", "Censored"),
    }).to_excel(tmp_path / "validation.xlsx", index=False)  # fmt: skip
    visitor = visit(height=1600)
    visitor.upload(tmp_path / "development.csv")
    visitor.press("Days")
    prepare(visitor, "recur")
    choose(visitor, "Group, rename or transform", "marker")
    visitor.main.get_by_text("Take the logarithm").click()
    visitor.sees("marker: its logarithm")

    visitor.go("Predict")
    visitor.sees("marker")
    visitor.tab("Many patients")
    visitor.upload(tmp_path / "validation.xlsx")
    visitor.sees("Nothing is predicted or scored")
    answers = ["Accept", "Refit the models without", "Group it", "Multiply it by 10", "H is high", "Divide it by 1000"]
    for answer in [*answers, "The outcome is", "Months"]:
        visitor.press(answer)
    visitor.sees(f"{other['event'].sum()} events in 200 patients")
    visitor.sees(f"<=20: {(other['size'] <= 20).mean():.0%}")
    visitor.main.get_by_role("button", name="Convert").last.click()
    visitor.sees("Multiply by", visitor.page.get_by_test_id("stPopoverBody"))
    visitor.page.keyboard.press("Escape")
    visitor.main.get_by_role("link", name="200 patients with outcomes").click()
    visitor.sees("On 200 new patients in validation.xlsx")

    choose_paper(visitor, "A validation", "Model", "Forest")
    text, captions = word_file(visitor, tmp_path / "paper.docx")
    for words in (
        "On 200 new patients",
        "natural logarithm",
        "converted to the training unit",
        "Training cohort (n = 300)",
    ):
        assert words in text
    observed = 1 - KaplanMeierFitter().fit(other["time"], other["event"]).predict(FIVE_YEARS)
    assert f"Observed risk\n{observed:.1%} (" in text
    assert captions[0] == "Figure 1. Flow of patients"
