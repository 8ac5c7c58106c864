import html
import io
import re
import shlex
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from survcore import Analysis, make_report, open_analysis, open_model, save_analysis, write_choices
from survcore.analysis.fingerprint import short_fingerprint
from survcore.cli import main
from survcore.report import contents, reproduce
from tests.cohorts import QUICK, as_table, clinical

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # how pandas calls calamine


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    as_table(*clinical()).to_csv("my trial.csv", index=False)
    as_table(*clinical(80, 1)).to_csv("new.csv", index=False)
    return tmp_path


def run_as_printed(command):
    return main(shlex.split(command)[1:])


def printed(analysis):
    """The command and the Python lines of the Report page, with the choices file beside them."""
    choices = reproduce.choices_of(analysis)
    Path(reproduce.choices_name(analysis)).write_text(choices, "utf-8")
    return reproduce.recipe(analysis, False, bool(choices))[1:]


def in_report(analysis):
    return "\n".join(block.text for block in reproduce.blocks(analysis, with_patients=False))


@pytest.fixture
def opened(monkeypatch):
    """The analyses that reports were asked for, without the time that writing them takes."""
    seen = []
    monkeypatch.setattr(contents, "make_report", lambda analysis, *_, **__: seen.append(analysis) or "")
    return seen


@pytest.mark.slow
def test_the_command_in_the_report_writes_that_report(folder, capsys):
    named = {"time": "days", "event": "died", "event_values": [1]}  # as the command names, and so confirms, them
    analysis = Analysis.from_file("my trial.csv", QUICK, references={"stage": "III"}, **named)
    analysis.change(seed=3, group="marker", cut_points=(-0.5, 1.0), horizon=50.0, shown_unit="weeks")
    analysis.review("P144", "exclude")
    analysis.add_new_patients("new.csv")
    expected = make_report(analysis)
    command = html.unescape(re.search(">(survcore report .*?)<", expected)[1])
    (folder / "my trial-choices.json").write_text(html.unescape(re.search(r"(?s)>({\n.*?\n})<", expected)[1]), "utf-8")
    assert "P144" not in expected
    assert not run_as_printed(f"{command} --workbook t.xlsx --queries q.xlsx")
    assert (folder / "report.html").read_text("utf-8").split("<") == expected.split("<")
    assert "100%" in capsys.readouterr().err
    assert pd.read_excel("q.xlsx", engine="calamine")["Patient ID"].tolist().count("P144") == 1
    assert (folder / "t.xlsx").stat().st_size


@pytest.mark.slow
def test_a_docx_name_gives_a_word_file_and_the_model_can_be_written_too(folder):
    assert not main(["report", "my trial.csv", "-o", "r.docx", "--n-trees=20", "--n-bootstrap=20", "--model=m"])
    assert open_model((folder / "m").read_bytes()).predict_survival(clinical(3)[0], [10]).shape == (3, 1)
    with zipfile.ZipFile("r.docx") as word:
        assert b"survcore report" in word.read("word/document.xml")


@pytest.mark.parametrize("start", ["file", "sample", "saved"])
def test_the_printed_command_and_python_repeat_the_analysis(start, folder, opened):
    if start == "sample":
        analysis = Analysis.from_sample("melanoma", between={"Age (years)": [30, None]})
    else:
        analysis = Analysis.from_file("my trial.csv", id="", exclude=["noise"])
    if start == "saved":
        (folder / "my trial.survcore").write_bytes(save_analysis(analysis))
        (folder / "my trial.csv").unlink()
        analysis = open_analysis((folder / "my trial.survcore").read_bytes())
    analysis.change(seed=3, survival_times=(10, 20.5), apply_exclusions=False)
    analysis.review(analysis.cohort.ids[4], "exclude")
    command, lines = printed(analysis)
    assert "--choices" in command
    assert not run_as_printed(command)
    exec(lines)
    assert list(map(short_fingerprint, opened)) == [short_fingerprint(analysis)] * 2


def test_answers_about_a_second_file_are_among_the_choices(opened):
    assert not main(["report", "my trial.csv", "-o", "r.html", "--new-patients", "new.csv", "--unknown", "noise"])
    command, lines = printed(opened[0])
    assert not run_as_printed(command)
    exec(lines)
    assert [each.settings.new_file_choices for each in opened] == [{"unknown": ["noise"]}] * 3


