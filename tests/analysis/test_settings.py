"""Settings are typed values, whose flags and older stored forms are words."""

import json

import numpy as np
import pytest

from survcore import InputError, Settings
from survcore.analysis.settings import PaperItem, parsed


def test_plain_values_survive_json_and_stay_hashable():
    settings = Settings(
        per={"Age": np.int64(10)},
        allowed_ranges={"Age": [18, None]},
        new_file_choices={"unknown": ("Stage",)},
        contents=[PaperItem("curves", "Survival", {"cut_points": [60]})],
    )
    again = Settings(**json.loads(json.dumps(settings.changed)))
    assert (again, hash(again)) == (settings, hash(settings))
    assert again.allowed_ranges == {"Age": (18, None)}
    assert again.contents[0].settings == {"cut_points": (60,)}


@pytest.mark.parametrize(
    "given",
    [
        {"per": ["Age=10"]},
        {"per": {"Age": 0}},
        {"group_labels": ["Obs=Observation"]},
        {"allowed_ranges": ["Age=18:100"]},
        {"allowed_ranges": {"Age": 18}},
        {"new_file_choices": '{"id": ""}'},
    ],
)
def test_text_in_place_of_a_dictionary_is_refused_with_an_example(given):
    with pytest.raises(InputError, match="must be a dictionary"):
        Settings(**given)


def test_the_words_of_flags_give_the_same_values():
    words = {"per": ["a=b=10"], "allowed_ranges": ["Age=0:"], "group_labels": ["<=20=Small"], "new_file_choices": ""}
    assert Settings(**parsed(words)) == Settings(
        per={"a=b": 10}, allowed_ranges={"Age": (0, None)}, group_labels={"<=20": "Small"}
    )
    assert Settings(**parsed({"group_labels": ["A=n=5"]})).label_of("A") == "n=5"


def test_a_pair_is_two_different_columns():
    assert Settings(interactions=[["arm", "sex"]]).interactions == (("arm", "sex"),)
    for pairs in [("arm", "arm")], ("arm", "sex"), [("a", "b", "c")]:
        with pytest.raises(InputError, match="two different columns"):
            Settings(interactions=pairs)


@pytest.mark.parametrize(
    "given",
    [
        {"seed": None},
        {"seed": 1.5},
        {"horizon": np.inf},
        {"horizon": "5"},
        {"survival_times": [1, 0]},
        {"terms": "age"},
        {"terms": {"age"}},
        {"bands": 1},
        {"recipe": "other"},
        {"model_cuts": {"Age": []}},
        {"allowed_ranges": {"Age": (None, None)}},
        {"contents": [("curves", None, {"horizon": -1})]},
        {"contents": [(1,)]},
        {"contents": ["flow"]},
    ],
)
def test_a_value_of_the_wrong_type_or_range_is_refused(given):
    with pytest.raises(InputError, match=f"The setting {next(iter(given))} must be"):
        Settings(**given)
