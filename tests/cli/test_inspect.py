import argparse
import json
from dataclasses import fields

import pytest

from survcore.cli import main
from survcore.cli.flags import add_flags, as_flags, keywords_from
from survcore.importer import SAMPLES
from survcore.importer.choices import Choices

LUNG = str(SAMPLES["lung"].path)
EVERY_CHOICE = {
    "encoding": "cp1250", "separator": "\t", "sheet": "A b", "header_row": 0, "decimal": ",", "missing": ["-99", "--"],
    "not_missing": ["-"], "id": "", "time": ["died", "seen"], "start": "-x", "date_order": "dmy", "unit": "days",
    "event": "K=1", "event_values": [], "competing_values": ["2"], "blank_status": "unknown", "event_name": "death",
    "where": {">=60": ["-ve", "b"]}, "between": {"age": [-1.5, None]}, "duplicates": "drop", "conflicts": "drop",
    "predictors": ["a"], "include": ["b"], "exclude": ["c", "d"], "types": {"a": "category"}, "references": {"a": "2"},
    "entry": "t0", "count": "n", "group_columns": ["A", "B"], "censored_values": ["9"], "unclear_event": "drop",
    "or_event": [{"event": "relapse", "time": ["t", "seen"], "event_values": ["1"], "where": {"type": ["a=b"]}}],
    "late_events": "censor", "end": "5 years", "landmark": "90", "by_landmark": [{"event": "response"}],
    "cuts": {"age": ["-1", "<65"]}, "relabel": {"stage": {"-ve": "Early", "II": "Early"}}, "log": ["albumin"],
    "known": ["a"], "weights": "w", "competing_event": [{"event": "death", "time": ["t"]}],
    "cluster": "centre", "split": "set", "during": [{"event": "graft"}], "rename": {"age": "Age (years)"},
}  # fmt: skip


def test_every_choice_survives_a_trip_through_flags():
    parser = argparse.ArgumentParser()
    add_flags(parser, Choices)
    assert {*EVERY_CHOICE, "join"} == {choice.name for choice in fields(Choices)}
    assert Choices.of(keywords_from(parser.parse_args(as_flags(EVERY_CHOICE)), Choices)).keywords() == EVERY_CHOICE


def test_the_reading_in_words(capsys):
    assert main(["inspect", LUNG]) == 0
    assert "lung.csv: 228 patients: 165 died, 63 censored" in capsys.readouterr().out


def test_json_with_flags(capsys):
    assert main(["inspect", LUNG, "--json", "--where", "Sex", "Female", "--predictors", "ECOG score"]) == 0
    reading = json.loads(capsys.readouterr().out)
    assert (reading["patients"], reading["events"], len(reading["excluded"])) == (90, 53, 138)
    assert reading["predictors"] == {"ECOG score": {"type": "number", "missing": 0}}


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_question_lists_the_flags_that_answer_it(flags, tmp_path, capsys):
    (tmp_path / "three.csv").write_text("time,status\n5,0\n6,1\n7,2\n")
    assert main(["inspect", str(tmp_path / "three.csv"), *flags]) == 1
    printed = capsys.readouterr()
    assert "--event-values 2" in printed.err
    assert not flags or {"event_values": ["2"], "competing_values": ["1"]} in json.loads(printed.out)["candidates"]
