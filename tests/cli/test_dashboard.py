import pytest
import streamlit.web.cli

from survcore.cli import dashboard, main, report


@pytest.mark.parametrize(
    ("host", "origin"),
    [
        ("Team.example:8443", "https://team.example:8443"),
        ("team.example", "https://team.example"),
        ("https://team.example:443/", "https://team.example"),
    ],
)
def test_a_host_is_allowed_by_its_name_and_its_pages_by_their_port(host, origin, monkeypatch):
    started = []
    monkeypatch.setattr(dashboard, "_answers", lambda _: False)
    monkeypatch.setattr(streamlit.web.cli, "main", lambda options, **_: started.extend(options))
    assert main(["--no-browser", "--host", host]) == 0
    assert {"--server.allowedHosts=team.example", f"--server.corsAllowedOrigins={origin}"} <= set(started)


@pytest.mark.parametrize("host", ["team.example:many", "team.example/survcore", ":8443"])
def test_a_host_that_is_no_name_is_refused(host, monkeypatch, capsys):
    monkeypatch.setattr(dashboard, "_answers", lambda _: False)
    assert main(["--no-browser", "--host", host]) == 1
    assert "--host takes a name" in capsys.readouterr().err


def test_running_out_of_memory_is_told_in_a_sentence(monkeypatch, capsys):
    monkeypatch.setattr(report, "run", lambda _: bytearray(2**62))
    assert main(["report", "sample:lung", "-o", "report.html"]) == 1
    assert "ran out of memory" in capsys.readouterr().err
