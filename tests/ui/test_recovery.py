"""What is on disk is unreadable, and opens only for the same browser and file."""

import os
import time
import zlib

import pytest

from survcore.analysis import Upload, correction
from survcore.ui.server import gate, recovery
from survcore.ui.server.workspace import Work, Workspace
from tests.cohorts import analysis_from, as_table, clinical
from tests.importer.tables import csv

MINE, YOURS = "a" * 64, "b" * 64


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(recovery.FOLDER_VARIABLE, str(tmp_path / "recovery"))
    return tmp_path / "recovery"


@pytest.fixture
def table():
    table = as_table(*clinical(60))
    return table.assign(id="NHS-4417" + table["id"], stage="Stadium " + table["stage"].astype(str))


@pytest.fixture
def work(table):
    work = Work(analysis_from(table, where={"stage": ["Stadium I", "Stadium II"]}))
    work.analysis.review(work.analysis.cohort.ids[0], "exclude", "Withdrew consent")
    work.analysis.change(curve_label="Overall survival")
    keep(work)
    return work


def keep(work):
    recovery.keep(MINE, Workspace([work]))


def after_restart(data, token=MINE):
    return recovery.bring_back(token, Workspace(), data)


def test_work_comes_back_whole(work):
    ((back, words),) = after_restart(work.analysis.data)
    before, after = work.analysis, back.analysis
    assert (after.settings, after.cohort.reading) == (before.settings, before.cohort.reading)
    assert [vars(review) for review in after.reviews.values()] == [vars(review) for review in before.reviews.values()]
    assert (after.cohort.notes, back.unsaved, "later went on" in words) == (before.cohort.notes, True, False)
    assert recovery.bring_back(MINE, Workspace([work]), before.data) == []  # it is open already


def test_the_disk_holds_no_id_note_or_value_in_the_clear(work, table, folder):
    (path,) = folder.iterdir()
    on_disk = path.name.encode() + path.read_bytes()
    cells = [*table["id"], *table["stage"], *map(str, table["marker"].dropna())]
    for secret in *cells, "Withdrew", "Overall", "trial", "marker", "exclude", MINE[:16]:
        assert secret.encode() not in on_disk
    assert len(zlib.compress(path.read_bytes())) >= path.stat().st_size
    if os.name == "posix":
        assert folder.stat().st_mode & 0o077 == 0


def test_even_unsealed_it_holds_no_row_of_the_table(work, table, folder):
    (path,) = folder.iterdir()
    contents = str(recovery._Seal.of(MINE, work.analysis.data).open(path.read_bytes()))
    assert "Withdrew consent" in contents
    assert not any(str(value) in contents for value in table["marker"].dropna())


def test_it_opens_for_no_other_file_or_visitor(work, folder):
    data, (path,) = work.analysis.data, folder.iterdir()
    for token, upload in (YOURS, data), (MINE, data + b"\n"):
        assert after_restart(upload, token) == []
        recovery._Seal.of(token, upload).path("0" * 16).write_bytes(path.read_bytes())  # nor under their own name
        assert after_restart(upload, token) == []
    path.write_bytes(path.read_bytes()[:-1])
    assert after_restart(data) == []


def test_it_expires(work, folder):
    (path,) = folder.iterdir()
    for days, left in (recovery.KEEP_DAYS - 0.1, 1), (recovery.KEEP_DAYS + 0.1, 0):
        os.utime(path, (time.time() - days * 86400,) * 2)
        recovery.sweep()
        assert len(list(folder.iterdir())) == left


def test_a_corrected_file_comes_back_with_what_to_look_at_again_and_closing_removes_both(work, table, folder):
    first, (patient,), (path,) = work.analysis, work.analysis.reviews, folder.iterdir()
    os.utime(path, (time.time() - 60,) * 2)
    work.move_on(correction.corrected(first, Upload("mended.csv", csv(table.assign(days=table["days"] + 1)))))
    keep(work)
    ((back, _),) = after_restart(work.analysis.data)
    assert back.analysis.changed_since_review(patient) == work.analysis.changed_since_review(patient) != {}
    recovery.remove(back)
    assert list(folder.iterdir()) == []


def test_the_file_before_a_correction_says_that_there_is_later_work(work, table, folder):
    first, (path,) = work.analysis, folder.iterdir()
    os.utime(path, (time.time() - 60,) * 2)
    work.move_on(correction.corrected(first, Upload("mended.csv", csv(table.iloc[::-1]))))
    work.analysis.review(work.analysis.cohort.ids[0], "keep")
    keep(work)
    ((old, words),) = after_restart(first.data)
    assert "later went on" in words
    keep(old)
    ((new, words),) = recovery.bring_back(MINE, Workspace([old]), work.analysis.data)
    assert (new.analysis.reviews, "later went on" in words) == (work.analysis.reviews, False)


def test_one_flag_turns_it_off(table, folder, monkeypatch):
    monkeypatch.setenv(recovery.OFF_VARIABLE, "1")
    work = Work(analysis_from(table))
    work.analysis.change(seed=1)
    keep(work)
    assert not folder.exists()


def test_a_disk_that_cannot_be_written_is_noticed(table, folder):
    folder.write_text("a file, where the folder should be")
    work = Work(analysis_from(table))
    work.analysis.change(seed=1)
    keep(work)
    assert work.sealing_failed


def test_a_cookie_is_named_by_the_port_that_the_browser_sees():
    cookies = {"survcore-8501": "0" * 8 + MINE, "survcore-9000": "1" * 8 + YOURS}
    assert [gate.token_in(cookies, f"localhost:{port}") for port in (8501, 9000, 8502)] == [MINE, YOURS, MINE]
    assert gate.token_in({"survcore-8501": "../" + MINE}, "localhost:8501") is None