def test_endpoints_keep_their_own_settings_in_the_choices(opened):
    table = as_table(*clinical())
    table = table.assign(relapse_days=table["days"] // 2 + 1, relapsed=table["died"] | table.index % 2)
    table.to_csv("two.csv", index=False)
    analysis = Analysis("two.csv", time="days", event="died")
    analysis.rename_endpoint(analysis.endpoint, "Survival")
    analysis.add_endpoint("Relapse", event="relapsed", time="relapse_days")
    Path("two.json").write_text(write_choices(analysis), "utf-8")
    first = ["report", "two.csv", "-o", "r.html", "--choices=two.json"]
    assert not main([*first, "--endpoint=Relapse", "--horizon=30", "--per", "marker=2"])
    opened[0].use_endpoint("Survival")
    opened[0].change(horizon=90)
    assert not run_as_printed(printed(opened[0])[0])
    again = opened[1]
    assert (again.endpoints, again.endpoint, again.settings.per) == (["Survival", "Relapse"], "Survival", {"marker": 2})
    assert [again.variant(name).settings.horizon for name in again.endpoints] == [90, 30]
    assert short_fingerprint(again) == short_fingerprint(opened[0])


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', '{"format": 2}'])
def test_a_bad_choices_file_gets_a_message(text, capsys):
    Path("bad.json").write_text(text)
    assert main(["report", "my trial.csv", "-o", "r.html", "--choices", "bad.json"]) == 1
    assert re.search("is no choices file|newer Survcore", capsys.readouterr().err)


@pytest.mark.parametrize(("patients", "quoted"), [(2, False), (20, True)])
def test_the_report_quotes_only_a_common_value_of_the_second_file(patients, quoted):
    table = as_table(*clinical(80, 1))
    table.loc[: patients - 1, "stage"] = "advanced"
    table.to_csv("new.csv", index=False)
    analysis = Analysis.from_file("my trial.csv")
    analysis.add_new_patients("new.csv", recode={"stage": {"advanced": "III"}})
    assert ("advanced" in in_report(analysis)) == quoted


def test_a_saved_file_that_is_out_of_date_is_refused(folder, capsys):
    analysis = Analysis.from_file("my trial.csv")
    analysis.review("P4", "exclude")
    (folder / "my trial.survcore").write_bytes(saved := save_analysis(analysis))
    analysis = open_analysis(saved)
    analysis.review("P4", "keep")
    assert run_as_printed(reproduce.recipe(analysis, False, has_choices=False)[1]) == 1
    assert "Save the analysis again" in capsys.readouterr().err


def test_without_ids_an_exclusion_follows_its_row_or_is_refused(opened, capsys):
    table = as_table(*clinical()).drop(columns="id")
    table.to_csv("bare.csv", index=False)
    analysis = Analysis.from_file("bare.csv")
    analysis.review("11", "exclude")
    command, _ = printed(analysis)
    first = ["report", "bare.csv", "-o", "report.html"]
    assert main([*first, "--exclude-patient=11"]) == 1
    flag = re.search(r"--exclude-patient=11@\w+", capsys.readouterr().err)[0]
    table.drop(2).to_csv("bare.csv", index=False)
    assert not main([*first, flag])
    assert opened[0].excluded_ids == {"10"}
    assert run_as_printed(command) == 1
    table.drop(10).to_csv("bare.csv", index=False)
    assert main([*first, flag]) == 1
    assert capsys.readouterr().err.count("cannot be found") == 2


@pytest.mark.parametrize("choices", [{"where": {"stage": ["I", "see letter"]}}, {"where": {"id": ["P17", "P18"]}}])
def test_the_report_quotes_no_rare_cell(choices):
    table = as_table(*clinical())
    table.loc[3, "stage"] = "see letter"
    table.to_csv("rare.csv", index=False)
    told = in_report(Analysis.from_file("rare.csv", **choices))
    assert re.fullmatch("survcore report rare.survcore -o report.html --expect=[0-9a-f]+", told.splitlines()[-1])


def test_a_corrected_file_takes_the_place_of_the_saved_one(folder, opened, capsys):
    analysis = Analysis.from_file("my trial.csv")
    analysis.review("P4", "exclude")
    (folder / "a.survcore").write_bytes(save_analysis(analysis))
    as_table(*clinical()).iloc[:0:-1].to_csv("mended.csv", index=False)
    assert not main(["report", "a.survcore", "-o", "report.html", "--corrected", "mended.csv"])
    assert (len(opened[0].cohort), opened[0].excluded_ids) == (199, {"P4"})
    assert "0 patients added, 1 removed" in capsys.readouterr().err
    assert main(["report", "a.survcore", "-o", "report.html", "--corrected", "new.csv"]) == 1


def test_redirected_output_takes_any_name_under_cp1252(monkeypatch):
    as_table(*clinical()).rename(columns={"stage": "≥65"}).to_csv("wide.csv", index=False)
    monkeypatch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert not main(["inspect", "wide.csv"])
    output.flush()
    assert rb"\u226565" in output.buffer.getvalue()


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
