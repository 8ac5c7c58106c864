"""`survcore`: start the dashboard and open it in the browser."""

import argparse
import os
import socket
import time
import webbrowser
from threading import Thread

from survcore.runtime import InputError
from survcore.runtime.paths import APP_FOLDER

USUAL_PORTS = range(8501, 8601)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="default: the first free one from 8501")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    parser.add_argument("--host", action="append", default=[], help="a name that your proxy serves the dashboard at")
    parser.add_argument("--keep-hours", type=float, help="how long a closed tab's analysis stays in memory; default 12")
    parser.add_argument("--scheduler", help="a Dask scheduler's address; patient data is sent to its workers")


def run(args: argparse.Namespace) -> int:
    from streamlit.web.cli import main as streamlit

    from survcore.ui.server import privacy, workspace

    port = next((port for port in ([args.port] if args.port else USUAL_PORTS) if not _answers(port)), None)
    if port is None:
        raise InputError("That port is in use. Choose another with --port.")
    if args.keep_hours is not None:
        if not 0 <= args.keep_hours <= 24 * 30:
            raise InputError("--keep-hours must be from 0 to 720.")
        os.environ[workspace.HOURS_VARIABLE] = str(args.keep_hours)
    if args.scheduler:
        os.environ[privacy.SCHEDULER_VARIABLE] = args.scheduler
    hosts = ["localhost", "127.0.0.1", *args.host]
    exposures = privacy.exposures("127.0.0.1", hosts, privacy.scheduler())
    print("\n".join(exposures) or "Your data stays on this computer.", "Press Ctrl+C to stop.", flush=True)
    if not args.no_browser:
        Thread(target=_open_when_up, args=(port,), daemon=True).start()
    options = [f"--server.port={port}", "--server.address=127.0.0.1", "--server.headless=true"]
    options += [f"--server.allowedHosts={host}" for host in hosts]
    options += [f"--server.corsAllowedOrigins=https://{host}" for host in args.host]
    streamlit(["run", str(APP_FOLDER / "app.py"), *options], standalone_mode=False)
    return 0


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
