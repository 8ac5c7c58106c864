import shlex

import pytest

from survcore import Analysis, make_report, save_analysis
from survcore.cli import main
from survcore.cli.load_options import as_flags
from survcore.report import reproduce
from tests.cohorts import QUICK, as_table, clinical


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    as_table(*clinical()).to_csv("my trial.csv", index=False)
    as_table(*clinical(80, 1)).to_csv("new.csv", index=False)
    return tmp_path


def test_the_command_the_python_lines_and_the_saved_file_give_one_report(folder, capsys):
    analysis = Analysis.from_file("my trial.csv", QUICK, references={"stage": "III"})
    analysis.change(seed=3, group="marker", cut_points=(-0.5, 1.0), horizon=50.0, shown_unit="weeks")
    analysis.review("P4", "exclude")
    analysis.add_new_patients("new.csv")
    expected, written = make_report(analysis, with_patients=True), folder / "report.html"
    (folder / "saved.survcore").write_bytes(save_analysis(analysis))
    for run in (
        lambda: main(shlex.split(reproduce.command_line(analysis, as_flags(analysis.cohort.choices), True))[1:]),
        lambda: exec(reproduce.python_lines(analysis, True)),
        lambda: main(["report", "saved.survcore", "-o", "report.html", "--with-patients", "--workbook", "t.xlsx"]),
    ):
        written.unlink(missing_ok=True)
        assert not run()
        assert written.read_text("utf-8").split("<") == expected.split("<")
    assert "100%" in capsys.readouterr().err
    assert (folder / "t.xlsx").stat().st_size


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv"),
        (["absent.survcore"], "absent.survcore"),
        (["my trial.csv", "--time", "nothing"], "nothing"),
        (["my trial.csv", "--group", "nothing"], "nothing"),
        (["my trial.csv", "--exclude-patient", "nobody"], "nobody"),
        (["my trial.csv", "--n-trees", "0"], "n_trees"),
        (["my trial.csv", "--workbook", "./my trial.csv"], "would overwrite"),
        (["my trial.csv", "--workbook", "no/such.xlsx"], "folder that exists"),
    ],
)
def test_bad_input_exits_with_a_message_and_writes_nothing(arguments, message, folder, capsys):
    assert main(["report", "-o", "report.html", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert not (folder / "report.html").exists()
