"""`survcore`: start the dashboard and open it in the browser."""

import argparse
import os
import re
import socket
import time
import webbrowser
from contextlib import suppress
from itertools import filterfalse
from threading import Thread

from survcore.runtime import InputError
from survcore.runtime.paths import APP_FOLDER

USUAL_PORTS = range(8501, 8601)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="default: the first free one from 8501")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    parser.add_argument("--host", action="append", default=[], help="NAME or NAME:PORT, where your proxy serves it")
    parser.add_argument("--keep-hours", type=float, help="how long a closed tab's analysis stays in memory; default 12")
    parser.add_argument("--memory-only", action="store_true", help="keep nothing on disk: a restart loses unsaved work")
    parser.add_argument("--scheduler", help="a Dask scheduler's address; patient data is sent to its workers")


def run(args: argparse.Namespace) -> int:
    from click import Abort
    from streamlit.web.cli import main as streamlit

    from survcore.ui.server import gate, recovery, workspace

    port = next(filterfalse(_answers, [args.port] if args.port else USUAL_PORTS), None)
    if port is None:
        raise InputError("That port is in use. Choose another with --port.")
    if args.keep_hours is not None:
        if not 0 <= args.keep_hours <= 24 * 30:
            raise InputError("--keep-hours must be from 0 to 720.")
        os.environ[workspace.HOURS_VARIABLE] = str(args.keep_hours)
    if args.scheduler:
        os.environ[gate.SCHEDULER_VARIABLE] = args.scheduler
    if args.memory_only:
        os.environ[recovery.OFF_VARIABLE] = "1"
    proxies = [_proxy(host) for host in args.host]
    hosts = ["localhost", "127.0.0.1", *(name for name, _ in proxies)]
    exposures = gate.exposures("127.0.0.1", hosts)
    print("\n".join(exposures) or "Your data stays on this computer.", "Press Ctrl+C to stop.", flush=True)
    if not args.no_browser:
        Thread(target=_open_when_up, args=(port,), daemon=True).start()
    options = [f"--server.port={port}", "--server.address=127.0.0.1", "--server.headless=true"]
    options += [f"--server.allowedHosts={host}" for host in hosts]
    options += [f"--server.corsAllowedOrigins={origin}" for _, origin in proxies]
    with suppress(Abort):  # which is what Streamlit's command makes of Ctrl+C
        streamlit(["run", str(APP_FOLDER / "app.py"), *options], standalone_mode=False)
    kept = "Open the same file in the same browser to get your choices, decisions and notes back."
    print("Survcore has stopped.", kept if recovery.is_on() else "Work that was not saved is gone.")
    return 0


def _proxy(host: str) -> tuple[str, str]:
    """The name that requests must carry, which has no port, and the origin of the pages, which may have one."""
    found = re.fullmatch(r"(https?://)?([\w.*-]+)(?::443|(:\d{1,5}))?/?", host.lower())
    if not found:
        raise InputError("--host takes a name such as survcore.example.org, or survcore.example.org:8443.")
    scheme, name, port = found.groups("")
    return name, f"{scheme or 'https://'}{name}{port}"


def _answers(port: int) -> bool:
    if not 0 < port < 2**16:
        raise InputError("A port is a number from 1 to 65535.")
    with socket.socket() as probe:
        probe.settimeout(0.2)
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _open_when_up(port: int) -> None:
    while not _answers(port):
        time.sleep(0.1)
    webbrowser.open(f"http://127.0.0.1:{port}")
