import json
import zipfile
from contextlib import suppress
from io import BytesIO

import numpy as np
import pytest

from survcore import InputError, open_model, save_analysis
from tests.calculator.cohorts import fitted
from tests.cohorts import analysis_from, as_table, clinical


def unpacked():
    members = zipfile.ZipFile(BytesIO(fitted("competing")[3]))
    return json.loads(members.read("model.json")), {name: members.read(name) for name in members.namelist()}


def packed(manifest, members, method=zipfile.ZIP_STORED):
    saved = BytesIO()
    with zipfile.ZipFile(saved, "w", method, compresslevel=1) as archive:
        for name, content in (members | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return saved.getvalue()


def with_number(name, place, value):
    manifest, members = unpacked()
    array = np.frombuffer(members[name], manifest["arrays"][name]["type"]).copy()
    array[place] = value
    return packed(manifest, members | {name: array.tobytes()})


def test_a_future_an_oversized_and_another_kind_of_file_each_get_their_own_refusal(tmp_path):
    manifest, members = unpacked()
    with pytest.raises(InputError, match="newer Survcore"):
        open_model(packed({"kind": manifest["kind"], "format": 4}, {}))
    (tmp_path / "large.survmodel").write_bytes(bytes(10_000_001))
    with pytest.raises(InputError, match="too large"):
        open_model(tmp_path / "large.survmodel")
    with pytest.raises(InputError, match="too large"):
        open_model(packed(manifest, members | {"event/root": bytes(151_000_000)}, zipfile.ZIP_DEFLATED))
    with pytest.raises(InputError, match="Data page"):
        open_model(save_analysis(analysis_from(as_table(*clinical()))))


def test_a_cut_or_corrupted_file_is_refused():
    saved = fitted("competing")[3]
    middle = len(saved) // 2
    for damaged in b"", b"id,age\n1,60\n", saved[:middle], saved[:middle] + bytes(200) + saved[middle + 200 :]:
        with pytest.raises(InputError, match="damaged"):
            open_model(damaged)


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("formula/event/groves/0/child", 0, -1),
        ("formula/event/groves/0/child", 0, 5000),
        ("formula/event/groves/0/roots", 1, 10**6),
        ("formula/event/groves/0/features", 0, 99),
        ("formula/event/groves/0/rates", 0, -1),
        ("formula/event/cox/coefficients", 0, np.nan),
        ("formula/competing/baselines/0/hazard", 4, 1e9),
        ("features/owners", 0, 6),
        ("features/levels", 0, 1),
        ("features/knots", 0, 1e6),
        ("features/scale", 0, 0),
    ],
)
def test_a_number_that_cannot_be_is_refused(name, place, value):
    with pytest.raises(InputError, match="damaged"):
        open_model(with_number(name, place, value))


def test_a_missing_or_stray_member_is_refused():
    manifest, members = unpacked()
    for changed in (
        members | {"notes.txt": b""},
        {name: each for name, each in members.items() if name != "formula/event/ends"},
    ):
        with pytest.raises(InputError, match="damaged"):
            open_model(packed(manifest, changed))


@pytest.mark.slow
def test_any_one_wrong_field_is_refused_or_leaves_a_model_that_predicts():
    (manifest, members), X, refused = unpacked(), fitted("competing")[0][:3], 0

    def places(node):
        for key in node if isinstance(node, dict) else range(min(len(node), 2)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    rng, everywhere = np.random.default_rng(0), list(places(manifest))
    for node, key in everywhere:
        right, node[key] = node[key], [None, "text", -1, [], {}, 1e308, 0][rng.integers(7)]
        refused += 1
        with suppress(InputError):
            risk = open_model(packed(manifest, members)).outlook(X, [500]).risk
            assert not ((risk < 0) | (risk > 1)).any()
            refused -= 1
        node[key] = right
    assert refused > 0.8 * len(everywhere)
