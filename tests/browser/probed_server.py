"""The real server, with a probe that reports what it holds and does, and one fault that a test can trigger."""

import json
import os
import sys
import threading
import time
from pathlib import Path
from weakref import WeakSet

from survcore.analysis import Analysis
from survcore.analysis.steps import screening
from survcore.cli import main
from survcore.runtime import Result

seen = {"foreign": [], "written": [], "working": 0, "most_working": 0}
working = set()  # not in a closure, where it would become part of a result's key
analyses = WeakSet()  # a list of all objects would keep them alive through the server's own collection


def new_analysis(cls, *_, **__):
    analyses.add(analysis := object.__new__(cls))
    return analysis


def audit(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        event, arguments = "socket.getaddrinfo", arguments[1]
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", "localhost", None):
        seen["foreign"].append(str(arguments[0]))
        raise OSError("Tests stay on this computer.")
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and not isinstance(arguments[0], int):
        path = str(arguments[0])
        if not any(part in path for part in ("__pycache__", "probe.json", "/dev/")):
            seen["written"].append(path)


def counted(get):
    def wrapper(result, progress=None):
        thread = threading.current_thread()
        if not thread.name.startswith("survcore-job") or thread in working:
            return get(result, progress)
        working.add(thread)
        seen["working"], seen["most_working"] = len(working), max(len(working), seen["most_working"])
        try:
            return get(result, progress)
        finally:
            working.discard(thread)
            seen["working"] = len(working)

    return wrapper


def failing(dbht):
    def wrapper(X, y, n_bootstrap, *options):
        if n_bootstrap == 666:
            raise RuntimeError(f"cannot use {X.iloc[0].tolist()}")
        return dbht(X, y, n_bootstrap, *options)

    return wrapper


def answer():
    while True:
        time.sleep(0.02)
        if Path("ask").exists():
            seen["analyses"] = len(analyses)
            Path("probe.json").write_text(json.dumps(seen))
            Path("ask").unlink()


if __name__ == "__main__":
    Result.get, screening.dbht = counted(Result.get), failing(screening.dbht)
    Analysis.__new__ = new_analysis
    sys.addaudithook(audit)
    threading.Thread(target=answer, daemon=True).start()
    main(sys.argv[1:])
