import numpy as np
import pandas as pd

from tests.browser.test_describe import choose


def test_a_raw_file_gives_the_adjusted_figure(visit, tmp_path):
    rng, n = np.random.default_rng(0), 1200
    age, nodes = rng.normal(60, 10, n).round(), rng.poisson(1.2, n)
    treated = (nodes > 0) & (rng.logistic(size=n) < (age - 60) / 10)
    failure, lost = rng.exponential(12 / np.exp((age - 60) / 15 + 0.5 * nodes)), rng.uniform(3, 10, n)
    pd.DataFrame({
        "years": np.minimum(failure, lost).round(3) + 0.001, "died": (failure <= lost) * 1, "age": age, "nodes": nodes,
        "sex": rng.choice(["F", "M"], n), "radiotherapy": np.where(treated, "Yes", "No"),
    }).to_csv(tmp_path / "registry.csv", index=False)  # fmt: skip
    visitor = visit(height=720)
    visitor.upload(tmp_path / "registry.csv")

    visitor.go("Groups")
    visitor.sees("may be confounded")
    visitor.main.get_by_role("link", name="Adjust for who got it").click()
    visitor.sees("When was it decided?")
    visitor.main.get_by_text("Later, on no known date").click()
    visitor.sees("immortal time bias")
    assert "hazard ratio" not in visitor.main.inner_text()

    visitor.main.get_by_text("At time zero", exact=True).click()
    visitor.sees(f"Of 1,200 patients, {np.sum(nodes == 0)} could not be compared")
    visitor.sees("Adjusted hazard ratio")  # in the figure
    visitor.sees("Number at risk")
    visitor.sees("E-value")
    visitor.tab("Patients compared")
    visitor.sees("Effective number")
    visitor.tab("Balance")
    visitor.sees("before, and 0.0")
    visitor.tab("Subgroups")
    visitor.sees("Favours Yes")
    choose(visitor, "Subgroups by", "age")
    cut = visitor.main.get_by_role("spinbutton", name="Cut age at")
    cut.fill("65")
    cut.press("Enter")
    visitor.sees("age: Over 65")

    # The answer belongs to its treatment.
    choose(visitor, "Treatment", "sex")
    visitor.sees("say when it was decided")
