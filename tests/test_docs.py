"""Every example in the manual runs as written, in the order of its page, and every link leads somewhere."""

import ast
import doctest
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import survcore
from survcore.cli import main

PROJECT = Path(__file__).resolve().parent.parent
PAGES = [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *sorted((PROJECT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|console|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ )?survcore ((?:inspect|report|predict) .*)", re.MULTILINE)


def examples(page):
    """Python blocks, and the commands that need no server or cluster."""
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            yield text
        else:
            commands = COMMAND.findall(text.replace("\\\n", " "))
            yield from (shlex.split(command, comments=True) for command in commands if "--scheduler" not in command)


def write_files(n=300):
    """Made-up files, with the names and columns that the examples speak of."""
    for name in "trial.csv", "clinic.csv":
        shutil.copy(PROJECT / "sample_data" / "pbc.csv", name)
    rng = np.random.default_rng(0)

    def write(name, columns):
        pd.DataFrame(columns).to_csv(name, index=False)

    def followed(failure):
        lost = rng.integers(1500, 3500, n)
        return np.minimum(failure, lost), (failure <= lost) * 1

    ids, age, nodes = np.arange(n) + 1, rng.integers(60, 80, n), rng.poisson(2.5, n)
    relapse = np.ceil(rng.exponential(4000 / (1 + nodes / 3)))
    death = np.where(rng.random(n) < 0.8, relapse + rng.integers(30, 900, n), rng.integers(100, 6000, n))
    dtime, died = followed(death)
    rtime, recur = np.minimum(relapse, dtime), (relapse <= dtime) * 1
    write("residents.csv", {"Age at entry": age, "Age at exit": age + (dtime / 365).round(2), "Died": died})
    start = pd.Timestamp("2005-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D")
    enrolled, seen = (start + pd.to_timedelta(days, "D") for days in (np.floor(dtime * rng.random(n) / 2), dtime))
    write("registry.csv", {"Diagnosed": start, "Enrolled": enrolled, "Last seen": seen, "Dead": died})
    trial = pd.DataFrame(
        {"id": ids, "rx": rng.choice(["Obs", "Lev", "Lev+5FU"], n), "age": age, "node4": 1 * (nodes > 4)}
    )
    rows = trial.assign(status=recur, time=rtime, etype=1), trial.assign(status=died, time=dtime, etype=2)
    write("colon.csv", pd.concat(rows).sort_values("id"))
    sizes = rng.choice(["<=20", "20-50", ">50"], n)
    tumours = {"pid": ids, "size": sizes, "grade": rng.choice([2, 3], n), "nodes": nodes}
    tumours["hormon"] = np.random.default_rng(1).integers(2, size=n)
    write("rotterdam.csv", tumours | {"rtime": rtime, "recur": recur, "dtime": dtime, "death": died})
    time, status = followed(np.ceil(rng.exponential(2500, n)))
    tumours |= {"pid": ids + 1000, "size": rng.integers(5, 70, n), "grade": rng.choice([1, 2, 3], n)}
    write("gbsg.csv", tumours | {"rfstime": time, "status": status})


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files()
    names = {}
    exec("import survcore", names)
    for example in examples(page):
        if isinstance(example, str):
            exec(example, names)
        else:
            assert main(example) == 0, example


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_notebook_runs_and_each_cell_shows_something_short(monkeypatch):
    monkeypatch.chdir(PROJECT / "docs")
    cells = json.loads(Path("example.ipynb").read_text("utf-8"))["cells"]
    names = {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        *statements, last = ast.parse("".join(cell["source"])).body
        exec("\n".join(map(ast.unparse, statements)), names)
        shown = eval(ast.unparse(last), names)
        assert len(shown.data) if hasattr(shown, "layout") else 0 < len(repr(shown).splitlines()) < 45
    assert names["curves"].test.p == pytest.approx(0.00343, abs=1e-5)  # R: survdiff(Surv(time, cens) ~ horTh, GBSG2)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in survcore.__all__ if name.islower()])
def test_each_public_function_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files()
    found = doctest.DocTestParser().get_examples(getattr(survcore, name).__doc__)
    assert found
    exec("".join(example.source for example in found), {"survcore": survcore})
